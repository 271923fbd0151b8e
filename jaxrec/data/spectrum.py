"""Vectors for the columns of a sparse matrix, by subspace iteration (Halko et al., 2011).

It orthogonalises through small Gram matrices, so its large operations are all products. That is
accurate enough for singular values within a thousandth of the largest.
"""

import numpy as np
from scipy import sparse

_ITERATIONS, _SPARE = 5, 10
_NEGLIGIBLE = 1e-6


def leading_vectors(matrix: sparse.csr_array, count: int, rng: np.random.Generator) -> np.ndarray:
    """`[columns, count]`, the right singular vectors in order. Those past the rank are zero."""
    matrix = matrix.astype("f4")
    transposed, width = matrix.T.tocsr(), min(count + _SPARE, *matrix.shape)
    basis = rng.standard_normal((matrix.shape[1], width), np.float32)
    for _ in range(_ITERATIONS):
        basis = transposed @ (matrix @ basis)
        powers, axes = _principal(basis)
        basis = basis @ (axes / np.sqrt(np.maximum(powers, 1e-30)))
    return basis @ _principal(matrix @ basis)[1][:, :count]


def _principal(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    powers, axes = np.linalg.eigh(columns.T @ columns)
    return powers[::-1], (axes * (powers > _NEGLIGIBLE * powers[-1]))[:, ::-1]


def smoothed_vectors(
    likes: sparse.csr_array, width: int, rounds: int, rng: np.random.Generator
) -> np.ndarray:
    """`[items, width]` of unit length: random vectors, averaged over those liked with each item.

    Unlike singular vectors, they keep apart many more tastes than they have entries.
    """
    vectors = rng.standard_normal((likes.shape[1], width), np.float32)
    by_item, lengths = likes.T.tocsr(), np.maximum(likes.sum(axis=1), 1)[:, None]
    for _ in range(rounds):
        # The first term keeps a direction for an item that has no like.
        vectors = unit_rows(1e-3 * vectors + by_item @ (likes @ vectors / lengths))
        vectors -= vectors.mean(axis=0)
        powers, axes = _principal(vectors)  # Evened out, so that no few directions take over.
        vectors = unit_rows(vectors @ (axes / np.sqrt(abs(powers) + 1e-3 * powers.mean() + 1e-12)))
    return vectors


def unit_rows(rows: np.ndarray) -> np.ndarray:
    """Each at a length of 1, or 0 if it was."""
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)
