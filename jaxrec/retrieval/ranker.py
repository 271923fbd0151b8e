"""The one road to a list: retrieve candidates, score them, and choose from them by the rules.

On a small catalogue, every item is a candidate.
"""

import dataclasses
import math
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from jaxrec.base.items import SLICE, is_large
from jaxrec.base.query import Queries, Query
from jaxrec.base.retrievable import Factorized
from jaxrec.base.scores import Neighbours, Products, Scores, Whole
from jaxrec.retrieval.batches import CELLS_PER_BATCH, Batch, in_batches
from jaxrec.retrieval.exact import Filters, best_for_many, best_for_one
from jaxrec.retrieval.index import ClusteredVectors, ClusterSearch, Index
from jaxrec.retrieval.retrievers import (
    OwnItems,
    Retriever,
    StoredLists,
    VectorSlices,
    request_of,
    retriever_of,
)
from jaxrec.retrieval.rules import Lists, Rules
from jaxrec.retrieval.scorer import NEARLY_ZERO, Scorer, in_full_precision

DEPTHS = 32, 128, 1024
"""How many items a part may be asked for. Each is compiled for, and a longer list is exact."""
SHORTLIST = 384
"""How many candidates a reranker is offered, from which it takes its own."""
_GROWTH = 4


class Parts(NamedTuple):
    """A model's `sources` and `shortlisting`, by their places in `scores`."""

    scores: Sequence[Scores]
    sources: Sequence[int]
    shortlisting: Sequence[int]

    @classmethod
    def of(cls, scores: Scores) -> "Parts":
        both = scores.sources, scores.shortlisting
        distinct = {id(part): part for parts in both for part in parts}
        places = ([list(distinct).index(id(part)) for part in parts] for parts in both)
        return cls(list(distinct.values()), *places)

    def has(self, *kinds: type) -> bool:
        return any(isinstance(part, kinds) for part in self.scores)


