"""What a fitted model prepares, once and on first use, in order to answer quickly."""

import logging
from functools import cached_property
from typing import Any

import jax
import numpy as np

from jaxrec.base.items import is_large
from jaxrec.base.model import item_vectors
from jaxrec.base.query import SHORT_CAPACITY
from jaxrec.base.scores import Products
from jaxrec.errors import InputError
from jaxrec.recommender.storage import Fitted
from jaxrec.retrieval.index import Index, has_faiss
from jaxrec.retrieval.indexing import build_index
from jaxrec.retrieval.neighbours import Cosines, Rows, by_scores, neighbours, trust_in
from jaxrec.retrieval.ranker import Ranker
from jaxrec.retrieval.rules import Lists
from jaxrec.retrieval.scorer import Scorer

_log = logging.getLogger(__name__)

USUAL_RECALL = 0.95


class Engine:
    """It speaks in the numbers of users and items."""

    def __init__(self, fitted: Fitted) -> None:
        self._fitted, self._histories = fitted, fitted.histories
        key, index = jax.random.key(fitted.training.seed), fitted.index
        self.scorer = Scorer(fitted.model, fitted.state, key, fitted.fallback)
        is_exact = index is not None and not index.clusters
        index = index if index and index.clusters and has_faiss() else None
        self.ranker = Ranker(self.scorer, self._histories.everyone, index, is_exact)
        self._is_compiled = False

    def index(self, recall: float) -> Index | None:
        """One of that recall; None for an ensemble whose candidates do not come from vectors."""
        if recall == 1:
            return Index({}, np.zeros(2, np.int32), np.ones(()), np.ones(()))
        if not self.ranker.parts.has(Products):
            if self.ranker.parts.shortlisting:
                _log.info("No vectors are searched for this model's candidates. It needs no index.")
                return None
            raise InputError(
                f"An index needs scores that are made of dot products, and those of "
                f"{self._fitted.name} are not. Fit a model with embeddings, such as ials."
            )
        if not has_faiss():
            raise InputError("An index needs faiss: pip install 'jaxrec[index]'.")
        everyone = self._histories.everyone
        index = build_index(Ranker(self.scorer, everyone), everyone, recall)
        _log.info(f"The index finds {index.recall:.1%} of the exact lists.")
        return index

    def worthwhile_index(self) -> Index | None:
        if not self.gains_by_an_index:
            return None
        if not has_faiss():
            _log.info("Its lists would be faster with an index: pip install 'jaxrec[index]'.")
        elif (index := self.index(USUAL_RECALL)) and index.is_worthwhile:
            return index
        else:
            _log.info("Its vectors form no clear clusters, so the model is left without an index.")
        return None

    @property
    def gains_by_an_index(self) -> bool:
        """An accelerator reads all the vectors sooner than a CPU searches them."""
        if not (is_large(len(self._histories.item_ids)) and jax.default_backend() == "cpu"):
            return False
        return self.ranker.parts.has(Products) and not self.ranker.parts.need_every_item

    def compile(self) -> None:
        """Does now what one user's list may not need, so that no later one waits for it."""
        if not self._is_compiled:
            for length in (1, min(SHORT_CAPACITY + 1, len(self._histories.item_ids))):
                self.ranker.lists(self._histories.visitor(np.arange(length)), 1)
            self._is_compiled = True

    def are_popular(self, lists: Lists) -> np.ndarray:
        """Which lists a personal model has left to what is popular. Scores of 0 do that."""
        (items, scores), fallback = lists, self._fallback
        model: Any = self._fitted.model
        lead = model.members[0].model if self._fitted.name == "auto" else model
        if fallback is None or not lead.personal:
            return np.zeros(len(items), bool)
        is_left = (scores == 0) | (scores == fallback[items]) | (items < 0)
        return is_left.all(axis=1) & (items[:, 0] >= 0)

    @cached_property
    def _fallback(self) -> Any:
        return jax.device_get(self._fitted.fallback)

    def neighbours(self, items: np.ndarray, k: int, allowed: np.ndarray) -> Lists:
        return neighbours(self._similarities, self._trust, items, k, allowed)

    @cached_property
    def _similarities(self) -> Rows:
        model, histories = self._fitted.model, self._histories
        try:
            vectors = np.asarray(item_vectors(model, self._fitted.state))
        except InputError:  # It has none, or the member that would give them has none.
            return by_scores(self.scorer, histories)
        return Cosines.of(vectors, histories.is_liked, self._fitted.new_item_attributes)

    @cached_property
    def _trust(self) -> np.ndarray:
        return trust_in(self._histories.like_counts)
