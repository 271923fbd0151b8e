"""The first stage: each part of a model's scores proposes items, and the proposals are merged."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import jax
import numpy as np
from jax import Array

from jaxrec.base.query import Queries, Query
from jaxrec.base.scores import Neighbours, Products, Scores, Whole, is_full_scan
from jaxrec.data.item_sets import ItemSets
from jaxrec.retrieval.batches import Batch
from jaxrec.retrieval.index import ClusteredVectors, ClusterSearch, Index
from jaxrec.retrieval.retrievers import (
    OwnItems,
    StoredLists,
    VectorSlices,
    items_to_scan,
    request_of,
    retriever_of,
)
from jaxrec.retrieval.rules import Rules
from jaxrec.retrieval.scorer import Scorer, in_full_precision

DEPTHS = 32, 128, 1024
"""How many items a part may be asked for. Each is compiled for, and a longer list is exact."""
MOST_OWN = 8192
"""A user's own `only` items are all candidates, unless they are more than this."""
_SHORTLIST = 384
"""How many candidates a reranker is offered, from which it takes its own."""


class Parts(NamedTuple):
    """A model's `sources` and `shortlisting`, by their places in `scores`."""

    scores: Sequence[Scores]
    sources: Sequence[int]
    shortlisting: Sequence[int]

    @classmethod
    def of(cls, scores: Scores) -> Self:
        both = scores.sources, scores.shortlisting
        distinct = {id(part): part for parts in both for part in parts}
        places = ([list(distinct).index(id(part)) for part in parts] for parts in both)
        return cls(list(distinct.values()), *places)

    @classmethod
    def traced(cls, scorer: Scorer, example: Queries) -> Self:
        """Their users' side is abstract, so only their items' side can be used."""
        found: list[Self] = []
        query = example.blank_one().padded(1)
        jax.eval_shape(lambda query: found.append(cls.of(scorer.scores(query))), query)
        return found[0]

    def has(self, *kinds: type) -> bool:
        return any(isinstance(part, kinds) for part in self.scores)

    @property
    def need_every_item(self) -> bool:
        """Whether some part's best are found only by scoring the whole catalogue."""
        return self.has(Whole) or any(map(is_full_scan, self.scores))

    @property
    def can_be_sliced(self) -> bool:
        """Whether a slice of the catalogue can be scored without the rest."""
        return not (self.shortlisting or self.has(Neighbours, Whole))


class Proposers:
    def __init__(self, scorer: Scorer, parts: Parts, index: Index | None) -> None:
        self._scorer, self._parts, self._index = scorer, parts, index
        clusters, fallback = index.clusters if index else {}, scorer.fallback
        self._retrievers = [
            ClusteredVectors(VectorSlices.of(part), clusters[str(number)])
            if isinstance(part, Products) and str(number) in clusters
            else retriever_of(part)
            for number, part in enumerate(parts.scores)
        ]
        self._popular = None if fallback is None else StoredLists(np.asarray(fallback)[None])
        self._scanned = jax.device_put(list(map(items_to_scan, parts.scores)))

    def requests(self, batch: Batch) -> list[Any]:
        """The users' side of each part."""
        return jax.tree.map(np.asarray, _requests(self._scorer, batch.query, self._scanned))

    def candidates(self, batch: Batch, count: int, rules: Rules) -> Any:
        """The numbers of `Candidates`, among which are each user's `count` best allowed items."""
        (_, sources, shortlisting), queries, groups = self._parts, batch.queries, []
        requests, allowed = self.requests(batch), rules.allowed
        # The shorter search is tuned on users who have likes, and on no filter.
        is_unusual = allowed is not None or any((queries.history.lengths == 0) & ~queries.blank)
        probes = self._index.probes_for(count, is_unusual) if self._index else 0

        def retrieved(part: int, depth: int, allowed: Any) -> np.ndarray:
            each = self._retrievers[part]
            each = ClusterSearch(each, probes) if isinstance(each, ClusteredVectors) else each
            found = each.retrieve(requests[part], batch, depth, allowed)[: len(queries)]
            # A reranker sets the others against a user's own items, even if those are excluded.
            if not isinstance(each, OwnItems):
                found = np.where(queries.exclude.holds(found), -1, found)
            return _first_of(found, found >= 0, depth)

        def merged(parts: Sequence[int], width: int, depth: int, allowed: Any) -> np.ndarray:
            by_rank = np.stack([retrieved(part, depth, allowed) for part in parts], axis=-1)
            items = by_rank.reshape(len(queries), -1)
            items = _first_of(items, _are_first(items), width)
            if self._popular and (queries.blank.any() or items[:, -1].min() < 0):
                # It serves strangers, and fills what the model leaves empty.
                popular = self._popular.retrieve(np.zeros(len(items), int), batch, width, allowed)
                popular[queries.exclude.holds(popular)] = items[queries.blank] = -1
                items = _first_of(both := np.hstack([items, popular]), _are_first(both), width)
            return items

        if shortlisting:  # Whatever the filters, so that they change no item's score.
            depth = math.ceil(_SHORTLIST / min(len(shortlisting), 3))
            groups.append(merged(shortlisting, _SHORTLIST, depth, None))
        if not shortlisting or allowed is not None or count > DEPTHS[1]:
            depth = next(each for each in DEPTHS if each >= count)
            depth *= 1 if len(sources) == 1 else 4  # The best of a sum may lead no part.
            groups.append(merged(sources, depth * len(sources), depth, allowed))
        if rules.own is not None:
            groups.append(_in_rows(rules.own, queries.history.catalogue))
        items = np.hstack(groups)
        items = np.sort(np.where(_are_first(items), items, -1) if len(groups) > 1 else items)
        return items[np.minimum(np.arange(batch.height), len(items) - 1)]


@jax.jit
@in_full_precision
def _requests(scorer: Scorer, query: Query, scanned: Sequence[Array | None]) -> list[Any]:
    return list(map(request_of, Parts.of(scorer.scores(query)).scores, scanned))


def _in_rows(own: ItemSets, catalogue: int) -> np.ndarray:
    """Each query's own items, then -1, in one of a few widths."""
    width = next(each for each in (*DEPTHS, MOST_OWN) if each >= own.lengths.max())
    rows = np.full((len(own.lengths), width), -1, np.int32)
    rows[np.arange(width) < own.lengths[:, None]] = np.where(own.items < catalogue, own.items, -1)
    return rows


def _first_of(items: np.ndarray, is_kept: np.ndarray, count: int) -> np.ndarray:
    """`[rows, count]`, the first marked items of each row; then -1."""
    first = np.full((len(items), count), -1, np.int32)
    is_kept = is_kept & (is_kept.cumsum(axis=1) <= count)
    first[np.arange(count) < is_kept.sum(axis=1, keepdims=True)] = items[is_kept]
    return first


def _are_first(items: np.ndarray) -> np.ndarray:
    """Which places of each row hold an item that no earlier place does."""
    rows, width = np.arange(len(items))[:, None], items.shape[1]
    ordered, places = np.divmod(np.sort(items.astype(int) * width + np.arange(width)), width)
    are_first = np.empty(items.shape, bool)
    are_first[rows, places] = np.diff(ordered, prepend=-1) > 0
    return are_first
