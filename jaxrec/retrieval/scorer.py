"""A fitted model as a function of queries, with the one fallback for users it knows nothing of."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxrec.base.model import Factorized, Gaussian, Model, State
from jaxrec.base.query import Query
from jaxrec.base.slices import Take, picking, whole
from jaxrec.data.interactions import Interactions
from jaxrec.data.timeline import USUAL_HALF_LIFE, trend

# An accelerator would round a batch's products but not one user's, and their lists would differ.
_in_full_precision = jax.default_matmul_precision("highest")


class Scorer(NamedTuple):
    model: Model
    state: State
    key: Array
    fallback: Array | None = None
    """`[items]`, the scores for a user of whom nothing is known; None leaves them to the model."""

    @jax.jit
    @_in_full_precision
    def __call__(self, query: Query, items: Array | None = None) -> Array:
        """`[batch, items]` scores, for the whole catalogue or for the given item numbers."""
        if items is not None:
            return self.of_items(query)(picking(items))
        return self._or_fallback(self.model.score(self.state, query, self.key), query, whole)

    def of_items(self, query: Query) -> Callable[[Take], Array]:
        """What gives the scores of some items, once the work that all share is done."""
        scores = _in_full_precision(self.model.item_scorer)(self.state, query, self.key)
        return lambda take: self._or_fallback(_in_full_precision(scores)(take), query, take)

    def _or_fallback(self, scores: Array, query: Query, take: Take) -> Array:
        if self.fallback is None:
            return scores
        is_known = (query.lengths > 0) | query.has_words | query.has_attributes
        return jnp.where(is_known[:, None], scores, take(self.fallback, 0))

    @jax.jit
    @_in_full_precision
    def signals(self, query: Query) -> list[Array]:
        return self.model.signals(self.state, query, self.key)

    @_in_full_precision
    def query_vectors(self, query: Query) -> Array:
        assert isinstance(self.model, Factorized)
        return self.model.query_vectors(self.state, query, self.key)

    @jax.jit
    @_in_full_precision
    def encode(self, query: Query) -> Gaussian:
        return self.model.encode(self.state, query, self.key)


def popularity(data: Interactions) -> Array:
    """Each item's number of likes."""
    return jnp.asarray(data.likes.sum(axis=0), jnp.float32)


def fallback_scores(data: Interactions, protocol: str | None) -> Array:
    """For a stranger: what is trending if the aim is the future, and else what is popular."""
    if protocol not in ("time", "last"):
        return popularity(data)
    return jnp.asarray(trend(data, USUAL_HALF_LIFE))
