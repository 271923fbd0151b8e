"""Fitting `auto`: try members on validation, learn their blend, and refit them on all rows."""

import dataclasses
import logging
import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from jaxrec.base.model import FOR_TRAINING, Fit, State, TrainingData
from jaxrec.base.packing import rounded
from jaxrec.base.records import Training
from jaxrec.data.splits import HeldOutUsers
from jaxrec.ensemble.blending import Choice, blended
from jaxrec.ensemble.exploring import explore, explore_over_time
from jaxrec.ensemble.features import Popularity, item_statistics
from jaxrec.ensemble.forecast import time_left
from jaxrec.ensemble.new_items import USUAL_LINE
from jaxrec.ensemble.plan import Member, members_of, plan_text, ridge_among
from jaxrec.ensemble.reranker import equal_sum
from jaxrec.ensemble.search import Search, Trial, fit_member
from jaxrec.ensemble.starts import is_small, unvalidated
from jaxrec.text.side import SideFeatures
from jaxrec.training.run import Run
from jaxrec.training.validation import validation_split

_log = logging.getLogger(__name__)

USUAL_BUDGET = 600
# The search aims at the budget. Past this multiple of it, refitting is given up too.
_OVERRUN = 1.1
_LARGE_BYTES = 160e6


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
            fields |= {"features": choice.features}
            fields |= {"blend": sorted(choice.blend)}
            run.checkpoints.save("choice", fields, jax.tree.leaves(choice.blend))
    left = f" {time_left(sum(each.refit_seconds for each in trials.values()), run)}" * bool(trials)
    _log.info(f"Chose {plan_text(choice.members)}.{left}")

    state, side, sides = {"blend": choice.blend}, SideFeatures(), []
    for number, member in enumerate(choice.members):
        fit = _refit(member, trials.pop(number, None), data, run)
        state[f"member_{number}"] = fit.state
        side = fit.side if member.model.reads_text else side
        sides.append(fit.side)
    ridge = ridge_among(choice.members)
    if new_items := ridge is not None and bool(sides[ridge].item_attributes):
        state["blend"] = {"new_items": np.array(USUAL_LINE, np.float32)} | choice.blend
    state |= item_statistics(data, choice.features, new_items)
    return choice.members, compact(state), choice.training, side.with_attributes_in(sides)


def compact(state: State) -> State:
    """With the members' tables rounded, so that the folder is a half or a quarter of the size."""
    members = {name: part for name, part in state.items() if name.startswith("member_")}
    bits = 16 if _size(members) < _LARGE_BYTES else 8
    for name, part in members.items():
        if bits == 8 and _size(part.get(FOR_TRAINING)) > _LARGE_BYTES / 10:
            # An update then trains this member afresh.
            members[name] = {key: weights for key, weights in part.items() if key != FOR_TRAINING}
    return state | jax.tree.map(lambda leaf: rounded(leaf, bits), members)


def _size(tree: Any) -> int:
    return sum(leaf.nbytes for leaf in jax.tree.leaves(tree))


def _choose(
    planned: Sequence[Member], data: TrainingData, run: Run
) -> tuple[Choice, dict[int, Trial]]:
    split = validation_split(data.interactions, run)
    search = split and Search(data.interactions, data.side, run, split)
    if search and planned:
        search.follow(planned)
    elif search:
        (explore if run.protocol == "interactions" else explore_over_time)(search)
        search.kept.sort(key=lambda tried: -np.nan_to_num(tried.score))
    if not (search and search.kept):
        members = planned or unvalidated(data.interactions, run)
        blend = equal_sum(len(members) + Popularity.width, jax.random.key(run.seed))
        return Choice(members, blend, Training(run.seed)), {}

    prune = not (planned or is_small(data.interactions)) and run.protocol == "interactions"
    kept, choice = blended(search, prune)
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


def _refit(member: Member, tried: Trial | None, data: TrainingData, run: Run) -> Fit:
    """The member on all rows or, if that cannot be or need not be done, as it was validated."""
    if tried and isinstance(run.validation, HeldOutUsers):
        return tried.fit
    seconds = run.budget.left() + (_OVERRUN - 1) * run.budget.seconds
    if not tried or tried.seconds / 2 <= seconds:
        fit = fit_member(member, data.interactions, data.side, run, seconds)
        if not tried or fit.training.steps == member.steps:
            return fit
    _log.warning(f"The budget ran out, so {member.name} has not seen the validation likes.")
    return tried.fit


def _resumed(planned: Sequence[Member], run: Run) -> Choice | None:
    if not (saved := run.checkpoints and run.checkpoints.load("choice")):
        return None
    fields, arrays = saved
    # A planned member may be an object that has no name to be read back by.
    members = zip(planned or members_of(fields["plan"]), fields["steps"], strict=True)
    blend = dict(zip(fields["blend"], arrays, strict=True))
    return Choice(
        [member._replace(steps=steps) for member, steps in members],
        jax.device_put(blend),
        Training.from_fields(fields["training"]),
        fields["features"],
    )
