"""The one route for fitting: validate if the model stops early, then train on everything."""

import dataclasses
import logging

import jax
import numpy as np

from jaxrec.base.model import Fit, Model, State, TrainingData, Validate, side_features, sized
from jaxrec.base.records import VALIDATION_K, best_of
from jaxrec.data.interactions import Interactions
from jaxrec.data.splits import HeldOutLikes
from jaxrec.errors import Diverged, InputError, OutOfMemory, is_out_of_memory
from jaxrec.side import SideFeatures
from jaxrec.training.devices import on_first_process
from jaxrec.training.limits import check_memory
from jaxrec.training.run import Run
from jaxrec.training.validation import ValidationSplit, validation_split

_log = logging.getLogger(__name__)


def fit_model(model: Model, data: Interactions, priors: SideFeatures, run: Run) -> Fit:
    """Fits any model on all of `data`."""
    require_likes(data)
    # Once, so that validating and refitting agree.
    model = sized(model, TrainingData(data, protocol=run.protocol))
    split = model.stops_early and not run.steps and validation_split(data, run)
    if not split:
        return fit_once(model, data, priors, run)
    # Half of the time is kept for training on all rows.
    early = fit_with_validation(model, split, priors, run.within(run.budget.left() / 2))
    training = split.with_bands(early)
    step, _, score = best_of(training.curve)
    _log.info(f"Validation NDCG@{VALIDATION_K} peaked at {score:.4f}, at step {step}.")
    if split.rest is data:
        return early._replace(training=training)
    model = early.model
    del early  # The second run needs the memory.
    final = fit_once(
        model, data, priors, _counting_on(run, training.curve[-1].step).for_steps(step)
    )
    return final._replace(training=dataclasses.replace(training, steps=final.training.steps))


def fit_once(model: Model, data: Interactions, priors: SideFeatures, run: Run) -> Fit:
    """Fits `data` with no validation."""
    return _fitted(model, _prepared(model, data, priors, run), run)


def fit_with_validation(
    model: Model, split: ValidationSplit, priors: SideFeatures, run: Run
) -> Fit:
    """Fits the rest of the split, and keeps the state that does best on its targets."""
    data = _prepared(model, split.rest, priors, run)
    model = sized(model, data)
    task = split.task(model, data.side)
    if isinstance(
        run.validation, HeldOutLikes
    ):  # A model that validates by itself has only the rest.
        run = dataclasses.replace(run, validation=0.1)

    def validate(state: State) -> float:
        state = run.layout(data.shape).for_scoring(state)
        return on_first_process(float(split.ndcg_by_user(model, state, task, run.seed).mean()))

    return _fitted(model, data, run, validate)


def require_likes(data: Interactions) -> None:
    if not data.liked.any():
        raise InputError(f"Nothing is liked, as only {data.rule}. Set a lower min_rating.")


def _prepared(model: Model, data: Interactions, priors: SideFeatures, run: Run) -> TrainingData:
    require_likes(data)
    side = side_features(model, data, priors)
    side = side.with_attributes(data, model.needs_a_table) if model.reads_tables else side
    prepared = TrainingData(data, side, run.protocol)
    check_memory(model, prepared, run.layout(data.shape))
    return prepared


def _counting_on(run: Run, done: int) -> Run:
    """Loggers need steps that only rise, so the callback's carry on from the first run's."""
    if not (callback := run.callback):
        return run
    return dataclasses.replace(run, callback=lambda step, metrics: callback(done + step, metrics))


def _fitted(model: Model, data: TrainingData, run: Run, validate: Validate | None = None) -> Fit:
    try:
        fit = sized(model, data).fit(data, run, validate)
        fit = fit._replace(state=run.layout(data.shape).for_scoring(fit.state))
        jax.block_until_ready(fit.state)
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        raise OutOfMemory(
            "The memory ran out. Try less data, or a smaller model such as ials."
        ) from None
    require_finite(fit.state)
    return fit


def require_finite(state: State) -> None:
    """The last step comes after the last loss, which therefore cannot vouch for it."""
    if not all(np.isfinite(np.asarray(leaf).sum(dtype=float)) for leaf in jax.tree.leaves(state)):
        raise Diverged(
            "Fitting gave values that are not finite. "
            "Try a lower learning_rate or a higher regularization."
        )