@dataclasses.dataclass(frozen=True, eq=False)
class Ranker:
    scorer: Scorer
    example: Queries
    """Any of the model's, which show what it is asked."""
    index: Index | None = None
    is_exact: bool = False
    """Whether every item is scored, however large the catalogue."""

    def lists(self, queries: Queries, k: int, rules: Rules | None = None) -> Lists:
        """Each `[queries, min(k, items)]`. A list is full if enough items qualify."""
        k, rules = min(k, queries.history.catalogue), rules or Rules()
        items, scores = self._lists(queries, k, rules, k * _GROWTH if rules.steps else k)
        return Lists(items, np.where(abs(scores) < 1e9 * NEARLY_ZERO, 0, scores))

    def scores(self, queries: Queries, items: np.ndarray | None = None) -> np.ndarray:
        """`[queries, items]`, the exact scores of these items, or else of all."""
        catalogue, columns = queries.history.catalogue, slice(None) if items is None else items
        is_few = items is not None and 0 < len(items) <= DEPTHS[-1] and is_large(catalogue)
        if items is None or not is_few or self.parts.shortlisting:
            return in_batches(
                lambda b: np.asarray(self.scorer(b.query))[:, columns], queries, catalogue
            )
        distinct, places = np.unique(items, return_inverse=True)
        return in_batches(
            lambda b: self.scorer(b.query, np.tile(distinct, (b.height, 1))), queries, catalogue
        )[:, places]

    def _lists(self, queries: Queries, k: int, rules: Rules, count: int) -> Lists:
        catalogue = queries.history.catalogue
        if retrieves := self.retrieves and rules.own is None and count <= DEPTHS[-1]:
            best, cells = self._from_candidates, self.cells
        elif self._takes_slices(len(queries), count):
            best, cells = partial(self._from_all, in_slices=True), SLICE
        else:
            best, count, cells = (
                self._from_all,
                min(count, catalogue),
                catalogue,
            )

        def chosen(batch: Batch) -> tuple[Lists, np.ndarray]:
            found = Lists(*map(np.asarray, best(batch, count, rules[batch.rows])))
            return rules.select(found, k), found.lengths

        lists, offered = in_batches(chosen, queries, cells)
        if not (retrieves or rules.steps) or not (is_short := lists.items[:, -1] < 0).any():
            return lists
        has_more = (offered < _eligible(queries, rules.allowed)) & (retrieves | (offered == count))
        if len(rows := np.flatnonzero(is_short & has_more)):
            more = self._lists(queries[rows], k, rules[rows], 2 * _GROWTH * count)
            lists = Lists(*map(np.array, lists))  # Those of one batch cannot be written to.
            lists.items[rows], lists.scores[rows] = more
        return lists

    @cached_property
    def retrieves(self) -> bool:
        """Whether candidates are found before they are scored. Mere vectors can go in slices."""
        if self.is_exact or self.index or not is_large(self.example.history.catalogue):
            return bool(self.index) and not self.is_exact
        return (
            (
                bool(self.parts.shortlisting)
                or self.parts.has(Neighbours)
                or not self.parts.has(Products)
            )
            and bool(self.parts.scores)
            and not self.parts.has(Whole)
        )

    @property
    def cells(self) -> int:
        """The numbers that are held for one query."""
        is_narrow = self.retrieves and not self.parts.has(Whole)
        return 2 * SLICE if is_narrow else self.example.history.catalogue

    def _takes_slices(self, users: int, count: int) -> bool:
        # A few rows fit whole. Weights that are split would be gathered to be sliced.
        return (
            is_large(catalogue := self.example.history.catalogue)
            and users * catalogue > CELLS_PER_BATCH
            and 4 * count <= SLICE
            and not (self.parts.shortlisting or self.parts.has(Neighbours, Whole))
            and all(leaf.is_fully_replicated for leaf in jax.tree.leaves(self.scorer.state))
        )

    def _from_all(self, batch: Batch, count: int, rules: Rules, in_slices: bool = False) -> Lists:
        if batch.height == 1:
            return best_for_one(self._scores_of_one(batch), batch, count, rules)
        return Lists(
            *best_for_many(self.scorer, batch.query, count, Filters.of(batch, rules), in_slices)
        )

    def _scores_of_one(self, batch: Batch) -> np.ndarray:
        (user,), queries = batch.queries.users, batch.queries
        if user < 0 or not len(queries.history.items) or not self._stored_vectors:
            return np.array(self.scorer(batch.query, zero=NEARLY_ZERO))[0]
        users, items, for_zero = self._stored_vectors
        return np.where((scores := items @ users[user]) == 0, for_zero, scores)

    @cached_property
    def _stored_vectors(self) -> Sequence[np.ndarray]:
        """On a CPU, BLAS gives one user's dot products sooner than a compiled program starts."""
        model, state, _, fallback = self.scorer
        if not isinstance(model, Factorized) or fallback is None or jax.default_backend() != "cpu":
            return ()
        if (users := model.user_vectors(state)) is None:
            return ()
        return jax.device_get(
            (users, model.item_vectors(state), NEARLY_ZERO * np.asarray(fallback))
        )

    def _from_candidates(self, batch: Batch, count: int, rules: Rules) -> Lists:
        items = self.candidates(batch, count, rules.allowed)
        scores = np.asarray(self.scorer(batch.query, items, NEARLY_ZERO))[: len(batch.queries)]
        items = items[: len(scores)]
        passes = (items >= 0) & ~batch.queries.exclude.holds(items)
        passes = passes if rules.allowed is None else passes & rules.allowed[items]
        places, scores = Lists.best_of(np.where(passes, scores, -np.inf), count)
        return Lists(np.where(places < 0, -1, np.take_along_axis(items, places, 1)), scores)

    def candidates(self, batch: Batch, count: int, allowed: np.ndarray | None = None) -> Any:
        """The numbers of `Candidates`, among which are each user's `count` best allowed items."""
        (_, sources, shortlisting), queries, groups = self.parts, batch.queries, []
        requests = jax.tree.map(np.asarray, requests_of(self.scorer, batch.query))
        probes = self.index.probes_for(count, allowed is not None) if self.index else 0

        def retrieved(part: int, depth: int, allowed: Any) -> np.ndarray:
            each = self._retrievers[part]
            each = ClusterSearch(each, probes) if isinstance(each, ClusteredVectors) else each
            found = each.retrieve(requests[part], batch, depth, allowed)[: len(queries)]
            # A reranker sets the others against a user's own items, even if those are excluded.
            is_dropped = not isinstance(each, OwnItems) and queries.exclude.holds(found)
            return _first_of(found, (found >= 0) > is_dropped, depth)

        def merged(parts: Sequence[int], width: int, depth: int, allowed: Any) -> np.ndarray:
            by_rank = np.stack([retrieved(part, depth, allowed) for part in parts], axis=-1)
            items = by_rank.reshape(len(queries), -1)
            if self._popular:  # It serves strangers, and fills what the model leaves empty.
                popular = self._popular.retrieve(np.zeros(len(items), int), batch, width, allowed)
                popular[queries.exclude.holds(popular)] = items[queries.blank] = -1
                items = np.hstack([items, popular])
            return _first_of(items, _are_first(items), width)

        if shortlisting:  # Whatever the filters, so that they change no item's score.
            depth = math.ceil(SHORTLIST / min(len(shortlisting), 3))
            groups.append(merged(shortlisting, SHORTLIST, depth, None))
        if not shortlisting or allowed is not None or count > DEPTHS[1]:
            depth = next(each for each in DEPTHS if each >= count)
            depth *= 1 if len(sources) == 1 else _GROWTH  # The best of a sum may lead no part.
            groups.append(merged(sources, depth * len(sources), depth, allowed))
        items = np.hstack(groups)
        items = np.sort(np.where(_are_first(items), items, -1) if len(groups) > 1 else items)
        return items[np.minimum(np.arange(batch.height), len(items) - 1)]

    @cached_property
    def parts(self) -> Parts:
        """They are traced for a query, so only their items' side can be used."""
        traced: list[Parts] = []
        jax.eval_shape(
            lambda query: traced.append(Parts.of(self.scorer.scores(query))),
            self.example.blank_one().padded(1),
        )
        return traced[0]

    @cached_property
    def _retrievers(self) -> list[Retriever | ClusteredVectors]:
        clusters = self.index.clusters if self.index else {}
        return [
            ClusteredVectors(VectorSlices.of(part), clusters[str(number)])
            if isinstance(part, Products) and str(number) in clusters
            else retriever_of(part)
            for number, part in enumerate(self.parts.scores)
        ]

    @cached_property
    def _popular(self) -> StoredLists | None:
        fallback = self.scorer.fallback
        return None if fallback is None else StoredLists(np.asarray(fallback)[None])


