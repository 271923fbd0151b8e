"""The host's part of training: batches, validation, early stopping and checkpoints."""

import contextlib
import dataclasses
import itertools
import math
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from tqdm import tqdm

from jaxrec.errors import Diverged
from jaxrec.training.checkpoints import Checkpoints, deferred_interrupt
from jaxrec.training.devices import Layout, agreed
from jaxrec.training.steps import STEPS_PER_CALL, TrainState, advance, start
from jaxrec.training.trainable import Batch, Params, Trainable, TrainingData


@dataclasses.dataclass(frozen=True)
class Loop:
    """How to run, whatever the model."""

    seed: int = 0
    progress: bool = False
    layout: Layout = dataclasses.field(default_factory=Layout)
    checkpoints: Checkpoints | None = None
    deadline: float = math.inf
    """Training ends early once `time.monotonic()` has passed it."""


class Point(NamedTuple):
    """A point on the training curve."""

    step: int
    loss: float
    score: float


class Trained(NamedTuple):
    params: Params
    steps: int
    """How many led to `params`."""
    curve: list[Point]


def best_of(curve: Sequence[Point]) -> Point:
    """The earliest point with the highest score."""
    return max(curve, key=lambda point: point.score)


def train(
    model: Trainable,
    examples: TrainingData,
    steps: int,
    loop: Loop,
    validate: Callable[[Params], float] | None = None,
) -> Trained:
    """Trains for `steps` or, given `validate`, until that stops rising; its best is then kept."""
    every = model.validate_every or model.usual_interval(examples) if validate else steps
    run = _Run(model, examples, loop, f"{model} {examples.likes.nnz} {steps} {bool(validate)}")
    bar = tqdm(
        desc="Training with early stopping" if validate else "Training",
        total=None if validate else steps,
        initial=run.done,
        unit=" steps",
        mininterval=0.1 if sys.stderr.isatty() else 5,  # A log file keeps every redraw.
        disable=not loop.progress,
    )
    guard = deferred_interrupt() if loop.checkpoints else contextlib.nullcontext(threading.Event())
    with bar, guard as interrupt:
        while run.state and not interrupt.is_set():
            stop = min(steps, (run.done // every + 1) * every)
            bar.update(count := min(STEPS_PER_CALL, stop - run.done))
            loss = run.advance(count)
            over = run.done == steps or bool(agreed(time.monotonic() > loop.deadline))
            if validate and (run.done == stop or over):
                best = run.record(loss, validate)
                bar.set_postfix_str(f"loss {loss:.1f}, best {best.score:.4f} at {best.step}", False)
                over |= run.done - best.step >= model.patience * every
            if over:
                run.finish()
            if agreed(interrupt.is_set()):
                interrupt.set()
            run.save(now=over or interrupt.is_set())
    return Trained(run.best, best_of(run.curve).step if validate else run.done, run.curve)


class _Run:
    """All that changes while a model trains, picked up from a checkpoint if there is one."""

    def __init__(self, model: Trainable, examples: TrainingData, loop: Loop, name: str) -> None:
        self._model, self._loop, self._name = model, loop, name
        init_key, self._key = jax.random.split(jax.random.key(loop.seed))
        self.state: TrainState | None = start(
            model, loop.layout, loop.layout.place(model.init(init_key, examples))
        )
        self.done, self.curve, self.best = 0, list[Point](), None
        self._restore()
        self._saved_at = time.monotonic()
        # Drawing the earlier batches again is cheap, and puts the shuffles where they were.
        self._batches = itertools.islice(_epochs(model, examples, loop.seed), self.done, None)
        self._ahead: list[Batch] = []

    def advance(self, count: int) -> float:
        """Takes `count` steps, and returns their mean loss."""
        self._draw_ahead()
        group, self._ahead = self._ahead, self._ahead[count:]
        self.state, mean_loss = advance(
            self._model, self._loop.layout, self.state, group, count, self._key
        )
        self.done += count
        self._draw_ahead()  # While the device works.
        if not math.isfinite(loss := float(mean_loss)):
            raise Diverged(
                f"Training diverged: the loss is {loss} by step {self.done}. "
                f"Try a learning_rate below {self._model.learning_rate}."
            )
        return loss

    def record(self, loss: float, validate: Callable[[Params], float]) -> Point:
        """Adds a point to the curve, and returns the best one."""
        assert self.state
        params = self._loop.layout.gather(self.state.result)
        self.curve.append(Point(self.done, loss, agreed(validate(params))))
        if (best := best_of(self.curve)).step == self.done:
            self.best = jax.tree.map(jnp.copy, params)  # The next step takes over their memory.
        return best

    def finish(self) -> None:
        assert self.state
        if self.best is None:
            self.best = self._loop.layout.gather(self.state.result)
        self.state = None

    def save(self, now: bool) -> None:
        """Writes a checkpoint if one is due."""
        checkpoints = self._loop.checkpoints
        if checkpoints and (
            now or agreed(time.monotonic() - self._saved_at >= checkpoints.seconds)
        ):
            arrays = jax.tree.leaves((self._loop.layout.gather(self.state), self.best))
            fields = {"done": self.done, "curve": self.curve, "finished": not self.state}
            checkpoints.save(self._name, fields, arrays)
            self._saved_at = time.monotonic()

    def _restore(self) -> None:
        saved = self._loop.checkpoints and self._loop.checkpoints.load(self._name)
        if agreed(bool(saved)) != bool(saved):
            raise OSError("To resume, every process must see process 0's model folder.")
        if not saved:
            return
        assert self.state
        fields, arrays = saved
        self.done, self.curve = fields["done"], [Point(*point) for point in fields["curve"]]
        like = (
            None if fields["finished"] else self.state,
            self.state.params if fields["finished"] or self.curve else None,
        )
        state, best = jax.tree.unflatten(jax.tree.structure(like), arrays)
        self.state, self.best = self._loop.layout.place(state), jax.device_put(best)

    def _draw_ahead(self) -> None:
        self._ahead += itertools.islice(self._batches, STEPS_PER_CALL - len(self._ahead))


def _epochs(model: Trainable, examples: TrainingData, seed: int) -> Iterator[Batch]:
    rng = np.random.default_rng(seed)
    return itertools.chain.from_iterable(model.batches(examples, rng) for _ in itertools.count())
