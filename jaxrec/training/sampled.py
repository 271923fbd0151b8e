"""Batches for sampled steps, whose cost does not grow with the catalogue.

A step scores a block of rows densely against a sample of the columns, and each row against its own
non-zeros. It is given only the weights of those columns.
"""

import dataclasses
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrec.blocks import Nonzeros, set_cells

_POPULARITY_POWER = 0.5


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, kw_only=True)
class SampledNonzeros(Nonzeros):
    """A block's entries, with a sample of the columns. It multiplies weights that are gathered."""

    sample: Array
    """`[size]`, distinct columns."""
    inclusion: Array
    """`[size]`, the chance that each had of being drawn."""
    places: Array
    """`[capacity]`, where each entry's column stands in the sample; `size` if it is not there."""

    @property
    def inputs(self) -> int:
        return len(self.values)

    def __matmul__(self, matrix: Array) -> Array:
        return self.sum_rows(self.values[:, None] * matrix)

    @property
    def is_own(self) -> Array:
        """`[rows, size]`, which of the sampled columns each row has."""
        marks = jnp.zeros((self.shape[0], len(self.sample)), bool)
        return set_cells(marks, self.rows, self.places, True, self.places < len(self.sample))


@dataclasses.dataclass(frozen=True)
class ColumnSampler:
    """Draws distinct columns, the popular ones more often, each with a chance that is known.

    The columns are laid along a line, each as long as its chance, and a comb with teeth one apart
    is dropped on it (Madow, 1949). No draw looks at the whole catalogue.
    """

    inclusion: np.ndarray
    order: np.ndarray
    ends: np.ndarray
    rng: np.random.Generator

    @classmethod
    def of(cls, counts: np.ndarray, size: int, rng: np.random.Generator) -> Self:
        """For `size` of the columns that have these numbers of likes, in a fresh order."""
        inclusion = _inclusion((counts.astype(float) + 1) ** _POPULARITY_POWER, size)
        order = rng.permutation(len(counts))
        return cls(inclusion, order, np.cumsum(inclusion[order]), rng)

    def beside(self, entries: Nonzeros) -> SampledNonzeros:
        """The entries with a new sample."""
        # No tooth stands on the very edge of a column, where rounding could put two in one.
        teeth = np.arange(round(self.ends[-1])) + self.rng.uniform(1e-4, 1 - 1e-4)
        sample = np.sort(self.order[np.searchsorted(self.ends, teeth)]).astype(np.int32)
        columns = np.asarray(entries.columns)
        places = np.minimum(np.searchsorted(sample, columns), len(sample) - 1).astype(np.int32)
        places[(sample[places] != columns) | (np.asarray(entries.values) == 0)] = len(sample)
        inclusion = self.inclusion[sample].astype(np.float32)
        drawn: dict[str, Any] = {"sample": sample, "inclusion": inclusion, "places": places}
        return SampledNonzeros(**vars(entries) | drawn)


def _inclusion(weights: np.ndarray, size: int) -> np.ndarray:
    """Chances in proportion to `weights`, but none above 1, that add up to `size`."""
    if size >= len(weights):
        return np.ones(len(weights))
    heaviest = -np.sort(-weights)
    # With the first n columns certain, the others share the places that are left.
    scales = (size - np.arange(size)) / np.cumsum(heaviest[::-1])[::-1][:size]
    return np.minimum(weights * scales[np.argmax(scales * heaviest[:size] <= 1)], 1)
