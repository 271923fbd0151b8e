"""The network that orders an ensemble's candidates.

It is an equal sum of the members' features plus a small network, which a penalty holds near zero
unless there are many users to learn from.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxrec.base.model import Params
from jaxrec.losses import multinomial_nll

_USERS_PER_STEP, _RATE = 96, 0.02
_BIAS_SCALE, _BIAS_PENALTY, _MOST_ITEMS = 4.0, 0.1, 1 << 14


class Size(NamedTuple):
    hidden: int
    penalty: float
    steps_per_user: float
    most_steps: int


# The features over time are more, and are worth a larger network. So are very many users.
PLAIN, TIMED, LARGE = Size(16, 10.0, 0.2, 400), Size(32, 3.0, 0.3, 600), Size(32, 3.0, 0.2, 1500)
_FEWEST_STEPS = 80


def equal_sum(features: int, key: Array, hidden: int = PLAIN.hidden) -> Params:
    """The reranker before it has learned anything."""
    return {
        "scale": jnp.ones(()),
        "linear": jnp.zeros(features),
        "hidden": jax.random.normal(key, (features, hidden)) / features**0.5,
        "bias": jnp.zeros(hidden),
        "output": jnp.zeros(hidden),
    }


def lead_alone(unlearned: Params) -> Params:
    """The reranker that keeps the first member's order."""
    return unlearned | {"scale": jnp.zeros(()), "linear": unlearned["linear"].at[0].set(1)}


@jax.jit
def logits(params: Params, features: Array, used: Array) -> Array:
    """From `[..., signals + context]` to `[...]`. `used`, `[signals]`, is 0 to leave one out."""
    context = (0, features.shape[-1] - len(used))
    kept, equal = jnp.pad(used, context, constant_values=1), jnp.pad(used / used.sum(), context)
    hidden = jnp.tanh(features @ (kept[:, None] * params["hidden"]) + params["bias"])
    return (
        features @ (params["scale"] * equal + kept * params["linear"]) + hidden @ params["output"]
    )


@partial(jax.jit, static_argnames="size")
def learn(
    size: Size,
    key: Array,
    features: Array,
    gains: Array,
    valid: Array,
    users: Array,
    used: Array,
    items: Array | None = None,
) -> Params:
    """Fits a softmax over each user's candidates to `gains`, on the rows that `users` marks.

    `gains` and `valid` are `[kinds of list, users, candidates]`, and one score serves all kinds.

    One stretch of time has its own hits, which the network could learn to know by their age and
    trend. Given the candidates' `items`, each gets a bias of its own that takes up such luck.
    The biases are then thrown away.
    """
    start_key, key = jax.random.split(key)
    start = (
        equal_sum(features.shape[-1], start_key, size.hidden),
        jnp.zeros(0 if items is None else _MOST_ITEMS),
    )
    steps = min(max(int(len(users) * size.steps_per_user), _FEWEST_STEPS), size.most_steps)
    optimiser = optax.adam(optax.cosine_decay_schedule(_RATE, steps))
    users &= gains.any(axis=(0, 2))
    draws = jax.random.choice(key, len(users), (steps, _USERS_PER_STEP), p=users / users.sum())

    def loss(both: tuple[Params, Array], rows: Array) -> Array:
        params, item_window_bias = both
        scores = logits(params, features[rows], used)
        scores += 0 if items is None else _BIAS_SCALE * item_window_bias[items[rows] % _MOST_ITEMS]
        nll = multinomial_nll(scores, gains[:, rows], where=valid[:, rows])
        moved = optax.tree.norm(optax.tree.sub(params, start[0]) | {"scale": 0.0}, squared=True)
        penalty = size.penalty * moved + _BIAS_PENALTY * jnp.sum(
            (_BIAS_SCALE * item_window_bias) ** 2
        )
        return nll.mean() + penalty / jnp.maximum(users.sum(), 1)

    def step(carry: tuple[Params, Params], rows: Array) -> tuple[tuple[Params, Params], None]:
        params, moments = carry
        updates, moments = optimiser.update(jax.grad(loss)(params, rows), moments)
        return (optax.apply_updates(params, updates), moments), None

    return jax.lax.scan(step, (start, optimiser.init(start)), draws)[0][0][0]


def averaged(networks: Sequence[Params]) -> Params:
    """One wider network whose logits are the mean of theirs."""
    means = {
        name: sum(each[name] for each in networks) / len(networks) for name in ("scale", "linear")
    }
    joined = {
        name: jnp.concatenate([each[name] for each in networks], axis=-1)
        for name in ("hidden", "bias", "output")
    }
    return means | joined | {"output": joined["output"] / len(networks)}
