"""The baseline that every personal model has to beat."""

import jax.numpy as jnp
from jax import Array

from jaxrec.base.model import DirectModel, State, TrainingData
from jaxrec.base.query import Query
from jaxrec.retrieval.scorer import popularity


class Popular(DirectModel):
    """The items that most users like, the same for everyone."""

    personal = False
    deterministic = True

    def solve(self, data: TrainingData, key: Array) -> State:
        return {"likes": popularity(data.interactions)}

    def score(self, state: State, query: Query, key: Array) -> Array:
        return jnp.broadcast_to(state["likes"], query.history.shape)
