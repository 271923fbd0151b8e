"""A set of items for each of some users.

It is a binary CSR matrix, but SciPy takes longer to cut a row from one than a list takes to make.
"""

import dataclasses
from typing import Self

import numpy as np
from scipy import sparse

_LAST_BITS = (1 << 16) - 1


@dataclasses.dataclass(frozen=True)
class ItemSets:
    starts: np.ndarray
    """`[sets + 1]`, where each begins among `items`."""
    items: np.ndarray
    catalogue: int

    @classmethod
    def of(cls, matrix: sparse.csr_array) -> Self:
        return cls(matrix.indptr, matrix.indices, matrix.shape[1])

    @classmethod
    def one(cls, items: np.ndarray, catalogue: int) -> Self:
        return cls(np.array([0, len(items)]), items, catalogue)

    @property
    def matrix(self) -> sparse.csr_array:
        entries = np.ones(len(self.items), np.float32), self.items, self.starts
        return sparse.csr_array(entries, (len(self.starts) - 1, self.catalogue))

    @property
    def lengths(self) -> np.ndarray:
        return self.starts[1:] - self.starts[:-1]

    @property
    def owners(self) -> np.ndarray:
        """The set of each of `items`."""
        return np.arange(len(self.starts) - 1).repeat(self.lengths)

    def entries(self, rows: slice | np.ndarray) -> slice | np.ndarray:
        """Where the items of some sets stand among `items`. A slice must have no step."""
        starts, ends = self.starts[:-1][rows], self.starts[1:][rows]
        if isinstance(rows, slice) and len(starts):
            return slice(starts[0], ends[-1])
        return runs(starts, ends - starts)

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        lengths = self.starts[1:][rows] - self.starts[:-1][rows]
        return type(self)(_starts(lengths), self.items[self.entries(rows)], self.catalogue)

    def keeping(self, entries: np.ndarray) -> Self:
        """With only those of `items` that `entries` marks."""
        return type(self)(_starts(entries)[self.starts], self.items[entries], self.catalogue)

    def count(self, marked: np.ndarray) -> np.ndarray:
        """How many of each set's items are marked, in an array for the whole catalogue."""
        return self.keeping(marked[self.items]).lengths

    def holds(self, items: np.ndarray) -> np.ndarray:
        """Whether each of `[sets, count]` items is in its row's set. No set holds -1."""
        # Few items share their last bits with any that is held, so few need looking up.
        in_any = np.zeros(_LAST_BITS + 1, bool)
        in_any[self.items & _LAST_BITS] = True
        rows, columns = (held := in_any[items & _LAST_BITS]).nonzero()
        if len(rows):
            own = np.sort(self.owners * (self.catalogue + 1) + self.items)
            asked = rows * (self.catalogue + 1) + items[rows, columns]
            held[rows, columns] = own.take(own.searchsorted(asked), mode="clip") == asked
        return held


def runs(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The numbers from each start on, as many as its length."""
    return np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())


def _starts(lengths: np.ndarray) -> np.ndarray:
    starts = np.zeros(len(lengths) + 1, int)
    lengths.cumsum(out=starts[1:])
    return starts
