"""The host's part of training: batches, validation, early stopping and checkpoints."""

import itertools
import math
import sys
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from tqdm import tqdm

from jaxrec.base.model import Params, TrainingData
from jaxrec.base.records import VALIDATION_K, Point, best_of
from jaxrec.errors import Diverged, InputError
from jaxrec.training.batching import stacked
from jaxrec.training.devices import max_over_processes, on_first_process
from jaxrec.training.interrupts import deferred_interrupt
from jaxrec.training.run import Run
from jaxrec.training.steps import STEPS_PER_CALL, TrainState, advance, start
from jaxrec.training.trainable import Batch, Trainable


class Trained(NamedTuple):
    params: Params
    steps: int
    """How many led to `params`."""
    curve: list[Point]


def train(
    model: Trainable,
    data: TrainingData,
    steps: int,
    run: Run,
    validate: Callable[[Params], float] | None = None,
) -> Trained:
    """Trains for `steps` or, given `validate`, until that stops rising; its best is then kept."""
    if run.optimizer and model.tables:
        raise InputError(
            "On data this large, steps update rows by Adagrad and cannot use your optimizer. "
            f"Leave it out, or set {model.exact_steps} for slower steps that can."
        )
    every = model.validate_every or model.usual_interval(data) if validate else steps
    trainer = _Trainer(model, data, run, f"{model} {data.likes.nnz} {steps} {bool(validate)}")
    bar = tqdm(
        desc="Training with early stopping" if validate else "Training",
        total=None if validate else steps,
        initial=trainer.done,
        unit=" steps",
        mininterval=0.1 if sys.stderr.isatty() else 5,  # A log file keeps every redraw.
        disable=not run.progress,
    )
    with bar, deferred_interrupt(bool(run.checkpoints)) as interrupt:
        while trainer.state:
            stop = min(steps, (trainer.done // every + 1) * every)
            bar.update(count := min(STEPS_PER_CALL, stop - trainer.done))
            metrics = trainer.advance(count)
            loss = metrics["loss"]
            over = trainer.done == steps or run.budget.left() < 0
            if validate and (trainer.done == stop or over):
                best = trainer.record(loss, validate)
                bar.set_postfix_str(f"loss {loss:.1f}, best {best.score:.4f} at {best.step}", False)
                if earlier := trainer.curve[: -model.patience]:
                    over |= best.score <= (1 + model.least_gain) * best_of(earlier).score
                metrics[f"validation_ndcg@{VALIDATION_K}"] = trainer.curve[-1].score
            if run.callback:
                run.callback(trainer.done, metrics)
            if over:
                trainer.finish()
            # A signal to any process stops them all.
            stopped_by = max_over_processes(interrupt.number)
            trainer.save(now=over or bool(stopped_by))
            if stopped_by:
                interrupt.number = stopped_by
                break
    return Trained(
        trainer.best, best_of(trainer.curve).step if validate else trainer.done, trainer.curve
    )


class _Trainer:
    """All that changes while a model trains, picked up from a checkpoint if there is one."""

    def __init__(self, model: Trainable, data: TrainingData, run: Run, name: str) -> None:
        self._model, self._run, self._name = model, run, name
        self._layout = run.layout(data.shape)
        init_key, self._key = jax.random.split(jax.random.key(run.seed))
        self.state: TrainState | None = start(
            model,
            self._layout,
            self._layout.made(lambda: run.start or model.init(init_key, data)),
            run.optimizer,
        )
        self.done, self.curve, self.best = 0, list[Point](), None
        self._restore()
        self._saved_at = time.monotonic()
        # Drawing the earlier batches again is cheap, and puts the shuffles where they were.
        self._batches = itertools.islice(_epochs(model, data, run.seed), self.done, None)
        self._ahead: list[Batch] = []

    def advance(self, count: int) -> dict[str, float]:
        """Takes `count` steps, and returns the means of the loss and of its terms."""
        self._draw_ahead()
        group, self._ahead = self._ahead, self._ahead[count:]
        self.state, terms = advance(
            self._model,
            self._layout,
            self.state,
            stacked(group),
            count,
            self._key,
            self._run.optimizer,
        )
        self.done += count
        self._draw_ahead()  # While the device works.
        means = {name: float(term) for name, term in terms.items()}
        if not math.isfinite(loss := means["loss"]):
            rate = (
                "a lower rate"
                if self._run.optimizer
                else f"a learning_rate below {self._model.learning_rate}"
            )
            raise Diverged(
                f"Training diverged: the loss is {loss} by step {self.done}. Try {rate}."
            )
        return means

    def record(self, loss: float, validate: Callable[[Params], float]) -> Point:
        """Adds a point to the curve, and returns the best one."""
        assert self.state
        params = self._layout.for_scoring(self.state.result)
        self.curve.append(Point(self.done, loss, validate(params)))
        if (best := best_of(self.curve)).step == self.done:
            self.best = None  # Its memory is needed.
            self.best = jax.tree.map(jnp.copy, params)  # The next step takes over their memory.
        return best

    def finish(self) -> None:
        assert self.state
        if self.best is None:
            self.best = self._layout.for_scoring(self.state.result)
        self.state = None

    def save(self, now: bool) -> None:
        """Writes a checkpoint if one is due."""
        checkpoints = self._run.checkpoints
        if checkpoints and (
            now or on_first_process(time.monotonic() - self._saved_at >= checkpoints.seconds)
        ):
            arrays = jax.tree.leaves((self._layout.to_host(self.state), self.best))
            fields = {"done": self.done, "curve": self.curve, "finished": not self.state}
            checkpoints.save(self._name, fields, arrays)
            self._saved_at = time.monotonic()

    def _restore(self) -> None:
        saved = self._run.checkpoints and self._run.checkpoints.load(self._name)
        if on_first_process(bool(saved)) != bool(saved):
            raise OSError("To resume, every process must see process 0's model folder.")
        if not saved:
            return
        assert self.state
        fields, arrays = saved
        self.done, self.curve = fields["done"], [Point(*point) for point in fields["curve"]]
        like = (
            None if fields["finished"] else self.state,
            self.state.result if fields["finished"] or self.curve else None,
        )
        state, best = jax.tree.unflatten(jax.tree.structure(like), arrays)
        self.state, self.best = self._layout.place(state), self._layout.for_scoring(best)

    def _draw_ahead(self) -> None:
        self._ahead += itertools.islice(self._batches, STEPS_PER_CALL - len(self._ahead))


def _epochs(model: Trainable, data: TrainingData, seed: int) -> Iterator[Batch]:
    rng = np.random.default_rng(seed)
    return itertools.chain.from_iterable(model.batches(data, rng) for _ in itertools.count())
