"""The solver of `ials`: every row's weighted least squares, batched on the device.

One side is solved at a time, in a basis where the other's regularised Gram matrix is the identity.
A row's system is then the identity plus a term for its own likes, which a few steps of conjugate
gradients solve.
"""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import sparse

from jaxrec.data.item_sets import runs

_PIECE = 4
# A block's gathered vectors stay in a CPU's cache. An accelerator needs far more to be kept busy.
_PIECES_ON_CPU, _PIECES_ON_ACCELERATOR = 512, 1 << 16


class Pieces(NamedTuple):
    """Rows of any lengths, cut into pieces of one length and padded with zero values."""

    rows: Array
    """`[pieces]`, in order."""
    columns: Array
    """`[pieces, length]`, as are the values."""
    values: Array


class Blocks(NamedTuple):
    """A matrix's rows that have any likes, in blocks of one shape along a leading axis."""

    numbers: Array
    """`[blocks, rows]`; past the last row at the padding."""
    pieces: Pieces
    filled: Array
    """The number of blocks that are not padding."""

    @classmethod
    def of(cls, matrix: sparse.csr_array) -> Self:
        lengths = np.diff(matrix.indptr)
        order = np.random.default_rng(0).permutation(np.flatnonzero(lengths))
        counts = -(-lengths[order] // _PIECE)
        ends = np.append(0, np.cumsum(counts))
        usual = _PIECES_ON_CPU if jax.default_backend() == "cpu" else _PIECES_ON_ACCELERATOR
        capacity = _power_of_two(max(min(usual, ends[-1]), counts.max()))
        height = min(capacity, _power_of_two(capacity / counts.mean()))
        firsts = [0]
        while (first := firsts[-1]) < len(order):
            fitting = np.searchsorted(ends, ends[first] + capacity, "right") - 1
            firsts.append(min(int(fitting), first + height))

        # Similar matrices get the same number of blocks, and so share a compiled program.
        count = _power_of_two(len(firsts) - 1)
        block = np.repeat(np.arange(len(firsts) - 1), np.diff(firsts))
        start = np.array(firsts)[block]
        row, piece = np.arange(len(order)) - start, block * capacity + ends[:-1] - ends[start]
        numbers = np.full((count, height), len(lengths), np.int32)
        numbers[block, row] = order
        rows = np.full(count * capacity, height - 1, np.int32)
        rows[runs(piece, counts)] = np.repeat(row, counts)
        places, shuffled = runs(piece * _PIECE, lengths[order]), matrix[order]
        columns, values = (np.zeros((count, capacity, _PIECE), t) for t in (np.int32, np.float32))
        columns.ravel()[places], values.ravel()[places] = shuffled.indices, shuffled.data
        pieces = Pieces(*jax.device_put((rows.reshape(count, capacity), columns, values)))
        return cls(jax.device_put(numbers), pieces, jax.device_put(len(firsts) - 1))


class Factors(NamedTuple):
    """Both sides' vectors, in any basis that keeps their dot products."""

    own: Array
    other: Array
    own_back: Array
    """Takes `own` back to the basis in which weights are penalised."""
    other_back: Array
    """Likewise for `other`."""

    def swapped(self) -> Self:
        return type(self)(self.other, self.own, self.other_back, self.own_back)


@jax.jit
@jax.default_matmul_precision("highest")
def sweep(
    blocks: Blocks,
    factors: Factors,
    regularization: float,
    confidence: float,
    steps: int,
    relaxation: float = 1,
) -> Factors:
    """Moves each row of `own` by `relaxation` times as far as so many `steps` would take it.

    Both sides stay in the basis that it solves in, as going back would cost another product.
    """
    own, other, own_back, other_back = factors
    root = jnp.linalg.cholesky(other.T @ other + regularization * own_back @ own_back.T)
    back = jax.scipy.linalg.solve_triangular(root, jnp.eye(len(root), dtype=root.dtype), lower=True)
    own, other = own @ root, other @ back.T

    def solve(block: Array, solved: Array) -> Array:
        numbers, pieces = jax.tree.map(lambda part: part[block], blocks[:2])
        vectors = own[numbers]
        vectors += relaxation * (refine(pieces, vectors, other, confidence, steps) - vectors)
        return solved.at[numbers].set(vectors, mode="drop")

    solved = jax.lax.fori_loop(0, blocks.filled, solve, jnp.zeros_like(own))
    return Factors(solved, other, back @ own_back, root.T @ other_back)


def refine(likes: Pieces, start: Array, other: Array, confidence: float, steps: int) -> Array:
    """Conjugate gradients on each row's  u + sum_likes (c - 1) (u.v) v = sum_likes c v."""
    liked, extra = (
        other.at[likes.columns].get(mode="promise_in_bounds", wrap_negative_indices=False),
        (confidence - 1) * likes.values,
    )

    def excess(vectors: Array, target: Array | float) -> Array:
        weights = extra * jnp.einsum("pld,pd->pl", liked, vectors[likes.rows]) - target
        sums = sum(weights[:, n, None] * liked[:, n] for n in range(liked.shape[1]))
        return vectors.at[likes.rows].add(sums, indices_are_sorted=True)

    def step(_: int, carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        vectors, residual, direction = carry
        image, error = excess(direction, 0), _dots(residual, residual)
        length = error / (_dots(direction, image) + 1e-20)
        residual -= length * image
        turn = _dots(residual, residual) / (error + 1e-20)
        return vectors + length * direction, residual, residual + turn * direction

    residual = -excess(start, confidence * likes.values)
    return jax.lax.fori_loop(0, steps, step, (start, residual, residual))[0]


def _dots(left: Array, right: Array) -> Array:
    return jnp.sum(left * right, axis=1, keepdims=True)


def _power_of_two(least: float) -> int:
    return 1 << (int(np.ceil(least)) - 1).bit_length()
