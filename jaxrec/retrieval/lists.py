"""Top-k lists for many users, a batch at a time."""

import dataclasses
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

import jax
import numpy as np
from jax import Array
from scipy import sparse

from jaxrec.blocks import Block, Nonzeros
from jaxrec.ranking import top_k
from jaxrec.text.profiles import Profiles

Scorer = Callable[[Block], Array]
"""Maps a block of queries, whose `side` is their profiles, to `[batch, items]` scores."""

# Bounds the scores held at once, however large the catalogue.
_CELLS_PER_BATCH = 1 << 23
# On a CPU, the memory of a larger batch is mapped afresh each time, which costs a third more.
_MOST_QUERIES = 256


@dataclasses.dataclass(frozen=True)
class Queries:
    """The users to rank for, one a row."""

    users: np.ndarray
    """Each row's user number in the model, or -1 for a user it has not seen."""
    history: sparse.csr_array
    """The liked items that the model is shown."""
    exclude: sparse.csr_array
    """The items that must not be ranked."""
    profiles: Profiles | None = None
    """What their text says, for a model that reads it."""

    def __len__(self) -> int:
        return len(self.users)

    @property
    def has_words(self) -> np.ndarray:
        return self.profiles.reviews > 0 if self.profiles else np.zeros(len(self), bool)

    @property
    def blank(self) -> np.ndarray:
        """Which users have neither a like nor a word that the model knows."""
        return (np.diff(self.history.indptr) == 0) & ~self.has_words

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        profiles = self.profiles and self.profiles.take(rows)
        return type(self)(self.users[rows], self.history[rows], self.exclude[rows], profiles)

    def block(self, size: int, least_entries: float = 0) -> Block:
        """What the model is shown, on the device and padded to `size` rows."""
        rows = np.minimum(np.arange(size), len(self) - 1)
        numbers, mask, side = jax.device_put(
            (
                self.users[rows].astype(np.int32),
                np.arange(size) < len(self),
                self.profiles and self.profiles.take(rows),
            )
        )
        return Block(numbers, mask, _padded(self.history, size, least_entries), side)


def top_lists(
    score: Scorer, queries: Queries, k: int, allowed: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The items and the scores of `top_k` for each query, both `[queries, min(k, items)]`.

    `allowed`, `[items]`, marks the only items that any list may hold.
    """
    catalogue = queries.history.shape[1]
    k, where = min(k, catalogue), jax.device_put(allowed)

    def best(block: Block, exclude: Nonzeros) -> tuple[Array, Array]:
        return _top_allowed(score(block), exclude, where, k)

    if not len(queries):
        return np.empty((0, k), np.int32), np.empty((0, k), np.float32)
    return in_batches(best, queries, catalogue)


def in_batches(compute: Callable[[Block, Nonzeros], Any], queries: Queries, cells: int) -> Any:
    """Joins the arrays that `compute` gives for each block of queries and its exclusions.

    `cells` is how many numbers it holds for one query, which bounds the size of a block.
    """
    most = np.clip(_CELLS_PER_BATCH // cells, 1, _MOST_QUERIES)
    size = int(min(most, 1 << (len(queries) - 1).bit_length()))
    starts = np.arange(0, len(queries), size)
    # Each capacity is compiled for, so all but the heaviest batches share one.
    usual = np.quantile(np.add.reduceat(np.diff(queries.history.indptr), starts), 0.9)

    def run(start: int) -> Any:
        batch = queries[start : start + size]
        block, exclude = batch.block(size, usual), _padded(batch.exclude, size, usual)
        return jax.tree.map(lambda part: np.asarray(part)[: len(batch)], compute(block, exclude))

    first = run(0)  # Alone, so that it is compiled once.
    # On a CPU, one batch's `top_k` leaves cores free for the other's products.
    with ThreadPoolExecutor(2) as pool:
        return jax.tree.map(lambda *parts: np.concatenate(parts), first, *pool.map(run, starts[1:]))


def _padded(matrix: sparse.csr_array, height: int, least: float) -> Nonzeros:
    return Nonzeros.of(matrix, height, 1 << int(max(matrix.nnz, least, 255)).bit_length())


@jax.jit(static_argnames="k")
def _top_allowed(
    scores: Array, exclude: Nonzeros, allowed: Array | None, k: int
) -> tuple[Array, Array]:
    return top_k(exclude.mask_seen(scores), k, where=allowed)
