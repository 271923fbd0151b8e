"""The one road to a list: retrieve candidates, score them, and choose from them by the rules.

On a small catalogue, every item is a candidate.
"""

import dataclasses
from collections.abc import Sequence
from functools import cached_property, partial

import jax
import numpy as np

from jaxrec.base.items import SLICE, is_large
from jaxrec.base.query import Queries
from jaxrec.base.retrievable import Factorized
from jaxrec.base.scores import Products
from jaxrec.retrieval.batches import CELLS_PER_BATCH, Batch, in_batches
from jaxrec.retrieval.candidates import DEPTHS, MOST_OWN, Parts, Proposers
from jaxrec.retrieval.exact import Filters, best_for_many, best_for_one
from jaxrec.retrieval.index import Index
from jaxrec.retrieval.rules import Lists, Rules
from jaxrec.retrieval.scorer import NEARLY_ZERO, Scorer

# A rule that passes over some items is offered this many times a list's length, and then more.
_SPARE, _GROWTH = 4, 8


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
        items, scores = self._lists(queries, k, rules, k * _SPARE if rules.steps else k)
        return Lists(items, np.where(abs(scores) < 1e9 * NEARLY_ZERO, 0, scores))

    def scores(self, queries: Queries, items: np.ndarray | None = None) -> np.ndarray:
        """`[queries, items]`, the exact scores of these items, or else of all."""
        catalogue, columns = queries.history.catalogue, slice(None) if items is None else items
        if items is None or not (
            isinstance(self.scorer.model, Factorized) and 0 < len(items) < catalogue / 16
        ):
            return in_batches(
                lambda b: np.asarray(self.scorer(b.query))[:, columns], queries, catalogue
            )
        distinct, places = np.unique(items, return_inverse=True)
        return in_batches(
            lambda b: self.scorer(b.query, np.tile(distinct, (b.height, 1))), queries, catalogue
        )[:, places]

    def _lists(self, queries: Queries, k: int, rules: Rules, count: int) -> Lists:
        catalogue = queries.history.catalogue
        has_few_own = rules.own is None or rules.own.lengths.max(initial=0) <= MOST_OWN
        if retrieves := self.retrieves and has_few_own and count <= DEPTHS[-1]:
            best, cells = self._from_candidates, self.cells
        elif self._takes_slices(len(queries), count):
            best, cells = partial(self._from_all, in_slices=True), SLICE
        else:
            best, count, cells = self._from_all, min(count, catalogue), catalogue

        def chosen(batch: Batch) -> tuple[Lists, np.ndarray]:
            found = Lists(*map(np.asarray, best(batch, count, rules[batch.rows])))
            return rules.select(found, k), found.lengths

        lists, offered = in_batches(chosen, queries, cells)
        if not (retrieves or rules.steps) or not (is_short := lists.items[:, -1] < 0).any():
            return lists
        may_have_missed = (offered == count) | (retrieves & ~rules.are_limited(len(queries)))
        has_more = may_have_missed & (offered < _eligible(queries, rules.allowed))
        if len(rows := np.flatnonzero(is_short & has_more)):
            more = self._lists(queries[rows], k, rules[rows], _GROWTH * count)
            lists = Lists(*map(np.array, lists))  # Those of one batch cannot be written to.
            lists.items[rows], lists.scores[rows] = more
        return lists

    @cached_property
    def retrieves(self) -> bool:
        """Whether candidates are found before they are scored. Mere vectors can go in slices."""
        if self.is_exact or self.index or not is_large(self.example.history.catalogue):
            return bool(self.index) and not self.is_exact
        parts = self.parts
        return not (parts.need_every_item or (parts.has(Products) and parts.can_be_sliced))

    @property
    def cells(self) -> int:
        """The numbers that are held for one query."""
        is_narrow = self.retrieves and not self.parts.need_every_item
        return 2 * SLICE if is_narrow else self.example.history.catalogue

    def _takes_slices(self, users: int, count: int) -> bool:
        # A few rows fit whole. Weights that are split would be gathered to be sliced.
        return (
            is_large(catalogue := self.example.history.catalogue)
            and users * catalogue > CELLS_PER_BATCH
            and 4 * count <= SLICE
            and self.parts.can_be_sliced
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
        items = self.proposers.candidates(batch, count, rules)
        scores = np.asarray(self.scorer(batch.query, items, NEARLY_ZERO))[: len(batch.queries)]
        items = items[: len(scores)]
        passes = (items >= 0) & ~batch.queries.exclude.holds(items) & rules.admit(items)
        places, scores = Lists.best_of(np.where(passes, scores, -np.inf), count)
        return Lists(np.where(places < 0, -1, np.take_along_axis(items, places, 1)), scores)

    @cached_property
    def parts(self) -> Parts:
        return Parts.traced(self.scorer, self.example)

    @cached_property
    def proposers(self) -> Proposers:
        return Proposers(self.scorer, self.parts, self.index)


def _eligible(queries: Queries, allowed: np.ndarray | None) -> np.ndarray:
    """How many items each query could be given."""
    exclude = queries.exclude
    if allowed is None:
        return exclude.catalogue - exclude.lengths
    return np.count_nonzero(allowed) - exclude.count(allowed)
