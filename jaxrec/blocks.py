"""Blocks of a sparse host matrix, on the device and in fixed shapes.

Only a block's non-zeros are sent to the device, where `dense` spreads them out, so the matrix is
never dense as a whole. Every block of an iterator has the same shapes, whatever the epoch, and a
mask marks the padding: a jitted step compiles once, and no row is dropped.
"""

import dataclasses
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import sparse

__all__ = ["Block", "JointBlock", "Nonzeros", "item_blocks", "joint_blocks", "user_blocks"]

Form = Literal["auto", "sparse", "dense"]
# On a CPU, gathering a weight row for each non-zero beats a dense product below this density.
_SPARSE_BELOW = 0.01
# Padding a block this small costs less than compiling for its exact size.
_ROUNDED_BELOW = 1 << 13


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Nonzeros:
    """The entries of a matrix in row order, padded to a fixed number with zero values."""

    rows: Array
    columns: Array
    values: Array
    shape: tuple[int, int] = dataclasses.field(metadata={"static": True})
    form: Form = dataclasses.field(default="auto", metadata={"static": True})
    """How to compute with it. The results are the same."""
    sharding: jax.NamedSharding | None = dataclasses.field(default=None, metadata={"static": True})
    """How the rows of those results are split among devices, if they are."""

    @classmethod
    def of(cls, matrix: sparse.csr_array, height: int, capacity: int | None = None) -> Self:
        """Sends `matrix` to the device, padded to `height` rows and `capacity` entries.

        The default capacity is the next power of two, so that few shapes are ever compiled.
        """
        return jax.device_put(cls.on_host(matrix, height, capacity))

    @classmethod
    def on_host(cls, matrix: sparse.csr_array, height: int, capacity: int | None = None) -> Self:
        """`of`, in NumPy arrays."""
        if capacity is None:
            capacity = max(256, 1 << matrix.nnz.bit_length())
        rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
        return cls.padded(rows, matrix.indices, matrix.data, (height, matrix.shape[1]), capacity)

    @classmethod
    def padded(
        cls, rows: Any, columns: Any, values: Any, shape: tuple[int, int], capacity: int
    ) -> Self:
        """From entries in row order, in NumPy arrays."""
        places: Any = np.zeros((2, capacity), np.int32)
        filled: Any = np.zeros(capacity, np.float32)
        count = len(rows)
        places[0, :count], places[0, count:], places[1, :count] = rows, shape[0] - 1, columns
        filled[:count] = values
        return cls(places[0], places[1], filled, shape)

    @property
    def dense(self) -> Array:
        """The matrix with its zeros filled in."""
        zeros = jnp.zeros(self.shape, self.values.dtype)
        return self._split(zeros.at[self.rows, self.columns].add(self.values))

    @property
    def reads_densely(self) -> bool:
        """Whether `form` says so, or else whether that suits the device and the density."""
        if self.form != "auto":
            return self.form == "dense"
        density = len(self.values) / (self.shape[0] * self.shape[1])
        # A TPU has hardware for products, but gathers and scatters slowly.
        return density > _SPARSE_BELOW or jax.default_backend() == "tpu"

    @property
    def inputs(self) -> int:
        """The number of rows in a matrix that it can multiply."""
        return self.shape[1]

    def __matmul__(self, matrix: Array) -> Array:
        """The product with a dense matrix, from the non-zeros alone where that is faster."""
        if self.reads_densely:
            return self.dense.astype(matrix.dtype) @ matrix
        return self.sum_rows(self.values[:, None] * matrix[self.columns])

    def mask_seen(self, scores: Array) -> Array:
        """`scores`, of the same shape, with minus infinity at the non-zeros."""
        return scores.at[self.rows, self.columns].add(jnp.where(self.values != 0, -jnp.inf, 0))

    def with_values(self, values: Array) -> Self:
        """The same positions holding other values, which must be zero at the padding."""
        return dataclasses.replace(self, values=values)

    def sum_rows(self, entries: Array) -> Array:
        """Sums `entries`, `[capacity, ...]`, within each row, to `[rows, ...]`."""
        sums = jax.ops.segment_sum(entries, self.rows, self.shape[0], indices_are_sorted=True)
        return self._split(sums)

    def _split(self, rows: Array) -> Array:
        return jax.lax.with_sharding_constraint(rows, self.sharding) if self.sharding else rows


class Block(NamedTuple):
    """Whole rows of a matrix: users across all items, or items across all users."""

    numbers: Array
    """`[size]`, the number of each row in the matrix; 0 at the padding."""
    mask: Array
    """`[size]`, false at the padding."""
    nonzeros: Nonzeros
    side: Any = None
    """Arrays of anything else that a model knows about the rows. The iterators leave it empty."""
    attributes: Any = None
    """`[size, width]`, the rows' features from a table, if any. They leave this empty too."""
    described: Any = None
    """The features of some of the columns, for a model that has priors on those."""

    @property
    def dense(self) -> Array:
        """`[size, width]`, zero at the padding."""
        return self.nonzeros.dense

    @property
    def lengths(self) -> Array:
        """`[size]`, the sum of each row."""
        return self.nonzeros.sum_rows(self.nonzeros.values)


