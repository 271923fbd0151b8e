"""The one gradient loop: steps, validation and early stopping, for any model."""

import abc
import dataclasses
import itertools
import math
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from scipy import sparse
from tqdm import tqdm

from jaxrec.data import Interactions
from jaxrec.errors import Diverged
from jaxrec.options import Config, option
from jaxrec.text import Side

Params = Any
Batch = Any

# On a CPU, mapping a step's scratch memory costs as much as the step. One call runs several.
_STEPS_PER_CALL = 10


class Examples(NamedTuple):
    """What a model learns from."""

    data: Interactions
    side: Side = Side()

    @property
    def likes(self) -> sparse.csr_array:
        return self.data.likes


@dataclasses.dataclass(frozen=True)
class Trainable(Config, abc.ABC):
    """What the loop needs of a model."""

    learning_rate: Annotated[float, option("Adam's step size", above=0)] = 1e-3
    validate_every: Annotated[
        int, option("steps between validations; 0 picks from the size of the data", least=0)
    ] = 0
    patience: Annotated[int, option("validations without a gain before stopping", least=1)] = 5
    validation_users: Annotated[int, option("most users to validate on", least=1)] = 5000

    def usual_interval(self, examples: Examples) -> int:
        """The steps between validations, unless `validate_every` says otherwise."""
        return max(20, self.steps_per_epoch(examples) // 2)

    @abc.abstractmethod
    def init(self, key: Array, examples: Examples) -> Params:
        """The starting parameters."""

    @abc.abstractmethod
    def batches(self, examples: Examples, rng: np.random.Generator) -> Iterator[Batch]:
        """One epoch of batches, all of the same shapes."""

    @abc.abstractmethod
    def steps_per_epoch(self, examples: Examples) -> int:
        """How many batches `batches` yields."""

    @abc.abstractmethod
    def loss(self, params: Params, batch: Batch, key: Array, step: Array) -> Array:
        """The scalar to minimise. A pure function."""


class Checkpoint(NamedTuple):
    """A point on the training curve."""

    step: int
    loss: float
    score: float


class _State(NamedTuple):
    params: Params
    optimiser: optax.OptState
    step: Array


def train(
    model: Trainable, examples: Examples, steps: int, seed: int, progress: bool = False
) -> Params:
    """Trains for exactly `steps` and returns the parameters."""
    with _bar("Training", steps, progress) as bar:
        return next(_run(model, examples, seed, [steps], bar))[0]


def training_curve(
    model: Trainable,
    examples: Examples,
    validate: Callable[[Params], float],
    max_steps: int,
    seed: int,
    progress: bool = False,
    deadline: float = math.inf,
) -> tuple[list[Checkpoint], Params]:
    """Trains until `validate` stops rising, and returns the curve and its best parameters.

    It also ends at the first validation after `time.monotonic()` passes the `deadline`.
    """
    every = model.validate_every or model.usual_interval(examples)
    stops = [*range(every, max_steps, every), max_steps]
    curve: list[Checkpoint] = []
    with _bar("Finding the length", None, progress) as bar:
        for step, (params, loss) in zip(
            stops, _run(model, examples, seed, stops, bar), strict=True
        ):
            curve.append(Checkpoint(step, loss, validate(params)))
            best = best_of(curve)
            if best.step == step:
                best_params = jax.tree.map(jnp.copy, params)
            bar.set_postfix_str(f"loss {loss:.1f}, best {best.score:.4f} at {best.step}", False)
            if step - best.step >= model.patience * every or time.monotonic() > deadline:
                break
    return curve, best_params


def best_of(curve: Sequence[Checkpoint]) -> Checkpoint:
    """The earliest point with the highest score."""
    return max(curve, key=lambda point: point.score)


def _bar(title: str, steps: int | None, shown: bool) -> tqdm:
    redraw_seconds = 0.1 if sys.stderr.isatty() else 5  # A log file keeps every redraw.
    return tqdm(
        desc=title, total=steps, unit=" steps", mininterval=redraw_seconds, disable=not shown
    )


def _run(
    model: Trainable, examples: Examples, seed: int, stops: list[int], bar: tqdm
) -> Iterator[tuple[Params, float]]:
    """Yields the parameters and the recent loss at each stop. The next stretch consumes them."""
    init_key, key = jax.random.split(jax.random.key(seed))
    rng = np.random.default_rng(seed)
    batches = itertools.chain.from_iterable(model.batches(examples, rng) for _ in itertools.count())
    state = _start(model, model.init(init_key, examples))
    done = 0
    for stop in stops:
        while count := min(_STEPS_PER_CALL, stop - done):
            group = list(itertools.islice(batches, count))
            group += group[-1:] * (_STEPS_PER_CALL - count)
            state, mean_loss = _advance(model, state, group, count, key)
            done += count
            if not math.isfinite(loss := float(mean_loss)):
                raise Diverged(
                    f"Training diverged: the loss is {loss} by step {done}. "
                    f"Try a learning_rate below {model.learning_rate}."
                )
            bar.update(count)
        yield state.params, loss


@jax.jit(static_argnames="model", donate_argnames="params")
def _start(model: Trainable, params: Params) -> _State:
    return _State(params, optax.adam(model.learning_rate).init(params), jnp.zeros((), int))


@jax.jit(static_argnames="model", donate_argnames="state")
def _advance(
    model: Trainable, state: _State, batches: list[Batch], count: int, key: Array
) -> tuple[_State, Array]:
    """Takes a step on each of the first `count` batches, and returns their mean loss too."""
    stacked = jax.tree.map(lambda *leaves: jnp.stack(leaves), *batches)

    def step(number: Array, carry: tuple[_State, Array]) -> tuple[_State, Array]:
        (params, optimiser, step), total = carry
        batch = jax.tree.map(lambda leaf: leaf[number], stacked)
        step_key = jax.random.fold_in(key, step)
        loss, grads = jax.value_and_grad(model.loss)(params, batch, step_key, step)
        updates, optimiser = optax.adam(model.learning_rate).update(grads, optimiser)
        return _State(optax.apply_updates(params, updates), optimiser, step + 1), total + loss

    state, total = jax.lax.fori_loop(0, count, step, (state, jnp.zeros(())))
    return state, total / count
