"""Which column of a log says whether a row is a like."""

import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd

from jaxrec.errors import InputError
from jaxrec.io.cells import codes_of, describes, share_matching, texts_of
from jaxrec.io.names import feedback_rank, is_context, is_engagement, is_reversed
from jaxrec.schema.column import Column
from jaxrec.schema.guesses import holds_dates, holds_numbers
from jaxrec.schema.kinds import MOST_KINDS

_log = logging.getLogger(__name__)

_DISLIKING = r"(?i).*\b(bad|poor|hated?|disliked?|negative|thumbs?.?down)\b.*"


def choose_feedback(
    table: pd.DataFrame, roles: dict[str, str], free: list[str], ids: list[pd.Series]
) -> None:
    """Adds to `roles` the column that decides the likes, and any counts beside it."""
    ranks = {
        name: rank
        for name in free
        if (rank := feedback_rank(name)) is not None
        and (rank == 0 or not (describes(table[name], ids) or _is_prose(table[name])))
        and codes_of(table[name]).max(initial=-1) >= 0
    }
    best = [name for name, rank in ranks.items() if rank == min(ranks.values())]
    if 0 not in ranks.values():
        _refuse_dislikes(table, free, has_status=bool(roles.get("status")))
    if any(not texts_of(table[name]).equals(texts_of(table[best[0]])) for name in best[1:]):
        raise ask("be the feedback", best, "rating")
    if not (best or roles.get("event") or roles.get("status")):
        _refuse_unknown_feedback(table, free, ids, has_time=bool(roles.get("time")))
    counts = [name for name, rank in ranks.items() if rank == 2 and name not in best]
    roles["rating"] = "".join(best[:1])
    if len(counts) == 1 and holds_numbers(table[counts[0]]):
        roles["weight"] = counts[0]
    if unused := [name for name in ranks if name not in best and name not in roles.values()]:
        _log.warning(
            f"The likes come from {best[0]!r}. To take them from {' or '.join(map(repr, unused))}, "
            "set rating_column."
        )


def ask(what: str, names: Sequence[str], role: str) -> InputError:
    return InputError(
        f"The columns {' and '.join(map(repr, names))} could each {what}. Choose one with "
        f"{role}_column, as in --{role}_column={names[0]}."
    )


def _refuse_dislikes(table: pd.DataFrame, free: list[str], has_status: bool) -> None:
    for name in filter(is_reversed, free):
        # Beside a status, such an amount is the money that went back.
        if codes_of(table[name]).max() > 0 and not (has_status and "amount" in name.lower()):
            raise InputError(
                f"The column {name!r} seems to mark dislikes. Remove those rows or turn them into "
                "ratings; or set rating_column to another column, or to nothing, to ignore it."
            )


def _refuse_unknown_feedback(
    table: pd.DataFrame, free: list[str], ids: list[pd.Series], has_time: bool
) -> None:
    for name in free:
        is_unknown = feedback_rank(name) is None and not name.startswith(("context.", "traits."))
        if is_unknown and _may_be_feedback(table[name], ids, is_alone=len(free) == 1):
            as_clock = (
                " If it is the time within a day, set clock_column to it." if has_time else ""
            )
            raise InputError(
                f"The column {name!r} looks like feedback. To use it, set rating_column to "
                f"{name!r}; to count every row as a like, set rating_column to nothing.{as_clock}"
            )


def _is_prose(column: pd.Series) -> bool:
    codes, sentences = codes_of(column), share_matching(column, r"(?s)\S+\s+\S+\s.*") > 0.2
    varied = codes.max() > MOST_KINDS or (sentences and codes.max() + 1 == np.sum(codes >= 0))
    return varied and not holds_numbers(column, share=0.5)


def _may_be_feedback(column: pd.Series, ids: list[pd.Series], is_alone: bool) -> bool:
    name = str(column.name)
    if is_context(name) and not is_engagement(name):
        return False
    amounts = (
        (is_alone or is_engagement(name)) and holds_numbers(column) and not holds_dates(column)
    )
    verdicts = share_matching(column, _DISLIKING) > 0.02 and codes_of(column).max() < MOST_KINDS
    looks_so = verdicts or (amounts and codes_of(column).max() > 0) or _looks_rated(column)
    return looks_so and not describes(column, ids)


def _looks_rated(column: pd.Series) -> bool:
    """Whether it varies, and holds only yes and no or numbers of a rating's size."""
    for cells in (column.head(1000), column):  # Most columns fail at once.
        typed = Column("number", "rating").read(cells)
        numbers = typed.amounts[~np.isnan(typed.amounts)]
        if typed.misfits.any() or np.any((np.abs(numbers) > 10) | (2 * numbers % 1 != 0)):
            return False
    return len(np.unique(numbers)) > 1
