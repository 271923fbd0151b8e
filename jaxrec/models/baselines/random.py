"""The floor under every other score."""

import dataclasses

import jax
from jax import Array

from jaxrec.base.model import DirectModel, State
from jaxrec.blocks import Block
from jaxrec.models.parts import row_keys
from jaxrec.training.trainable import TrainingData


@dataclasses.dataclass(frozen=True)
class Random(DirectModel):
    """The items in a random order, drawn afresh for each user."""

    personal = False

    def solve(self, examples: TrainingData, key: Array) -> State:
        return {}

    def score(self, state: State, queries: Block, key: Array) -> Array:
        keys = jax.vmap(jax.random.fold_in)(row_keys(key, queries), queries.numbers)
        return jax.vmap(lambda key: jax.random.uniform(key, queries.nonzeros.shape[1:]))(keys)
