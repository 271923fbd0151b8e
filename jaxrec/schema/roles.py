"""Which column of a log plays which role, from its name and its values; or else a question."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxrec.errors import InputError
from jaxrec.io.cells import codes_of, describes, share_matching, spaced_rows
from jaxrec.io.columns import Choices
from jaxrec.io.names import (
    SESSION,
    STAND_IN,
    USUAL_TIMES,
    has_order_lines,
    id_rank,
    is_cancel_time,
    is_clock,
    is_event,
    is_order,
    is_other_id,
    is_outcome,
    is_status,
    key_of,
    rating_kind,
    text_rank,
    time_rank,
)
from jaxrec.schema.feedback import ask, choose_feedback
from jaxrec.schema.guesses import holds_dates, holds_numbers, time_column
from jaxrec.schema.headerless import by_position
from jaxrec.schema.kinds import holds_events, holds_statuses, holds_usual_statuses
from jaxrec.schema.lists import holds_lists, item_separator, one_item_a_row
from jaxrec.schema.times import DAY, TIME_OF_DAY

JUDGED_ROWS = 250_000
"""Roles are told from so many rows, taken from all through the table."""
_ABOUT_PIVOTS = (
    " A table with a column for each item must first be given a row for each user and item, as "
    "pandas' melt does."
)


class Arranged(NamedTuple):
    table: pd.DataFrame
    """With one item in each row."""
    roles: dict[str, str]
    """The column for each role that has one. Beside `ROLES` there may be a `weight`, for counts
    beside an opinion; more statuses, as `status 2`; and the `order` that a status is of."""
    separator: str = ""
    """What parted the items of one row."""
    time_fault: str = ""


def arrange(table: pd.DataFrame, header: bool, choices: Choices, separator: str = "") -> Arranged:
    """`separator` is that of a model's lists of items, if it had any."""
    names, roles = list(table.columns), choices.settled(list(table.columns))
    for name in {name for name in names if names.count(name) > 1}:
        if name and (name in roles.values() or Choices({}, {}).match([name])):
            raise InputError(f"Two columns are named {name!r}. Rename or remove one.")
    table = table.loc[:, ~table.columns.duplicated()] if table.columns.has_duplicates else table
    sample = spaced_rows(table, JUDGED_ROWS)
    if header:
        _choose_ids(sample, roles, choices)
    else:
        roles = by_position(sample, roles, choices.ignored)
    _checked(roles, names, choices)
    if roles.get("user") and holds_lists(users := sample[roles["user"]]):
        raise InputError(f"The column {users.name!r} holds lists or objects, where one id belongs.")
    if (item := roles.get("item")) and roles.get("user"):
        users = None if choices.night else sample[roles["user"]]
        separator = separator or item_separator(sample[item], users)
        if (spread := one_item_a_row(table, item, separator)) is not table:
            table, sample = spread, spaced_rows(spread, JUDGED_ROWS)
    fault = _choose_others(sample, roles, choices) if header else ""
    return Arranged(table, _checked(roles, names, choices), separator, fault)


def _checked(roles: dict[str, str], names: list[str], choices: Choices) -> dict[str, str]:
    filled = {role: name for role, name in roles.items() if name}
    if lacking := choices.lacking(filled):
        raise InputError(
            f"No {lacking[0]} column was found among {', '.join(map(repr, names[:30]))}. "
            f"Name it with {lacking[0]}_column.{_ABOUT_PIVOTS if 'item' in lacking else ''}"
        )
    for name in filled.values():
        if list(filled.values()).count(name) > 1:
            raise InputError(f"The column {name!r} was given two roles; each needs its own.")
    return filled


def _free(table: pd.DataFrame, roles: Mapping[str, str], ignored: frozenset[str]) -> list[str]:
    return [n for n in table if n and n not in roles.values() and key_of(n) not in ignored]


