"""Fitting `auto`: try members on validation, learn their blend, and refit them on all rows."""

import dataclasses
import logging
import math
import time
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxrec.base.histories import UserHistories
from jaxrec.base.model import Model
from jaxrec.base.records import VALIDATION_K, Attempt, Training
from jaxrec.data.interactions import Interactions
from jaxrec.data.splits import HeldOutUsers
from jaxrec.ensemble.auto import Auto
from jaxrec.ensemble.budget import Clock
from jaxrec.ensemble.cross_validation import RerankerData, useful
from jaxrec.ensemble.plan import Member, plan_text
from jaxrec.ensemble.reranker import equal_sum
from jaxrec.ensemble.search import BLEND_USERS, Search, Trial, priors_for
from jaxrec.ensemble.starts import unvalidated
from jaxrec.models.baselines.popular import Popular
from jaxrec.models.parts import shares
from jaxrec.text.side import SideFeatures
from jaxrec.training.fitting import (
    Fit,
    Run,
    ValidationSplit,
    fit_single,
    popularity_bands,
    require_likes,
    validation_split,
    with_bands,
)
from jaxrec.training.trainable import Params, TrainingData

_log = logging.getLogger(__name__)

USUAL_BUDGET = 600
# The search aims at the budget. Past this multiple of it, refitting is given up too.
_OVERRUN = 1.1


class _Choice(NamedTuple):
    model: Auto
    blend: Params
    training: Training


def fit_model(
    model: Model, data: Interactions, priors: SideFeatures, run: Run, started: float | None = None
) -> Fit:
    """Fits any model. `started` is the `time.monotonic()` from which the budget counts."""
    started = time.monotonic() if started is None else started
    if not isinstance(model, Auto):
        return fit_single(model, data, priors, run, started + (run.budget or math.inf))
    clock = Clock(started, run.budget or (math.inf if model.plan else USUAL_BUDGET))
    rehearsed: dict[int, Trial] = {}
    if not (choice := _resumed(run)):
        choice, rehearsed = _choose(model, Search(data, priors, run, clock))
        if run.checkpoints:
            fields = {"plan": choice.model.plan, "training": dataclasses.asdict(choice.training)}
            run.checkpoints.save("auto", fields, jax.tree.leaves(choice.blend))
    _log.info(f"Chose {plan_text(choice.model.members)}.")

    state = {
        "blend": choice.blend,
        "log_likes": _log_likes(data),
        "shares": shares(TrainingData(data)),
    }
    known = UserHistories.of(data, SideFeatures())
    for number, member in enumerate(choice.model.members):
        fit = _refit(member, rehearsed.pop(number, None), data, priors, run, clock)
        state[f"member_{number}"] = fit.state
        known = fit.known if member.model.reads_text else known
    return Fit(choice.model, state, known, choice.training)


def _choose(model: Auto, search: Search) -> tuple[_Choice, dict[int, Trial]]:
    data, run = search.data, search.run
    require_likes(data)
    held = validation_split(Popular(), data, SideFeatures(), run.validation)
    if held and model.plan:
        search.follow(model.members)
    elif held:
        search.explore()
        search.kept.sort(key=lambda tried: -np.nan_to_num(tried.score))
    if not (held and search.kept):
        members = model.members or unvalidated(data, run, search.clock.left())
        blend = equal_sum(len(members), jax.random.key(run.seed))
        return _Choice(Auto(plan_text(members)), blend, Training(run.seed)), {}

    kept, blend, training = _blend(search, held, prune=not model.plan)
    curve = max((tried.curve for tried in search.kept), key=len)
    training = dataclasses.replace(
        training, curve=curve * (len(curve) > 1), attempts=(*search.attempts, *training.attempts)
    )
    search.kept.clear()
    chosen = Auto(plan_text([tried.member for tried in kept]))
    return _Choice(chosen, blend, training), dict(enumerate(kept))


def _blend(
    search: Search, held: ValidationSplit, prune: bool
) -> tuple[list[Trial], Params, Training]:
    """The members worth keeping, their blend, and its results."""
    kept, seed = search.kept[:], search.run.seed
    if len(kept) > 1:
        # Only the task of a member that reads text has the users' profiles.
        task = max(kept, key=lambda tried: tried.member.model.reads_text).task
        task = task.sample(BLEND_USERS, np.random.default_rng(0))
        evidence = RerankerData.gather(kept, task, _log_likes(held.examples.data), seed)
        refitting = 1.1 * sum(tried.seconds for tried in kept) + 5
        used, verdict = useful(evidence, kept, lambda: prune and search.clock.left() > refitting)
        kept = [tried for tried, use in zip(kept, used, strict=True) if use]
    if len(kept) == 1:
        (only,) = kept
        alone = held._replace(task=only.task)
        training = with_bands(Training(seed), only.member.model, only.state, alone)
        return kept, equal_sum(1, jax.random.key(seed)), training
    score = float(verdict.ndcg.mean())
    _log.info(f"NDCG@{VALIDATION_K} {score:.4f}: the blend.")
    bands = popularity_bands(verdict.ndcg, held.examples, task)
    return (
        kept,
        evidence.only(used).learn(),
        Training(seed, 0, (), bands, (Attempt("blend", score),)),
    )


def _refit(
    member: Member,
    tried: Trial | None,
    data: Interactions,
    priors: SideFeatures,
    run: Run,
    clock: Clock,
) -> Fit:
    """The member on all rows or, if that cannot be or need not be done, as it was rehearsed."""
    model, seconds = member.model, clock.left() + (_OVERRUN - 1) * clock.budget
    if not tried or not (isinstance(run.validation, HeldOutUsers) or tried.seconds / 2 > seconds):
        steps = member.steps or run.steps
        once = dataclasses.replace(
            run, validation=0, steps=steps, epochs=None if steps else run.epochs
        )
        fit = fit_single(model, data, priors_for(model, priors), once, time.monotonic() + seconds)
        if not tried or fit.training.steps == member.steps:
            return fit
    if not isinstance(run.validation, HeldOutUsers):
        _log.warning(f"The budget ran out, so {member.name} has not seen the validation likes.")
    known = UserHistories.of(data, tried.side if model.reads_text else SideFeatures())
    return Fit(model, tried.state, known, Training(run.seed))


def _resumed(run: Run) -> _Choice | None:
    if not (saved := run.checkpoints and run.checkpoints.load("auto")):
        return None
    fields, arrays = saved
    blend = jax.tree.unflatten(jax.tree.structure(equal_sum(1, jax.random.key(0))), arrays)
    return _Choice(
        Auto(fields["plan"]), jax.device_put(blend), Training.from_fields(fields["training"])
    )


def _log_likes(data: Interactions) -> jax.Array:
    return jnp.asarray(np.log1p(data.likes.sum(axis=0)), jnp.float32)
