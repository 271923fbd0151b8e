"""What every model provides. A model is a frozen config whose methods are pure."""

import abc
import dataclasses
from functools import partial
from typing import Any, ClassVar

import jax
from jax import Array
from scipy import sparse

from jaxrec.blocks import Nonzeros
from jaxrec.evaluation import Scorer
from jaxrec.options import Config
from jaxrec.training import Params, Trainable

State = dict[str, Any]
"""Nested dicts of arrays: all that scoring needs, and what a model folder holds."""


@dataclasses.dataclass(frozen=True)
class Model(Config, abc.ABC):
    """A way to score items. The first line of a model's docstring describes it to users."""

    personal: ClassVar[bool] = True

    @abc.abstractmethod
    def score(self, state: State, users: Array, history: Nonzeros, key: Array) -> Array:
        """`[batch, items]` scores. `users` is -1 for a user the model was not fitted on."""

    def scorer(self, state: State, seed: int) -> Scorer:
        """`score`, jitted and bound to a fitted state."""
        return partial(_score, self, state, jax.random.key(seed))


@dataclasses.dataclass(frozen=True)
class DirectModel(Model):
    """A model that is fitted in one go, with no gradient loop."""

    @abc.abstractmethod
    def solve(self, likes: sparse.csr_array) -> State:
        """Fits the users x items matrix."""


@dataclasses.dataclass(frozen=True)
class GradientModel(Model, Trainable):
    """A model that the training loop fits."""

    def freeze(self, params: Params, likes: sparse.csr_array) -> State:
        """Does once whatever scoring would otherwise repeat for each user."""
        return params


@jax.jit(static_argnames="model")
def _score(model: Model, state: State, key: Array, users: Array, history: Nonzeros) -> Array:
    return model.score(state, users, history, key)
