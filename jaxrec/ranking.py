"""The top k of a row of scores."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

__all__ = ["top_k"]


@partial(jax.jit, static_argnames="k")
def top_k(scores: ArrayLike, k: int, *, where: ArrayLike | None = None) -> tuple[Array, Array]:
    """The best `k` items and their scores, best first; of tied items, the lower index first.

    A score of NaN or -inf is never ranked. Places that cannot be filled hold the item -1.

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
    allowed = ~jnp.isnan(scores) & jnp.asarray(True if where is None else where, bool)
    best, items = jax.lax.top_k(jnp.where(allowed, scores, -jnp.inf), min(k, scores.shape[-1]))
    return jnp.where(best > -jnp.inf, items, -1), best
