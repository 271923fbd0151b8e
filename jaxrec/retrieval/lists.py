"""Top-k lists for many users, a batch at a time."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxrec.base.query import Queries, Query, padded
from jaxrec.blocks import Nonzeros
from jaxrec.ranking import top_k
from jaxrec.retrieval.scorer import Scorer

# Bounds the scores held at once, however large the catalogue.
_CELLS_PER_BATCH = 1 << 23
# On a CPU, the memory of a larger batch is mapped afresh each time, which costs a third more.
_MOST_QUERIES = 256


def top_lists(
    score: Scorer, queries: Queries, k: int, allowed: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The items and the scores of `top_k` for each query, both `[queries, min(k, items)]`.

    `allowed`, `[items]`, marks the only items that any list may hold.
    """
    catalogue = queries.history.shape[1]
    k, where = min(k, catalogue), jax.device_put(allowed)

    def best(query: Query, exclude: Nonzeros) -> tuple[Array, Array]:
        return _top_allowed(score(query), exclude, where, k)

    return in_batches(best, queries, catalogue)


def in_batches(compute: Callable[[Query, Nonzeros], Any], queries: Queries, cells: int) -> Any:
    """Joins the arrays that `compute` gives for each batch of queries and its exclusions.

    `cells` is how many numbers it holds for one query, which bounds the size of a batch.
    """
    if not len(queries):
        blank = queries.blank_one()
        return jax.tree.map(lambda part: part[:0], in_batches(compute, blank, cells))
    most = np.clip(_CELLS_PER_BATCH // cells, 1, _MOST_QUERIES)
    size = int(min(most, 1 << (len(queries) - 1).bit_length()))
    starts = np.arange(0, len(queries), size)
    # Each capacity is compiled for, so all but the heaviest batches share one.
    usual = np.quantile(np.add.reduceat(np.diff(queries.history.indptr), starts), 0.9)

    def run(start: int) -> Any:
        batch = queries[start : start + size]
        query, exclude = batch.on_device(size, usual), padded(batch.exclude, size, usual)
        return jax.tree.map(lambda part: np.asarray(part)[: len(batch)], compute(query, exclude))

    first = run(0)  # Alone, so that it is compiled once.
    # On a CPU, one batch's `top_k` leaves cores free for the other's products.
    with ThreadPoolExecutor(2) as pool:
        return jax.tree.map(lambda *parts: np.concatenate(parts), first, *pool.map(run, starts[1:]))


@jax.jit(static_argnames="k")
def _top_allowed(
    scores: Array, exclude: Nonzeros, allowed: Array | None, k: int
) -> tuple[Array, Array]:
    return top_k(exclude.mask_seen(scores), k, where=allowed)
