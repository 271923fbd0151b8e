"""Going through a catalogue a slice at a time, so that its scores are never all held."""

import dataclasses
from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp
from jax import Array

SLICE = 1 << 15
"""The number of items in a slice."""
Take = Callable[[Array, int], Array]
"""Picks some items from an array that has all of them along an axis."""
_T = TypeVar("_T")


@dataclasses.dataclass(frozen=True)
class Slice:
    """A run of items. It is a `Take`."""

    start: Array
    is_new: Array
    """`[size]`. The last slice reaches back into the one before, to be of the same size."""

    def __call__(self, array: Array, axis: int) -> Array:
        return jax.lax.dynamic_slice_in_dim(array, self.start, len(self.is_new), axis)


def picking(items: Array) -> Take:
    return lambda array, axis: jnp.take(array, items, axis, mode="clip")


def whole(array: Array, axis: int) -> Array:
    """The `Take` of all items."""
    return array


def over_slices(step: Callable[[_T, Slice], _T], carry: _T, items: int) -> _T:
    """Folds `step` over the slices of a catalogue, in order."""
    size = min(SLICE, items)

    def one(number: Array, carry: _T) -> _T:
        start = jnp.minimum(number * size, items - size)
        return step(carry, Slice(start, start + jnp.arange(size) >= number * size))

    return jax.lax.fori_loop(0, -(-items // size), one, carry)
