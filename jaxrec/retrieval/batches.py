"""Going through many queries a batch at a time."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxrec.base.query import Queries, Query, padded
from jaxrec.blocks import Nonzeros

# Bounds the scores held at once, however large the catalogue.
CELLS_PER_BATCH = 1 << 23
# On a CPU, the memory of a larger batch is mapped afresh each time, which costs a third more.
_MOST_QUERIES = 256


class Batch(NamedTuple):
    queries: Queries
    query: Query
    """The same users, with some more as padding."""
    rows: slice
    """Where they stand among all."""
    shared: dict[Any, Any]
    """What one retriever has worked out for them, and another may need."""

    @property
    def height(self) -> int:
        return len(self.query.user)

    @property
    def exclude(self) -> Nonzeros:
        return padded(self.queries.exclude, self.height, len(self.query.history.values) - 1)


def in_batches(compute: Callable[[Batch], Any], queries: Queries, cells: int) -> Any:
    """Joins the arrays that `compute` gives for each batch.

    `cells` is how many numbers it holds for one query, which bounds the size of a batch.
    """
    if not len(queries):
        return jax.tree.map(lambda part: part[:0], in_batches(compute, queries.blank_one(), cells))
    size, usual = batch_size(len(queries), cells), 0.0
    if len(queries) > size:  # Each capacity is compiled for, so all but the heaviest share one.
        starts = np.arange(0, len(queries), size)
        usual = np.quantile(np.add.reduceat(queries.history.lengths, starts), 0.9)

    def run(rows: slice) -> Any:
        some = queries if len(queries) <= size else queries[rows]
        return compute(Batch(some, some.padded(size, usual), rows, {}))

    return in_parts(run, len(queries), size)


def batch_size(rows: int, cells: int) -> int:
    return min(max(CELLS_PER_BATCH // cells, 1), _MOST_QUERIES, 1 << (rows - 1).bit_length())


def in_parts(compute: Callable[[slice], Any], rows: int, size: int) -> Any:
    """Joins the arrays that `compute` gives for each `size` rows, without any padding."""

    def run(start: int) -> Any:
        results = compute(slice(start, start + size))
        return jax.tree.map(lambda part: np.asarray(part)[: rows - start], results)

    first = run(0)  # Alone, so that it is compiled once.
    if rows <= size:
        return first
    # On a CPU, one batch's `top_k` leaves cores free for the other's products.
    with ThreadPoolExecutor(2) as pool:
        others = pool.map(run, range(size, rows, size))
        return jax.tree.map(lambda *parts: np.concatenate(parts), first, *others)