class JointBlock(NamedTuple):
    """A block of users, a block of items, and the cells where they cross."""

    users: Block
    items: Block

    @property
    def mask(self) -> Array:
        """`[users, items]`, false at the padding."""
        return self.users.mask[:, None] & self.items.mask

    @property
    def nonzeros(self) -> Nonzeros:
        """The entries of the crossing, numbered within the block."""
        entries, size = self.users.nonzeros, len(self.items.numbers)
        places = jnp.where(self.items.mask, jnp.arange(size), -1)
        place_of_item = jnp.full(entries.shape[1], -1).at[self.items.numbers].max(places)
        columns = place_of_item[entries.columns]
        values = jnp.where(columns >= 0, entries.values, 0)
        return dataclasses.replace(
            entries, columns=jnp.maximum(columns, 0), values=values, shape=(entries.shape[0], size)
        )

    @property
    def dense(self) -> Array:
        """`[users, items]`, zero at the padding."""
        return self.nonzeros.dense


def user_blocks(
    matrix: sparse.sparray,
    size: int,
    rng: np.random.Generator | None = None,
    *,
    rounded: bool = False,
    on_host: bool = False,
) -> Iterator[Block]:
    """Yields every row of a users x items matrix once, `size` at a time.

    Examples:
        >>> [block.mask.tolist() for block in user_blocks(sparse.eye_array(3), size=2)]
        [[True, True], [True, False]]

    Args:
        matrix: any SciPy sparse matrix.
        size: the rows in a block, padding included.
        rng: shuffles the rows, which otherwise come in order.
        rounded: pads small shuffled blocks further, so that similar matrices give the same shapes.
        on_host: yields NumPy arrays, so that many blocks can be sent to the device at once.
    """
    rows = _Rows(matrix, size, rng, rounded)
    blocks = map(rows.block, range(len(rows)))
    return blocks if on_host else map(jax.device_put, blocks)


def item_blocks(
    matrix: sparse.sparray, size: int, rng: np.random.Generator | None = None
) -> Iterator[Block]:
    """Yields every column of a users x items matrix once, as blocks of `[size, users]`."""
    return user_blocks(matrix.T, size, rng)


def joint_blocks(
    matrix: sparse.sparray,
    users: int,
    items: int,
    rng: np.random.Generator | None = None,
    *,
    every_cell: bool = True,
    rounded: bool = False,
    on_host: bool = False,
) -> Iterator[JointBlock]:
    """Cuts a matrix into a grid of `users` x `items` blocks and yields them, diagonal by diagonal.

    A diagonal holds every user and every item, so both are visited evenly throughout.

    Examples:
        >>> sum(int(block.mask.sum()) for block in joint_blocks(sparse.eye_array(3), 2, 2))
        9

    Args:
        matrix: any SciPy sparse matrix, users x items.
        users: the users in a block, padding included.
        items: the items in a block, padding included.
        rng: shuffles the users and the items, which otherwise come in order.
        every_cell: if false, stops after the first diagonal.
        rounded: as in `user_blocks`.
        on_host: likewise.
    """
    rows, columns = _Rows(matrix, users, rng, rounded), _Rows(matrix.T, items, rng, rounded)
    shorter, longer = sorted([len(rows), len(columns)])
    for shift in range(shorter if every_cell else 1):
        for step in range(longer):
            row, column = (step, step + shift) if len(rows) == longer else (step + shift, step)
            block = JointBlock(rows.block(row % len(rows)), columns.block(column % len(columns)))
            yield block if on_host else jax.device_put(block)


class _Rows:
    """One epoch's division of a matrix's rows into blocks."""

    def __init__(
        self, matrix: sparse.sparray, size: int, rng: np.random.Generator | None, rounded: bool
    ) -> None:
        if size < 1:
            raise ValueError(f"A block must hold at least one row, not {size}.")
        self._matrix, self._size = sparse.csr_array(matrix), size
        lengths = np.diff(self._matrix.indptr)
        count = -(-len(lengths) // size)
        if rng is None:
            self._groups = np.split(np.arange(len(lengths)), size * np.arange(1, count))
            self._capacity = max(lengths[group].sum() for group in self._groups)
            return
        # Rows are dealt like cards, longest first and each round in a fresh order. Any block then
        # has about the same number of non-zeros, within a bound that holds for every shuffle.
        by_length = np.lexsort((rng.random(len(lengths)), -lengths))
        padded = np.pad(by_length, (0, count * size - len(lengths)), constant_values=-1)
        hands = rng.permuted(padded.reshape(size, count), axis=1).T
        self._groups = [hand[hand >= 0] for hand in hands]
        self._capacity = int(lengths[by_length[::count]].sum())
        if rounded and self._capacity < _ROUNDED_BELOW:
            self._capacity = 1 << self._capacity.bit_length()

    def __len__(self) -> int:
        return len(self._groups)

    def block(self, number: int) -> Block:
        group = self._groups[number]
        numbers: Any = np.pad(group.astype(np.int32), (0, self._size - len(group)))
        mask: Any = np.arange(self._size) < len(group)
        nonzeros = Nonzeros.on_host(self._matrix[group], self._size, max(1, int(self._capacity)))
        return Block(numbers, mask, nonzeros)


def set_cells(array: Array, rows: Array, columns: Array, values: Any, where: Array) -> Array:
    """`array.at[rows, columns].set(values)` for the cells that `where` marks."""
    # The others go past the last row. Past the last column, a GPU can put them in the next row.
    rows, columns = jnp.where(where, rows, len(array)), jnp.where(where, columns, 0)
    return array.at[rows, columns].set(values, mode="drop")
