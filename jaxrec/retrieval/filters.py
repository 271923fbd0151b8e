"""Which items a list may hold, beyond those that its query excludes."""

from functools import partial
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import sparse

from jaxrec.blocks import Nonzeros
from jaxrec.ranking import top_k
from jaxrec.retrieval.one_list import Cap


class Filters(NamedTuple):
    allowed: np.ndarray | None = None
    """`[items]`, the only items that any list may hold; None for all."""
    own: sparse.csr_array | None = None
    """`[queries, items + 1]`, the only items for each query. The last column marks the queries
    that have such a limit, so that an empty set differs from none."""

    caps: tuple[Cap, ...] = ()

    def allowed_for(self, row: int) -> np.ndarray | None:
        """`allowed`, within one query's own items."""
        if self.own is None or not (own := self.own[[row]].toarray()[0] > 0)[-1]:
            return self.allowed
        return own[:-1] if self.allowed is None else own[:-1] & self.allowed

    def for_rows(self, rows: slice | np.ndarray) -> Self:
        return self if self.own is None else self._replace(own=self.own[rows])


@partial(jax.jit, static_argnames="k")
def top_allowed(
    scores: Array,
    k: int,
    exclude: Nonzeros,
    allowed: Array | None,
    own: Nonzeros | None,
    start: Array | int = 0,
) -> tuple[Array, Array]:
    """The best `k` items of each row that pass the filters, and their scores.

    The columns of `scores`, and the entries of `allowed`, are the items from `start` on.
    """
    if own is not None:
        is_limited = own.sum_rows(own.values * (own.columns == exclude.shape[1])) > 0
        is_own = _window(own, start, scores.shape[1]).dense > 0
        scores = jnp.where(is_own | ~is_limited[:, None], scores, -jnp.inf)
    unseen = _window(exclude, start, scores.shape[1]).mask_seen(scores)
    places, best = top_k(unseen, k, where=allowed)
    return jnp.where(places < 0, -1, start + places), best


def _window(entries: Nonzeros, start: Array | int, size: int) -> Nonzeros:
    columns = entries.columns - start
    values = entries.values * ((columns >= 0) & (columns < size))
    return Nonzeros(entries.rows, columns.clip(0, size - 1), values, (entries.shape[0], size))
