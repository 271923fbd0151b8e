"""A fitted model as a function of queries, with the one fallback for users it knows nothing of."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxrec.base.items import ALL, Candidates, Items
from jaxrec.base.model import Gaussian, Model, State, encode
from jaxrec.base.query import Query
from jaxrec.base.retrievable import scores_of
from jaxrec.base.scores import Formula, Scores
from jaxrec.data.aims import AIMS
from jaxrec.data.interactions import Interactions
from jaxrec.data.timeline import USUAL_HALF_LIFE, trend

in_full_precision = jax.default_matmul_precision("highest")
"""An accelerator would round a batch's products but not one user's, so their lists would differ."""
NEARLY_ZERO = 1e-36


class Scorer(NamedTuple):
    model: Model
    state: State
    key: Array
    fallback: Array | None = None
    """`[items]`, the scores for a user of whom nothing is known; None leaves them to the model."""

    def scores(self, query: Query, zero: float = 0) -> Scores:
        """Scores of 0 say nothing of an order, so they become the fallback's times `zero`."""
        scores, fallback = scores_of(self.model, self.state, query, self.key), self.fallback
        if fallback is None:
            return scores

        def or_fallback(items: Items) -> Array:
            own, popular = scores(items), items(fallback, 0)
            own = jnp.where(own == 0, zero * popular, own) if zero else own
            return jnp.where(query.blank[:, None], popular, own)

        return Formula(or_fallback, [scores])

    @partial(jax.jit, static_argnames="zero")
    @in_full_precision
    def __call__(self, query: Query, items: Array | None = None, zero: float = 0) -> Array:
        """The scores of the whole catalogue, or those of the `Candidates` with these numbers."""
        return self.scores(query, zero)(ALL if items is None else Candidates(items))

    @jax.jit
    @in_full_precision
    def encode(self, query: Query) -> Gaussian:
        return encode(self.model, self.state, query, self.key)


def popularity(data: Interactions) -> Array:
    """Each item's number of likes."""
    return jnp.asarray(data.likes.sum(axis=0), jnp.float32)


def fallback_scores(data: Interactions, protocol: str | None) -> Array:
    """For a stranger: what is trending if the aim is the future, and else what is popular."""
    if not (protocol and AIMS[protocol].is_ordered):
        return popularity(data)
    return jnp.asarray(data.derived("trend", lambda: trend(data, USUAL_HALF_LIFE)))
