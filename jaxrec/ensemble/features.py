"""What the reranker is told about a candidate, beside what the members think of it.

A model has the features whose names are in its state, so a new one changes no saved model. For the
same reason, one that is to compute something else must take another name.
"""

import abc
from collections.abc import Iterable
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrec.base.items import Candidates
from jaxrec.base.model import State, TrainingData
from jaxrec.base.query import Query
from jaxrec.base.scores import Own, Scores, Stored
from jaxrec.blocks import Nonzeros
from jaxrec.data.aims import Aim
from jaxrec.data.timeline import (
    period_at,
    timeline_of,
    trends_by_period,
)
from jaxrec.models.parts import own_items
from jaxrec.models.returns import item_returns
from jaxrec.training.validation import ValidationSplit

_HALF_LIVES = 0.01, 0.03, 0.1, 0.3, 1.0
# With a smaller share of returns among the validation likes, there are too few to learn from.
_FEWEST_REPEATS = 0.03


class Feature(abc.ABC):
    """One group of the reranker's inputs."""

    name: ClassVar[str]
    """That of one of the arrays that `fit` gives."""

    def applies(self, aim: Aim, split: ValidationSplit) -> bool:
        return True

    @abc.abstractmethod
    def fit(self, data: TrainingData) -> dict[str, np.ndarray]:
        """What it needs to know of the items."""

    @abc.abstractmethod
    def compute(self, state: State, query: Query, candidates: Candidates) -> list[Array]:
        """Each `[users, candidates]`, or `[users, 1]`."""

    def sources(self, state: State, query: Query) -> list[Scores]:
        """Any scores whose best items should be candidates too."""
        return []


class Popularity(Feature):
    """The item's popularity, the history's length, and how far apart their popularities are."""

    name, width = "log_likes", 4

    def fit(self, data: TrainingData) -> dict[str, np.ndarray]:
        return {"log_likes": np.log1p(data.likes.sum(axis=0))}

    def compute(self, state: State, query: Query, candidates: Candidates) -> list[Array]:
        log_likes = state["log_likes"]
        popularity, lengths = candidates(log_likes, 0), jnp.maximum(query.lengths, 1)[:, None]
        gap = popularity - _mean(query.history, log_likes[query.history.columns])
        return [popularity - log_likes.mean(), jnp.log(lengths) - 3, gap, abs(gap)]


class Trends(Feature):
    """The item's trends and age, how active the user is, and how new they like their items."""

    name = "trends"

    def applies(self, aim: Aim, split: ValidationSplit) -> bool:
        return aim.is_ordered

    def fit(self, data: TrainingData) -> dict[str, np.ndarray]:
        _, items, ages, _ = timeline_of(data.interactions)
        trends = np.stack([trends_by_period(data.interactions, each) for each in _HALF_LIVES], -1)
        oldest = np.zeros(data.shape[1], ages.dtype)
        np.maximum.at(oldest, items, ages)
        trends = trends if data.aim.is_next else trends[-1:]
        return {"trends": np.log(0.1 + trends), "ages": oldest}

    def sources(self, state: State, query: Query) -> list[Scores]:
        periods = period_at(query.idle, len(state["trends"]))
        return [Stored(state["trends"], periods, column) for column in (1, -1)]

    def compute(self, state: State, query: Query, candidates: Candidates) -> list[Array]:
        assert query.recency
        ages, periods = state["ages"], len(state["trends"])
        trends = state["trends"][period_at(query.idle, periods)[:, None], candidates.numbers]
        now = query.idle[:, None] * (periods > 1)
        newness, latest = _log_age(candidates(ages, 0) - now), query.weighted(memory=5)
        usual_newness = _mean(latest, _log_age(ages[latest.columns] - query.recency.age))
        gap = candidates(ages, 0) - _mean(latest, ages[latest.columns])
        lately = query.weighted(half_life=0.5)
        return [
            *(candidates.centred(trends[..., number]) for number in range(trends.shape[-1])),
            newness,
            usual_newness,
            gap / 3,
            abs(gap) / 3,
            _log_age(query.idle)[:, None],
            _mean(latest, _log_age(query.recency.age - query.idle[latest.rows])),
            jnp.log1p(lately.sum_rows(lately.values))[:, None] - 1,
        ]


class Returns(Feature):
    """How often, how lately and how much the user has had the item, and how usual returns are."""

    name = "return_rates"

    def applies(self, aim: Aim, split: ValidationSplit) -> bool:
        later = (split.with_repeats or split.targets).likes.nnz
        return aim.is_a_stretch and split.targets.likes.nnz < (1 - _FEWEST_REPEATS) * later

    def fit(self, data: TrainingData) -> dict[str, np.ndarray]:
        sales, rates = item_returns(data.interactions)
        return {"sales": sales, "return_rates": rates}

    def sources(self, state: State, query: Query) -> list[Scores]:
        return [Own(own_items(query, 3.0))]

    def compute(self, state: State, query: Query, candidates: Candidates) -> list[Array]:
        assert query.recency
        likes, (_, age, events, recent, weight) = query.history, query.recency
        facts = (
            jnp.ones_like(age),
            jnp.log(events),
            jnp.log1p(recent),
            _log_age(age),
            jnp.log(weight),
        )
        among = candidates.within(likes)
        own = [among.with_values(among.values * fact).dense for fact in facts]
        # The user's favourite is in most of their baskets, so it stands for how many those were.
        most = [
            jnp.zeros(len(query.user)).at[likes.rows].max(likes.values * fact)
            for fact in facts[1:3]
        ]
        return [
            *own,
            *((fact - top[:, None]) * own[0] for fact, top in zip(own[1:3], most, strict=True)),
            *map(candidates.centred, jnp.moveaxis(candidates(state["sales"], 0), -1, 0)),
            4 * candidates(state["return_rates"], 0) - 1,
            _mean(likes, jnp.log(events)),
        ]


FEATURES: tuple[Feature, ...] = Popularity(), Trends(), Returns()
"""In the order of the reranker's inputs."""


def names_that_apply(aim: Aim, split: ValidationSplit) -> list[str]:
    return [feature.name for feature in FEATURES if feature.applies(aim, split)]


def features_named(names: Iterable[str]) -> list[Feature]:
    return [feature for feature in FEATURES if feature.name in names]


def item_statistics(data: TrainingData, names: Iterable[str], new_items: bool = False) -> State:
    """The state of those features. With `new_items`, the items with no like are no candidates."""
    state = {n: a for feature in features_named(names) for n, a in feature.fit(data).items()}
    if new_items:
        state["is_new"] = data.likes.sum(axis=0) == 0
    return jax.device_put({name: array.astype(np.float32) for name, array in state.items()})


def _mean(likes: Nonzeros, values: Array) -> Array:
    """`[users, 1]`, of a value for each like, weighted as the likes are."""
    return (
        likes.sum_rows(likes.values * values) / jnp.maximum(likes.sum_rows(likes.values), 1e-6)
    )[:, None]


def _log_age(ages: Array) -> Array:
    return jnp.log(jnp.maximum(ages, 0) + 0.03) / 2
