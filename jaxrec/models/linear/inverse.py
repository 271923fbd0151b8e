"""The inverse of a Gram matrix, and its product with another."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy import linalg, sparse

_STRIP, _CACHED_STRIP = 256, 64
# An inverse takes under half the work of a solve, and pays if its product is then cheap.
_SPARSE_BELOW = 0.02


def positive_inverse(matrix: np.ndarray) -> np.ndarray:
    """Inverts a positive definite matrix in Fortran order, in its own memory.

    LAPACK needs under half the work of JAX's solve against the identity. `scipy.linalg.inv` would
    copy the matrix in some releases.
    """
    factor, invert = linalg.get_lapack_funcs(("potrf", "potri"), (matrix,))
    root, failed = factor(matrix, lower=True, overwrite_a=True, clean=False)
    if failed:
        raise linalg.LinAlgError
    inverse, _ = invert(root, lower=True, overwrite_c=True)
    for start in range(0, len(inverse), _STRIP):  # Only the lower triangle has been filled.
        end = start + _STRIP
        corner = inverse[start:end, start:end]
        corner[:] = np.tril(corner) + np.tril(corner, -1).T
        inverse[start:end, end:] = inverse[end:, start:end].T
    return inverse.T


def positive_solve(matrix: np.ndarray, right: np.ndarray) -> np.ndarray:
    """That inverse times a square matrix in Fortran order. Both are overwritten."""
    if np.count_nonzero(right) > _SPARSE_BELOW * right.size:
        root = linalg.cho_factor(matrix, lower=True, overwrite_a=True, check_finite=False)
        return linalg.cho_solve(root, right, overwrite_b=True, check_finite=False)
    columns, rows = sparse.csr_array(right.T), positive_inverse(matrix)

    def multiply(start: int) -> None:
        strip = rows[start : start + _CACHED_STRIP]
        strip[:] = (columns @ strip.T).T

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(multiply, range(0, len(rows), _CACHED_STRIP)))
    return rows
