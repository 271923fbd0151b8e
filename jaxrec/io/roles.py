"""Deciding what each column means, from its name and all of its values, or else asking."""

import logging
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxrec.errors import InputError
from jaxrec.io.cells import (
    NUMBER,
    as_text_cells,
    codes_of,
    describes,
    parse_ratings,
    share_matching,
)
from jaxrec.io.columns import Choices
from jaxrec.io.headerless import by_position
from jaxrec.io.item_lists import one_item_a_row
from jaxrec.io.kinds import MOST_KINDS, holds_events
from jaxrec.io.names import (
    USUAL_TIMES,
    feedback_rank,
    id_rank,
    is_context,
    is_engagement,
    is_event,
    is_other_id,
    is_reversed,
    text_rank,
    time_rank,
)
from jaxrec.io.times import TIME_OF_DAY, holds_dates

_log = logging.getLogger(__name__)

_DISLIKING = r"(?i).*\b(bad|poor|hated?|disliked?|negative|thumbs?.?down)\b.*"


class Arranged(NamedTuple):
    table: pd.DataFrame
    """With one item in each row."""
    roles: dict[str, str]
    """The column for each role that has one. Beside `ROLES` there may be a `weight`, for counts
    beside an opinion, and a `clock`, for the time of day beside a date."""
    time_fault: str = ""


def arrange(table: pd.DataFrame, header: bool, choices: Choices) -> Arranged:
    names = list(table.columns)
    roles = choices.settled(names)
    if not header:
        roles = _checked(by_position(table, roles), names, choices)
        return Arranged(
            one_item_a_row(table, roles["user"], roles["item"]) if "item" in roles else table, roles
        )
    for name in {name for name in names if names.count(name) > 1}:
        if name and (name in roles.values() or Choices({}, {}).match([name])):
            raise InputError(f"Two columns are named {name!r}. Rename or remove one.")
    table = table.loc[:, ~table.columns.duplicated()]
    for role in ("user", "item"):
        if role not in roles:
            roles[role] = _id_column(table, role, _free(table, roles), choices.history)
    texts = [name for name in _free(table, roles) if text_rank(name) is not None]
    roles.setdefault("text", min(texts, key=lambda name: text_rank(name) or 0, default=""))
    _checked(roles, names, choices)
    table = one_item_a_row(table, roles["user"], roles["item"]) if roles["item"] else table
    ids = [table[roles[role]] for role in ("user", "item") if roles[role]]
    fault = "" if "time" in roles else _choose_time(table, roles, ids)
    if "event" not in roles:
        roles["event"] = _event_column(table, _free(table, roles), bool(roles.get("rating")))
    if "rating" not in roles:
        _choose_feedback(table, roles, ids)
    return Arranged(table, _checked(roles, names, choices), fault)


def _checked(roles: dict[str, str], names: list[str], choices: Choices) -> dict[str, str]:
    filled = {role: name for role, name in roles.items() if name}
    if lacking := choices.lacking(filled):
        raise InputError(
            f"No {lacking[0]} column was found among {', '.join(map(repr, names[:30]))}. "
            f"Name it with {lacking[0]}_column. A table with a column for each item must first "
            "be given a row for each user and item, as pandas' melt does."
        )
    for name in filled.values():
        if list(filled.values()).count(name) > 1:
            raise InputError(f"The column {name!r} was given two roles; each needs its own.")
    return filled


def _free(table: pd.DataFrame, roles: Mapping[str, str]) -> list[str]:
    return [name for name in table.columns if name and name not in roles.values()]


def _id_column(table: pd.DataFrame, role: str, free: list[str], may_lack: bool) -> str:
    """The column with the surest name, unless another tells a different story."""
    ranks = {name: found for name in free if (found := id_rank(name, role))}
    others = [name for name in free if role == "item" and name not in ranks and is_other_id(name)]
    if not ranks:
        unexplained = [name for name in free if not Choices({}, {}).match([name])]
        return others[0] if len(others) == 1 and others == unexplained and not may_lack else ""
    best = min(ranks, key=ranks.__getitem__)
    rank, noun = ranks.pop(best)
    rivals = others if rank >= 3 else []
    for name, (its_rank, its_noun) in ranks.items():
        if its_rank == rank:
            rivals.append(name)
        elif its_noun != noun and its_rank < 4:
            mine, its = codes_of(table[best]), codes_of(table[name])
            # Tracks beside their artists' ids, or visitors beside the few who logged in.
            finer = (
                rank > 0
                and its_noun not in ("user", "item", "product")
                and its.max() > 1.2 * (mine.max() + 1)
            )
            rivals += [name] * bool(finer or (mine < 0).mean() > 0.5 > (its < 0).mean())
    rivals = [
        name for name in rivals if not np.array_equal(codes_of(table[best]), codes_of(table[name]))
    ]
    if rivals:
        raise _ask(f"be the {role}", [best, *rivals], role)
    return best


