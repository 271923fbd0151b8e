"""Fitting any model: find how long to train on a validation split, then train on everything."""

import dataclasses
import logging
import math
import weakref
from typing import NamedTuple

import jax
import numpy as np

from jaxrec.data import HeldOutLikes, HeldOutUsers, Interactions, Validation, hold_out
from jaxrec.errors import InputError
from jaxrec.evaluation import Known, Task, evaluate
from jaxrec.models.base import DirectModel, GradientModel, Model, State
from jaxrec.options import checked
from jaxrec.text import Side
from jaxrec.training import Checkpoint, Examples, Trainable, best_of, train, training_curve

_log = logging.getLogger(__name__)

# A deep cutoff sees more of each user's targets, so the curve is smoother than at 10.
VALIDATION_K = 100
# Fewer users than this choose a length by chance.
_FEWEST_USERS = 30
# Small data has few steps in an epoch, so each default length has a floor in steps.
_LIMIT_EPOCHS, _LIMIT_STEPS = 200, 5000
_UNVALIDATED_EPOCHS, _UNVALIDATED_STEPS = 30, 200


@dataclasses.dataclass
class Plan:
    """The arguments of `jaxrec.fit` that are not the model's own, checked."""

    seed: int = 0
    epochs: int | None = None
    validation: Validation = 0.1
    progress: bool = True
    steps: int | None = None

    def __post_init__(self) -> None:
        self.seed = checked("seed", self.seed, int, least=0, below=2**32)
        for name in ("epochs", "steps"):
            if getattr(self, name) is not None:
                setattr(self, name, checked(name, getattr(self, name), int, least=1))
        if self.epochs and self.steps:
            raise InputError("Give epochs or steps, not both.")
        if not isinstance(self.validation, HeldOutUsers | HeldOutLikes):
            self.validation = checked("validation", self.validation, float, least=0, below=1)


@dataclasses.dataclass(frozen=True)
class Training:
    """How a model was trained."""

    seed: int
    steps: int = 0
    curve: tuple[Checkpoint, ...] = ()
    """Validation NDCG by step, from the run that chose `steps`."""


class Rehearsal(NamedTuple):
    """What to train on and what to measure, so as to choose a length or settings."""

    examples: Examples
    task: Task


def fit_model(
    model: Model, data: Interactions, priors: Side, plan: Plan
) -> tuple[State, Known, Training]:
    """Fits `model` on all of `data`."""
    examples, known = _prepare(model, data, priors)
    if isinstance(model, DirectModel):
        return model.solve(examples, jax.random.key(plan.seed)), known, Training(plan.seed)
    assert isinstance(model, GradientModel)
    per_epoch = model.steps_per_epoch(examples)
    unvalidated = max(_UNVALIDATED_EPOCHS * per_epoch, _UNVALIDATED_STEPS)
    training = Training(plan.seed, plan.steps or (plan.epochs or 0) * per_epoch or unvalidated)
    if not plan.steps and (held := rehearsal(model, data, priors, plan.validation)):
        training, state = rehearse(model, held, plan)
        step, _, score = best_of(training.curve)
        _log.info(f"Validation NDCG@{VALIDATION_K} peaked at {score:.4f}, at step {step}.")
        if isinstance(plan.validation, HeldOutUsers):
            return state, known, training
        del state  # The second run needs the memory.
    steps = training.steps
    _log.info(f"Training on all rows for {steps} steps ({steps / per_epoch:.4g} epochs).")
    params = train(model, examples, steps, plan.seed, plan.progress)
    return model.freeze(params, examples), known, training


def rehearsal(
    model: Model, data: Interactions, priors: Side, validation: Validation
) -> Rehearsal | None:
    """Holds out what `validation` says, or gives None if that is too little to go by."""
    if isinstance(validation, HeldOutUsers):
        examples, known = _prepare(model, data, priors)
        return Rehearsal(examples, known.task(validation.targets, validation.history)[0])
    if not validation:
        return None
    rest, held = validation if isinstance(validation, HeldOutLikes) else _split(data, validation)
    if rest.user_ids is not data.user_ids or rest.item_ids is not data.item_ids:
        raise InputError("validation must be a split of the very data that is being fitted.")
    if np.count_nonzero(np.diff(held.likes.indptr)) < _FEWEST_USERS:
        _log.warning("Too few users have likes to spare for validation, so there is none.")
        return None
    examples, known = _prepare(model, rest, priors)
    return Rehearsal(examples, known.task(held, None)[0])


def rehearse(
    model: Model, held: Rehearsal, plan: Plan, deadline: float = math.inf
) -> tuple[Training, State]:
    """Fits the rehearsal's examples, and returns the curve on its task and the best state."""
    examples, seed = held.examples, plan.seed
    users = model.validation_users if isinstance(model, Trainable) else Trainable.validation_users
    task = held.task.sample(users, np.random.default_rng(0))

    def measure(state: State) -> float:
        return evaluate(model.scorer(state, seed), task, VALIDATION_K).ndcg(VALIDATION_K)

    if isinstance(model, DirectModel):
        state = model.solve(examples, jax.random.key(seed))
        return Training(seed, 0, (Checkpoint(0, math.nan, measure(state)),)), state
    assert isinstance(model, GradientModel)
    per_epoch = model.steps_per_epoch(examples)
    limit = plan.epochs * per_epoch if plan.epochs else max(_LIMIT_EPOCHS * per_epoch, _LIMIT_STEPS)
    curve, params = training_curve(
        model,
        examples,
        lambda params: measure(model.freeze(params, examples)),
        limit,
        seed,
        plan.progress,
        deadline,
    )
    return Training(seed, best_of(curve).step, tuple(curve)), model.freeze(params, examples)


def _prepare(model: Model, data: Interactions, priors: Side) -> tuple[Examples, Known]:
    if not data.liked.any():
        raise InputError(f"Nothing is liked, as only {data.rule}. Set a lower min_rating.")
    side = model.side(data, priors)
    return Examples(data, side), Known.of(data, side if model.reads_text else Side())


# One split serves every model and seed, so their scores compare and their text features are shared.
_splits: weakref.WeakKeyDictionary[Interactions, dict[float, HeldOutLikes]]
_splits = weakref.WeakKeyDictionary()


def _split(data: Interactions, share: float) -> HeldOutLikes:
    splits = _splits.setdefault(data, {})
    if share not in splits:
        splits[share] = hold_out(data, share)
    return splits[share]
