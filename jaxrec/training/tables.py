"""Embedding tables, of which a step reads and updates only some rows, by row-wise Adagrad.

Adam keeps two numbers for each weight and moves every weight in every step. This keeps one number
for each row, and leaves alone the rows that a batch does not name.

A row that a batch names several times adds each gradient's square, where Optax would square their
sum. That ranks as well, and needs no search for the repeats.
"""

from collections.abc import Iterable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxrec.base.paths import flattened, nested

# Without it, the first faint gradient of a sampled negative would move its row a whole step.
_START = 1e-7

Tables = dict[str, Any]
"""By their paths among the parameters, such as `decoder/output/bias`."""


def separated(params: Any, paths: Iterable[str]) -> tuple[Any, Tables]:
    """The parameters without the tables, and the tables."""
    if not paths:
        return params, {}
    flat = flattened(params)
    tables = {path: flat.pop(path) for path in paths}
    return nested(flat), tables


def joined(params: Any, tables: Tables) -> Any:
    """The inverse of `separated`."""
    if not tables:
        return params
    flat = flattened(params)
    return nested(flat | tables)


def gathered(tables: Tables, rows: Tables) -> Tables:
    """For each array of row numbers that `rows` has for a table, those rows of it."""
    return {path: jax.tree.map(tables[path].__getitem__, numbers) for path, numbers in rows.items()}


def adagrad(
    table: Array, squares: Array, rows: Any, grads: Any, rate: float
) -> tuple[Array, Array]:
    """One step on the gathered rows. `squares`, `[rows]`, sums their mean squared gradients."""
    pieces = list(zip(jax.tree.leaves(rows), jax.tree.leaves(grads), strict=True))
    for numbers, grad in pieces:
        squares = squares.at[numbers].add(jnp.mean(grad**2, range(numbers.ndim, grad.ndim)))
    for numbers, grad in pieces:
        size = rate * jax.lax.rsqrt(squares[numbers] + _START)
        table = table.at[numbers].add(-jnp.expand_dims(size, range(numbers.ndim, grad.ndim)) * grad)
    return table, squares