@jax.jit
@in_full_precision
def requests_of(scorer: Scorer, query: Query) -> list[Array]:
    return [request_of(part) for part in Parts.of(scorer.scores(query)).scores]


def _eligible(queries: Queries, allowed: np.ndarray | None) -> np.ndarray:
    """How many items each query could be given."""
    if allowed is None:
        return queries.exclude.catalogue - queries.exclude.lengths
    return np.count_nonzero(allowed) - queries.exclude.count(allowed)


def _first_of(items: np.ndarray, is_kept: np.ndarray, count: int) -> np.ndarray:
    """`[rows, count]`, the first marked items of each row; then -1."""
    is_kept, first = (
        is_kept & (is_kept.cumsum(axis=1) <= count),
        np.full((len(items), count), -1, "i4"),
    )
    first[np.arange(count) < is_kept.sum(axis=1, keepdims=True)] = items[is_kept]
    return first


def _are_first(items: np.ndarray) -> np.ndarray:
    """Which places of each row hold an item that no earlier place does."""
    rows, width = np.arange(len(items))[:, None], items.shape[1]
    ordered, places = np.divmod(np.sort(items.astype(int) * width + np.arange(width)), width)
    are_first = np.empty(items.shape, bool)
    are_first[rows, places] = np.diff(ordered, prepend=-1) > 0
    return are_first
