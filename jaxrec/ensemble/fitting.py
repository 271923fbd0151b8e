"""Fitting `auto`: try members on validation, learn their blend, and refit them on all rows."""

import dataclasses
import logging
import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from jaxrec.base.histories import UserHistories
from jaxrec.base.model import Fit, State, TrainingData
from jaxrec.base.records import VALIDATION_K, Attempt, Training
from jaxrec.data.interactions import Interactions
from jaxrec.data.splits import HeldOutUsers
from jaxrec.ensemble.cross_validation import RerankerData, useful
from jaxrec.ensemble.exploring import explore, explore_over_time
from jaxrec.ensemble.features import PLAIN_CONTEXT, item_tables
from jaxrec.ensemble.plan import Member, members_of, plan_text
from jaxrec.ensemble.reranker import averaged, equal_sum
from jaxrec.ensemble.search import BLEND_USERS, Search, Trial, priors_for
from jaxrec.ensemble.starts import unvalidated
from jaxrec.evaluation.tasks import Task, build_task
from jaxrec.text.side import SideFeatures
from jaxrec.training.devices import agreed
from jaxrec.training.fitting import fit_once
from jaxrec.training.run import Run
from jaxrec.training.steps import Params
from jaxrec.training.validation import ValidationSplit, validation_split

_log = logging.getLogger(__name__)

USUAL_BUDGET = 600
# The search aims at the budget. Past this multiple of it, refitting is given up too.
_OVERRUN = 1.1
# With a smaller share of returns among the validation likes, there are too few to learn from.
_FEWEST_REPEATS = 0.03
_NETWORKS_OVER_TIME = 4


class _Choice(NamedTuple):
    members: Sequence[Member]
    blend: Params
    training: Training
    protocol: str = "interactions"
    """That which the reranker's features are for."""
    repeats: bool = False


def fit_ensemble(
    planned: Sequence[Member], data: TrainingData, run: Run
) -> tuple[Sequence[Member], State, Training, SideFeatures]:
    """Fits the `planned` members or, if there are none, those that a search finds."""
    if not planned and run.budget.seconds == math.inf:
        run = dataclasses.replace(run, budget=run.budget._replace(seconds=USUAL_BUDGET))
    trials: dict[int, Trial] = {}
    if not (choice := _resumed(planned, run)):
        choice, trials = _choose(planned, data, run)
        if run.checkpoints:
            plan = plan_text(choice.members, in_full=True)
            steps = [member.steps for member in choice.members]
            fields = {"plan": plan, "steps": steps, "training": dataclasses.asdict(choice.training)}
            fields |= {"features": [choice.protocol, choice.repeats]}
            run.checkpoints.save("auto", fields, jax.tree.leaves(choice.blend))
    _log.info(f"Chose {plan_text(choice.members)}.")

    state = {"blend": choice.blend} | item_tables(
        data.interactions, choice.protocol, choice.repeats
    )
    side = SideFeatures()
    for number, member in enumerate(choice.members):
        fit = _refit(member, trials.pop(number, None), data, run)
        state[f"member_{number}"] = fit.state
        side = fit.side if member.model.reads_text else side
    return choice.members, state, choice.training, side


def _choose(
    planned: Sequence[Member], data: TrainingData, run: Run
) -> tuple[_Choice, dict[int, Trial]]:
    split = validation_split(data.interactions, run)
    search = split and Search(data.interactions, data.side, run, split)
    if search and planned:
        search.follow(planned)
    elif search:
        (explore if run.protocol == "interactions" else explore_over_time)(search)
        search.kept.sort(key=lambda tried: -np.nan_to_num(tried.score))
    if not (search and search.kept):
        members = planned or unvalidated(data.interactions, run)
        blend = equal_sum(len(members) + PLAIN_CONTEXT, jax.random.key(run.seed))
        return _Choice(members, blend, Training(run.seed)), {}

    kept, choice = _blend(search, prune=not planned and run.protocol == "interactions")
    training = choice.training
    curve = max((tried.fit.training.curve for tried in search.kept), key=len)
    training = dataclasses.replace(
        training,
        steps=0,
        curve=curve * (len(curve) > 1),
        attempts=(*search.attempts, *training.attempts),
    )
    search.kept.clear()
    return choice._replace(training=training), dict(enumerate(kept))


