"""What every model provides. A model is a frozen config whose methods are pure."""

import abc
import dataclasses
from functools import partial
from typing import Any, ClassVar

import jax
from jax import Array

from jaxrec.blocks import Block
from jaxrec.data.interactions import Interactions
from jaxrec.errors import InputError
from jaxrec.options import Config, Space
from jaxrec.retrieval.lists import Scorer
from jaxrec.text.side import SideFeatures
from jaxrec.training.devices import Layout
from jaxrec.training.trainable import Params, Trainable, TrainingData

State = dict[str, Any]
"""Nested dicts of arrays: all that scoring needs, and what a model folder holds."""


@dataclasses.dataclass(frozen=True)
class Model(Config, abc.ABC):
    """A way to score items. The first line of a model's docstring describes it to users."""

    personal: ClassVar[bool] = True
    deterministic: ClassVar[bool] = False
    """Whether the seed makes no difference."""
    search_space: ClassVar[Space] = {}

    @property
    def reads_text(self) -> bool:
        """Whether `score` uses the profiles of its queries."""
        return False

    def side(self, data: Interactions, given: SideFeatures) -> SideFeatures:
        """The profiles to train with. `given` holds the caller's own."""
        if given.users or given.items:
            raise InputError("This model takes no priors. Try vae_hprior or jova_hinge.")
        return given

    def memory(self, examples: TrainingData, layout: Layout) -> float:
        """About the most bytes that fitting holds on one device."""
        return 0

    @abc.abstractmethod
    def score(self, state: State, queries: Block, key: Array) -> Array:
        """`[batch, items]` scores. A user that the model was not fitted on is number -1."""

    def scorer(self, state: State, seed: int) -> Scorer:
        """`score`, jitted and bound to a fitted state."""
        return partial(_score, self, state, jax.random.key(seed))


@dataclasses.dataclass(frozen=True)
class DirectModel(Model):
    """A model that is fitted in one go, with no gradient loop."""

    @abc.abstractmethod
    def solve(self, examples: TrainingData, key: Array) -> State:
        """Fits the examples."""


@dataclasses.dataclass(frozen=True)
class GradientModel(Model, Trainable):
    """A model that the training loop fits."""

    def export(self, params: Params, examples: TrainingData) -> State:
        """Does once whatever scoring would otherwise repeat for each user."""
        return params

    def cells_per_step(self, examples: TrainingData) -> int:
        """How many cells of the matrix a step scores."""
        return 0

    def memory(self, examples: TrainingData, layout: Layout) -> float:
        weights = sum(leaf.size for leaf in jax.tree.leaves(self.shapes(examples)))
        # The weights, two moments and any average can be split; a gradient and the best cannot.
        copies = (3 + bool(self.averaging)) / (len(layout) if layout.split_widths else 1) + 2
        return 4 * (copies * weights + 3 * self.cells_per_step(examples) / len(layout))

    def shapes(self, examples: TrainingData) -> Params:
        """Those of the parameters, without making them."""
        return jax.eval_shape(lambda key: self.init(key, examples), jax.random.key(0))


@jax.jit(static_argnames="model")
def _score(model: Model, state: State, key: Array, queries: Block) -> Array:
    return model.score(state, queries, key)