def _choose_time(table: pd.DataFrame, roles: dict[str, str], ids: list[pd.Series]) -> str:
    """Adds the time to `roles`, or returns why it cannot be chosen. Only some jobs need it."""
    ranks = {name: rank for name in _free(table, roles) if (rank := time_rank(name)) is not None}
    clocks = [name for name in ranks if share_matching(table[name], TIME_OF_DAY) > 0.9]
    ranks = {
        name: rank
        for name, rank in ranks.items()
        if name not in clocks
        and (rank < USUAL_TIMES or (holds_dates(table[name]) and not describes(table[name], ids)))
    }
    best = [name for name, rank in ranks.items() if rank == min(ranks.values())]
    if len(best) > 1:
        return str(_ask("be the time", best, "time"))
    if best:
        roles["time"] = best[0]
        if len(clocks) == 1 and not share_matching(table[best[0]], r".*:\d\d.*|[\d.]+"):
            roles["clock"] = clocks[0]
    return ""


def _event_column(table: pd.DataFrame, free: list[str], rating_is_chosen: bool) -> str:
    found = [] if rating_is_chosen else [n for n in free if is_event(n) or holds_events(table[n])]
    found = [name for name in found if is_event(name)] or found
    # One kind that is not a usual one is just the name of what every row is.
    found = [n for n in found if codes_of(table[n]).max() > 0 or holds_events(table[n])]
    if len(found) > 1:
        raise _ask("hold the kind of event", found, "event")
    return "".join(found)


def _choose_feedback(table: pd.DataFrame, roles: dict[str, str], ids: list[pd.Series]) -> None:
    """Adds the column that decides the likes, and any counts beside it."""
    free = _free(table, roles)
    ranks = {
        name: rank
        for name in free
        if (rank := feedback_rank(name)) is not None
        and (rank == 0 or not (describes(table[name], ids) or _is_prose(table[name])))
        and codes_of(table[name]).max(initial=-1) >= 0
    }
    best = [name for name, rank in ranks.items() if rank == min(ranks.values())]
    if 0 not in ranks.values():
        for name in (n for n in free if is_reversed(n) and codes_of(table[n]).max() > 0):
            raise InputError(
                f"The column {name!r} seems to mark dislikes. Remove those rows or turn them into "
                "ratings; or set rating_column to another column, or to nothing, to ignore it."
            )
    if any(
        not as_text_cells(table[name]).equals(as_text_cells(table[best[0]])) for name in best[1:]
    ):
        raise _ask("be the feedback", best, "rating")
    if not best and not roles.get("event"):
        unknown = [name for name in free if feedback_rank(name) is None]
        for name in (
            n for n in unknown if _may_be_feedback(table[n], ids, is_alone=len(free) == 1)
        ):
            raise InputError(
                f"The column {name!r} looks like feedback. To use it, set rating_column to "
                f"{name!r}; to count every row as a like, set rating_column to nothing."
            )
    counts = [name for name, rank in ranks.items() if rank == 2 and name not in best]
    roles["rating"] = "".join(best[:1])
    if len(counts) == 1 and share_matching(table[counts[0]], NUMBER) == 1:
        roles["weight"] = counts[0]
    if unused := [name for name in ranks if name not in best and name not in roles.values()]:
        _log.warning(
            f"The likes come from {best[0]!r}. To take them from {' or '.join(map(repr, unused))}, "
            "set rating_column."
        )


def _is_prose(column: pd.Series) -> bool:
    sentences = share_matching(column, r"(?s)\S+\s+\S+\s.*") > 0.2
    varied = codes_of(column).max() > MOST_KINDS or (
        sentences and not as_text_cells(column).dropna().duplicated().any()
    )
    return varied and share_matching(column, NUMBER) < 0.5


def _may_be_feedback(column: pd.Series, ids: list[pd.Series], is_alone: bool) -> bool:
    name = str(column.name)
    if is_context(name) and not is_engagement(name):
        return False
    amounts = (
        (is_alone or is_engagement(name))
        and share_matching(column, NUMBER) == 1
        and not holds_dates(column)
    )
    verdicts = share_matching(column, _DISLIKING) > 0.02 and codes_of(column).max() < MOST_KINDS
    looks_so = verdicts or (amounts and codes_of(column).max() > 0) or _looks_rated(column)
    return looks_so and not describes(column, ids)


def _looks_rated(column: pd.Series) -> bool:
    """Whether it varies, and holds only yes and no or numbers of a rating's size."""
    for cells in (column.head(1000), column):  # Most columns fail at once.
        try:
            numbers = parse_ratings(cells)
        except InputError:
            return False
        numbers = numbers[~np.isnan(numbers)]
        if np.any((np.abs(numbers) > 10) | (2 * numbers % 1 != 0)):
            return False
    return len(np.unique(numbers)) > 1


def _ask(what: str, names: Sequence[str], role: str) -> InputError:
    return InputError(
        f"The columns {' and '.join(map(repr, names))} could each {what}. Choose one with "
        f"{role}_column, as in --{role}_column={names[0]}."
    )
