"""How alike a model finds two items, and each item's nearest neighbours."""

import dataclasses
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import sparse

from jaxrec.base.histories import UserHistories
from jaxrec.ranking import top_k
from jaxrec.retrieval.batches import in_batches
from jaxrec.retrieval.rules import top_places
from jaxrec.retrieval.scorer import Scorer
from jaxrec.text.attributes import Attributes

_CELLS_AT_ONCE, _MOST_AT_ONCE = 1 << 23, 256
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
        centred = vectors - vectors[is_liked].mean(axis=0)  # What all share is only popularity.
        unit = centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-12)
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
        return scores / np.maximum(np.linalg.norm(scores, axis=1, keepdims=True), 1e-12)

    return rows


def trust_in(likes: np.ndarray) -> np.ndarray:
    """`[items]`, a factor for each one's similarities, as a few likes give a high one by chance."""
    return np.where(likes > 0, likes / (likes + _SHRINKAGE), 0.5).astype(np.float32)


def neighbours(
    rows: Rows, trust: np.ndarray, items: np.ndarray, k: int, allowed: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Some of the items at a time, with their neighbours and scores as `top_k` gives them."""
    if len(items) == 1:
        scores = np.where(allowed, rows(items)[0] * trust, -np.inf)
        scores[items] = -np.inf
        best = top_places(scores, k)
        yield items, best[None], scores[best][None]
        return
    size = int(np.clip(_CELLS_AT_ONCE // len(allowed), 1, min(len(items), _MOST_AT_ONCE)))
    vectors = None
    if isinstance(rows, Cosines) and rows.features is None:
        vectors = jax.device_put(rows.vectors)

    def part(start: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        padded = np.resize(some := items[start : start + size], size)  # One shape is compiled once.
        scores = rows(padded) if vectors is None else _products(vectors, padded)
        best, values = _nearest(scores, trust, padded, allowed, k)
        return some, np.asarray(best)[: len(some)], np.asarray(values)[: len(some)]

    yield part(0)
    with ThreadPoolExecutor(2) as pool:  # One part's `top_k` leaves a core free for the other.
        yield from pool.map(part, range(size, len(items), size))


@jax.jit
@jax.default_matmul_precision("highest")
def _products(vectors: Array, items: Array) -> Array:
    return vectors[items] @ vectors.T


@partial(jax.jit, static_argnames="k")
def _nearest(
    scores: Array, trust: Array, items: Array, allowed: Array, k: int
) -> tuple[Array, Array]:
    return top_k(scores * trust, k, where=allowed & (jnp.arange(len(trust)) != items[:, None]))
