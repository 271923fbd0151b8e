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
    scores = jnp.where(scores == 0, 0, scores)  # `lax.top_k` would put 0.0 above -0.0.
    allowed = ~jnp.isnan(scores) & jnp.asarray(True if where is None else where, bool)
    best, items = _top(jnp.where(allowed, scores, -jnp.inf), min(k, scores.shape[-1]))
    return jnp.where(best > -jnp.inf, items, -1), best


def _top(scores: Array, k: int) -> tuple[Array, Array]:
    """`lax.top_k`, among the k runs of items with the highest maxima, which are quick to find."""
    *rows, width = scores.shape
    if not k or width < 8 * _RUN * k:
        return jax.lax.top_k(scores, k)
    padding = [(0, 0)] * len(rows) + [(0, -width % _RUN)]
    runs = jnp.pad(scores, padding, constant_values=-jnp.inf).reshape(
        *rows, -(-width // _RUN), _RUN
    )
    chosen = jnp.sort(jax.lax.top_k(runs.max(axis=-1), k)[1])  # In order, for the sake of ties.
    shortlist = jnp.take_along_axis(runs, chosen[..., None], axis=-2)
    best, places = jax.lax.top_k(shortlist.reshape(*rows, k * _RUN), k)
    return best, jnp.take_along_axis(chosen, places // _RUN, axis=-1) * _RUN + places % _RUN
