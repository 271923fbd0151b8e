"""The baseline that every personal model has to beat."""

import dataclasses

import jax.numpy as jnp
from jax import Array

from jaxrec.base.model import DirectModel, State
from jaxrec.blocks import Block
from jaxrec.training.trainable import TrainingData


@dataclasses.dataclass(frozen=True)
class Popular(DirectModel):
    """The items that most users like, the same for everyone."""

    personal = False
    deterministic = True

    def solve(self, examples: TrainingData, key: Array) -> State:
        return {"likes": jnp.asarray(examples.likes.sum(axis=0), jnp.float32)}

    def score(self, state: State, queries: Block, key: Array) -> Array:
        return jnp.broadcast_to(state["likes"], queries.nonzeros.shape)