def _choose_ids(table: pd.DataFrame, roles: dict[str, str], choices: Choices) -> None:
    ignored = choices.ignored if choices.night else frozenset()
    for role in ("user", "item"):
        if role not in roles:
            roles[role] = _id_column(table, role, _free(table, roles, ignored), choices.history)
    texts = [name for name in _free(table, roles, ignored) if text_rank(name) is not None]
    roles.setdefault("text", min(texts, key=lambda name: text_rank(name) or 0, default=""))


def _id_column(table: pd.DataFrame, role: str, free: list[str], may_lack: bool) -> str:
    """The column with the surest name, unless another tells a different story."""
    ranks = {name: found for name in free if (found := id_rank(name, role))}
    others = [name for name in free if role == "item" and name not in ranks and is_other_id(name)]
    if not ranks:
        unexplained = [name for name in free if not Choices({}, {}).match([name])]
        return others[0] if len(others) == 1 and others == unexplained and not may_lack else ""
    if len(ranks) == 1 and not others:
        return next(iter(ranks))
    codes = {name: codes_of(table[name]) for name in [*ranks, *others]}
    empty = {name: np.mean(codes[name] < 0) for name in ranks}
    best = min(ranks, key=lambda name: (empty[name] == 1, ranks[name][0], empty[name], ranks[name]))
    (rank, noun), mine = ranks.pop(best), codes[best]
    orders = [codes_of(table[name]) for name in free if role == "user" and is_order(name)]
    is_of_one_order = any(np.array_equal(mine, order) for order in orders)
    rivals = others if rank >= 3 else []
    for name, (its_rank, its_noun) in ranks.items():
        its, is_other_thing = codes[name], its_noun != noun and its_rank < STAND_IN
        # Tracks beside their artists' ids.
        is_finer = (
            is_other_thing
            and rank >= 1
            and its_noun not in ("user", "item", "product")
            and its.max() > 1.2 * (mine.max() + 1)
        )
        # Visitors beside the few who logged in.
        is_fuller = empty[best] > 0.5 > empty[name] and (
            is_other_thing or STAND_IN <= its_rank < SESSION
        )
        # A person beside the new id that each of their orders gets.
        is_person = (
            is_of_one_order
            and its_rank < SESSION
            and empty[name] < 0.5
            and its.max() < 0.98 * mine.max()
        )
        if its_rank == rank or is_finer or is_fuller or is_person:
            rivals.append(name)
    if rivals := [name for name in rivals if not _are_same_ids(mine, codes[name])]:
        raise ask(f"be the {role}", [best, *rivals], role)
    return best


def _are_same_ids(ids: np.ndarray, others: np.ndarray) -> bool:
    """Whether `others`, wherever they are filled, are just other names for `ids`."""
    ids, others = ids[others >= 0], others[others >= 0]
    return bool((ids >= 0).all()) and np.array_equal(pd.factorize(ids)[0], pd.factorize(others)[0])


def _choose_others(table: pd.DataFrame, roles: dict[str, str], choices: Choices) -> str:
    """Adds them to `roles`, and returns why no time can be chosen. Only some jobs need one."""

    def free() -> list[str]:
        return _free(table, roles, choices.ignored)

    ids = [table[roles[role]] for role in ("user", "item") if roles[role]]
    order = roles.get("order") or _order_column(table, free())
    if "status" not in roles:
        statuses = [n for n in free() if is_status(n) and holds_statuses(table[n], bool(order))]
        statuses = statuses or [
            n for n in free() if is_outcome(n) and holds_usual_statuses(table[n])
        ]
        for number, name in enumerate([*statuses, *filter(is_cancel_time, free())], 1):
            roles["status" if number == 1 else f"status {number}"] = name
    fault = "" if "time" in roles else _choose_time(table, roles, free(), ids)
    if roles.get("time") and "clock" not in roles:
        roles["clock"] = _clock_column(table, free(), table[roles["time"]])
    if "event" not in roles:
        roles["event"] = _event_column(table, free(), bool(roles.get("rating")))
    if "rating" not in roles:
        choose_feedback(table, roles, free(), ids)
    rating = roles.get("rating")
    if roles["event"] or (rating and rating_kind(rating) != "count") or not roles.get("status"):
        if choices.given.get("status"):
            raise InputError(
                f"Both the statuses in {roles['status']!r} and {roles['event'] or rating!r} could "
                "say what is a like. Set status_column, event_column or rating_column to nothing."
            )
        roles |= {role: "" for role in roles if role.startswith("status")}
    roles["order"] = order if roles.get("status") else ""
    return fault


