"""What is held out during a fit, and how a model is measured on it."""

import dataclasses
import logging
from functools import partial
from typing import NamedTuple

import jax
import numpy as np

from jaxrec.base.histories import UserHistories
from jaxrec.base.model import Fit, Model, State
from jaxrec.base.records import VALIDATION_K, Band, Training, bands
from jaxrec.base.registry import configure
from jaxrec.data.interactions import Interactions
from jaxrec.data.splits import HeldOutLikes, HeldOutUsers, Validation, hold_out
from jaxrec.errors import InputError
from jaxrec.evaluation.evaluator import evaluate
from jaxrec.evaluation.tasks import Task, build_task
from jaxrec.retrieval.scorer import Scorer, popularity
from jaxrec.text.side import SideFeatures

_log = logging.getLogger(__name__)

# Fewer users than this choose a length by chance.
_FEWEST_USERS = 30


class ValidationSplit(NamedTuple):
    """What to train on and what to find, so as to choose a length or hyperparameters."""

    rest: Interactions
    targets: Interactions
    history: Interactions | None = None
    """What a model is shown of the targets' users, if they are not in `rest`."""

    def task(self, model: Model, side: SideFeatures, users: int | None = None) -> Task:
        """For a sample of `users`, by default as many as the model validates on."""
        task, _ = build_task(UserHistories.of(self.rest, model, side), self.targets, self.history)
        return task.sample(users or model.validation_size(), np.random.default_rng(0))

    def ndcg_by_user(self, model: Model, state: State, task: Task, seed: int) -> np.ndarray:
        score = Scorer(model, state, jax.random.key(seed), popularity(self.rest))
        return evaluate(score, task, VALIDATION_K).ndcg_by_user(VALIDATION_K)

    def bands(self, by_user: np.ndarray, task: Task) -> tuple[Band, ...]:
        """Each user's NDCG on `task` beside popularity's, by the length of their history."""
        popular = self.ndcg_by_user(
            configure("popular", {}), {"likes": popularity(self.rest)}, task, 0
        )
        return bands(np.diff(task.queries.history.indptr), by_user, popular)

    def with_bands(self, fit: Fit) -> Training:
        """The record of a fit to `rest`, with its `bands`."""
        task = self.task(fit.model, fit.side)
        by_user = self.ndcg_by_user(fit.model, fit.state, task, fit.training.seed)
        return dataclasses.replace(fit.training, bands=self.bands(by_user, task))


def validation_split(data: Interactions, validation: Validation) -> ValidationSplit | None:
    """Holds out what `validation` says, or gives None if that is too little to go by."""
    if isinstance(validation, HeldOutUsers):
        return ValidationSplit(data, validation.targets, validation.history)
    if not validation:
        return None
    if not isinstance(validation, HeldOutLikes):
        # One split serves every model and seed, so their scores compare and they share features.
        validation = data.derived(validation, partial(hold_out, data, validation))
    rest, held = validation
    if rest.user_ids is not data.user_ids or rest.item_ids is not data.item_ids:
        raise InputError("validation must be a split of the very data that is being fitted.")
    if np.count_nonzero(np.diff(held.likes.indptr)) < _FEWEST_USERS:
        _log.warning("Too few users have likes to spare for validation, so there is none.")
        return None
    return ValidationSplit(rest, held)
