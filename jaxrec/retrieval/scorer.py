"""A fitted model as a function of queries, with the one fallback for users it knows nothing of."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxrec.base.model import Gaussian, Model, State
from jaxrec.base.query import Query
from jaxrec.data.interactions import Interactions
from jaxrec.data.timeline import USUAL_HALF_LIFE, trend


class Scorer(NamedTuple):
    model: Model
    state: State
    key: Array
    fallback: Array | None = None
    """`[items]`, the scores for a user with no like and no word; None leaves them to the model."""

    @jax.jit
    def __call__(self, query: Query, items: Array | None = None) -> Array:
        """`[batch, items]` scores, for the whole catalogue or for the given item numbers."""
        if items is None:
            scores = self.model.score(self.state, query, self.key)
        else:
            scores = self.model.score_items(self.state, query, self.key, items)
        if self.fallback is None:
            return scores
        fallback = self.fallback if items is None else self.fallback[items]
        return jnp.where(((query.lengths > 0) | query.has_words)[:, None], scores, fallback)

    @jax.jit
    def signals(self, query: Query) -> list[Array]:
        return self.model.signals(self.state, query, self.key)

    @jax.jit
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
