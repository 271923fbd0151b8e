"""The baseline that every personal model has to beat."""

import dataclasses

import jax.numpy as jnp
from jax import Array

from jaxrec.blocks import Block
from jaxrec.models.base import DirectModel, State
from jaxrec.training import Examples


@dataclasses.dataclass(frozen=True)
class Popular(DirectModel):
    """The items that most users like, the same for everyone."""

    personal = False
    deterministic = True

    def solve(self, examples: Examples, key: Array) -> State:
        return {"likes": jnp.asarray(examples.likes.sum(axis=0), jnp.float32)}

    def score(self, state: State, queries: Block, key: Array) -> Array:
        return jnp.broadcast_to(state["likes"], queries.nonzeros.shape)
