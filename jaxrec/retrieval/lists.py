"""Top-k lists for many users, a batch at a time."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import sparse

from jaxrec.base.one_query import OneQuery
from jaxrec.base.query import Queries, Query, padded
from jaxrec.base.slices import SLICE, Slice, over_slices
from jaxrec.blocks import Nonzeros
from jaxrec.retrieval.filters import Filters, top_allowed
from jaxrec.retrieval.scorer import Scorer

# Bounds the scores held at once, however large the catalogue.
_CELLS_PER_BATCH = 1 << 23
# On a CPU, the memory of a larger batch is mapped afresh each time, which costs a third more.
_MOST_QUERIES = 256


def top_lists(
    score: Scorer, queries: Queries, k: int, filters: Filters | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The items and the scores of `top_k` for each query, both `[queries, min(k, items)]`.

    It ignores the filters' caps, for which there is `one_by_one`.
    """
    catalogue, (allowed, own, _) = queries.history.shape[1], filters or Filters()
    k, where = min(k, catalogue), jax.device_put(allowed)
    # A few rows fit whole. Weights that are split would be gathered to be sliced.
    in_slices = (
        score.model.scores_in_slices
        and catalogue > 2 * SLICE >= 8 * k
        and len(queries) * catalogue > _CELLS_PER_BATCH
        and all(leaf.is_fully_replicated for leaf in jax.tree.leaves(score.state))
    )

    def best(
        query: Query, exclude: Nonzeros, limits: Nonzeros | None = None
    ) -> tuple[Array, Array]:
        if in_slices:
            return _running_top(score, query, k, exclude, where, limits)
        return top_allowed(score(query), k, exclude, where, limits)

    limits = [own] * (own is not None and len(queries) > 0)
    return in_batches(best, queries, SLICE if in_slices else catalogue, *limits)


def one_by_one(
    rank: Callable[..., tuple[np.ndarray, np.ndarray]], queries: Queries, k: int, filters: Filters
) -> tuple[np.ndarray, np.ndarray]:
    """`top_lists`, from what gives the items and the scores of one list."""
    items, scores = np.full((len(queries), k), -1), np.zeros((len(queries), k), np.float32)
    for row in range(len(queries)):
        best, values = rank(OneQuery.of(queries, row), k, filters.allowed_for(row), filters.caps)
        items[row, : len(best)], scores[row, : len(best)] = best, values
    return items, scores


@partial(jax.jit, static_argnames="k")
def _running_top(
    score: Scorer,
    query: Query,
    k: int,
    exclude: Nonzeros,
    allowed: Array | None,
    own: Nonzeros | None,
) -> tuple[Array, Array]:
    """`top_allowed`, a slice of the catalogue at a time."""
    scores_of, shape = score.of_items(query), (len(query.user), k)

    def merge(so_far: tuple[Array, Array], part: Slice) -> tuple[Array, Array]:
        where = part.is_new if allowed is None else part.is_new & part(allowed, 0)
        found = top_allowed(scores_of(part), k, exclude, where, own, part.start)
        items, scores = (
            jnp.hstack([old, new.astype(old.dtype)]) for old, new in zip(so_far, found, strict=True)
        )
        scores, places = jax.lax.top_k(scores, k)
        return jnp.take_along_axis(items, places, axis=1), scores

    return over_slices(
        merge, (jnp.full(shape, -1), jnp.full(shape, -jnp.inf, float)), exclude.shape[1]
    )


def in_batches(
    compute: Callable[..., Any], queries: Queries, cells: int, *matrices: sparse.csr_array
) -> Any:
    """Joins the arrays that `compute` gives for each batch of queries and its exclusions.

    `cells` is how many numbers it holds for one query, which bounds the size of a batch. It also
    gets the batch's rows of any further `matrices`.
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
        further = (padded(matrix[start : start + size], size, 0) for matrix in matrices)
        results = compute(query, exclude, *further)
        return jax.tree.map(lambda part: np.asarray(part)[: len(batch)], results)

    first = run(0)  # Alone, so that it is compiled once.
    # On a CPU, one batch's `top_k` leaves cores free for the other's products.
    with ThreadPoolExecutor(2) as pool:
        return jax.tree.map(lambda *parts: np.concatenate(parts), first, *pool.map(run, starts[1:]))
