"""A table of users or of items as the numbers that models learn from.

The terms and their weights come from the table alone. Likes decide only how much each column of
an item table counts, and they are those of the one `Interactions` that is given.
"""

import dataclasses
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from jaxrec.attributes.columns import ColumnFeatures, fit_columns
from jaxrec.data.ids import Ids
from jaxrec.data.interactions import Interactions
from jaxrec.data.side_tables import SideTable
from jaxrec.data.spectrum import leading_vectors, unit_rows
from jaxrec.data.timeline import positions_within
from jaxrec.schema.column import Typed

_AXES, _PRIOR_WIDTH = 256, 128
_FEWEST_SHARING = 0.25
_PAIRS, _RIDGE_PENALTY = 40_000, 3.0
# In standard deviations, how much more alike a useful column makes two items of one user, or two
# users of one item.
_LEAST_EFFECT = {"item": 0.06, "user": 0.03}


@dataclasses.dataclass(frozen=True, eq=False)
class TableEncoder:
    """The columns, and the main directions of their joined features."""

    columns: list[ColumnFeatures]
    axes: np.ndarray
    """`[features, axes]`."""
    powers: np.ndarray
    """`[axes]`, the sum of squares along each."""

    @property
    def names(self) -> set[str]:
        """The columns of the table that it reads."""
        return {name for column in self.columns for name in column.names}

    def encode(self, table: Mapping[str, Typed], height: int) -> "Attributes":
        parts = [column.encode(table, height) for column in self.columns]
        return Attributes(self, _joined(self.columns, parts))

    def aligned(self, table: SideTable, ids: Ids) -> "Attributes":
        """A row for each of `ids`, of zeros if the table lacks it."""
        rows = self.encode(table.columns, len(table.ids)).rows
        return Attributes(self, _aligned(rows, table.ids.find(ids)))

    def to_parts(self) -> tuple[list[Any], dict[str, np.ndarray]]:
        """What goes in a manifest, and the arrays."""
        return [c._asdict() for c in self.columns], {"axes": self.axes, "powers": self.powers}

    @classmethod
    def from_parts(cls, columns: list[Any], arrays: dict[str, np.ndarray]) -> Self:
        return cls([ColumnFeatures(**column) for column in columns], **arrays)


@dataclasses.dataclass(frozen=True, eq=False)
class Attributes:
    """The features of each user or each item."""

    encoder: TableEncoder
    rows: sparse.csr_array
    """Of at most unit length."""
    is_telling: bool = True
    """False if the likes show that no column says anything about taste."""

    @cached_property
    def dense(self) -> np.ndarray:
        """`[rows, width]`, what a prior is learned from. A row of zeros says nothing."""
        axes, powers = self.encoder.axes[:, :_PRIOR_WIDTH], self.encoder.powers[:_PRIOR_WIDTH]
        return unit_rows(self.rows @ axes * (powers + 1e-6) ** -0.25)

    def filled_in(self, weights: np.ndarray, is_liked: np.ndarray) -> np.ndarray:
        """`weights`, with a regression on the features for the rows that have some and no like."""
        if not (is_new := ~is_liked & self.dense.any(axis=1)).any():
            return weights
        # A large constant gives an intercept that is all but free of the penalty.
        inputs, weights = np.pad(self.dense, ((0, 0), (0, 1)), constant_values=10), weights.copy()
        gram = inputs[is_liked].T @ inputs[is_liked] + _RIDGE_PENALTY * np.eye(inputs.shape[1])
        weights[is_new] = inputs[is_new] @ np.linalg.solve(
            gram, inputs[is_liked].T @ weights[is_liked]
        )
        return weights


def strongest_terms(rows: sparse.csr_array, most: int) -> sparse.csr_array:
    """Each row's `most` largest entries."""
    if np.diff(rows.indptr).max(initial=0) <= most:
        return rows
    entries = rows.tocoo()
    kept = positions_within(entries.row, -abs(entries.data)) < most
    return sparse.csr_array(
        (entries.data[kept], (entries.row[kept], entries.col[kept])), rows.shape
    )


