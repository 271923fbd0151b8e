"""The fitted text pipeline: from groups of reviews to z-normalised Gaussians."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse

from jaxrec.data.interactions import binary_matrix
from jaxrec.text.features import Features, Reviews
from jaxrec.text.profiles import Profiles

# A single review has no spread, and a prior with no variance has an infinite KL.
VARIANCE_FLOOR = 0.5
# A rare topic puts its few users dozens of deviations out, where their KL would swamp the loss.
_FURTHEST = 5.0
_MOST_DEVIATIONS = 32


@dataclasses.dataclass(frozen=True, eq=False)
class TextReader:
    """Features, and the centre and the scale of each among the training users."""

    features: Features
    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(cls, features: Features, reviews: Reviews, by_user: sparse.csr_array) -> Self:
        means = features.mean(reviews, by_user)[np.diff(by_user.indptr) > 0]
        scale = means.std(axis=0)
        varies = scale > 1e-4 * np.abs(means).max()
        return cls(features, means.mean(axis=0), np.where(varies, scale, 1))

    def read(self, texts: Sequence[str], owners: np.ndarray, count: int) -> Profiles:
        """The profiles of `count` users, from texts and the number of each one's writer."""
        reviews = self.features.encode(texts)
        return self.profiles(reviews, group(reviews, owners, count))

    def profiles(self, reviews: Reviews, groups: sparse.csr_array) -> Profiles:
        """A Gaussian for each row of `groups`, from the reviews that it marks."""
        mean, sizes = self.features.mean(reviews, groups), groups.sum(axis=1)
        if self.features.kind == "lda":
            variance = np.ones_like(mean)
        else:
            # As in the paper, the covariance's diagonal holds the standard deviation.
            variance = self.features.spread(reviews, groups, mean) / self.scale
        mean = np.clip((mean - self.centre) / self.scale, -_FURTHEST, _FURTHEST)
        return Profiles(mean, np.log(np.maximum(variance, VARIANCE_FLOOR)), sizes).only(sizes > 0)

    def deviations(self, reviews: Reviews, groups: sparse.csr_array) -> np.ndarray:
        """`[rows, reviews, width]`, where D^T D is the covariance of a row's first reviews."""
        rows, sizes = groups.tocoo().row, np.diff(groups.indptr).clip(1, _MOST_DEVIATIONS)
        places = np.arange(groups.nnz) - groups.indptr[rows]
        vectors = np.zeros((groups.shape[0], _MOST_DEVIATIONS, len(self.scale)), np.float32)
        cells = rows[kept := places < _MOST_DEVIATIONS], places[kept]
        vectors[cells] = reviews.rows[groups.indices[kept]] / self.scale
        vectors[cells] -= (vectors.sum(axis=1) / sizes[:, None])[cells[0]]
        return vectors / np.sqrt(sizes, dtype=np.float32)[:, None, None]

    def to_parts(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """What goes in a manifest, and the arrays."""
        arrays = {"table": self.features.table, "centre": self.centre, "scale": self.scale}
        return {"kind": self.features.kind, "words": self.features.words}, arrays

    @classmethod
    def from_parts(cls, fields: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        features = Features(fields["kind"], fields["words"], arrays["table"])
        return cls(features, arrays["centre"], arrays["scale"])


def group(reviews: Reviews, owners: np.ndarray, count: int) -> sparse.csr_array:
    """`count` x reviews, with a 1 for each usable review in its owner's row."""
    usable = np.flatnonzero(reviews.usable)
    return binary_matrix(owners[usable], usable, (count, len(owners)))
