"""What a fit records of itself."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

# A deep cutoff sees more of each user's targets, so the curve is smoother than at 10.
VALIDATION_K = 100
VALIDATION_USERS = 5000
_MOST_BANDS = 6


class Point(NamedTuple):
    """A point on the training curve."""

    step: int
    loss: float
    score: float


def best_of(curve: Sequence[Point]) -> Point:
    """The earliest point with the highest score."""
    return max(curve, key=lambda point: point.score)


class Band(NamedTuple):
    """Mean validation NDCG for the users with `shortest` to `longest` likes."""

    shortest: int
    longest: int
    users: int
    model: float
    popular: float


class Attempt(NamedTuple):
    """Something that `auto` tried, and its validation NDCG."""

    setting: str
    score: float


@dataclasses.dataclass(frozen=True)
class Training:
    """How a model was trained."""

    seed: int
    steps: int = 0
    curve: tuple[Point, ...] = ()
    """Validation NDCG by step, from the run that chose `steps`; for `auto`, that of its VAE."""
    bands: tuple[Band, ...] = ()
    attempts: tuple[Attempt, ...] = ()

    @property
    def verdict(self) -> str:
        """A sentence on how the model compares with bestsellers; empty if it was not validated."""
        if not self.bands:
            return ""
        users, *scores = np.array([band[2:] for band in self.bands]).T
        ours, popular = np.average(scores, axis=1, weights=users)
        if ours >= 1.5 * popular > 0:
            outcome = f"{ours / popular:.1f} times as well as"
        elif popular and abs(change := ours / popular - 1) >= 0.005:
            outcome = f"{abs(change):.0%} {'better' if change > 0 else 'worse'} than"
        else:
            outcome = "better than" if ours and not popular else "as well as"
        return (
            f"On validation, the model ranks {outcome} a list of bestsellers (NDCG@{VALIDATION_K} "
            f"of {ours:.4f} against {popular:.4f}, for {users.sum():,.0f} users)."
        )

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Self:
        """The inverse of `dataclasses.asdict`, after a trip through JSON."""
        return cls(
            fields["seed"],
            fields["steps"],
            tuple(map(Point._make, fields["curve"])),
            tuple(map(Band._make, fields["bands"])),
            tuple(map(Attempt._make, fields["attempts"])),
        )


def length_groups(lengths: np.ndarray, most: int) -> np.ndarray:
    """The number of each length's group. The groups are of about equal size."""
    return np.searchsorted(np.quantile(lengths, np.arange(1, most) / most), lengths)


def bands(lengths: np.ndarray, model: np.ndarray, popular: np.ndarray) -> tuple[Band, ...]:
    """Groups of about equal size, from each user's history length and two scores."""
    numbers = length_groups(lengths, _MOST_BANDS)
    return tuple(
        Band(
            int(lengths[members].min()),
            int(lengths[members].max()),
            int(members.sum()),
            float(model[members].mean()),
            float(popular[members].mean()),
        )
        for members in (numbers == number for number in np.unique(numbers))
    )
