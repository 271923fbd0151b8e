"""Intervals and tests on scores that come one for each user."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

__all__ = ["Estimate", "estimate", "holm"]


class Estimate(NamedTuple):
    """A mean over users. For a paired test, take that of their differences."""

    mean: float
    margin: float
    """Half the width of the 95% interval."""
    p_value: float
    """Two-sided, for a true mean of zero."""

    @property
    def text(self) -> str:
        return f"{self.mean:.4f} ± {self.margin:.4f}"


def estimate(values: ArrayLike) -> Estimate:
    """The mean with Student's interval and test. One value alone has an infinite margin.

    Examples:
        >>> tuple(round(part, 2) for part in estimate([1, 2, 3]))
        (2.0, 2.48, 0.07)
    """
    values = np.asarray(values, float)
    mean = float(values.mean())
    if len(values) < 2:
        return Estimate(mean, np.inf, 1.0)
    error, student = stats.sem(values), stats.t(len(values) - 1)
    p_value = 2 * student.sf(abs(mean) / error) if error else mean == 0
    return Estimate(mean, float(student.ppf(0.975) * error), float(p_value))


def holm(p_values: Sequence[float]) -> np.ndarray:
    """Holm's correction: reject those below 0.05, and any false rejection has at most that chance.

    Examples:
        >>> holm([0.04, 0.01, 0.03]).round(2).tolist()
        [0.06, 0.03, 0.06]
    """
    order = np.argsort(p_values)
    scaled = np.asarray(p_values, float)[order] * np.arange(len(order), 0, -1)
    return np.minimum(np.maximum.accumulate(scaled), 1)[np.argsort(order)]
