"""What is held out during a fit, and how a model is measured on it."""

import dataclasses
import logging
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeVar

import jax
import numpy as np

from jaxrec.base.histories import UserHistories
from jaxrec.base.model import Fit, Model, State, TrainingData
from jaxrec.base.records import VALIDATION_K, VALIDATION_USERS, Band, Training, bands
from jaxrec.base.registry import configure
from jaxrec.data.aims import AIMS
from jaxrec.data.interactions import Interactions
from jaxrec.data.splits import (
    HeldOutLikes,
    HeldOutUsers,
    Validation,
    latest_moment,
    without_repeats,
)
from jaxrec.data.timeline import has_times
from jaxrec.errors import InputError
from jaxrec.evaluation.evaluator import evaluate
from jaxrec.evaluation.tasks import Task, build_task
from jaxrec.options import checked
from jaxrec.retrieval.ranker import Ranker
from jaxrec.retrieval.scorer import Scorer, fallback_scores, popularity
from jaxrec.side import SideFeatures
from jaxrec.training.devices import on_first_process
from jaxrec.training.run import Run

_log = logging.getLogger(__name__)

# Fewer users than this choose a length by chance.
_FEWEST_USERS = 30
_MOST_CELLS, _FEWEST_OF_MANY = 250_000_000, 2000
_M = TypeVar("_M", bound=Model)


class ValidationSplit(NamedTuple):
    """What to train on and what to find, so as to choose a length or hyperparameters."""

    rest: Interactions
    targets: Interactions
    history: Interactions | None = None
    """What a model is shown of the targets' users, if they are not in `rest`."""
    with_repeats: Interactions | None = None
    """The targets, and any returns to items that are in `rest`."""

    def task(self, model: Model, side: SideFeatures) -> Task:
        """For as many users as the model validates on."""
        task, _ = build_task(
            UserHistories.of(self.rest, model, side, self.rest.protocol), self.targets, self.history
        )
        most = model.options.get("validation_users", VALIDATION_USERS)
        most = validation_users(self.rest.shape[1]) if most == VALIDATION_USERS else most
        return task.sample(most, np.random.default_rng(0))

    def ndcg_by_user(self, model: Model, state: State, task: Task, seed: int) -> np.ndarray:
        score = Scorer(
            model, state, jax.random.key(seed), fallback_scores(self.rest, self.rest.protocol)
        )
        return evaluate(Ranker(score, task.queries), task, VALIDATION_K).ndcg_by_user(VALIDATION_K)

    def bands(self, by_user: np.ndarray, task: Task) -> tuple[Band, ...]:
        """Each user's NDCG on `task` beside popularity's, by the length of their history."""
        popular = self.ndcg_by_user(
            configure("popular", {}), {"likes": popularity(self.rest)}, task, 0
        )
        return bands(task.queries.history.lengths, by_user, popular)

    def with_bands(self, fit: Fit) -> Training:
        """The record of a fit to `rest`, with its `bands`."""
        task = self.task(fit.model, fit.side)
        by_user = self.ndcg_by_user(fit.model, fit.state, task, fit.training.seed)
        return dataclasses.replace(fit.training, bands=self.bands(by_user, task))


def validation_users(catalogue: int) -> int:
    """The usual number. In a huge catalogue there are fewer, as each may take milliseconds."""
    return min(VALIDATION_USERS, max(_MOST_CELLS // catalogue, _FEWEST_OF_MANY))


def settled_protocol(data: Interactions, protocol: str | None, validation: Validation) -> str:
    """What a fit aims at and validates by: what was asked, or else time if the times say enough."""
    if protocol is not None:
        protocol = checked("protocol", protocol, Literal["time", "last", "interactions"])
    if isinstance(validation, tuple):
        own = (isinstance(validation, HeldOutLikes) and validation.rest.protocol) or "interactions"
        if protocol not in (None, own):
            raise InputError(f"validation is a split by {own}, but protocol is {protocol}.")
        return own
    if protocol and AIMS[protocol].is_a_stretch:
        latest_moment(data, 0.1)  # Says what is wrong with the times.
    if protocol or (data.protocol and not AIMS[data.protocol].is_a_stretch):
        return protocol or str(data.protocol)
    if data.source.time_fault:
        _log.warning(f"The times are not used. {data.source.time_fault}")
    elif data.events.times is not None:
        share = validation or 0.1
        if has_times(data) and _says_enough(data, _split(data, "time", share), share):
            return "time"
        _log.info("The times say too little to validate by, so they are not used for that.")
    return "interactions"


def validation_split(data: Interactions, run: Run) -> ValidationSplit | None:
    """Holds out what the run says, or gives None if that is too little to go by."""
    validation = run.validation
    if isinstance(validation, HeldOutUsers):
        return ValidationSplit(data, validation.targets, validation.history)
    if not validation:
        return None
    if run.aim.is_a_stretch and not has_times(data) and not isinstance(validation, tuple):
        return None  # The part before a cut may all have one time.
    rest, held = (
        validation if isinstance(validation, tuple) else _split(data, run.protocol, validation)
    )
    rest, held = (part.with_tables(data.user_table, data.item_table) for part in (rest, held))
    if not (rest.user_ids.is_like(data.user_ids) and rest.item_ids.is_like(data.item_ids)):
        raise InputError("validation must be a split of the very data that is being fitted.")
    if run.aim.is_a_stretch:  # Users who come after the cut would all get the same list.
        held = held.subset(np.diff(rest.seen.indptr)[held.users] > 0)
    targets = without_repeats(rest, held)
    if _users_with_likes(targets) < _FEWEST_USERS:
        _log.warning("Too few users have likes to spare for validation, so there is none.")
        return None
    return ValidationSplit(rest, targets, None, held)


def _split(data: Interactions, protocol: str, share: float) -> HeldOutLikes:
    """One split serves every model and seed, so their scores compare and they share features."""
    return data.derived((protocol, share), lambda: AIMS[protocol].hold_out(data, share))


def _says_enough(data: Interactions, parts: HeldOutLikes, share: float) -> bool:
    """False if most rows share a time, or if the times follow the users or the items."""
    rest, held = parts[0], without_repeats(*parts)
    met = (np.diff(rest.seen.indptr)[held.users] > 0) & (rest.seen.sum(axis=0)[held.items] > 0)
    is_even = share / 4 < len(parts.held.events) / len(data.events) < 3 * share
    return is_even and _users_with_likes(held.subset(met)) >= _FEWEST_USERS


def _users_with_likes(data: Interactions) -> int:
    return int(np.count_nonzero(np.diff(data.likes.indptr)))


def best_on_validation(
    models: Sequence[_M], data: TrainingData, run: Run, allow_seen: bool = False
) -> _M:
    """Of some models that take no time to fit, the best; the first if there is no validation."""
    if len(models) == 1 or not (split := validation_split(data.interactions, run)):
        return models[0]
    split = (
        split._replace(targets=split.with_repeats) if allow_seen and split.with_repeats else split
    )
    task = split.task(models[0], SideFeatures())
    task = Task(task.queries.allowing_seen(), task.targets) if allow_seen else task

    def score(model: Model) -> float:
        state = model.fit(data._replace(interactions=split.rest), run).state
        return on_first_process(float(split.ndcg_by_user(model, state, task, run.seed).mean()))

    return max(models, key=score)
