"""Top-k lists for many users, a batch at a time."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Self

import jax
import numpy as np
from jax import Array
from scipy import sparse

from jaxrec.blocks import Block, Nonzeros
from jaxrec.ranking import top_k
from jaxrec.text import Profiles

Scorer = Callable[[Block], Array]
"""Maps a block of queries, whose `side` is their profiles, to `[batch, items]` scores."""

# Bounds the scores held at once, however large the catalogue.
_CELLS_PER_BATCH = 1 << 23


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

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        profiles = self.profiles and self.profiles.take(rows)
        return type(self)(self.users[rows], self.history[rows], self.exclude[rows], profiles)

    def block(self, size: int) -> Block:
        """What the model is shown, on the device and padded to `size` rows."""
        rows = np.minimum(np.arange(size), len(self) - 1)
        numbers, mask, side = jax.device_put(
            (
                self.users[rows].astype(np.int32),
                np.arange(size) < len(self),
                self.profiles and self.profiles.take(rows),
            )
        )
        return Block(numbers, mask, Nonzeros.of(self.history, size), side)


def top_lists(score: Scorer, queries: Queries, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The items and the scores of `top_k` for each query, both `[queries, min(k, items)]`."""
    catalogue = queries.history.shape[1]
    k = min(k, catalogue)
    items, scores = np.empty((len(queries), k), np.int32), np.empty((len(queries), k), np.float32)
    most = np.clip(_CELLS_PER_BATCH // catalogue, 1, 512)
    size = int(min(most, 1 << (len(queries) - 1).bit_length()))
    for start in range(0, len(queries), size):
        rows = slice(start, start + size)
        batch = queries[rows]
        best = _top_allowed(score(batch.block(size)), Nonzeros.of(batch.exclude, size), k)
        items[rows], scores[rows] = (np.asarray(part)[: len(batch)] for part in best)
    return items, scores


@partial(jax.jit, static_argnames="k")
def _top_allowed(scores: Array, exclude: Nonzeros, k: int) -> tuple[Array, Array]:
    return top_k(scores, k, where=exclude.dense == 0)
