"""Keeping a fit within its time and memory: a clock, and guesses at what a model will cost."""

import functools
import math
import time
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxrec.base.model import GradientModel, Model
from jaxrec.models.factorization.ials import Ials
from jaxrec.models.linear.ease import Ease
from jaxrec.models.linear.item_knn import ItemKnn
from jaxrec.models.linear.svd import Svd
from jaxrec.models.vae.mult_dae import MultDae
from jaxrec.models.vae.vae_hprior import VaeHPrior
from jaxrec.training.devices import Layout, agreed, device_memory
from jaxrec.training.trainable import TrainingData


class Clock:
    """Seconds since a start. All processes read process 0's, and so decide alike."""

    def __init__(self, started: float, budget: float) -> None:
        self._started, self.budget = started, budget

    def now(self) -> float:
        return agreed(time.monotonic() - self._started)

    def left(self) -> float:
        return self.budget - self.now()


# The guesses count work in multiplications and additions of a dense product. They only decide
# whether to try a model once; from then on its measured time counts.


def fit_seconds(model: Model, examples: TrainingData, steps: int = 0) -> float:
    """About how long one fit takes, compilation included."""
    if isinstance(model, VaeHPrior) and examples.data.texts is not None:
        features = 2 + 6e4 * sum(map(len, examples.data.texts)) / _rate(np)
        return features + fit_seconds(_stand_in(model), examples, steps)
    likes = examples.likes
    users, items = likes.shape
    co_likes = np.sum(np.diff(likes.indptr).astype(float) ** 2)
    match model:
        case Ials():
            per_factor = 1500 * likes.nnz + 8 * (users + items) * model.latent
            return 3 + model.sweeps * model.latent * per_factor / _rate(jnp)
        case Ease():
            return (1.2 * items**3 + 1500 * co_likes) / _rate(np)
        case ItemKnn():
            return (2500 * co_likes + 3e6 * items) / _rate(np)
        case Svd():
            per_vector = 1000 * likes.nnz + 60 * (users + items) * model.latent
            return 1.5 + model.latent * per_vector / _rate(np)
    assert isinstance(model, GradientModel)
    weights = sum(leaf.size for leaf in jax.tree.leaves(model.shapes(examples)))
    return 7 + steps * (2800 * model.cells_per_step(examples) + 250 * weights) / _rate(jnp)


def scoring_seconds(users: int, items: int) -> float:
    """About how long one member takes to rank for so many users."""
    return 1 + 1200 * users * items / _rate(jnp)


def has_room(model: Model, examples: TrainingData, held: int = 0) -> bool:
    """Whether fitting leaves half the memory free, when other members hold `held` bytes."""
    needed = _stand_in(model).memory(examples, Layout()) + 2 * held
    return bool(agreed(needed < device_memory() / 2))


def _stand_in(model: Model) -> Model:
    """A text model has no shape until its features are made. Mult-DAE's is much the same."""
    return MultDae() if isinstance(model, VaeHPrior) else model


@functools.cache
def _rate(arrays: Any) -> float:
    """Operations a second in a dense product: on the device for JAX, and on the host for NumPy."""
    side = 1024 if arrays is np or jax.default_backend() == "cpu" else 4096
    matrix, fastest = arrays.ones((side, side), np.float32), math.inf
    for _ in range(4):
        started = time.perf_counter()
        jax.block_until_ready(matrix @ matrix)
        fastest = min(fastest, time.perf_counter() - started)
    return agreed(2 * side**3 / fastest)
