"""What the loop needs of a model."""

import abc
import dataclasses
from collections.abc import Iterator
from typing import Annotated, Any, NamedTuple

import numpy as np
from jax import Array
from scipy import sparse

from jaxrec.blocks import Form
from jaxrec.data.interactions import Interactions
from jaxrec.options import Config, option
from jaxrec.text.side import SideFeatures

Params = Any
Batch = Any


class TrainingData(NamedTuple):
    """What a model learns from."""

    data: Interactions
    side: SideFeatures = SideFeatures()

    @property
    def likes(self) -> sparse.csr_array:
        return self.data.likes


@dataclasses.dataclass(frozen=True)
class Trainable(Config, abc.ABC):
    """Parameters, batches and a loss."""

    learning_rate: Annotated[float, option("Adam's step size", above=0)] = 1e-3
    averaging: Annotated[
        float, option("decay of the weights' running average; 0 for none", least=0, below=1)
    ] = 0.0
    inputs: Annotated[Form, option("read a batch as sparse or dense; auto picks")] = "auto"
    validate_every: Annotated[
        int, option("steps between validations; 0 picks from the size of the data", least=0)
    ] = 0
    patience: Annotated[int, option("validations without a gain before stopping", least=1)] = 5
    validation_users: Annotated[int, option("most users to validate on", least=1)] = 5000

    def usual_interval(self, examples: TrainingData) -> int:
        """The steps between validations, unless `validate_every` says otherwise."""
        return max(20, self.steps_per_epoch(examples) // 2)

    @abc.abstractmethod
    def init(self, key: Array, examples: TrainingData) -> Params:
        """The starting parameters."""

    @abc.abstractmethod
    def batches(self, examples: TrainingData, rng: np.random.Generator) -> Iterator[Batch]:
        """One epoch of batches, all of the same shapes."""

    @abc.abstractmethod
    def steps_per_epoch(self, examples: TrainingData) -> int:
        """How many batches `batches` yields."""

    @abc.abstractmethod
    def loss(self, params: Params, batch: Batch, key: Array, step: Array) -> Array:
        """The scalar to minimise. A pure function."""
