"""Which ratings count as a like."""

import dataclasses
from collections.abc import Callable

import numpy as np

from jaxrec.errors import InputError
from jaxrec.io.names import Kind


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
        if self.threshold is None:
            return f"every row is a like ({self.reason})"
        bound = f"of {self.threshold:g} and up" if self.inclusive else f"above {self.threshold:g}"
        return f"values {bound} are likes ({self.reason})"


NO_RATINGS = LikeRule("there are no ratings")
COUNTS = LikeRule("counts", 0, inclusive=False)
EVENTS = LikeRule("weights of events", 0, inclusive=False)
CHOSEN = "set by min_rating"
# The usual tops of a scale. With fewer than this share of the values above one, those are strays.
_TOPS = {1: 0.1, 2: 0.02, 3: 0.02, 4: 0.02, 5: 0.1, 10: 0.1, 100: 0.1}
_ENOUGH_TO_JUDGE = 20


def without_placeholders(ratings: np.ndarray) -> np.ndarray:
    """The ratings, with NaN for a -1 or a 0 that stands for "not rated"."""
    values, counts = np.unique(ratings[~np.isnan(ratings)], return_counts=True)
    if not 4 <= values[-1] <= 100:
        return ratings
    if np.sum(values < 0) == 1 and values[0] in (-1, -99, -999):
        return np.where(ratings < 0, np.nan, ratings)
    # A real lowest mark is not many times as common as the next two together.
    if values[0] == 0 and counts[0] > max(
        2 * counts[(values > 0) & (values <= 2)].sum(), _ENOUGH_TO_JUDGE
    ):
        return np.where(ratings == 0, np.nan, ratings)
    return ratings


def infer_rule(ratings: np.ndarray, kind: Kind, where: Callable[[int], str]) -> LikeRule:
    """The default rule for a column, from what its name says it is and all the values in it.

    `where` names the row at a position, for a message.
    """
    lowest, highest = float(np.nanmin(ratings)), float(np.nanmax(ratings))
    rated = ratings[~np.isnan(ratings)]
    if kind == "count" or (
        kind == "unnamed" and np.sum(np.unique(rated) > 10) > 1 and highest > 100
    ):
        return COUNTS
    if np.isin(rated, [-1, 0, 1]).all():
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
    if kind == "unnamed" and np.mean(rated == 1) > 0.5 and np.all(rated % 1 == 0):
        raise InputError(
            f"The values, {lowest:g} to {highest:g} and mostly 1, have no column name that says "
            "whether they are counts or ratings. Give the lowest value that is a like: "
            f"min_rating=1 for counts, or min_rating={rule.threshold:g} for ratings."
        )
    if (stray := _strays(ratings, rated)).any():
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


def check_scale(rule: LikeRule, ratings: np.ndarray, kind: Kind) -> None:
    """Refuses values that a model's rule for likes was not made for."""
    rated = ratings[~np.isnan(ratings)]
    highest, enough = rated.max(), len(rated) >= _ENOUGH_TO_JUDGE
    if rule.top is None:
        fits = rule.reason == CHOSEN or kind != "rating" or highest <= 1
    elif kind == "count" and rule.reason != CHOSEN:
        fits = rule.top == 1
    else:
        fits = highest <= rule.top and not (enough and highest <= rule.top / 2 and rule.top > 1)
    if not fits:
        raise InputError(
            f"These {'counts' if kind == 'count' else 'ratings'} run from {rated.min():g} to "
            f"{highest:g}, which is not the scale that the model was fitted on, where {rule}. "
            "Give the lowest value that is a like here as min_rating."
        )


def _strays(ratings: np.ndarray, rated: np.ndarray) -> np.ndarray:
    """Marks the few values that lie outside the scale of all the others."""
    for top, most in reversed(_TOPS.items()):
        above = rated[rated > top]
        rest = np.unique(rated[rated <= top])
        # One 6 among stars, or a code such as 99 for "not rated".
        lone = len(above) == 1 and top in (5, 10) and len(rated) > 5 and above[0] not in (10, 100)
        code = len(above) and top == 10 and len(rest) > 2 and above.min() == above.max() >= 99
        if lone or code or 0 < len(above) < most * len(rated):
            return ratings > top
    return (ratings < 0) & (np.mean(rated < 0) < 0.02)
