"""Turning a model's guess at its work into seconds on this machine, as it is running now."""

import dataclasses
import math
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxrec.base.model import Cost
from jaxrec.training.devices import on_first_process
from jaxrec.training.run import Clock, Run

_PRODUCTS = 4


@dataclasses.dataclass
class Speed:
    host: float
    """Operations a second in a dense product, as is `device`."""
    device: float
    # As if one short fit had taken just as long as was guessed.
    _guessed: float = 2
    _taken: float = 2

    @classmethod
    def measure(cls, clock: Clock) -> Self:
        return cls(_rate(np, clock), _rate(jnp, clock))

    @property
    def slowness(self) -> float:
        """How many times as long fits have taken as those speeds suggest."""
        return max(self._taken / self._guessed, 1)

    def observe(self, guessed: float, taken: float) -> None:
        self._guessed, self._taken = self._guessed + guessed / self.slowness, self._taken + taken

    def fit_seconds(self, cost: Cost, steps: int = 0) -> float:
        """About how long one fit takes, compilation included."""
        on_device = (cost.device_work + steps * cost.step_work) / self.device
        return self.slowness * (cost.setup_seconds + cost.host_work / self.host + on_device)

    def scoring_seconds(self, users: int, items: int) -> float:
        """About how long one member takes to rank for so many users."""
        return self.slowness * (0.3 + 800 * users * items / self.device)


def time_left(seconds: float, run: Run) -> str:
    """A sentence for the user, rounded so that it claims no more than a guess can."""
    seconds = max(min(seconds, run.budget.left()), 1)
    if seconds < 90:
        return f"About {5 * math.ceil(seconds / 5)} s left."
    return f"About {round(seconds / 60)} min left."


def _rate(arrays: Any, clock: Clock) -> float:
    side = 1024 if arrays is np or jax.default_backend() == "cpu" else 4096
    matrix = arrays.ones((side, side), np.float32)
    jax.block_until_ready(matrix @ matrix)
    # The mean, as on a busy machine the fastest would be one that was not interrupted.
    started = clock()
    for _ in range(_PRODUCTS):
        jax.block_until_ready(matrix @ matrix)
    return on_first_process(2 * side**3 * _PRODUCTS / max(clock() - started, 1e-9))
