"""The base of every model that is trained by gradient descent."""

import dataclasses
import logging
import math
from typing import ClassVar

import jax

from jaxrec.base.model import BeforeUpdate, Cost, Fit, Params, State, TrainingData, Validate
from jaxrec.base.records import Training
from jaxrec.training.loop import train
from jaxrec.training.run import Run
from jaxrec.training.tables import separated
from jaxrec.training.trainable import Trainable
from jaxrec.training.warm_start import warm_start

_log = logging.getLogger(__name__)

# Small data has few steps in an epoch, so each default length in epochs has a floor in steps.
_LIMITS = 200, 5000
_UNVALIDATED_EPOCHS, _UNVALIDATED_STEPS = 30, 200
# Adagrad's steps shrink, so it gains too little to go on for long, but seldom gets worse.
_LIMITS_BY_ROWS = 30, 1000


class GradientModel(Trainable):
    """A subclass defines `init`, `loss` and `score`. By default a step takes a `Block` of users."""

    stops_early = True
    update_steps: ClassVar[float] = 2
    """An update takes this many times the new events' share of a whole fit's steps."""
    update_rate: ClassVar[float] = 0.5
    """And it takes them at this share of the learning rate."""

    def export(self, params: Params, data: TrainingData) -> State:
        """The state for `score`. It does once whatever scoring would repeat for each user."""
        return params

    def restore(self, state: State) -> Params:
        """The inverse of `export`. If it lacks a parameter, an update trains afresh."""
        return state

    def cost(self, data: TrainingData) -> Cost:
        model = self.sized(data)
        shapes = jax.eval_shape(lambda key: model.init(key, data), jax.random.key(0))
        weights, in_tables = (
            sum(leaf.size for leaf in jax.tree.leaves(part))
            for part in separated(shapes, model.tables)
        )
        cells = model.cells_per_step(data)
        # A weight has two moments, a gradient, its best and any average. In a table it has its
        # best, and some have a copy for validation.
        return Cost(
            batch_memory=12 * cells,
            layer_memory=4 * (5 + bool(self.averaging)) * weights + 10 * in_tables,
            step_work=(1900 if model.tables else 2800) * cells + 250 * weights,
            setup_seconds=5,
        )

    def update(self, earlier: BeforeUpdate, data: TrainingData, run: Run) -> State:
        """A few more steps from the earlier weights. `run.steps` is the length of a whole fit."""
        shapes = jax.eval_shape(lambda key: self.init(key, data), jax.random.key(run.seed))
        start = warm_start(self.restore(earlier.state), shapes, earlier.shape, data.likes)
        if start is None or not run.steps:
            return super().update(earlier, data, run)
        steps = min(math.ceil(self.update_steps * data.new_share * run.steps), run.steps)
        if steps:
            gentle = self.replace(learning_rate=self.update_rate * self.learning_rate)
            # Other batches than last time, or each night would train on the same few.
            seed = (run.seed + len(data.interactions.events)) % 2**32
            start = train(
                gentle, data, steps, dataclasses.replace(run, start=start, seed=seed)
            ).params
        return self.export(start, data)

    def fit(self, data: TrainingData, run: Run, validate: Validate | None = None) -> Fit:
        per_epoch = self.steps_per_epoch(data)
        steps = run.steps or (run.epochs or 0) * per_epoch
        if validate:
            epochs, least = _LIMITS_BY_ROWS if self.tables else _LIMITS
            steps = steps or max(epochs * per_epoch, least)
            trained = train(
                self, data, steps, run, lambda params: validate(self.export(params, data))
            )
        else:
            steps = steps or max(_UNVALIDATED_EPOCHS * per_epoch, _UNVALIDATED_STEPS)
            _log.info(f"Training for {steps} steps ({steps / per_epoch:.4g} epochs).")
            trained = train(self, data, steps, run)
            if trained.steps < steps:
                _log.warning(f"The budget ran out after {trained.steps} of them.")
        training = Training(run.seed, trained.steps, tuple(trained.curve))
        return Fit(self, self.export(trained.params, data), training, data.side)
