"""Fitting a model: find how long to train on a validation split, then train on everything."""

import dataclasses
import logging
import math
import time
import weakref
from typing import NamedTuple

import jax
import numpy as np

from jaxrec.base.histories import UserHistories
from jaxrec.base.model import DirectModel, GradientModel, Model, State
from jaxrec.base.records import VALIDATION_K, Band, Training, bands
from jaxrec.data.interactions import Interactions
from jaxrec.data.splits import HeldOutLikes, HeldOutUsers, Validation, hold_out
from jaxrec.errors import Diverged, InputError
from jaxrec.evaluation.evaluator import Evaluation, Task, evaluate
from jaxrec.models.baselines.popular import Popular
from jaxrec.options import checked
from jaxrec.text.side import SideFeatures
from jaxrec.training.checkpoints import Checkpoints
from jaxrec.training.devices import Layout
from jaxrec.training.limits import check_memory
from jaxrec.training.loop import Loop, Point, best_of, train
from jaxrec.training.trainable import Trainable, TrainingData

_log = logging.getLogger(__name__)

# Fewer users than this choose a length by chance.
_FEWEST_USERS = 30
# Small data has few steps in an epoch, so each default length has a floor in steps.
_LIMIT_EPOCHS, _LIMIT_STEPS = 200, 5000
_UNVALIDATED_EPOCHS, _UNVALIDATED_STEPS = 30, 200


@dataclasses.dataclass
class Run:
    """The arguments of `jaxrec.fit` that are not the model's own, checked."""

    seed: int = 0
    epochs: int | None = None
    validation: Validation = 0.1
    progress: bool = True
    steps: int | None = None
    devices: int | None = None
    split_layers: bool = False
    budget: float | None = None
    checkpoints: Checkpoints | None = None

    def __post_init__(self) -> None:
        self.seed = checked("seed", self.seed, int, least=0, below=2**32)
        for name in ("epochs", "steps", "devices"):
            if getattr(self, name) is not None:
                setattr(self, name, checked(name, getattr(self, name), int, least=1))
        if self.epochs and self.steps:
            raise InputError("Give epochs or steps, not both.")
        if self.budget is not None:
            self.budget = checked("budget", self.budget, float, above=0)
        if not isinstance(self.validation, HeldOutUsers | HeldOutLikes):
            self.validation = checked("validation", self.validation, float, least=0, below=1)

    def layout(self, data: Interactions) -> Layout:
        return Layout.over(self.devices, data.shape if self.split_layers else ())

    def loop(self, data: Interactions, deadline: float) -> Loop:
        return Loop(self.seed, self.progress, self.layout(data), self.checkpoints, deadline)


class Fit(NamedTuple):
    model: Model
    """With any settings that fitting chose."""
    state: State
    known: UserHistories
    training: Training


class ValidationSplit(NamedTuple):
    """What to train on and what to measure, so as to choose a length or settings."""

    examples: TrainingData
    task: Task


def fit_single(
    model: Model, data: Interactions, priors: SideFeatures, run: Run, deadline: float = math.inf
) -> Fit:
    """Fits `model` on all of `data`."""
    examples, known = _prepare(model, data, priors)
    if not isinstance(model, GradientModel):
        return Fit(model, learn(model, examples, run, 0)[0], known, Training(run.seed))
    per_epoch = model.steps_per_epoch(examples)
    unvalidated = max(_UNVALIDATED_EPOCHS * per_epoch, _UNVALIDATED_STEPS)
    training = Training(run.seed, run.steps or (run.epochs or 0) * per_epoch or unvalidated)
    if not run.steps and (held := validation_split(model, data, priors, run.validation)):
        training, state = fit_with_validation(model, held, run, _halfway(deadline))
        step, _, score = best_of(training.curve)
        _log.info(f"Validation NDCG@{VALIDATION_K} peaked at {score:.4f}, at step {step}.")
        training = with_bands(training, model, state, held)
        if isinstance(run.validation, HeldOutUsers):
            return Fit(model, state, known, training)
        del state  # The second run needs the memory.
    steps = training.steps
    _log.info(f"Training on all rows for {steps} steps ({steps / per_epoch:.4g} epochs).")
    state, taken = learn(model, examples, run, steps, deadline)
    if taken < steps:
        _log.warning(f"The budget ran out after {taken} of them.")
    return Fit(model, state, known, dataclasses.replace(training, steps=taken))


def learn(
    model: Model, examples: TrainingData, run: Run, steps: int, deadline: float = math.inf
) -> tuple[State, int]:
    """Fits the examples once, with no validation. Returns the state and the steps taken."""
    check_memory(model, examples, run.layout(examples.data))
    if isinstance(model, DirectModel):
        return _finite(model.solve(examples, jax.random.key(run.seed))), 0
    assert isinstance(model, GradientModel)
    trained = train(model, examples, steps, run.loop(examples.data, deadline))
    return _finite(model.export(trained.params, examples)), trained.steps


