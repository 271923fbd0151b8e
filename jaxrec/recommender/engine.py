"""What a fitted model prepares, once and on first use, in order to answer quickly."""

import copy
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Self

import jax
import numpy as np

from jaxrec.base.model import Factorized
from jaxrec.base.one_query import OneQuery
from jaxrec.errors import InputError
from jaxrec.recommender.storage import Fitted
from jaxrec.retrieval.index import ItemIndex
from jaxrec.retrieval.neighbours import Cosines, Rows, by_scores, neighbours, trust_in
from jaxrec.retrieval.one_list import Cap, OneScorer, best_items
from jaxrec.retrieval.scorer import Scorer

_INDEX_USERS = 600


class Engine:
    """It speaks in the numbers of users and items."""

    def __init__(self, fitted: Fitted) -> None:
        self._fitted, self._histories = fitted, fitted.histories
        key = jax.random.key(fitted.training.seed)
        self.scorer = Scorer(fitted.model, fitted.state, key, fitted.fallback)
        self.index: ItemIndex | None = None
        self._is_compiled = False

    @cached_property
    def score_one(self) -> OneScorer:
        return OneScorer(self.scorer, len(self._histories.item_ids))

    @cached_property
    def score_without_fallback(self) -> OneScorer:
        """For reasons, which compare a history with a shorter one that may be empty."""
        return OneScorer(self.scorer._replace(fallback=None), len(self._histories.item_ids))

    @cached_property
    def _similarities(self) -> Rows:
        model, histories = self._fitted.model, self._histories
        try:
            vectors = np.asarray(model.item_vectors(self._fitted.state))
        except InputError:  # It has none, or the member that would give them has none.
            return by_scores(self.scorer, self.score_one, histories)
        return Cosines.of(vectors, histories.is_liked, self._fitted.new_item_attributes)

    def neighbours(
        self, items: np.ndarray, k: int, allowed: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        return neighbours(self._similarities, self._trust, items, k, allowed)

    @cached_property
    def _trust(self) -> np.ndarray:
        return trust_in(self._histories.like_counts)

    def rank(
        self, query: OneQuery, k: int, allowed: np.ndarray | None = None, caps: Sequence[Cap] = ()
    ) -> tuple[np.ndarray, np.ndarray]:
        """The items and the scores of one list."""
        if self.index and len(query.likes):
            found = self.index.best(self._vector(query), k, query.exclude, allowed, caps)
            if len(found[0]) == k:
                return found
        scores = self._scores(query)
        items = best_items(scores, k, query.exclude, allowed, caps)
        if self.are_silent(items[None], scores[items][None])[0]:
            by_popularity = np.where(scores == 0, self._fallback, -np.inf)
            items = best_items(by_popularity, k, query.exclude, allowed, caps)
        return items, scores[items]

    def are_silent(self, items: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Which of some lists, `[lists, k]`, have only scores of 0, which say nothing of an order.

        An item that was liked with no other has no neighbours, and gives such a list.
        """
        return self._are_all(items, scores == 0)

    def are_popular(self, items: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Which a personal model has left to what is popular."""
        is_fallback = self._fallback is not None and scores == self._fallback[items]
        return self.are_silent(items, scores) | self._are_all(items, is_fallback)

    def _are_all(self, items: np.ndarray, holds: Any) -> np.ndarray:
        if self._fallback is None or not self._fitted.model.personal:
            return np.zeros(len(items), bool)
        return (holds | (items < 0)).all(axis=1) & (items >= 0).any(axis=1)

    @cached_property
    def _fallback(self) -> Any:
        return jax.device_get(self._fitted.fallback)

    def indexed(self, recall: float) -> Self:
        model, everyone = self._fitted.model, self._histories.everyone
        if not isinstance(model, Factorized) or not model.scores_in_slices:
            raise InputError(
                f"An index needs scores that are dot products, and those of {self._fitted.name} "
                "are not. Fit ials, svd or mf."
            )
        active = np.random.default_rng(0).permutation(np.flatnonzero(~everyone.blank))
        queries = [OneQuery.of(everyone, user) for user in active[:_INDEX_USERS]]
        users, seen = np.array([self._vector(q) for q in queries]), [q.exclude for q in queries]
        engine = copy.copy(self)
        vectors = np.asarray(model.item_vectors(self._fitted.state))
        engine.index = ItemIndex.build(vectors, users, seen, recall)
        return engine

    def compile(self) -> None:
        """Does now what a known user's list may not need, so that no visitor waits for it."""
        if not self._is_compiled:
            program = self.score_one if self._item_vectors is None else self._vector
            program(self._histories.visitor(np.zeros(0, int)))
            self._is_compiled = True

    def _scores(self, query: OneQuery) -> np.ndarray:
        if self._item_vectors is None:
            return self.score_one(query)
        if not len(query.likes):
            return self._fallback
        is_stored = query.user >= 0 and self._user_vectors is not None
        return self._item_vectors @ (
            self._user_vectors[query.user] if is_stored else self._vector(query)
        )

    @cached_property
    def _user_vectors(self) -> Any:
        model = self._fitted.model
        assert isinstance(model, Factorized)
        return jax.device_get(model.user_vectors(self._fitted.state))

    @cached_property
    def _item_vectors(self) -> np.ndarray | None:
        """If scores are dot products on a CPU, where BLAS gives one user's sooner than XLA does."""
        model, state = self._fitted.model, self._fitted.state
        is_plain = (
            isinstance(model, Factorized)
            and model.scores_in_slices
            and not (model.reads_text or model.reads_tables)
        )
        if not is_plain or self._fitted.fallback is None or jax.default_backend() != "cpu":
            return None
        return np.asarray(model.item_vectors(state))

    @cached_property
    def _vector(self) -> OneScorer:
        return OneScorer(self.scorer, len(self._histories.item_ids), Scorer.query_vectors)
