"""The chance that a user comes back to each of their own items.

    p(return to i) = sigmoid(a + b log likes + c logsumexp(s)) softmax(s)_i

s is linear in how often and how lately the user has had i, and in how much others buy it and come
back to it. The weights are fitted to the latest tenth of the events, from all that came before.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrec.base.model import State
from jaxrec.base.query import padded
from jaxrec.blocks import Nonzeros
from jaxrec.data.interactions import Interactions
from jaxrec.data.item_sets import ItemSets
from jaxrec.data.timeline import Recency, event_ages, halved, liking_events, recency_of

_SALES_HALF_LIVES = 0.03, 0.3
_USUAL_HALF_LIFE = 8.0
_FEWEST_RETURNS, _MOST_USERS, _PENALTY = 100, 5000, 1.0


def item_returns(data: Interactions) -> tuple[np.ndarray, np.ndarray]:
    """`[items, 2]`, the log of each item's latest events, and the share of its users who return."""
    rows, catalogue = liking_events(data), data.shape[1]
    items, ages = data.events.items[rows], event_ages(data)[rows]
    sales = [np.bincount(items, halved(ages, each), catalogue) for each in _SALES_HALF_LIVES]
    returned = Recency(*recency_of(data).T).events > 1
    returns = np.bincount(data.likes.indices, returned, catalogue)
    rates = (returns + 5 * returned.mean()) / (data.likes.sum(axis=0) + 5)
    return np.log(0.1 + np.stack(sales, axis=-1)), rates


def usual_returns(share: float, items: int) -> State:
    """For when there are too few to learn from: that `share` of all events, by faded counts."""
    with np.errstate(divide="ignore"):
        odds = max(np.log(share / (1 - share)), -1e4)
    parts = [1, -np.log(2) / _USUAL_HALF_LIFE, 0, 0], [odds, 0, 0], np.zeros(items)
    names = "own", "share", "items"
    return {name: np.array(part, np.float32) for name, part in zip(names, parts, strict=True)}


def fitted_returns(data: Interactions) -> State:
    """What `return_chances` takes."""
    return data.derived("returns", lambda: _fit(data))


def return_chances(state: State, likes: Nonzeros, recency: Recency) -> tuple[Array, Array]:
    """The logs of the chance of each entry of `likes`, and of each user's chance of a new item."""
    _, age, events, recent, _ = recency
    facts = jnp.stack([jnp.log(events), age, jnp.log1p(recent), jnp.log(age.clip(0) + 0.03)], -1)
    logits = facts @ state["own"] + state["items"][likes.columns]
    totals = jnp.log(likes.sum_rows(likes.values * jnp.exp(logits)) + 1e-12)
    lengths = jnp.log(likes.sum_rows(likes.values).clip(1))
    odds = state["share"][0] + state["share"][1] * lengths + state["share"][2] * totals
    return logits + (jax.nn.log_sigmoid(odds) - totals)[likes.rows], jax.nn.log_sigmoid(-odds)


def _fit(data: Interactions) -> State:
    events = Recency(*recency_of(data).T).events
    usual, is_earlier = usual_returns(1 - 1 / events.mean(), data.shape[1]), event_ages(data) >= 1
    if np.sum(events > 1) < _FEWEST_RETURNS or not is_earlier.any():
        return usual
    earlier, later = data.with_events(is_earlier), data.with_events(~is_earlier).likes
    users = np.flatnonzero((earlier.likes.sum(axis=1) > 0) & (later.sum(axis=1) > 0))
    users = users[:: len(users) // _MOST_USERS + 1]
    own, later = ItemSets.of(earlier.likes), later[users]
    likes = padded(own[users], max(2, len(users)))
    count = own.lengths[users].sum()
    returns, recency = np.zeros_like(likes.values), np.ones((len(likes.values), 5), np.float32)
    if count:
        returns[:count] = later[likes.rows[:count], likes.columns[:count]]
    if returns.sum() < _FEWEST_RETURNS:
        return usual
    recency[:count] = recency_of(earlier)[own.entries(users)]
    start = usual | {"items": np.zeros(3, np.float32)}
    weights = _most_likely(start, _item_facts(earlier), likes, recency, returns, later.sum(axis=1))
    return weights | {"items": (_item_facts(data) @ weights["items"]).astype(np.float32)}


def _item_facts(data: Interactions) -> np.ndarray:
    sales, rates = item_returns(data)
    return np.column_stack([sales, np.log(rates + 0.01)])


def _most_likely(
    start: State,
    item_facts: np.ndarray,
    likes: Nonzeros,
    recency: np.ndarray,
    returns: Any,
    totals: np.ndarray,
) -> State:
    """`returns` marks the entries of `likes` that came again, among each user's `totals`."""
    from jax.flatten_util import ravel_pytree
    from scipy import optimize  # Slow to import, and ranking does not need it.

    first, unravel = ravel_pytree(start)

    @jax.jit
    @jax.value_and_grad
    def loss(flat: Array, item_facts: Array, likes: Nonzeros, recency: Array) -> Array:
        weights = unravel(flat)
        weights |= {"items": item_facts @ weights["items"]}
        again, new = return_chances(weights, likes, Recency(*recency.T))
        by_user = likes.sum_rows(returns * again) + (totals - likes.sum_rows(returns)) * new
        # A list counts as much for a small customer as for a wholesaler.
        return _PENALTY * jnp.sum((flat - first) ** 2) - jnp.sum(by_user / totals**0.5)

    def on_host(flat: np.ndarray) -> list[np.ndarray]:
        return [np.asarray(each, float) for each in loss(flat, item_facts, likes, recency)]

    return jax.device_get(unravel(optimize.minimize(on_host, first, jac=True, method="L-BFGS-B").x))
