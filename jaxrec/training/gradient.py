"""The base of every model that is trained by gradient descent."""

import abc
import dataclasses
import logging
import math
from collections.abc import Iterator
from typing import Annotated, ClassVar

import jax
import numpy as np
from jax import Array

from jaxrec.base.config import option
from jaxrec.base.model import Cost, Earlier, Fit, Model, Params, State, TrainingData, Validate
from jaxrec.base.records import VALIDATION_USERS, Training
from jaxrec.blocks import Form, user_blocks
from jaxrec.training.batching import block_count, even_size, with_side
from jaxrec.training.loop import train
from jaxrec.training.run import Run
from jaxrec.training.steps import Batch, Terms
from jaxrec.training.tables import Tables, separated
from jaxrec.training.warm_start import warm_start

_log = logging.getLogger(__name__)

# Small data has few steps in an epoch, so each default length in epochs has a floor in steps.
_LIMITS = 200, 5000
_UNVALIDATED_EPOCHS, _UNVALIDATED_STEPS = 30, 200
# Adagrad's steps shrink, so it gains too little to go on for long, but seldom gets worse.
_LIMITS_BY_ROWS = 30, 1000
_TABLE_RATE = 0.035
_TRAINING_METHODS = "init", "batches", "loss", "export", "decode", "reconstruct", "ranking_terms"


class GradientModel(Model):
    """A subclass defines `init`, `loss` and `score`. By default a step takes a `Block` of users."""

    stops_early = True
    exact_steps: ClassVar[str] = "sampled_items=0"
    """The setting under which it has no `tables`."""
    update_steps: ClassVar[float] = 2
    """An update takes this many times the new events' share of a whole fit's steps."""
    update_rate: ClassVar[float] = 0.5
    """And it takes them at this share of the learning rate."""

    learning_rate: Annotated[float, option("Adam's step size", above=0, static=False)] = 1e-3
    averaging: Annotated[
        float, option("decay of the weights' running average; 0 for none", least=0, below=1)
    ] = 0.0
    inputs: Annotated[Form, option("read a batch as sparse or dense; auto picks")] = "auto"
    validate_every: Annotated[
        int,
        option(
            "steps between validations; 0 picks from the size of the data", least=0, static=False
        ),
    ] = 0
    patience: Annotated[
        int, option("validations without a gain before stopping", least=1, static=False)
    ] = 5
    validation_users: Annotated[int, option("most users to validate on", least=1, static=False)] = (
        VALIDATION_USERS
    )
    batch_size: Annotated[int, option("most users in a step", least=1)] = 500

    @abc.abstractmethod
    def init(self, key: Array, data: TrainingData) -> Params:
        """The starting parameters."""

    @abc.abstractmethod
    def loss(self, params: Params, batch: Batch, key: Array, step: Array) -> Array | Terms:
        """The scalar to minimise, or named scalars that add up to it. It runs under `jit`."""

    def export(self, params: Params, data: TrainingData) -> State:
        """The state for `score`. It does once whatever scoring would repeat for each user."""
        return params

    def restore(self, state: State) -> Params:
        """The inverse of `export`. If it lacks a parameter, an update trains afresh."""
        return state

    def batches(self, data: TrainingData, rng: np.random.Generator) -> Iterator[Batch]:
        """One epoch of batches, all of the same shapes."""
        for block in user_blocks(
            data.likes, even_size(data.shape[0], self.batch_size), rng, rounded=True, on_host=True
        ):
            yield with_side(block, data.side.users, data.side.user_attributes)

    @property
    def tables(self) -> tuple[str, ...]:
        """The paths of the parameters of which a step needs only some rows."""
        return ()

    @property
    def trains_as_built_in(self) -> bool:
        """False for a variant with its own training code, which would expect whole weights."""
        methods = (getattr(type(self), name, None) for name in _TRAINING_METHODS)
        return all(method.__module__.startswith("jaxrec.") for method in methods if method)

    def table_rows(self, batch: Batch) -> Tables:
        """For each of `tables`, arrays of row numbers. `loss` gets those rows in its place."""
        raise NotImplementedError

    def table_rate(self, path: str) -> float:
        """Adagrad's step size for one of `tables`. It follows `learning_rate` from its default."""
        return _TABLE_RATE * self.learning_rate / type(self).learning_rate

    def steps_per_epoch(self, data: TrainingData) -> int:
        """How many batches `batches` yields."""
        return block_count(data.shape[0], self.batch_size)

    def cells_per_step(self, data: TrainingData) -> int:
        """How many cells of the matrix a step scores."""
        return even_size(data.shape[0], self.batch_size) * data.shape[1]

    def usual_interval(self, data: TrainingData) -> int:
        """The steps between validations, unless `validate_every` says otherwise."""
        return max(20, self.steps_per_epoch(data) // (1 if self.tables else 2))

    def validation_size(self) -> int:
        return self.validation_users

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

    def update(self, earlier: Earlier, data: TrainingData, run: Run) -> State:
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
