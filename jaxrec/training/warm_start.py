"""Starting from a fitted model's weights, when there are more users and more items."""

import jax
import numpy as np
from scipy import sparse

from jaxrec.base.model import Params
from jaxrec.base.paths import flattened, nested
from jaxrec.errors import InputError


def warm_start(
    earlier: Params, shapes: Params, shape: tuple[int, int], likes: sparse.csr_array
) -> Params | None:
    """The `earlier` weights, grown to `shapes`; None if some are lacking.

    `shape` is that of the earlier data, and `likes` are those of now.
    """
    if not (isinstance(earlier, dict) and isinstance(shapes, dict)):
        return None
    old, new = (flattened(params) for params in (earlier, shapes))
    if any(path.endswith("axes") for path in old.keys() - new.keys()):
        raise lost_priors()
    if not new.keys() <= old.keys():
        return None
    growths = {(shape[0], likes.shape[0]): likes, (shape[1], likes.shape[1]): likes.T.tocsr()}
    for path, leaf in new.items():
        if not hasattr(leaf, "shape") or np.ndim(old[path]) != leaf.ndim:
            return None
        grown = np.array(old[path])
        for axis, sizes in enumerate(zip(grown.shape, leaf.shape, strict=True)):
            if sizes[0] != sizes[1]:
                if sizes not in growths:
                    return None
                grown = _with_new_rows(grown, axis, growths[sizes])
        new[path] = grown
    return jax.device_put(nested(new))


def lost_priors() -> InputError:
    return InputError(
        "This model was trained with priors that its folder does not keep, so it cannot be "
        "updated. Fit it again on all the events."
    )


def _with_new_rows(old: np.ndarray, axis: int, rows: sparse.csr_array) -> np.ndarray:
    """A new item's vector is the mean of those that are liked with it, and a user's likewise."""
    old, count = np.moveaxis(old, axis, 0), old.shape[axis]
    if old.ndim == 2:
        others = rows[:count].T
        means = (others @ old) / np.maximum(others.sum(axis=1), 1)[:, None]
        # As if one more liker were the average one.
        new = (rows[count:] @ means + old.mean(axis=0)) / (rows[count:].sum(axis=1)[:, None] + 1)
    else:  # A bias stands for popularity, which an item does not share with its neighbours.
        new = np.broadcast_to(np.median(old, axis=0), (rows.shape[0] - count, *old.shape[1:]))
    return np.moveaxis(np.concatenate([old, new.astype(old.dtype)]), 0, axis)
