"""The items to be scored: all of them, a slice, a subset, or each user's candidates."""

import dataclasses
from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrec.blocks import Nonzeros

SLICE = 1 << 15
"""The number of items in a slice."""
_T = TypeVar("_T")


def is_large(catalogue: int) -> bool:
    """Whether a row of scores for every item is too slow to make for each list."""
    return catalogue > 2 * SLICE


class Items:
    """The whole catalogue. A subclass stands for a part of it."""

    def __call__(self, array: Array, axis: int) -> Array:
        """Their part of an array that has every item along an axis."""
        return array

    def among(self, scores: Array) -> Array:
        """Their part of `[batch, items]` scores."""
        return self(scores, 1)

    def within(self, entries: Nonzeros) -> Nonzeros:
        """The entries that are of these items, with their places among them as the columns."""
        return entries


ALL = Items()


@dataclasses.dataclass(frozen=True)
class Slice(Items):
    """A run of items."""

    start: Array
    is_new: Array
    """`[size]`. The last slice reaches back into the one before, to be of the same size."""

    def __call__(self, array: Array, axis: int) -> Array:
        return jax.lax.dynamic_slice_in_dim(array, self.start, len(self.is_new), axis)

    def within(self, entries: Nonzeros) -> Nonzeros:
        size, places = len(self.is_new), entries.columns - self.start
        values = entries.values * ((places >= 0) & (places < size))
        return Nonzeros(entries.rows, places.clip(0, size - 1), values, (entries.shape[0], size))


@dataclasses.dataclass(frozen=True)
class Subset(Items):
    """The same items for every user."""

    numbers: Array
    """`[count]`, ascending."""

    def __call__(self, array: Array, axis: int) -> Array:
        return jnp.take(array, self.numbers, axis, mode="clip")

    def within(self, entries: Nonzeros) -> Nonzeros:
        size = len(self.numbers)
        places = jnp.searchsorted(self.numbers, entries.columns).clip(max=size - 1)
        values = entries.values * (self.numbers[places] == entries.columns)
        return Nonzeros(entries.rows, places, values, (entries.shape[0], size))


@dataclasses.dataclass(frozen=True)
class Candidates(Items):
    """Some distinct items for each user."""

    numbers: Array
    """`[batch, count]`, ascending. A user who has fewer has -1 in the first places."""

    @property
    def valid(self) -> Array:
        return self.numbers >= 0

    def __call__(self, array: Array, axis: int) -> Array:
        """`axis` becomes two: those of `numbers`."""
        return jnp.take(array, self.numbers, axis, mode="clip")

    def among(self, scores: Array) -> Array:
        return jnp.take_along_axis(scores, self.numbers.clip(0), axis=1)

    def within(self, entries: Nonzeros) -> Nonzeros:
        places, found = self.locate(entries.rows, entries.columns)
        batch, count = self.numbers.shape
        return Nonzeros(entries.rows, places, entries.values * found, (batch, count))

    def locate(self, users: Array, items: Array) -> tuple[Array, Array]:
        """Each item's place among its user's candidates, by bisection, and whether it is one."""
        count = self.numbers.shape[1]
        flat, starts, steps = self.numbers.ravel(), users * count, (count - 1).bit_length()

        def narrow(step: Array, places: Array) -> Array:
            further = jnp.minimum(places + (1 << steps >> step + 1), count - 1).astype(places.dtype)
            return jnp.where(flat[starts + further] <= items, further, places)

        places = jax.lax.fori_loop(0, steps, narrow, jnp.zeros_like(items))
        return places, flat[starts + places] == items

    def centred(self, values: Array) -> Array:
        """`[batch, count]` values less each user's mean, with 0 at the gaps."""
        values = jnp.where(self.valid, values, 0)
        mean = values.sum(axis=1, keepdims=True) / jnp.maximum(self.valid.sum(1, keepdims=True), 1)
        return jnp.where(self.valid, values - mean, 0)


def sample_of(catalogue: int, count: int) -> Subset:
    """Always the same items, so that what is estimated from them does not vary."""
    drawn = np.random.default_rng(0).choice(catalogue, min(count, catalogue), replace=False)
    return Subset(jnp.asarray(np.sort(drawn)))


def over_slices(step: Callable[[_T, Slice], _T], carry: _T, items: int) -> _T:
    """Folds `step` over the slices of a catalogue, in order."""
    size = min(SLICE, items)

    def one(number: Array, carry: _T) -> _T:
        start = jnp.minimum(number * size, items - size)
        return step(carry, Slice(start, start + jnp.arange(size) >= number * size))

    return jax.lax.fori_loop(0, -(-items // size), one, carry)
