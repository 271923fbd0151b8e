"""How a fit is run, whatever the model: its seed, length, budget and devices."""

import dataclasses
import math
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from jaxrec.data.aims import AIMS, Aim
from jaxrec.data.splits import HeldOutLikes, HeldOutUsers, Validation
from jaxrec.errors import InputError
from jaxrec.options import checked
from jaxrec.training.checkpoints import Checkpoints
from jaxrec.training.devices import Layout, on_first_process

if TYPE_CHECKING:
    import optax

Clock = Callable[[], float]
"""Gives the time in seconds, as `time.monotonic` does."""
Callback = Callable[[int, dict[str, float]], object]


class Budget(NamedTuple):
    """Seconds from a start. All processes read process 0's clock, and so decide alike."""

    seconds: float = math.inf
    clock: Clock = time.monotonic
    started: float = 0

    @classmethod
    def start(cls, seconds: float | None, clock: Clock, started: float | None = None) -> Self:
        seconds = math.inf if seconds is None else checked("budget", seconds, float, above=0)
        return cls(seconds, clock, clock() if started is None else started)

    def spent(self) -> float:
        return on_first_process(self.clock() - self.started)

    def left(self) -> float:
        return self.seconds - self.spent()


@dataclasses.dataclass
class Run:
    """The arguments of `jaxrec.fit` that are not the model's own, checked."""

    seed: int = 0
    epochs: int | None = None
    validation: Validation = 0.1
    progress: bool = False
    steps: int | None = None
    devices: int | None = None
    split_layers: bool = False
    budget: Budget = dataclasses.field(default_factory=Budget)
    checkpoints: Checkpoints | None = None
    callback: Callback | None = None
    optimizer: "optax.GradientTransformation | None" = None
    protocol: str = "interactions"
    start: Any = None
    """The parameters that gradient descent starts from, if not random ones."""

    def __post_init__(self) -> None:
        self.seed = checked("seed", self.seed, int, least=0, below=2**32)
        for name in ("epochs", "steps", "devices"):
            setattr(self, name, checked(name, getattr(self, name), int | None, least=1))
        if self.epochs and self.steps:
            raise InputError("Give epochs or steps, not both.")
        if not isinstance(self.validation, HeldOutUsers | HeldOutLikes):
            self.validation = checked("validation", self.validation, float, least=0, below=1)
        if self.callback is not None and not callable(self.callback):
            raise InputError("callback must be a function of a step and a dict of metrics.")
        import optax  # Here, as a loaded model that only ranks has no use for it.

        if not isinstance(self.optimizer, optax.GradientTransformation | None):
            raise InputError("optimizer must be an Optax optimiser, such as optax.adamw(1e-3).")

    @property
    def aim(self) -> Aim:
        return AIMS[self.protocol]

    def layout(self, shape: tuple[int, int]) -> Layout:
        return Layout.over(self.devices, shape if self.split_layers else ())

    def within(self, seconds: float) -> Self:
        """The same run with so many seconds from now."""
        clock = self.budget.clock
        return dataclasses.replace(self, budget=Budget(seconds, clock, clock()))

    def for_steps(self, steps: int) -> Self:
        """The same run with an exact length, unless `steps` is 0."""
        return dataclasses.replace(self, steps=steps, epochs=None) if steps else self
