"""The candidates that the reranker orders, and what it is told about each.

A candidate's features are the members' scores, standardised among the user's candidates, and then
its context: its popularity beside the user's history and, over time, its trend and its age.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrec.base.model import State
from jaxrec.base.query import Query
from jaxrec.blocks import Nonzeros
from jaxrec.data.interactions import Interactions
from jaxrec.data.timeline import (
    Recency,
    event_ages,
    halved,
    liking_events,
    period_at,
    recency_of,
    timeline_of,
    trends_by_period,
)
from jaxrec.models.parts import own_items
from jaxrec.ranking import top_k

_CANDIDATES, _CANDIDATES_OVER_TIME = 200, 250
PLAIN_CONTEXT = 4
"""The number of features of context, if time plays no part."""
_HALF_LIVES = 0.01, 0.03, 0.1, 0.3, 1.0


class Candidates(NamedTuple):
    """Each `[users, candidates]`, best first."""

    items: Array
    valid: Array

    def of(self, scores: Array) -> Array:
        """Their entries in `[users, items]` scores."""
        return jnp.take_along_axis(scores, self.items, axis=1)

    def centred(self, values: Array) -> Array:
        values = jnp.where(self.valid, values, 0)
        mean = values.sum(axis=1, keepdims=True) / jnp.maximum(self.valid.sum(1, keepdims=True), 1)
        return jnp.where(self.valid, values - mean, 0)


def item_tables(data: Interactions, protocol: str, repeats: bool, new_items: bool = False) -> State:
    """What `describe` needs to know of the items.

    With `repeats`, a user's own items are candidates. With `new_items`, those with no like are not.
    """
    tables = {"log_likes": np.log1p(data.likes.sum(axis=0))}
    if new_items:
        tables["is_new"] = tables["log_likes"] == 0
    if protocol != "interactions":
        _, items, ages, _ = timeline_of(data)
        trends = np.stack([trends_by_period(data, half_life) for half_life in _HALF_LIVES], axis=-1)
        tables["trends"] = np.log(0.1 + (trends if protocol == "last" else trends[-1:]))
        tables["ages"] = np.zeros(data.shape[1])
        np.maximum.at(tables["ages"], items, ages)
    if repeats:
        rows = liking_events(data)
        items, ages = data.events.items[rows], event_ages(data)[rows]
        sales = [
            np.bincount(items, halved(ages, each), data.shape[1]) for each in _HALF_LIVES[1::2]
        ]
        tables["sales"] = np.log(0.1 + np.stack(sales, axis=-1))
        returned = Recency(*recency_of(data).T).events > 1
        returns = np.bincount(data.likes.indices, returned, data.shape[1])
        tables["return_rates"] = (returns + 5 * returned.mean()) / (data.likes.sum(axis=0) + 5)
    return {name: jnp.asarray(table, jnp.float32) for name, table in tables.items()}


def is_timed(tables: State) -> bool:
    return "trends" in tables


@jax.jit
def describe(signals: list[Array], tables: State, query: Query) -> tuple[Candidates, Array]:
    """The candidates, and their features as `[users, candidates, signals + context]`."""
    chosen = (
        _union(signals, tables, query)
        if is_timed(tables)
        else _best(_eligible(signals[0], tables, query), _CANDIDATES)
    )
    context = _popularity(tables["log_likes"], query, chosen)
    if is_timed(tables):
        context += _time(tables, query, chosen)
    if "return_rates" in tables:
        context += _returns(tables, query, chosen)
    features = [_member_feature(scores, chosen) for scores in signals]
    return chosen, jnp.stack(jnp.broadcast_arrays(*features, *context), axis=-1)


def _eligible(scores: Array, tables: State, query: Query) -> Array:
    unseen = query.history.mask_seen(scores)
    return jnp.where(tables["is_new"], -jnp.inf, unseen) if "is_new" in tables else unseen


def _best(scores: Array, count: int) -> Candidates:
    items, _ = top_k(scores, count)
    return Candidates(jnp.maximum(items, 0), items >= 0)


def _union(signals: list[Array], tables: State, query: Query) -> Candidates:
    """The items that some signal ranks highest. One lead would miss what is trending."""
    trends = tables["trends"][period_at(query.idle, len(tables["trends"]))]
    sources = [
        _eligible(scores, tables, query) for scores in (*signals, trends[..., 1], trends[..., -1])
    ]
    paces = [1.0] * len(sources)
    if "return_rates" in tables:
        own = own_items(query, 3.0).dense
        sources.append(jnp.where(own > 0, own, -jnp.inf))
        paces.append(1 / 3)  # One source must find all of the returns.
    priority, rows = jnp.full(query.history.shape, -jnp.inf), jnp.arange(len(query.user))[:, None]
    for scores, pace in zip(sources, paces, strict=True):
        items, valid = _best(scores, _CANDIDATES_OVER_TIME // 2)
        priority = priority.at[rows, items].max(
            jnp.where(valid, -pace * jnp.arange(items.shape[1]), -jnp.inf)
        )
    return _best(priority, _CANDIDATES_OVER_TIME)


def _member_feature(scores: Array, chosen: Candidates) -> Array:
    """`arcsinh` tames the long tail of scores that are probabilities."""
    centred = chosen.centred(chosen.of(scores))
    spread = jnp.sqrt(jnp.mean(centred**2, axis=1, keepdims=True))
    return jnp.arcsinh(centred / (spread + 1e-12))


def _popularity(log_likes: Array, query: Query, chosen: Candidates) -> list[Array]:
    """The item's popularity, the history's length, and how far apart their popularities are."""
    popularity, lengths = log_likes[chosen.items], jnp.maximum(query.lengths, 1)[:, None]
    gap = popularity - _mean(query.history, log_likes[query.history.columns])
    return [popularity - log_likes.mean(), jnp.log(lengths) - 3, gap, abs(gap)]


def _time(tables: State, query: Query, chosen: Candidates) -> list[Array]:
    """The item's trends and age, how active the user is, and how new they like their items."""
    assert query.recency
    ages, periods = tables["ages"], len(tables["trends"])
    trends = tables["trends"][period_at(query.idle, periods)[:, None], chosen.items]
    now = query.idle[:, None] * (periods > 1)
    newness, latest = _log_age(ages[chosen.items] - now), query.weighted(memory=5)
    usual_newness = _mean(latest, _log_age(ages[latest.columns] - query.recency.age))
    gap = ages[chosen.items] - _mean(latest, ages[latest.columns])
    lately = query.weighted(half_life=0.5)
    return [
        *(chosen.centred(trends[..., number]) for number in range(trends.shape[-1])),
        newness,
        usual_newness,
        gap / 3,
        abs(gap) / 3,
        _log_age(query.idle)[:, None],
        _mean(latest, _log_age(query.recency.age - query.idle[latest.rows])),
        jnp.log1p(lately.sum_rows(lately.values))[:, None] - 1,
    ]


