"""The top k of a row of scores."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

__all__ = ["top_k"]

_RUN = 32


@partial(jax.jit, static_argnames="k")
def top_k(scores: ArrayLike, k: int, *, where: ArrayLike | None = None) -> tuple[Array, Array]:
    """The best `k` items and their scores, best first; of tied items, the lower index first.

    A score of NaN or -inf is never ranked. Places that cannot be filled hold the item -1.

    Examples:
        >>> scores, unseen = jnp.array([0.5, 2.0, 1.0]), jnp.array([True, False, True])
        >>> top_k(scores, 3, where=unseen)[0].tolist()
        [2, 0, -1]

    Args:
        scores: `[..., items]`.
        k: the length of a list.
        where: `[..., items]`, the items that may be ranked.

    Returns:
        Items and scores, each `[..., min(k, items)]`.
    """
    scores = jnp.asarray(scores)
    scores = scores.astype(jnp.promote_types(scores.dtype, jnp.float32))
    scores, allowed = jnp.broadcast_arrays(
        scores, jnp.asarray(True if where is None else where, bool)
    )
    k, items = min(k, scores.shape[-1]), None
    if k and scores.shape[-1] >= 8 * _RUN * k:
        items = _shortlist(scores, allowed, k)
        scores, allowed = (jnp.take_along_axis(each, items, axis=-1) for each in (scores, allowed))
    # `lax.top_k` would put 0.0 above -0.0.
    best, places = jax.lax.top_k(_masked(jnp.where(scores == 0, 0, scores), allowed), k)
    places = places if items is None else jnp.take_along_axis(items, places, axis=-1)
    return jnp.where(best > -jnp.inf, places, -1), best


def _masked(scores: Array, allowed: Array) -> Array:
    return jnp.where(allowed & ~jnp.isnan(scores), scores, -jnp.inf)


def _shortlist(scores: Array, allowed: Array, k: int) -> Array:
    """The items of the k runs with the highest maxima, which are quick to find, and the rest."""
    *rows, width = scores.shape
    even = width - width % _RUN
    highest = (
        _masked(scores[..., :even], allowed[..., :even]).reshape(*rows, even // _RUN, _RUN).max(-1)
    )
    runs = jax.lax.top_k(jnp.where(highest == 0, 0, highest), k)[1]
    # In order, for the sake of ties.
    items = (jnp.sort(runs)[..., None] * _RUN + jnp.arange(_RUN, dtype=runs.dtype)).reshape(
        *rows, k * _RUN
    )
    last = jnp.broadcast_to(jnp.arange(even, width, dtype=runs.dtype), (*rows, width - even))
    return jnp.concatenate([items, last], axis=-1)
