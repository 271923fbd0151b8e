"""The baseline that every personal model has to beat."""

import dataclasses

import jax.numpy as jnp
from jax import Array
from scipy import sparse

from jaxrec.blocks import Nonzeros
from jaxrec.models.base import DirectModel, State


@dataclasses.dataclass(frozen=True)
class Popular(DirectModel):
    """The items that most users like, the same for everyone."""

    personal = False

    def solve(self, likes: sparse.csr_array) -> State:
        return {"likes": jnp.asarray(likes.sum(axis=0), jnp.float32)}

    def score(self, state: State, users: Array, history: Nonzeros, key: Array) -> Array:
        return jnp.broadcast_to(state["likes"], history.shape)