def validation_split(
    model: Model, data: Interactions, priors: SideFeatures, validation: Validation
) -> ValidationSplit | None:
    """Holds out what `validation` says, or gives None if that is too little to go by."""
    if isinstance(validation, HeldOutUsers):
        examples, known = _prepare(model, data, priors)
        return ValidationSplit(examples, known.task(validation.targets, validation.history)[0])
    if not validation:
        return None
    rest, held = validation if isinstance(validation, HeldOutLikes) else _split(data, validation)
    if rest.user_ids is not data.user_ids or rest.item_ids is not data.item_ids:
        raise InputError("validation must be a split of the very data that is being fitted.")
    if np.count_nonzero(np.diff(held.likes.indptr)) < _FEWEST_USERS:
        _log.warning("Too few users have likes to spare for validation, so there is none.")
        return None
    examples, known = _prepare(model, rest, priors)
    return ValidationSplit(examples, known.task(held, None)[0])


def fit_with_validation(
    model: Model, held: ValidationSplit, run: Run, deadline: float = math.inf
) -> tuple[Training, State]:
    """Fits the rehearsal's examples, and returns the curve on its task and the best state."""
    examples, task = held.examples, _validation_task(model, held)

    def measure(state: State) -> float:
        return _evaluate(model, state, task, run.seed).ndcg(VALIDATION_K)

    if not isinstance(model, GradientModel):
        state, _ = learn(model, examples, run, 0)
        return Training(run.seed, 0, (Point(0, math.nan, measure(state)),)), state
    check_memory(model, examples, run.layout(examples.data))
    per_epoch = model.steps_per_epoch(examples)
    params, steps, curve = train(
        model,
        examples,
        run.epochs * per_epoch if run.epochs else max(_LIMIT_EPOCHS * per_epoch, _LIMIT_STEPS),
        run.loop(examples.data, deadline),
        lambda params: measure(model.export(params, examples)),
    )
    return Training(run.seed, steps, tuple(curve)), _finite(model.export(params, examples))


def _validation_task(model: Model, held: ValidationSplit) -> Task:
    """The rehearsal's task, for as many users as are worth the time."""
    users = model.validation_users if isinstance(model, Trainable) else Trainable.validation_users
    return held.task.sample(users, np.random.default_rng(0))


def with_bands(training: Training, model: Model, state: State, held: ValidationSplit) -> Training:
    """Adds how the rehearsed `state` does by the length of a history, beside popularity."""
    task = _validation_task(model, held)
    by_user = _evaluate(model, state, task, training.seed).ndcg_by_user(VALIDATION_K)
    return dataclasses.replace(training, bands=popularity_bands(by_user, held.examples, task))


def popularity_bands(by_user: np.ndarray, examples: TrainingData, task: Task) -> tuple[Band, ...]:
    state = Popular().solve(examples, jax.random.key(0))
    baseline = _evaluate(Popular(), state, task, 0).ndcg_by_user(VALIDATION_K)
    return bands(np.diff(task.queries.history.indptr), by_user, baseline)


def require_likes(data: Interactions) -> None:
    if not data.liked.any():
        raise InputError(f"Nothing is liked, as only {data.rule}. Set a lower min_rating.")


def _prepare(
    model: Model, data: Interactions, priors: SideFeatures
) -> tuple[TrainingData, UserHistories]:
    require_likes(data)
    side = model.side(data, priors)
    return TrainingData(data, side), UserHistories.of(
        data, side if model.reads_text else SideFeatures()
    )


def _halfway(deadline: float) -> float:
    """When a rehearsal must end, to leave as long again for training on all rows."""
    return (time.monotonic() + deadline) / 2


def _evaluate(model: Model, state: State, task: Task, seed: int) -> Evaluation:
    return evaluate(model.scorer(state, seed), task, VALIDATION_K)


def _finite(state: State) -> State:
    # The last update comes after the last loss, which therefore cannot vouch for it.
    if not all(np.isfinite(np.asarray(leaf).sum(dtype=float)) for leaf in jax.tree.leaves(state)):
        raise Diverged(
            "Fitting gave values that are not finite. "
            "Try a lower learning_rate or a higher regularization."
        )
    return state


# One split serves every model and seed, so their scores compare and their text features are shared.
_splits: weakref.WeakKeyDictionary[Interactions, dict[float, HeldOutLikes]]
_splits = weakref.WeakKeyDictionary()


def _split(data: Interactions, share: float) -> HeldOutLikes:
    splits = _splits.setdefault(data, {})
    if share not in splits:
        splits[share] = hold_out(data, share)
    return splits[share]