def _order_column(table: pd.DataFrame, free: list[str]) -> str:
    # Shopify calls an order's number its name.
    has_lines = has_order_lines(table)
    return next((n for n in free if is_order(n) or (has_lines and key_of(n) == "name")), "")


def _choose_time(
    table: pd.DataFrame, roles: dict[str, str], free: list[str], ids: list[pd.Series]
) -> str:
    ranks = {name: rank for name in free if (rank := time_rank(name)) is not None}
    ranks = {
        name: rank
        for name, rank in ranks.items()
        if share_matching(table[name], TIME_OF_DAY) <= 0.9
        and (rank < USUAL_TIMES or (holds_dates(table[name]) and not describes(table[name], ids)))
    }
    if len(ranks) > 1:
        ranks = _without_durations(table, ranks)
    best = [name for name, rank in ranks.items() if rank == min(ranks.values())]
    if len(best) > 1 and len(best := _finest(table, best)) > 1:
        return str(ask("be the time", best, "time"))
    roles["time"] = "".join(best)
    return ""


def _without_durations(table: pd.DataFrame, ranks: dict[str, int]) -> dict[str, int]:
    """Beside dates, numbers that do not rise with them are not times, whatever they are called."""
    columns = {name: time_column(table[name]) for name in ranks}
    if not (dated := [name for name in ranks if columns[name].type == "time"]):
        return ranks
    days = _times(table[min(dated, key=ranks.__getitem__)]) // DAY

    def rises(name: str) -> bool:
        in_order = days[np.lexsort((days, columns[name].read(table[name]).amounts))]
        return not (np.diff(in_order) < 0).any()

    return {name: rank for name, rank in ranks.items() if name in dated or rises(name)}


def _finest(table: pd.DataFrame, names: Sequence[str]) -> list[str]:
    """One name, if the others give only the day of its moments, as GA4's `event_date` does."""
    times = {name: _times(table[name]) for name in names}
    finer = [name for name in names if (times[name] % DAY > 0).any()]
    # The day may be that of another time zone.
    if len(finer) == 1 and not any(
        (abs(t - times[finer[0]]) > 2 * DAY).any() for t in times.values()
    ):
        return finer
    return list(names)


def _times(cells: pd.Series) -> np.ndarray:
    column = time_column(cells)
    return column.but(day_first=bool(column.day_first)).read(cells).amounts


def _clock_column(table: pd.DataFrame, free: list[str], dates: pd.Series) -> str:
    """The time of day, beside dates that have none."""
    clocks = [
        name
        for name in free
        if (time_rank(name) is not None and share_matching(table[name], TIME_OF_DAY) > 0.9)
        or (is_clock(name) and holds_numbers(table[name]))
    ]
    has_room = clocks and time_column(dates).type == "time" and not (_times(dates) % DAY > 0).any()
    return clocks[0] if has_room and len(clocks) == 1 else ""


def _event_column(table: pd.DataFrame, free: list[str], rating_is_chosen: bool) -> str:
    found = [] if rating_is_chosen else [n for n in free if is_event(n) or holds_events(table[n])]
    found = [name for name in found if is_event(name)] or found
    # One kind that is not a usual one is just the name of what every row is.
    found = [n for n in found if codes_of(table[n]).max() > 0 or holds_events(table[n])]
    if len(found) > 1:
        raise ask("hold the kind of event", found, "event")
    return "".join(found)
