"""How alike a model finds two items, and each item's nearest neighbours."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import sparse

from jaxrec.attributes.encoder import Attributes
from jaxrec.base.histories import UserHistories
from jaxrec.data.spectrum import unit_rows
from jaxrec.ranking import top_k
from jaxrec.retrieval.batches import batch_size, in_batches, in_parts
from jaxrec.retrieval.rules import Lists
from jaxrec.retrieval.scorer import Scorer, in_full_precision

_SHRINKAGE = 5
Rows = Callable[[np.ndarray], np.ndarray]
"""Gives `[some items, all items]`, the similarity of each of some items to every other."""


@dataclasses.dataclass(frozen=True, eq=False)
class Cosines:
    """The cosine of two embeddings. If either item has no like, their features count as much."""

    vectors: np.ndarray
    is_liked: np.ndarray
    features: sparse.csr_array | None

    @classmethod
    def of(cls, vectors: np.ndarray, is_liked: np.ndarray, attributes: Attributes | None) -> Self:
        vectors = attributes.filled_in(vectors, is_liked) if attributes else vectors
        unit = unit_rows(vectors - vectors[is_liked].mean(axis=0))  # All share only popularity.
        return cls(unit.astype(np.float32), is_liked, attributes.rows if attributes else None)

    def __call__(self, items: np.ndarray) -> np.ndarray:
        cosines = self.vectors[items] @ self.vectors.T
        if self.features is None:
            return cosines
        by_features = (self.features @ self.features[items].T.toarray()).T
        are_liked = self.is_liked[items, None] & self.is_liked
        return np.where(are_liked, cosines, (cosines + by_features) / 2)


def by_scores(scorer: Scorer, histories: UserHistories) -> Rows:
    """For a model without embeddings: the scores of a user who likes only that item."""

    def rows(items: np.ndarray) -> np.ndarray:
        queries, catalogue = histories.lone_likes(items), len(histories.item_ids)
        scores = np.array(in_batches(lambda batch: scorer(batch.query), queries, catalogue))
        scores[np.arange(len(items)), items] = 0
        return unit_rows(scores)

    return rows


def trust_in(likes: np.ndarray) -> np.ndarray:
    """`[items]`, a factor for each one's similarities, as a few likes give a high one by chance."""
    return np.where(likes > 0, likes / (likes + _SHRINKAGE), 0.5).astype(np.float32)


def neighbours(
    rows: Rows, trust: np.ndarray, items: np.ndarray, k: int, allowed: np.ndarray
) -> Lists:
    """The allowed items that are most like each of `items`."""
    if len(items) == 1:
        scores = np.where(allowed, rows(items) * trust, -np.inf)
        scores[:, items] = -np.inf
        return Lists.best_of(scores, k)
    size, vectors = batch_size(len(items), len(allowed)), None
    if isinstance(rows, Cosines) and rows.features is None:
        vectors = jax.device_put(rows.vectors)

    def part(some: slice) -> Lists:
        padded = np.resize(items[some], size)  # One shape is compiled once.
        scores = rows(padded) if vectors is None else _products(vectors, padded)
        return Lists(*_nearest(scores, trust, padded, allowed, k))

    return in_parts(part, len(items), size)


@jax.jit
@in_full_precision
def _products(vectors: Array, items: Array) -> Array:
    return vectors[items] @ vectors.T


@partial(jax.jit, static_argnames="k")
def _nearest(
    scores: Array, trust: Array, items: Array, allowed: Array, k: int
) -> tuple[Array, Array]:
    return top_k(scores * trust, k, where=allowed & (jnp.arange(len(trust)) != items[:, None]))
