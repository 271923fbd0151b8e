"""Finding the best items of one part of a model's scores, with no row as long as the catalogue."""

import dataclasses
import functools
from functools import partial
from typing import Any, NamedTuple, Protocol, Self

import jax
import numpy as np
from jax import Array

from jaxrec.base.items import ALL, Subset
from jaxrec.base.scores import Neighbours, Own, Products, Scanned, Scores, Stored
from jaxrec.data.events import stable_order
from jaxrec.data.item_sets import ItemSets
from jaxrec.retrieval.batches import Batch
from jaxrec.retrieval.exact import Filters, running_top
from jaxrec.retrieval.rules import Lists, top_places
from jaxrec.retrieval.scorer import in_full_precision


class Retriever(Protocol):
    def retrieve(
        self, request: Any, batch: Batch, count: int, allowed: np.ndarray | None
    ) -> np.ndarray:
        """Each query's best allowed items, then -1, with at least `count` that it does not exclude.

        `request` is the users' side of the scores, from `request_of`.
        """


def request_of(source: Scores, scanned: Array | None) -> Any:
    """`scanned` is what `items_to_scan` gives."""
    match source:
        case Products():
            return source.users, source.bias and source.bias.lists
        case Neighbours() | Own():
            return source.likes.values
        case Stored():
            return source.lists
    return source(ALL if scanned is None else Subset(scanned))


def items_to_scan(source: Scores) -> np.ndarray | None:
    """Their numbers, if the best of `source` are found by scoring only some items."""
    if not isinstance(source, Scanned) or source.among is None:
        return None
    items = np.flatnonzero(source.among)
    return items if len(items) else np.zeros(1, int)  # Nothing can be gathered from no items.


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
    return Scan(items_to_scan(source))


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


class NeighbourWalk(NamedTuple):
    neighbours: np.ndarray
    weights: np.ndarray

    def retrieve(
        self, request: Any, batch: Batch, count: int, allowed: np.ndarray | None
    ) -> np.ndarray:
        likes, table = batch.queries.history, self.neighbours.ctypes.data
        if table not in batch.shared:  # An ensemble walks one table with several weightings.
            batch.shared[table] = self._walk(likes)
        reached, places, weights = batch.shared[table]
        terms = request[: len(likes.items), None] * weights
        scores = np.bincount(places, terms.ravel(), len(reached.items))
        return _best_of(reached, scores, with_spares(count, batch), allowed)

    def _walk(self, likes: ItemSets) -> tuple[ItemSets, np.ndarray, np.ndarray]:
        """The items that each user reaches, and each step's place among those and its weight."""
        pairs = (likes.owners[:, None] * likes.catalogue + self.neighbours[likes.items]).ravel()
        pairs, places = pairs[order := stable_order(pairs)], np.empty_like(order)
        places[order] = (is_first := np.diff(pairs, prepend=-1) > 0).cumsum() - 1
        owners, items = np.divmod(pairs[is_first], likes.catalogue)
        starts = owners.searchsorted(np.arange(len(likes.starts)))
        return ItemSets(starts, items, likes.catalogue), places, self.weights[likes.items]


class OwnItems:
    def retrieve(
        self, request: Any, batch: Batch, count: int, allowed: np.ndarray | None
    ) -> np.ndarray:
        likes = batch.queries.history
        return _best_of(likes, request[: len(likes.items)], count, allowed)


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
        return found


class Scan(NamedTuple):
    """Its request is the score of each of `items`, or else of all."""

    items: np.ndarray | None

    def retrieve(
        self, request: Any, batch: Batch, count: int, allowed: np.ndarray | None
    ) -> np.ndarray:
        scores, items = request[: len(batch.queries)], self.items
        if allowed is not None:
            scores = np.where(allowed if items is None else allowed[items], scores, -np.inf)
        places = Lists.best_of(scores, with_spares(count, batch)).items
        return places if items is None else np.where(places < 0, -1, items[places])


def with_spares(count: int, batch: Batch) -> int:
    """How many items leave each query `count` that it does not exclude."""
    return count + int(batch.queries.exclude.lengths.max())


def _best_of(
    sets: ItemSets, scores: np.ndarray, count: int, allowed: np.ndarray | None
) -> np.ndarray:
    """Each set's best items with a positive score, from a score for each entry."""
    found, ends = np.full((len(sets.lengths), count), -1), sets.starts.tolist()
    is_wanted = scores > 0 if allowed is None else (scores > 0) & allowed[sets.items]
    scores = np.where(is_wanted, scores, -np.inf)
    for listed, start, end in zip(found, ends, ends[1:], strict=False):
        best = top_places(scores[start:end], count)
        listed[: len(best)] = sets.items[start:end][best]
    return found
