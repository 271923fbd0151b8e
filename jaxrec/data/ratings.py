"""Which ratings count as a like."""

import dataclasses

import numpy as np

from jaxrec.errors import InputError
from jaxrec.io.columns import Kind


@dataclasses.dataclass(frozen=True)
class LikeRule:
    """A threshold on the rating column, and why it was chosen."""

    reason: str
    threshold: float | None = None
    """None when there are no ratings."""
    inclusive: bool = True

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
CHOSEN = "set by min_rating"


def infer_rule(ratings: np.ndarray, kind: Kind) -> LikeRule:
    """The default rule for a column, from what its name says it is and the values in it."""
    ratings = ratings[~np.isnan(ratings)]
    lowest, highest = float(ratings.min()), float(ratings.max())
    if kind == "count" or (kind == "unnamed" and highest > 100):
        return LikeRule("counts", 0, inclusive=False)
    if np.isin(ratings, [-1, 0, 1]).all():
        return LikeRule("yes or no", 0, inclusive=False)
    if lowest >= 0 and 4 < highest <= 5:
        rule = LikeRule("a scale to 5", 4)
    elif lowest >= 0 and 5 < highest <= 10:
        rule = LikeRule("a scale to 10", 6)
    else:
        start = min(lowest, 0)
        reason = f"the top quarter of a scale from {start:g} to {highest:g}"
        rule = LikeRule(reason, start + 0.75 * (highest - start))
    # Small counts pile up at 1, and read as stars they would lose nearly every like.
    if kind == "unnamed" and np.mean(ratings == 1) > 0.5 and np.all(ratings % 1 == 0):
        raise InputError(
            f"The values, {lowest:g} to {highest:g} and mostly 1, have no column name that says "
            "whether they are counts or ratings. Give the lowest value that is a like: "
            f"min_rating=1 for counts, or min_rating={rule.threshold:g} for ratings."
        )
    return rule
