"""Learning the reranker for the members that a search has kept."""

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
from jaxrec.ensemble.cross_validation import RerankerData, useful
from jaxrec.ensemble.features import FEATURES, Popularity, Returns, item_statistics
from jaxrec.ensemble.new_items import fit_line
from jaxrec.ensemble.plan import Member
from jaxrec.ensemble.reranker import LARGE, PLAIN, averaged, equal_sum
from jaxrec.ensemble.search import Search, Trial, blend_users, fit_member
from jaxrec.ensemble.starts import is_small
from jaxrec.evaluation.tasks import Task, build_task
from jaxrec.training.devices import agreed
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


def blended(search: Search, prune: bool) -> tuple[list[Trial], Choice]:
    """The members worth keeping, and their reranker with its results."""
    kept, split, run = search.kept[:], search.split, search.run
    if len(kept) > 1:
        features = [each.name for each in FEATURES if each.applies(run.protocol, split)]
        data, task = _gathered([tried.fit for tried in kept], split, run, features)
        scored = np.flatnonzero(data.scored)
        refitting = 1.1 * sum(tried.seconds for tried in kept) + 5
        if run.protocol == "time" and run.budget.left() > 1.8 * refitting:
            data = _with_earlier_stretch(data, search, features)
        used, result = useful(data, kept, lambda: prune and run.budget.left() > refitting)
        kept = list(itertools.compress(kept, used))
    members = [tried.member for tried in kept]
    if len(kept) == 1:
        blend = equal_sum(1 + Popularity.width, jax.random.key(run.seed))
        return kept, Choice(members, blend, split.with_bands(kept[0].fit))
    ndcg = result.ndcg[: len(scored)]
    score = agreed(float(ndcg.mean()))
    _log.info(f"NDCG@{VALIDATION_K} {score:.4f}: the blend.")
    blend = _final_reranker(data := data.only(used), is_small(search.data))
    if ridge := _item_ridge([tried.fit for tried in kept]):
        is_new = split.rest.likes.sum(axis=0) == 0
        blend["new_items"] = fit_line(ridge, data, blend, task, is_new)
    training = Training(
        run.seed, 0, (), split.bands(ndcg, task[scored]), (Attempt("blend", score),)
    )
    return kept, Choice(members, blend, training, features)


def _final_reranker(data: RerankerData, is_quick: bool) -> Params:
    size = LARGE if data.size == PLAIN and data.scored.sum() > _MANY_USERS else data.size
    seeds = range(data.seed, data.seed + (_NETWORKS_ON_SMALL_DATA if is_quick else _NETWORKS))
    return averaged([dataclasses.replace(data, seed=seed, size=size).learn() for seed in seeds])


def _item_ridge(fits: Sequence[Fit]) -> Fit | None:
    return next((f for f in fits if f.model.needs_a_table and f.side.item_attributes), None)


def _with_earlier_stretch(
    data: RerankerData, search: Search, features: Sequence[str]
) -> RerankerData:
    """One stretch of time is a small sample of what can happen, so the one before it is added."""
    run = dataclasses.replace(search.run, validation=0.1)
    if not (earlier := validation_split(search.split.rest, run)):
        return data
    fits = [fit_member(each.member, earlier.rest, search.priors, run) for each in search.kept]
    return data.joined(_gathered(fits, earlier, run, features)[0])


def _gathered(
    fits: Sequence[Fit], split: ValidationSplit, run: Run, features: Sequence[str]
) -> tuple[RerankerData, Task]:
    """The queries hold all that any member, or the reranker, reads."""
    reader = max(fits, key=lambda fit: fit.model.reads_text)
    side = reader.side.with_attributes_in([fit.side for fit in fits])
    histories = UserHistories.of(split.rest, reader.model, side)
    ordered = any(fit.model.reads_recency(TrainingData(split.rest)) for fit in fits)
    if ordered or run.protocol != "interactions":
        histories = histories.with_recency(split.rest)
    targets = (Returns.name in features and split.with_repeats) or split.targets
    task, _ = build_task(histories, targets, split.history)
    task = task.sample(blend_users(run), np.random.default_rng(0))
    rest = TrainingData(split.rest, protocol=run.protocol)
    statistics = item_statistics(rest, features, bool(_item_ridge(fits)))
    return RerankerData.gather(fits, task, statistics, run.seed), task
