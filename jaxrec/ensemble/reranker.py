"""Re-ranking one model's best items by what several models think of them.

A candidate's features are each member's score, standardised among the user's candidates, and
four that set its popularity beside the user's history. The blend is an equal sum of the scores
plus a small network, which a penalty holds near zero unless there are many users to learn from.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxrec.base.query import Query
from jaxrec.losses import multinomial_nll
from jaxrec.ranking import top_k
from jaxrec.training.steps import Params

CANDIDATES = 200
CONTEXT_FEATURES = 4
_HIDDEN, _USERS_PER_STEP = 16, 96
_FEWEST_STEPS, _MOST_STEPS = 80, 400
_PENALTY = 10.0


class Candidates(NamedTuple):
    """Each `[users, CANDIDATES]`, best first."""

    items: Array
    valid: Array

    def of(self, scores: Array) -> Array:
        """Their entries in `[users, items]` scores."""
        return jnp.take_along_axis(scores, self.items, axis=1)

    def centred(self, values: Array) -> Array:
        values = jnp.where(self.valid, values, 0)
        mean = values.sum(axis=1, keepdims=True) / jnp.maximum(self.valid.sum(1, keepdims=True), 1)
        return jnp.where(self.valid, values - mean, 0)


@jax.jit
def candidates(lead_scores: Array, query: Query) -> Candidates:
    """The lead member's best items that the user does not yet like."""
    items, _ = top_k(query.history.mask_seen(lead_scores), CANDIDATES)
    return Candidates(jnp.maximum(items, 0), items >= 0)


@jax.jit
def member_feature(scores: Array, chosen: Candidates) -> Array:
    """A member's feature. `arcsinh` tames the long tail of scores that are probabilities."""
    centred = chosen.centred(chosen.of(scores))
    spread = jnp.sqrt(jnp.mean(centred**2, axis=1, keepdims=True))
    return jnp.arcsinh(centred / (spread + 1e-12))


@jax.jit
def context(log_likes: Array, query: Query, chosen: Candidates) -> list[Array]:
    """The item's popularity, the history's length, and how far apart their popularities are."""
    likes, lengths = query.history, jnp.maximum(query.lengths, 1)[:, None]
    usual = likes.sum_rows(likes.values * log_likes[likes.columns])[:, None] / lengths
    popularity = log_likes[chosen.items]
    gap = popularity - usual
    return jnp.broadcast_arrays(popularity - log_likes.mean(), jnp.log(lengths) - 3, gap, abs(gap))


def equal_sum(members: int, key: Array) -> Params:
    """The blend before it has learned anything."""
    width = members + CONTEXT_FEATURES
    return {
        "scale": jnp.ones(()),
        "linear": jnp.zeros(width),
        "hidden": jax.random.normal(key, (width, _HIDDEN)) / width**0.5,
        "bias": jnp.zeros(_HIDDEN),
        "output": jnp.zeros(_HIDDEN),
    }


@jax.jit
def logits(params: Params, features: Array, used: Array | None = None) -> Array:
    """From `[..., members + CONTEXT_FEATURES]` to `[...]`. `used`, `[members]`, leaves some out."""
    used = jnp.ones(features.shape[-1] - CONTEXT_FEATURES) if used is None else used
    kept = jnp.pad(used, (0, CONTEXT_FEATURES), constant_values=1)
    equal = jnp.pad(used / used.sum(), (0, CONTEXT_FEATURES))
    hidden = jnp.tanh(features @ (kept[:, None] * params["hidden"]) + params["bias"])
    return (
        features @ (params["scale"] * equal + kept * params["linear"]) + hidden @ params["output"]
    )


@jax.jit
def learn_blend(
    key: Array, features: Array, gains: Array, valid: Array, users: Array, used: Array
) -> Params:
    """Fits a softmax over each user's candidates to `gains`, on the rows that `users` marks."""
    start_key, key = jax.random.split(key)
    start = equal_sum(len(used), start_key)
    steps = min(max(len(users) // 5, _FEWEST_STEPS), _MOST_STEPS)
    optimiser = optax.adam(optax.cosine_decay_schedule(0.02, steps))
    users &= gains.any(axis=1)
    draws = jax.random.choice(key, len(users), (steps, _USERS_PER_STEP), p=users / users.sum())

    def loss(params: Params, rows: Array) -> Array:
        nll = multinomial_nll(logits(params, features[rows], used), gains[rows], where=valid[rows])
        moved = optax.tree.norm(optax.tree.sub(params, start) | {"scale": 0.0}, squared=True)
        return nll.mean() + _PENALTY * moved / jnp.maximum(users.sum(), 1)

    def step(carry: tuple[Params, Params], rows: Array) -> tuple[tuple[Params, Params], None]:
        params, moments = carry
        updates, moments = optimiser.update(jax.grad(loss)(params, rows), moments)
        return (optax.apply_updates(params, updates), moments), None

    return jax.lax.scan(step, (start, optimiser.init(start)), draws)[0][0]
