"""Learning the reranker for the members that a search has kept, and checking that it helps."""

import dataclasses
import itertools
import logging
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from jaxrec.base.histories import UserHistories
from jaxrec.base.model import Fit, Params, TrainingData
from jaxrec.base.records import VALIDATION_K, Attempt, Training
from jaxrec.ensemble.cross_validation import RerankerData, members_to_keep, side_by_side
from jaxrec.ensemble.features import Popularity, Returns, item_statistics, names_that_apply
from jaxrec.ensemble.members import is_small
from jaxrec.ensemble.new_items import fit_line
from jaxrec.ensemble.plan import Member, serves_newcomers
from jaxrec.ensemble.reranker import LARGE, PLAIN, averaged, equal_sum, lead_alone
from jaxrec.ensemble.search import Search, blend_users
from jaxrec.ensemble.trials import Trial, fit_member
from jaxrec.evaluation.tasks import Task, build_task
from jaxrec.training.devices import on_first_process
from jaxrec.training.run import Run
from jaxrec.training.validation import ValidationSplit, validation_split

_log = logging.getLogger(__name__)

# One network depends on its seed, so several are averaged.
_NETWORKS, _NETWORKS_ON_SMALL_DATA = 4, 2
_MANY_USERS = 15_000


class Choice(NamedTuple):
    members: Sequence[Member]
    blend: Params
    training: Training
    features: Sequence[str] = (Popularity.name,)


class Blended(NamedTuple):
    kept: list[Trial]
    choice: Choice
    task: Task
    ndcg: np.ndarray
    """For each user of `task`."""


def blended(search: Search, prune: bool) -> Blended:
    """The members worth keeping, and their reranker."""
    kept, split, run = search.kept, search.split, search.run
    if len(kept) == 1:
        return _alone(kept, split, run)
    features, refitting = names_that_apply(run.aim, split), sum(each.seconds for each in kept)
    data, task = _gathered([tried.fit for tried in kept], split, run, features)
    scored = np.flatnonzero(data.scored)
    if search.takes_earlier_stretch and run.budget.left() > 2 * refitting + search.blending:
        data = _with_earlier_stretch(data, search, features)
    used, result = members_to_keep(data, kept, lambda: prune and run.budget.left() > refitting)
    if len(kept := list(itertools.compress(kept, used))) == 1:
        return _alone(kept, split, run)
    ndcg = result.ndcg[: len(scored)]
    score = on_first_process(float(ndcg.mean()))
    _log.info(f"NDCG@{VALIDATION_K} {score:.4f}: the blend.")
    blend = _final_reranker(data := data.only(used), is_small(search.data))
    if ridge := _item_ridge(fits := [tried.fit for tried in kept]):
        blend |= fit_line(ridge, fits, data, blend, task, split.rest.likes.sum(axis=0) == 0)
    training = Training(run.seed, attempts=(Attempt("blend", score),))
    choice = Choice([tried.member for tried in kept], blend, training, features)
    return Blended(kept, choice, task[scored].without_seen_targets(), ndcg)


def no_worse_than(simple: Member, result: Blended, search: Search, is_planned: bool) -> Blended:
    """`result` or, if that loses, the simple list with any members for what it cannot rank."""
    run, split = search.run, search.split
    rest = search.data._replace(interactions=split.rest)
    floor = Trial(simple, fit_member(simple, rest, run), split.rest)
    gains = result.ndcg - split.ndcg_by_user(
        floor.fit.model, floor.fit.state, result.task, run.seed
    )
    # A blend knows the trend. A member alone does not, and may have won this stretch by luck.
    is_risky = len(result.kept) == 1 and run.aim.is_a_stretch
    if on_first_process(gains.mean() > is_risky * 2 * gains.std() / len(gains) ** 0.5):
        return result
    _log.info(f"That does not beat {simple.text()}, so lists will be those of {simple.name}.")
    others = [each for each in result.kept if is_planned or serves_newcomers(each.member)]
    alone = _alone([floor, *(each for each in others if each.member != simple)], split, run)
    return alone._replace(choice=alone.choice._replace(training=result.choice.training))


def equally(members: Sequence[Member], run: Run) -> Choice:
    blend = equal_sum(len(members) + Popularity.width, jax.random.key(run.seed))
    return Choice(members, blend, Training(run.seed))


def _alone(kept: list[Trial], split: ValidationSplit, run: Run) -> Blended:
    """The first orders the lists."""
    model, state, _, side = kept[0].fit
    task, choice = split.task(model, side), equally([tried.member for tried in kept], run)
    choice = choice._replace(blend=lead_alone(choice.blend))
    return Blended(kept, choice, task, split.ndcg_by_user(model, state, task, run.seed))


def _final_reranker(data: RerankerData, is_quick: bool) -> Params:
    size = LARGE if data.size == PLAIN and data.scored.sum() > _MANY_USERS else data.size
    seeds = range(data.seed, data.seed + (_NETWORKS_ON_SMALL_DATA if is_quick else _NETWORKS))
    return averaged(
        side_by_side(lambda n: dataclasses.replace(data, seed=n, size=size).learn(), seeds)
    )


def _item_ridge(fits: Sequence[Fit]) -> Fit | None:
    return next((f for f in fits if f.model.needs_a_table and f.side.item_attributes), None)


def _with_earlier_stretch(
    data: RerankerData, search: Search, features: Sequence[str]
) -> RerankerData:
    run = dataclasses.replace(search.run, validation=0.1)
    if not (earlier := validation_split(search.split.rest, run)):
        return data
    fits = [
        fit_member(each.member, search.data._replace(interactions=earlier.rest), run)
        for each in search.kept
    ]
    return data.joined(_gathered(fits, earlier, run, features)[0])


def _gathered(
    fits: Sequence[Fit], split: ValidationSplit, run: Run, features: Sequence[str]
) -> tuple[RerankerData, Task]:
    """The queries hold all that any member, or the reranker, reads."""
    reader = max(fits, key=lambda fit: fit.model.reads_text)
    side = reader.side.with_attributes_in([fit.side for fit in fits])
    histories = UserHistories.of(split.rest, reader.model, side)
    ordered = any(fit.model.reads_recency(TrainingData(split.rest)) for fit in fits)
    if ordered or run.aim.is_ordered:
        histories = histories.with_recency(split.rest)
    targets = (Returns.name in features and split.with_repeats) or split.targets
    task, _ = build_task(histories, targets, split.history)
    task = task.sample(blend_users(run, split.rest.shape[1]), np.random.default_rng(0))
    rest = TrainingData(split.rest, protocol=run.protocol)
    statistics = item_statistics(rest, features, bool(_item_ridge(fits)))
    return RerankerData.gather(fits, task, statistics, run.seed), task
