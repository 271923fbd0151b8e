"""The inverse of a Gram matrix."""

import numpy as np
from scipy import linalg

_STRIP = 256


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
