"""Turning a model's guess at its work into seconds on this machine.

The guesses only decide whether to try a model once. From then on its measured time counts.
"""

import math
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxrec.base.model import Cost
from jaxrec.training.devices import agreed
from jaxrec.training.run import Clock


class Speed(NamedTuple):
    """Operations a second in a dense product."""

    host: float
    device: float

    @classmethod
    def measure(cls, clock: Clock) -> Self:
        return cls(_rate(np, clock), _rate(jnp, clock))

    def fit_seconds(self, cost: Cost, steps: int = 0) -> float:
        """About how long one fit takes, compilation included."""
        on_device = cost.device_work + steps * cost.step_work
        return cost.setup_seconds + cost.host_work / self.host + on_device / self.device

    def scoring_seconds(self, users: int, items: int) -> float:
        """About how long one member takes to rank for so many users."""
        return 0.3 + 800 * users * items / self.device


def _rate(arrays: Any, clock: Clock) -> float:
    side = 1024 if arrays is np or jax.default_backend() == "cpu" else 4096
    matrix, fastest = arrays.ones((side, side), np.float32), math.inf
    for _ in range(4):
        started = clock()
        jax.block_until_ready(matrix @ matrix)
        fastest = min(fastest, clock() - started)
    return agreed(2 * side**3 / max(fastest, 1e-9))