def _blend(search: Search, prune: bool) -> tuple[list[Trial], _Choice]:
    """The members worth keeping, and their reranker with its results."""
    kept, split, run = search.kept[:], search.split, search.run
    if len(kept) > 1:
        later = split.with_repeats or split.targets
        repeats = (
            run.protocol == "time"
            and split.targets.likes.nnz < (1 - _FEWEST_REPEATS) * later.likes.nnz
        )
        data, task = _gathered([tried.fit for tried in kept], split, run, repeats)
        scored, refitting = (
            np.flatnonzero(data.scored),
            1.1 * sum(tried.seconds for tried in kept) + 5,
        )
        # One stretch of time is a small sample of what happens, so the one before it is added.
        has_time = run.protocol == "time" and run.budget.left() > 1.8 * refitting
        if has_time and (
            earlier := validation_split(split.rest, dataclasses.replace(run, validation=0.1))
        ):
            fits = [
                _fit_member(tried.member, earlier.rest, search.priors, run, math.inf)
                for tried in kept
            ]
            data = data.joined(_gathered(fits, earlier, run, repeats)[0])
            del fits
        used, result = useful(data, kept, lambda: prune and run.budget.left() > refitting)
        kept = [tried for tried, use in zip(kept, used, strict=True) if use]
    members = [tried.member for tried in kept]
    if len(kept) == 1:
        blend = equal_sum(1 + PLAIN_CONTEXT, jax.random.key(run.seed))
        return kept, _Choice(members, blend, split.with_bands(kept[0].fit))
    ndcg = result.ndcg[: len(scored)]
    score = agreed(float(ndcg.mean()))
    _log.info(f"NDCG@{VALIDATION_K} {score:.4f}: the blend.")
    bands = split.bands(ndcg, task[scored])
    # Over time there are few users to learn from, so one network depends much on its seed.
    seeds = range(run.seed, run.seed + (_NETWORKS_OVER_TIME if run.protocol == "time" else 1))
    blend = averaged([dataclasses.replace(data.only(used), seed=seed).learn() for seed in seeds])
    training = Training(run.seed, 0, (), bands, (Attempt("blend", score),))
    return kept, _Choice(members, blend, training, run.protocol, repeats)


def _gathered(
    fits: Sequence[Fit], split: ValidationSplit, run: Run, repeats: bool
) -> tuple[RerankerData, Task]:
    reader = max(fits, key=lambda fit: fit.model.reads_text)
    histories = UserHistories.of(split.rest, reader.model, reader.side)
    if run.protocol != "interactions" or any(
        fit.model.reads_recency(TrainingData(split.rest)) for fit in fits
    ):
        histories = histories.with_recency(split.rest)
    task, _ = build_task(
        histories, (repeats and split.with_repeats) or split.targets, split.history
    )
    task = task.sample(BLEND_USERS, np.random.default_rng(0))
    return RerankerData.gather(
        fits, task, item_tables(split.rest, run.protocol, repeats), run.seed
    ), task


def _fit_member(
    member: Member, data: Interactions, priors: SideFeatures, run: Run, seconds: float
) -> Fit:
    its_run = run.within(seconds).for_steps(member.steps)
    return fit_once(member.model, data, priors_for(member.model, priors), its_run)


def _refit(member: Member, tried: Trial | None, data: TrainingData, run: Run) -> Fit:
    """The member on all rows or, if that cannot be or need not be done, as it was validated."""
    if tried and isinstance(run.validation, HeldOutUsers):
        return tried.fit
    seconds = run.budget.left() + (_OVERRUN - 1) * run.budget.seconds
    if not tried or tried.seconds / 2 <= seconds:
        fit = _fit_member(member, data.interactions, data.side, run, seconds)
        if not tried or fit.training.steps == member.steps:
            return fit
    _log.warning(f"The budget ran out, so {member.name} has not seen the validation likes.")
    return tried.fit


def _resumed(planned: Sequence[Member], run: Run) -> _Choice | None:
    if not (saved := run.checkpoints and run.checkpoints.load("auto")):
        return None
    fields, arrays = saved
    # A planned member may be an object that has no name to be read back by.
    members = zip(planned or members_of(fields["plan"]), fields["steps"], strict=True)
    blend = jax.tree.unflatten(jax.tree.structure(equal_sum(1, jax.random.key(0))), arrays)
    return _Choice(
        [member._replace(steps=steps) for member, steps in members],
        jax.device_put(blend),
        Training.from_fields(fields["training"]),
        *fields["features"],
    )