def attributes_of(data: Interactions, role: str) -> Attributes | None:
    """Those of the users or of the items, if they have a table with any usable column."""
    table, ids = getattr(data, f"{role}_table"), getattr(data, f"{role}_ids")
    if table is None:
        return None
    return data.derived(("attributes", role), lambda: _fit(table, ids, data.likes, role))


def _fit(table: SideTable, ids: Ids, likes: sparse.csr_array, role: str) -> Attributes | None:
    columns, of_items = fit_columns(table.columns), role == "item"
    parts = [column.encode(table.columns, len(table.ids)) for column in columns]
    if not of_items:
        shared = [
            n
            for n, (c, p) in enumerate(zip(columns, parts, strict=True))
            if not _is_personal(table, c, p)
        ]
        columns, parts = [columns[n] for n in shared], [parts[n] for n in shared]
    if not columns:
        return None
    places = table.ids.find(ids)
    parts = [_aligned(part, places) for part in parts]
    effects = _effects(parts, likes if of_items else likes.T.tocsr(), _LEAST_EFFECT[role])
    # A user's features must mean the same to every model that is asked about them.
    weights = effects if of_items and effects.any() else np.ones(len(columns))
    kept = np.flatnonzero(weights)
    columns = [columns[n]._replace(weight=float(weights[n] / weights.sum())) for n in kept]
    rows = _joined(columns, [parts[n] for n in kept])
    if not (liked := rows[np.unique(likes.indices)] if of_items else rows).nnz:
        return None
    axes = leading_vectors(liked, _AXES, np.random.default_rng(0))
    powers = np.sum((liked @ axes) ** 2, axis=0)
    encoder = TableEncoder(columns, axes[:, powers > 0], powers[powers > 0])
    return Attributes(encoder, rows, bool(effects.any()))


def _is_personal(table: SideTable, column: ColumnFeatures, rows: sparse.csr_array) -> bool:
    """Whether a user's cell is nearly always theirs alone, as an address is, and shares no term."""
    filled = table.columns[column.names[0]].is_filled.sum()
    return np.count_nonzero(np.diff(rows.indptr)) < _FEWEST_SHARING * filled


def _effects(parts: list[sparse.csr_array], likes: sparse.csr_array, least: float) -> np.ndarray:
    """For each column, how much more alike it finds two likes of one user than of two users.

    It is 0 only if the likes are enough to show that the effect is too small to be of use.
    """
    rng, users = np.random.default_rng(0), likes.tocoo().row
    first = rng.permutation(likes.nnz)[:_PAIRS]
    second = rng.integers(likes.indptr[users[first]], likes.indptr[users[first] + 1])
    left, right = (likes.indices[each[first != second]] for each in (first, second))
    strangers = rng.permutation(right)
    if not (apart := strangers != left).any():
        return np.ones(len(parts))
    effects = np.zeros(len(parts))
    for number, rows in enumerate(parts):
        together, by_chance = (
            rows[left].multiply(rows[others]).sum(axis=1) for others in (right, strangers)
        )
        spread = np.sqrt((together.var() + by_chance[apart].var()) / 2)
        effects[number] = (together.mean() - by_chance[apart].mean()) / (spread + 1e-9)
    doubt = 2 * np.sqrt(2 / len(left))
    return np.where(effects + doubt > least, np.maximum(effects, 0), 0)


def _joined(columns: list[ColumnFeatures], parts: list[sparse.csr_array]) -> sparse.csr_array:
    scaled = [column.weight**0.5 * part for column, part in zip(columns, parts, strict=True)]
    return sparse.hstack(scaled, "csr", np.float32)


def _aligned(rows: sparse.csr_array, places: np.ndarray) -> sparse.csr_array:
    """Some rows, and one of zeros for each -1."""
    return sparse.vstack([rows, sparse.csr_array((1, rows.shape[1]))], "csr", np.float32)[places]
