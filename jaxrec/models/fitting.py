"""Fitting any model: find how long to train on a validation split, then train on everything."""

import dataclasses
import logging
import weakref

import numpy as np

from jaxrec.data import HeldOutUsers, Interactions, hold_out
from jaxrec.evaluation import Known, Task, evaluate
from jaxrec.models.base import DirectModel, GradientModel, Model, State
from jaxrec.text import Side
from jaxrec.training import Checkpoint, Examples, Params, best_of, train, training_curve

_log = logging.getLogger(__name__)

# A deep cutoff sees more of each user's targets, so the curve is smoother than at 10.
VALIDATION_K = 100
# Fewer users than this choose a length by chance; more cost time and add little.
_FEWEST_USERS, _MOST_USERS = 30, 5000
# Small data has few steps in an epoch, so each default length has a floor in steps.
_LIMIT_EPOCHS, _LIMIT_STEPS = 200, 5000
_UNVALIDATED_EPOCHS, _UNVALIDATED_STEPS = 30, 200


@dataclasses.dataclass(frozen=True)
class Training:
    """How a model was trained."""

    seed: int
    steps: int = 0
    curve: tuple[Checkpoint, ...] = ()
    """Validation NDCG by step, from the run that chose `steps`."""


# One split serves every model and seed, so their scores compare and their text features are shared.
_splits: weakref.WeakKeyDictionary[Interactions, dict[float, tuple[Interactions, Interactions]]]
_splits = weakref.WeakKeyDictionary()


def fit_model(
    model: Model,
    data: Interactions,
    priors: Side,
    *,
    seed: int,
    epochs: int | None,
    validation: float | HeldOutUsers,
    progress: bool,
) -> tuple[State, Known, Training]:
    """Fits `model` on all of `data`. The other arguments are those of `jaxrec.fit`."""
    examples, known = _prepare(model, data, priors)
    if isinstance(model, DirectModel):
        return model.solve(examples), known, Training(seed)
    assert isinstance(model, GradientModel)
    per_epoch = model.steps_per_epoch(examples)
    limit = epochs * per_epoch if epochs else max(_LIMIT_EPOCHS * per_epoch, _LIMIT_STEPS)

    def search(examples: Examples, task: Task) -> tuple[Training, Params]:
        task = task.sample(_MOST_USERS, np.random.default_rng(0))

        def validate(params: Params) -> float:
            score = model.scorer(model.freeze(params, examples), seed)
            return evaluate(score, task, VALIDATION_K).ndcg(VALIDATION_K)

        curve, params = training_curve(model, examples, validate, limit, seed, progress)
        step, _, score = best_of(curve)
        _log.info(f"Validation NDCG@{VALIDATION_K} peaked at {score:.4f}, at step {step}.")
        return Training(seed, step, tuple(curve)), params

    if isinstance(validation, HeldOutUsers):
        training, params = search(examples, known.task(validation.targets, validation.history)[0])
        return model.freeze(params, examples), known, training

    unvalidated = max(_UNVALIDATED_EPOCHS * per_epoch, _UNVALIDATED_STEPS)
    training = Training(seed, limit if epochs else unvalidated)
    if validation and (split := _validation_split(data, validation)):
        rest, held = split
        rest_examples, rest_known = _prepare(model, rest, priors)
        training = search(rest_examples, rest_known.task(held, None)[0])[0]
    steps = training.steps
    _log.info(f"Training on all rows for {steps} steps ({steps / per_epoch:.4g} epochs).")
    params = train(model, examples, steps, seed, progress)
    return model.freeze(params, examples), known, training


def _prepare(model: Model, data: Interactions, priors: Side) -> tuple[Examples, Known]:
    side = model.side(data, priors)
    return Examples(data, side), Known.of(data, side if model.reads_text else Side())


def _validation_split(data: Interactions, share: float) -> tuple[Interactions, Interactions] | None:
    splits = _splits.setdefault(data, {})
    if share not in splits:
        splits[share] = hold_out(data, share)
    if len(np.unique(splits[share][1].users)) < _FEWEST_USERS:
        _log.warning("Too few users have likes to spare for validation, so there is none.")
        return None
    return splits[share]