def _returns(tables: State, query: Query, chosen: Candidates) -> list[Array]:
    """How often, how lately and how much the user has had the item, and how usual returns are."""
    assert query.recency
    likes, (_, age, events, recent, weight) = query.history, query.recency
    facts = jnp.ones_like(age), jnp.log(events), jnp.log1p(recent), _log_age(age), jnp.log(weight)
    own = [likes.with_values(likes.values * fact).dense for fact in facts]
    return [
        *map(chosen.of, own),
        # The user's favourite is in most of their baskets, so it stands for how many those were.
        *(
            chosen.of(fact - fact.max(axis=1, keepdims=True)) * chosen.of(own[0])
            for fact in own[1:3]
        ),
        *map(chosen.centred, jnp.moveaxis(tables["sales"][chosen.items], -1, 0)),
        4 * tables["return_rates"][chosen.items] - 1,
        _mean(likes, jnp.log(events)),
    ]


def _mean(likes: Nonzeros, values: Array) -> Array:
    """`[users, 1]`, of a value for each like, weighted as the likes are."""
    return (
        likes.sum_rows(likes.values * values) / jnp.maximum(likes.sum_rows(likes.values), 1e-6)
    )[:, None]


def _log_age(ages: Array) -> Array:
    return jnp.log(jnp.maximum(ages, 0) + 0.03) / 2
