"""Finding the best items of one part of a model's scores, with no row as long as the catalogue."""

import dataclasses
import functools
from functools import partial
from typing import Any, Protocol, Self

import jax
import numpy as np
from jax import Array
from scipy import sparse

from jaxrec.base.scores import Neighbours, Own, Products, Scores, Stored, Whole
from jaxrec.retrieval.batches import Batch
from jaxrec.retrieval.exact import Filters, running_top
from jaxrec.retrieval.rules import top_places
from jaxrec.retrieval.scorer import in_full_precision


class Retriever(Protocol):
    def retrieve(
        self, request: Any, batch: Batch, count: int, allowed: np.ndarray | None
    ) -> np.ndarray:
        """`[queries, count]`, each one's best allowed items that it does not exclude; then -1.

        `request` is the users' side of the scores, from `request_of`.
        """


def request_of(source: Scores) -> Any:
    match source:
        case Products():
            return source.users, source.bias and source.bias.lists
        case Neighbours() | Own():
            return source.likes.values
        case Stored():
            return source.lists
    assert isinstance(source, Whole)
    return source.scores


def retriever_of(source: Scores) -> Retriever:
    """For the items' side of some scores. It finds exactly the best."""
    match source:
        case Products():
            return VectorSlices.of(source)
        case Neighbours():
            return NeighbourWalk(np.asarray(source.neighbours), np.asarray(source.weights))
        case Own():
            return OwnItems()
        case Stored():
            return StoredLists(np.atleast_3d(source.table)[..., source.column])
    return WholeRows()


@dataclasses.dataclass(frozen=True, eq=False)
class VectorSlices:
    """The items' side of `Products`, which is read a slice at a time."""

    vectors: Array
    biases: Array | None
    scales: Array | None
    axis: int

    @classmethod
    def of(cls, source: Products) -> Self:
        return cls(
            source.vectors, source.bias.table if source.bias else None, source.scales, source.axis
        )

    @property
    def catalogue(self) -> int:
        return self.vectors.shape[self.axis]

    def retrieve(
        self, request: Any, batch: Batch, count: int, allowed: np.ndarray | None
    ) -> np.ndarray:
        filters, arrays = Filters(batch.exclude, allowed), (self.vectors, self.biases, self.scales)
        return np.asarray(_best_products(*request, *arrays, filters, self.axis, count))


@partial(jax.jit, static_argnames=("axis", "count"))
@in_full_precision
def _best_products(
    users: Array,
    lists: Array,
    vectors: Array,
    biases: Array | None,
    scales: Array | None,
    filters: Filters,
    axis: int,
    count: int,
) -> Array:
    bias = None if biases is None else Stored(biases, lists)
    return running_top(Products(users, vectors, bias, scales, axis), count, filters)[0]


class NeighbourWalk:
    def __init__(self, neighbours: np.ndarray, weights: np.ndarray) -> None:
        items, width = weights.shape
        starts = np.arange(
            0, weights.size + 1, width, dtype=sparse.get_index_dtype(maxval=weights.size)
        )
        self._table = sparse.csr_array(
            (weights.ravel(), neighbours.ravel(), starts), (items, items)
        )

    def retrieve(
        self, request: Any, batch: Batch, count: int, allowed: np.ndarray | None
    ) -> np.ndarray:
        rows = _weighted_likes(request, batch) @ self._table
        return without_excluded(
            _best_entries(rows, with_spares(count, batch), allowed), batch, count
        )


class OwnItems:
    """They count in a reranker's view of the others, so they are found even if excluded."""

    def retrieve(
        self, request: Any, batch: Batch, count: int, allowed: np.ndarray | None
    ) -> np.ndarray:
        return _best_entries(_weighted_likes(request, batch), count, allowed)


class StoredLists:
    def __init__(self, table: np.ndarray) -> None:
        self._order = functools.cache(lambda row: np.argsort(-table[row], kind="stable"))

    def retrieve(
        self, request: Any, batch: Batch, count: int, allowed: np.ndarray | None
    ) -> np.ndarray:
        lists = request[: len(batch.queries)]
        found = np.full((len(lists), wanted := with_spares(count, batch)), -1)
        for number in set(lists.tolist()):
            best = order = self._order(number)
            if allowed is not None:
                head = order[: 64 * wanted]
                best = (
                    head[allowed[head]] if allowed[head].sum() >= wanted else order[allowed[order]]
                )
            found[lists == number, : len(best)] = best[:wanted]
        return without_excluded(found, batch, count)


class WholeRows:
    def retrieve(
        self, request: Any, batch: Batch, count: int, allowed: np.ndarray | None
    ) -> np.ndarray:
        found = np.full((len(batch.queries), wanted := with_spares(count, batch)), -1)
        for listed, row in zip(found, request, strict=False):
            best = top_places(row if allowed is None else np.where(allowed, row, -np.inf), wanted)
            listed[: len(best)] = best
        return without_excluded(found, batch, count)


def with_spares(count: int, batch: Batch) -> int:
    """How many items leave each query `count` that it does not exclude."""
    return count + int(batch.queries.exclude.lengths.max())


def without_excluded(found: np.ndarray, batch: Batch, count: int) -> np.ndarray:
    return first_of(found, (found >= 0) & ~batch.queries.exclude.holds(found), count)


def first_of(items: np.ndarray, is_kept: np.ndarray, count: int) -> np.ndarray:
    """`[rows, count]`, the first marked items of each row; then -1."""
    places, first = is_kept.cumsum(axis=1) - 1, np.full((len(items), count), -1, np.int32)
    rows, columns = (is_kept & (places < count)).nonzero()
    first[rows, places[rows, columns]] = items[rows, columns]
    return first


def _weighted_likes(values: np.ndarray, batch: Batch) -> sparse.csr_array:
    likes = batch.queries.history
    # With wider numbers than the table's, SciPy would copy the table.
    entries = values[: len(likes.items)], likes.items.astype("i4"), likes.starts.astype("i4")
    return sparse.csr_array(entries, (len(batch.queries), likes.catalogue))


def _best_entries(rows: sparse.csr_array, count: int, allowed: np.ndarray | None) -> np.ndarray:
    found, ends = np.full((rows.shape[0], count), -1), rows.indptr.tolist()
    is_wanted = rows.data > 0 if allowed is None else (rows.data > 0) & allowed[rows.indices]
    scores = np.where(is_wanted, rows.data, -np.inf)
    for listed, start, end in zip(found, ends, ends[1:], strict=False):
        best = top_places(scores[start:end], count)
        listed[: len(best)] = rows.indices[start:end][best]
    return found
