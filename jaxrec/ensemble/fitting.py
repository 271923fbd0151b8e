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
from jaxrec.ensemble.blending import Choice, blended, equally, no_worse_than
from jaxrec.ensemble.budget import Speed, time_left
from jaxrec.ensemble.features import Returns, item_statistics
from jaxrec.ensemble.members import is_small, unvalidated
from jaxrec.ensemble.new_items import USUAL_LINE
from jaxrec.ensemble.plan import Member, member, members_of, plan_text, ridge_among
from jaxrec.ensemble.search import Search
from jaxrec.ensemble.trials import Trial, carries_on, fit_member
from jaxrec.side import SideFeatures
from jaxrec.training.limits import has_room
from jaxrec.training.run import Run
from jaxrec.training.validation import ValidationSplit, validation_split

_log = logging.getLogger(__name__)

_USUAL_BUDGET, _EVENTS_A_SECOND = 600, 20_000
# The search aims at the budget. Past this multiple of it, refitting is given up too.
_OVERRUN = 1.1
_LARGE_BYTES = 160e6
_TOO_SMALL = "The budget is too small for a personal model."


def fit_ensemble(
    planned: Sequence[Member], data: TrainingData, run: Run
) -> tuple[Sequence[Member], State, Training, SideFeatures]:
    """Fits the `planned` members or, if there are none, those that a search finds."""
    if not planned and run.budget.seconds == math.inf:
        seconds = max(_USUAL_BUDGET, len(data.interactions.events) / _EVENTS_A_SECOND)
        run = dataclasses.replace(run, budget=run.budget._replace(seconds=seconds))
    split, trials = validation_split(data.interactions, run), list[Trial]()
    if not (choice := _resumed(planned, run)):
        choice, trials = _choose(planned, data, run, split)
        _checkpoint(choice, run)
    left = f" {time_left(sum(each.seconds for each in trials), run)}" if trials else ""
    _log.info(f"Chose {plan_text(choice.members)}.{left}")

    state, side, sides = {"blend": choice.blend}, SideFeatures(), []
    for number, each in enumerate(choice.members):
        if not trials and split and carries_on(each.model, data):
            # In a resumed fit, its trial is read back from its checkpoint.
            search = Search(data, run, split)
            search.follow([planned[number] if planned else each._replace(steps=0)])
            trials = search.kept
        if trials:
            fit = _refit(trials.pop(0), data, run)
        else:
            fit = fit_member(each, data, run.within(_seconds_to_refit(run)))
        state[f"member_{number}"] = fit.state
        side = fit.side if each.model.reads_text else side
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
    planned: Sequence[Member], data: TrainingData, run: Run, split: ValidationSplit | None
) -> tuple[Choice, list[Trial]]:
    if not split:
        return equally(planned or _affordable(data, run), run), []
    search = Search(data, run, split)
    if planned:
        simple = None if planned[0].model.personal else planned[0]
        search.follow(planned)
    else:
        started = run.budget.spent()
        simple = _simple_list(data, run, split)
        search.reserved = run.budget.spent() - started
        search.explore()
        search.kept.sort(key=lambda tried: -np.nan_to_num(tried.score))
        if not search.kept:
            _log.warning(f"{_TOO_SMALL} Lists will be those of {simple.name}.")
            return equally([simple], run), []
    curve = max((tried.fit.training.curve for tried in search.kept), key=len)
    prune = not (planned or is_small(data) or run.aim.is_ordered)
    result = blended(search, prune)
    search.kept = []  # Those that were dropped need no memory.
    if simple and not (planned and len(planned) == 1):
        result = no_worse_than(simple, result, search, bool(planned))
    attempts = *search.attempts, *result.choice.training.attempts
    bands = split.bands(result.ndcg, result.task)
    training = Training(run.seed, 0, curve if len(curve) > 1 else (), bands, attempts)
    return result.choice._replace(training=training), result.kept


def _simple_list(data: TrainingData, run: Run, split: ValidationSplit) -> Member:
    """The one to beat, as it tunes itself."""
    model = fit_member(member(run.aim.simple_list), data, run).model
    if Returns().applies(run.aim, split):  # Its new items are the trend's, so it loses nothing.
        again = member("buy_again", trend_half_life=model.options["half_life"])
        model = fit_member(again, data, run).model
    return member(model)


def _affordable(data: TrainingData, run: Run) -> list[Member]:
    """The members for when nothing can be validated, as far as the budget allows."""
    chosen, speed, seconds = list[Member](), Speed.measure(run.budget.clock), run.budget.left()
    for starts in unvalidated(data, with_vae=bool(run.epochs or run.steps)):
        for each in starts:
            if speed.fit_seconds(cost := each.model.cost(data)) < seconds and has_room(cost):
                seconds -= speed.fit_seconds(cost)
                chosen.append(each)
                break
    if not chosen:
        _log.warning(_TOO_SMALL)
    return chosen or [member("popular")]


def _refit(tried: Trial, data: TrainingData, run: Run) -> Fit:
    """The member on all rows or, if that cannot be or need not be done, as it was validated."""
    if tried.data is data.interactions:
        return tried.fit
    # Without the latest events, a member is so far behind that a late finish is the lesser harm.
    seconds = math.inf if run.aim.is_a_stretch else _seconds_to_refit(run)
    if tried.seconds / 2 <= seconds or not tried.seconds:
        fit = tried.brought_up_to(data, run, seconds)
        if fit.training.steps == tried.member.steps:
            return fit
    _log.warning(f"The budget ran out, so {tried.member.name} has not seen the validation likes.")
    return tried.fit


def _seconds_to_refit(run: Run) -> float:
    return run.budget.left() + (_OVERRUN - 1) * run.budget.seconds


def _checkpoint(choice: Choice, run: Run) -> None:
    if run.checkpoints:
        fields = {
            "plan": plan_text(choice.members, in_full=True),
            "steps": [each.steps for each in choice.members],
            "training": dataclasses.asdict(choice.training),
            "features": choice.features,
            "blend": sorted(choice.blend),
        }
        run.checkpoints.save("choice", fields, jax.tree.leaves(choice.blend))


def _resumed(planned: Sequence[Member], run: Run) -> Choice | None:
    if not (saved := run.checkpoints and run.checkpoints.load("choice")):
        return None
    fields, arrays = saved
    # A planned member may be an object that has no name to be read back by.
    members = zip(planned or members_of(fields["plan"]), fields["steps"], strict=True)
    blend = dict(zip(fields["blend"], arrays, strict=True))
    return Choice(
        [each._replace(steps=steps) for each, steps in members],
        jax.device_put(blend),
        Training.from_fields(fields["training"]),
        fields["features"],
    )
