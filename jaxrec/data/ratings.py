"""Which ratings count as a like."""

import dataclasses
from collections.abc import Callable

import numpy as np

from jaxrec.errors import InputError
from jaxrec.io.names import Kind
from jaxrec.schema.missing import tally


@dataclasses.dataclass(frozen=True)
class LikeRule:
    """A threshold on the rating column, and why it was chosen."""

    reason: str
    threshold: float | None = None
    """None when there are no ratings."""
    inclusive: bool = True
    top: float | None = None
    """The top of the scale that it was made for, unless that was counts or is unknown."""

    def likes(self, ratings: np.ndarray) -> np.ndarray:
        if self.threshold is None:
            return np.ones(len(ratings), bool)
        return ratings >= self.threshold if self.inclusive else ratings > self.threshold

    def __str__(self) -> str:
        if self == ORDERS:
            return "every order is a like unless it was cancelled, refunded or failed"
        if self.threshold is None:
            return f"every row is a like ({self.reason})"
        bound = f"of {self.threshold:g} and up" if self.inclusive else f"above {self.threshold:g}"
        return f"values {bound} are likes ({self.reason})"


NO_RATINGS = LikeRule("there are no ratings")
COUNTS = LikeRule("counts", 0, inclusive=False)
EVENTS = LikeRule("weights of events", 0, inclusive=False)
ORDERS = LikeRule("orders that stand", 0, inclusive=False)
OWN_RULES = NO_RATINGS, EVENTS, ORDERS
"""Those that follow from a file's columns, and say nothing of another file's ratings."""
CHOSEN = "set by min_rating"
# The usual tops of a scale. With fewer than this share of the values above one, those are strays.
_TOPS = {1: 0.1, 2: 0.02, 3: 0.02, 4: 0.02, 5: 0.1, 10: 0.1, 100: 0.1}
_ENOUGH_TO_JUDGE = 20


def infer_rule(ratings: np.ndarray, kind: Kind, where: Callable[[int], str]) -> LikeRule:
    """The default rule for a column, from what its name says it is and all the values in it.

    `where` names the row at a position, for a message.
    """
    values, counts = tally(ratings)
    lowest, highest = float(values[0]), float(values[-1])
    if kind == "count" or (kind == "unnamed" and np.sum(values > 10) > 1 and highest > 100):
        return COUNTS
    if np.isin(values, [-1, 0, 1]).all():
        return LikeRule("yes or no", 0, inclusive=False, top=1)
    if lowest >= 0 and 4 < highest <= 5:
        rule = LikeRule("a scale to 5", 4, top=5)
    elif lowest >= 0 and 5 < highest <= 10:
        rule = LikeRule("a scale to 10", 6, top=10)
    else:
        start = min(lowest, 0)
        reason = f"the top quarter of a scale from {start:g} to {highest:g}"
        rule = LikeRule(reason, start + 0.75 * (highest - start), top=scale_top(highest))
    # Small counts pile up at 1, and read as stars they would lose nearly every like.
    if (
        kind == "unnamed"
        and counts[values == 1].sum() > counts.sum() / 2
        and np.all(values % 1 == 0)
    ):
        raise InputError(
            f"The values, {lowest:g} to {highest:g} and mostly 1, have no column name that says "
            "whether they are counts or ratings. Give the lowest value that is a like: "
            f"min_rating=1 for counts, or min_rating={rule.threshold:g} for ratings."
        )
    if len(strays := _strays(values, counts)):
        stray = np.isin(ratings, strays)
        row, usual = int(stray.argmax()), ratings[~stray]
        raise InputError(
            f"The ratings run from {np.nanmin(usual):g} to {np.nanmax(usual):g}, but "
            f"{where(row).replace('Line', 'line').replace('Row', 'row')} has {ratings[row]:g}, "
            f"which would change the scale. Correct such values, of which there are {stray.sum()}, "
            "or give the lowest value that is a like as min_rating."
        )
    return rule


def scale_top(highest: float) -> float:
    return next((top for top in _TOPS if highest <= top), highest)


def check_scale(
    rule: LikeRule, ratings: np.ndarray, kind: Kind, where: Callable[[int], str]
) -> None:
    """Refuses values that a model's rule for likes was not made for."""
    rated, odd = ratings[~np.isnan(ratings)], int(np.nanargmax(ratings))
    highest, is_chosen = rated.max(), rule.reason == CHOSEN
    if rule.top is None:
        fits = is_chosen or kind != "rating" or highest <= 1
    elif kind == "count" and not is_chosen:
        fits = rule.top == 1
    elif rule.reason.startswith("a scale to") and rated.min() < 0:
        fits, odd = False, int(np.nanargmin(ratings))
    else:
        # A night may have no high marks, but many stars on a scale to 10 are another matter.
        is_low = highest <= (rule.top / 2 if rule.top > 5 else 1) < rule.top
        top = max(rule.top, 5) if is_chosen and rule.top > 1 else rule.top
        fits = highest <= top and not (is_low and len(rated) >= _ENOUGH_TO_JUDGE)
    if not fits:
        raise InputError(
            f"{where(odd)} has {ratings[odd]:g}. These values run from {rated.min():g} to "
            f"{highest:g}, which is not the scale that the model was fitted on, where {rule}. "
            "Give the lowest value that is a like here as min_rating."
        )


def _strays(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Of a `tally`, the rare values that lie outside the scale of all the others."""
    total = counts.sum()
    for top, most in reversed(_TOPS.items()):
        above, rows = values[values > top], counts[values > top].sum()
        # One 6 among stars, or a code such as 99 for "not rated".
        lone = rows == 1 and top in (5, 10) and total > 5 and above[0] not in (10, 100)
        code = len(above) == 1 and top == 10 and len(values) > 3 and above[0] >= 99
        if lone or code or 0 < rows < most * total:
            return above
    return values[(values < 0) & (counts[values < 0].sum() < 0.02 * total)]
