"""Negative sampling that is exact, uniform and jittable.

A draw picks a rank among the user's negatives and looks it up in their running count, so a
positive is never returned and the cost does not depend on luck. `reject_positives` is the cheaper
way, for when a few draws may be lost.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

__all__ = ["Negatives", "reject_positives", "sample_negatives", "sample_negatives_for"]


class Negatives(NamedTuple):
    """Sampled items. Pass `valid` to a pairwise loss as its `where`."""

    items: Array
    """The items drawn, or -1 for a user who has every item."""
    valid: Array
    """False where there was nothing to draw."""


@partial(jax.jit, static_argnames="samples")
def sample_negatives(
    key: Array, positives: ArrayLike, samples: int = 1, *, where: ArrayLike | None = None
) -> Negatives:
    """Draws items that each user does not have, uniformly and with replacement.

    Examples:
        >>> positives = jnp.array([[1, 0, 1], [1, 1, 1]])
        >>> items, valid = sample_negatives(jax.random.key(0), positives, 2)
        >>> items.tolist(), valid.tolist()
        ([[1, 1], [-1, -1]], [[True, True], [False, False]])

    Args:
        key: a random key.
        positives: `[..., items]`, non-zero where the user has the item.
        samples: how many items to draw for each user.
        where: `[..., items]`, the items that may be drawn.

    Returns:
        Arrays of shape `[..., samples]`.
    """
    barred = _barred(positives, where)
    rows = barred.reshape(-1, barred.shape[-1])
    users = jnp.arange(len(rows)).reshape(*barred.shape[:-1], 1).repeat(samples, axis=-1)
    return sample_negatives_for(key, rows, users)


@jax.jit
def sample_negatives_for(
    key: Array, positives: ArrayLike, users: ArrayLike, *, where: ArrayLike | None = None
) -> Negatives:
    """Draws one negative for each entry of `users`, such as the user of each positive pair.

    Examples:
        >>> positives = jnp.array([[1, 0, 1], [0, 1, 1]])
        >>> sample_negatives_for(jax.random.key(0), positives, jnp.array([0, 0, 1])).items.tolist()
        [1, 1, 0]

    Args:
        key: a random key.
        positives: `[users, items]`, non-zero where the user has the item.
        users: `[...]`, row numbers in `positives`.
        where: `[users, items]`, the items that may be drawn.

    Returns:
        Arrays of shape `[...]`.
    """
    free = ~_barred(positives, where)
    if free.ndim != 2:
        raise ValueError(f"positives must be [users, items], but its shape is {free.shape}.")
    users = jnp.asarray(users)
    running_count = jnp.cumsum(free, axis=-1)
    choices = running_count[users, -1]
    rank = jax.random.randint(key, users.shape, 0, jnp.maximum(choices, 1))
    # Offsetting each row by those above it lets one sorted search serve all users.
    offsets = jnp.cumsum(running_count[:, -1]) - running_count[:, -1]
    position = jnp.searchsorted(
        (running_count + offsets[:, None]).ravel(), offsets[users] + rank, side="right"
    )
    return Negatives(jnp.where(choices > 0, position % free.shape[1], -1), choices > 0)


@jax.jit
def reject_positives(uniform: ArrayLike, positives: ArrayLike, users: ArrayLike) -> Negatives:
    """Turns uniform numbers into items of the whole catalogue, valid unless the user has them.

    Examples:
        >>> items, valid = reject_positives(jnp.array([0.1, 0.5]), jnp.array([[1, 0, 1]]), 0)
        >>> items.tolist(), valid.tolist()
        ([0, 1], [False, True])

    Args:
        uniform: `[...]`, numbers from 0 up to 1.
        positives: `[users, items]`, non-zero where the user has the item.
        users: `[...]`, row numbers in `positives`.
    """
    positives = jnp.asarray(positives)
    width = positives.shape[1]
    items = jnp.minimum((jnp.asarray(uniform) * width).astype(int), width - 1)
    return Negatives(items, positives[users, items] == 0)


def _barred(positives: ArrayLike, where: ArrayLike | None) -> Array:
    barred = jnp.asarray(positives) != 0
    return barred if where is None else barred | ~jnp.asarray(where, bool)
