"""Small functions that models of different families share."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import sparse

from jaxrec.base.model import Params, State
from jaxrec.base.query import Query
from jaxrec.blocks import Nonzeros

if TYPE_CHECKING:
    from flax import linen as nn

_STRIP = 256


def apply(module: "nn.Module", params: Params, *inputs: Any, **keywords: Any) -> Any:
    """Runs a module that has parameters and no other variables."""
    return module.apply({"params": params}, *inputs, **keywords)


def squared_weights(params: Params) -> Array:
    """The sum of the squares in every matrix. Biases go free."""
    return jnp.asarray(sum(jnp.sum(leaf**2) for leaf in jax.tree.leaves(params) if leaf.ndim == 2))


def log_odds(rows: sparse.csr_array) -> np.ndarray:
    """`[columns]`, the logit of each column's smoothed frequency."""
    counts = rows.sum(axis=0)
    return np.log((counts + 0.5) / (rows.shape[0] - counts + 0.5)).astype(np.float32)


def degree_normalised(likes: sparse.csr_array) -> sparse.csr_array:
    """Each like over the square root of its user's and of its item's number of likes."""
    users, items = (np.maximum(likes.sum(axis=axis), 1) ** -0.5 for axis in (1, 0))
    return sparse.diags_array(users) @ likes @ sparse.diags_array(items)


def row_keys(key: Array, rows: Nonzeros) -> Array:
    """A key for each row, from its contents, so that a list does not depend on its batch."""
    contents = rows.sum_rows(jnp.where(rows.values != 0, (rows.columns + 1) ** 2, 0))
    return jax.vmap(jax.random.fold_in, (None, 0))(key, contents)


def host_rng(key: Array) -> np.random.Generator:
    """A NumPy generator that follows from a JAX key."""
    return np.random.default_rng(np.asarray(jax.random.key_data(key)))


def popularity_penalties(regularization: float, counts: np.ndarray, power: float) -> np.ndarray:
    """`[items]`, a ridge penalty that grows as a power of each item's count."""
    return regularization * (counts / counts.mean()) ** power


def co_likes(likes: sparse.csr_array) -> float:
    """How many terms the item-item product of the matrix has."""
    return float(np.sum(np.diff(likes.indptr).astype(float) ** 2))


def own_items(query: Query, half_life: float) -> Nonzeros:
    """Each like's number of events, halved for each `half_life` since its latest."""
    assert query.recency
    likes = query.weighted(half_life=half_life)
    return likes.with_values(likes.values * query.recency.events)


def strongest(weights: np.ndarray, neighbours: int) -> State:
    """A table for `times_table` with each row's largest weights, or all for 0 `neighbours`."""
    if not 0 < neighbours < weights.shape[1] / 2:
        return {"weights": weights}
    strips = (-np.abs(weights[start : start + _STRIP]) for start in range(0, len(weights), _STRIP))
    kept = np.vstack(
        [np.argpartition(strip, neighbours)[:, :neighbours].astype(np.int32) for strip in strips]
    )
    return {"neighbours": kept, "weights": np.take_along_axis(weights, kept, axis=1)}


def stored_or_folded(stored: Array, query: Query, fold_in: Callable[[], Array]) -> Array:
    """Each query's vector. `fold_in` runs only if some user is new."""
    vectors, new = stored[query.user], query.user[:, None] < 0
    return jax.lax.cond(new.any(), lambda: jnp.where(new, fold_in(), vectors), lambda: vectors)
