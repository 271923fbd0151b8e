"""The floor under every other score."""

import jax
from jax import Array

from jaxrec.base.model import DirectModel, State, TrainingData
from jaxrec.base.query import Query
from jaxrec.models.parts import row_keys


class Random(DirectModel):
    """The items in a random order, drawn afresh for each user."""

    personal = False

    def solve(self, data: TrainingData, key: Array) -> State:
        return {}

    def score(self, state: State, query: Query, key: Array) -> Array:
        keys = jax.vmap(jax.random.fold_in)(row_keys(key, query.history), query.user)
        return jax.vmap(lambda key: jax.random.uniform(key, query.history.shape[1:]))(keys)
