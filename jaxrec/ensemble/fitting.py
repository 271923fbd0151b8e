"""Fitting `auto`: try members on validation, learn their blend, and refit them on all rows."""

import dataclasses
import logging
import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrec.base.model import Fit, State, TrainingData
from jaxrec.base.records import VALIDATION_K, Attempt, Training
from jaxrec.data.interactions import Interactions
from jaxrec.data.splits import HeldOutUsers
from jaxrec.ensemble.cross_validation import RerankerData, useful
from jaxrec.ensemble.plan import Member, members_of, plan_text
from jaxrec.ensemble.reranker import equal_sum
from jaxrec.ensemble.search import BLEND_USERS, Search, Trial, priors_for
from jaxrec.ensemble.starts import unvalidated
from jaxrec.text.side import SideFeatures
from jaxrec.training.devices import agreed
from jaxrec.training.fitting import fit_once
from jaxrec.training.run import Run
from jaxrec.training.steps import Params
from jaxrec.training.validation import validation_split

_log = logging.getLogger(__name__)

USUAL_BUDGET = 600
# The search aims at the budget. Past this multiple of it, refitting is given up too.
_OVERRUN = 1.1


class _Choice(NamedTuple):
    members: Sequence[Member]
    blend: Params
    training: Training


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
            run.checkpoints.save("auto", fields, jax.tree.leaves(choice.blend))
    _log.info(f"Chose {plan_text(choice.members)}.")

    state = {"blend": choice.blend, "log_likes": _log_likes(data.interactions)}
    side = SideFeatures()
    for number, member in enumerate(choice.members):
        fit = _refit(member, trials.pop(number, None), data, run)
        state[f"member_{number}"] = fit.state
        side = fit.side if member.model.reads_text else side
    return choice.members, state, choice.training, side


def _choose(
    planned: Sequence[Member], data: TrainingData, run: Run
) -> tuple[_Choice, dict[int, Trial]]:
    split = validation_split(data.interactions, run.validation)
    search = split and Search(data.interactions, data.side, run, split)
    if search and planned:
        search.follow(planned)
    elif search:
        search.explore()
        search.kept.sort(key=lambda tried: -np.nan_to_num(tried.score))
    if not (search and search.kept):
        members = planned or unvalidated(data.interactions, run)
        blend = equal_sum(len(members), jax.random.key(run.seed))
        return _Choice(members, blend, Training(run.seed)), {}

    kept, blend, training = _blend(search, prune=not planned)
    curve = max((tried.fit.training.curve for tried in search.kept), key=len)
    training = dataclasses.replace(
        training,
        steps=0,
        curve=curve * (len(curve) > 1),
        attempts=(*search.attempts, *training.attempts),
    )
    search.kept.clear()
    return _Choice([tried.member for tried in kept], blend, training), dict(enumerate(kept))


def _blend(search: Search, prune: bool) -> tuple[list[Trial], Params, Training]:
    """The members worth keeping, their blend, and its results."""
    kept, split, run = search.kept[:], search.split, search.run
    if len(kept) > 1:
        # Only a member that reads text needs the users' profiles.
        reader = max(kept, key=lambda tried: tried.member.model.reads_text).fit
        task = split.task(reader.model, reader.side, BLEND_USERS)
        data = RerankerData.gather(kept, task, _log_likes(split.rest), run.seed)
        refitting = 1.1 * sum(tried.seconds for tried in kept) + 5
        used, result = useful(data, kept, lambda: prune and run.budget.left() > refitting)
        kept = [tried for tried, use in zip(kept, used, strict=True) if use]
    if len(kept) == 1:
        return kept, equal_sum(1, jax.random.key(run.seed)), split.with_bands(kept[0].fit)
    score = agreed(float(result.ndcg.mean()))
    _log.info(f"NDCG@{VALIDATION_K} {score:.4f}: the blend.")
    training = Training(run.seed, 0, (), split.bands(result.ndcg, task), (Attempt("blend", score),))
    return kept, data.only(used).learn(), training


def _refit(member: Member, tried: Trial | None, data: TrainingData, run: Run) -> Fit:
    """The member on all rows or, if that cannot be or need not be done, as it was validated."""
    if tried and isinstance(run.validation, HeldOutUsers):
        return tried.fit
    seconds = run.budget.left() + (_OVERRUN - 1) * run.budget.seconds
    if not tried or tried.seconds / 2 <= seconds:
        priors = priors_for(member.model, data.side)
        fit = fit_once(
            member.model, data.interactions, priors, run.within(seconds).for_steps(member.steps)
        )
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
    )


def _log_likes(data: Interactions) -> Array:
    return jnp.asarray(np.log1p(data.likes.sum(axis=0)), jnp.float32)
