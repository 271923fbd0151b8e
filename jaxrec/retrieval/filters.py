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


class Filters(NamedTuple):
    allowed: np.ndarray | None = None
    """`[items]`, the only items that any list may hold; None for all."""
    own: sparse.csr_array | None = None
    """`[queries, items + 1]`, the only items for each query. The last column marks the queries
    that have such a limit, so that an empty set differs from none."""

    def for_rows(self, rows: slice) -> Self:
        return self if self.own is None else self._replace(own=self.own[rows])


@partial(jax.jit, static_argnames="k")
def top_allowed(
    scores: Array, k: int, exclude: Nonzeros, allowed: Array | None, own: Nonzeros | None
) -> tuple[Array, Array]:
    """The best `k` items of each row that pass the filters, and their scores."""
    if own is not None:
        marks = own.dense
        scores = jnp.where((marks[:, :-1] > 0) | (marks[:, -1:] == 0), scores, -jnp.inf)
    return top_k(exclude.mask_seen(scores), k, where=allowed)
