"""Fitting any model: find how long to train on a validation split, then train on everything."""

import dataclasses
import logging

import numpy as np

from jaxrec.data import Interactions, hold_out
from jaxrec.evaluation import Task, evaluate
from jaxrec.models.base import DirectModel, GradientModel, Model, State
from jaxrec.training import Checkpoint, Params, best_of, train, training_curve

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


def fit_model(
    model: Model,
    data: Interactions,
    *,
    seed: int,
    epochs: int | None,
    validation: float,
    progress: bool,
) -> tuple[State, Training]:
    """Fits `model` on all of `data`. The arguments are those of `jaxrec.fit`."""
    if isinstance(model, DirectModel):
        return model.solve(data.likes), Training(seed)
    assert isinstance(model, GradientModel)
    per_epoch = model.steps_per_epoch(data.likes)
    curve = []
    if validation:
        limit = epochs * per_epoch if epochs else max(_LIMIT_EPOCHS * per_epoch, _LIMIT_STEPS)
        curve = _validation_curve(model, data, validation, limit, seed, progress)
    if curve:
        best = best_of(curve)
        steps = best.step
        _log.info(f"Validation NDCG@{VALIDATION_K} peaked at {best.score:.4f}, at step {steps}.")
    elif epochs:
        steps = epochs * per_epoch
    else:
        steps = max(_UNVALIDATED_EPOCHS * per_epoch, _UNVALIDATED_STEPS)
    _log.info(f"Training on all rows for {steps} steps ({steps / per_epoch:.4g} epochs).")
    params = train(model, data.likes, steps, seed, progress)
    return model.freeze(params, data.likes), Training(seed, steps, tuple(curve))


def _validation_curve(
    model: GradientModel, data: Interactions, share: float, limit: int, seed: int, progress: bool
) -> list[Checkpoint]:
    rest, held = hold_out(data, share, seed)
    task = Task.held_out(rest, held).sample(_MOST_USERS, np.random.default_rng(seed))
    if len(task.queries) < _FEWEST_USERS:
        _log.warning("Too few users have likes to spare for validation, so there is none.")
        return []

    def validate(params: Params) -> float:
        score = model.scorer(model.freeze(params, rest.likes), seed)
        return evaluate(score, task, VALIDATION_K).ndcg(VALIDATION_K)

    return training_curve(model, rest.likes, validate, limit, seed, progress)
