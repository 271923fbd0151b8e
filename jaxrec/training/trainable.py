"""What the loop of gradient descent asks of a model."""

import abc
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from jax import Array

from jaxrec.base.config import option
from jaxrec.base.model import Model, Params, TrainingData
from jaxrec.base.records import VALIDATION_USERS
from jaxrec.base.retrievable import overrides
from jaxrec.blocks import Form, user_blocks
from jaxrec.training.batching import block_count, even_size, with_side
from jaxrec.training.tables import Tables

Batch = Any
Terms = dict[str, Array]

_TABLE_RATE = 0.035
_TRAINING_METHODS = "init", "batches", "loss", "export", "decode", "reconstruct", "ranking_terms"


class Trainable(Model):
    """The options, the batches and the loss of a `GradientModel`."""

    exact_steps: ClassVar[str] = "sampled_items=0"
    """The setting under which it has no `tables`."""

    learning_rate: Annotated[float, option("Adam's step size", above=0, static=False)] = 1e-3
    averaging: Annotated[
        float, option("decay of the weights' running average; 0 for none", least=0, below=1)
    ] = 0.0
    inputs: Annotated[Form, option("read a batch as sparse or dense; auto picks")] = "auto"
    validate_every: Annotated[
        int,
        option(
            "steps between validations; 0 picks from the size of the data", least=0, static=False
        ),
    ] = 0
    patience: Annotated[
        int, option("validations without a gain before stopping", least=1, static=False)
    ] = 5
    least_gain: Annotated[
        float, option("share that the score must gain in so many to go on", least=0, static=False)
    ] = 0.0
    validation_users: Annotated[int, option("most users to validate on", least=1, static=False)] = (
        VALIDATION_USERS
    )
    batch_size: Annotated[int, option("most users in a step", least=1)] = 500

    @abc.abstractmethod
    def init(self, key: Array, data: TrainingData) -> Params:
        """The starting parameters."""

    @abc.abstractmethod
    def loss(self, params: Params, batch: Batch, key: Array, step: Array) -> Array | Terms:
        """The scalar to minimise, or named scalars that add up to it. It runs under `jit`."""

    def sized(self, data: TrainingData) -> Self:
        return self

    def batches(self, data: TrainingData, rng: np.random.Generator) -> Iterator[Batch]:
        """One epoch of batches, all of the same shapes."""
        for block in user_blocks(
            data.likes, even_size(data.shape[0], self.batch_size), rng, rounded=True, on_host=True
        ):
            yield with_side(block, data.side.users, data.side.user_attributes)

    @property
    def tables(self) -> tuple[str, ...]:
        """The paths of the parameters of which a step needs only some rows."""
        return ()

    @property
    def can_train_by_rows(self) -> bool:
        """False for a variant with its own training code but not its own `table_rows`."""
        return not overrides(self, _TRAINING_METHODS, since="table_rows")

    def table_rows(self, batch: Batch) -> Tables:
        """For each embedding table, arrays of row numbers. `loss` gets those rows in its place."""
        raise NotImplementedError

    def table_rate(self, path: str) -> float:
        """Adagrad's step size for one table. It follows `learning_rate` from its default."""
        return _TABLE_RATE * self.learning_rate / type(self).learning_rate

    def steps_per_epoch(self, data: TrainingData) -> int:
        """How many batches `batches` yields."""
        return block_count(data.shape[0], self.batch_size)

    def cells_per_step(self, data: TrainingData) -> int:
        """How many cells of the matrix a step scores."""
        return even_size(data.shape[0], self.batch_size) * data.shape[1]

    def usual_interval(self, data: TrainingData) -> int:
        """The steps between validations, unless `validate_every` says otherwise."""
        return max(20, self.steps_per_epoch(data) // (1 if self.tables else 2))
