"""A batch's scores, described so that they can be worked out for some items and not the others.

A model says what its scores are made of. That is all that is needed to rank a catalogue in slices,
to retrieve candidates from it, and to rescore those.
"""

import abc
import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxrec.base.items import ALL, Candidates, Items, Slice, is_large, over_slices, sample_of
from jaxrec.blocks import Nonzeros

# Each like may gather a row as long as the catalogue, so only a few are held at once.
_LIKES_AT_ONCE = 64
_SAMPLED_ITEMS = 512


class Scores(abc.ABC):
    """Stands for `[batch, items]` scores."""

    @abc.abstractmethod
    def __call__(self, items: Items) -> Array:
        """`[batch, count]`, the scores of these items."""

    @property
    def sources(self) -> Sequence["Scores"]:
        """The parts whose best items are the best of the whole, whichever items are allowed."""
        return [self]

    @property
    def shortlisting(self) -> Sequence["Scores"]:
        """If items are scored against each other, the parts whose best items those are."""
        return []


@dataclasses.dataclass(frozen=True)
class Whole(Scores):
    """Scores that are worked out for every item."""

    scores: Array

    def __call__(self, items: Items) -> Array:
        return items.among(self.scores)


@dataclasses.dataclass(frozen=True)
class Stored(Scores):
    """One of a few lists that are the same for everyone, such as each period's trend."""

    table: Array
    """`[items]`, `[lists, items]`, or `[lists, items, columns]` of which one column is read."""
    lists: Array
    """`[batch]`, each user's."""
    column: int = 0

    def __call__(self, items: Items) -> Array:
        table = jnp.atleast_3d(self.table)
        if isinstance(items, Candidates):
            return table[self.lists[:, None], items.numbers, self.column]
        return items(table, 1)[self.lists, :, self.column]


@dataclasses.dataclass(frozen=True)
class Products(Scores):
    """Each user's vector times each item's, times the item's scale, plus its bias."""

    users: Array
    vectors: Array
    """`[items, width]`, or `[width, items]` if `axis` is 1."""
    bias: Stored | None = None
    scales: Array | None = None
    axis: int = 0
    dtype: Any = None

    def __call__(self, items: Items) -> Array:
        if not isinstance(items, Candidates):
            scores = self._times(self.users, items)
        elif self.axis and len(self.users) > 1 and not is_large(self.catalogue):
            scores = items.among(self._times(self.users, ALL))  # Columns are slow to gather.
        else:
            pairs = self.users, items.numbers
            scores = jax.lax.map(lambda pair: self._times(pair[0], Candidates(pair[1])), pairs)
        scores = scores if self.scales is None else scores * items(self.scales, 0)
        return scores + self.bias(items) if self.bias else scores

    def _times(self, users: Array, items: Items) -> Array:
        vectors = items(self.vectors, self.axis)
        users, vectors = (each.astype(self.dtype or each.dtype) for each in (users, vectors))
        if self.axis:
            return users @ vectors
        if users.size == vectors.shape[1]:  # For one user, XLA would copy the transpose.
            return (vectors @ users.ravel()).reshape(*users.shape[:-1], -1)
        return users @ vectors.T

    @property
    def catalogue(self) -> int:
        return self.vectors.shape[self.axis]

    def sliced_log_total(self) -> Array:
        """`[batch, 1]`, the normaliser of a softmax over all items."""

        def add(total: Array, part: Slice) -> Array:
            return jnp.logaddexp(total, jax.nn.logsumexp(self(part), axis=1, where=part.is_new))

        start = jnp.full(len(self.users), -jnp.inf, self.users.dtype)
        return over_slices(add, start, self.catalogue)[:, None]

    def log_total(self) -> Callable[[Items], Array]:
        """What gives that normaliser while some items are being scored.

        For candidates in a large catalogue, the other items' part is estimated from a sample.
        """
        batch, catalogue = len(self.users), self.catalogue
        exact = self.sliced_log_total()  # Outside any loop over slices. If unused, it is not run.

        def total(items: Items) -> Array:
            if items is ALL:
                return jax.nn.logsumexp(self(ALL), axis=1, keepdims=True)
            if not (isinstance(items, Candidates) and is_large(catalogue)):
                return exact
            sample = sample_of(catalogue, _SAMPLED_ITEMS)
            weight = math.log(catalogue / len(sample.numbers))
            for_each = jnp.tile(sample.numbers, (batch, 1))
            _, is_counted = items.locate(jnp.arange(batch)[:, None], for_each)
            others = jnp.where(is_counted, -jnp.inf, self(sample) + weight)
            own = jnp.where(items.valid, self(items), -jnp.inf)
            return jax.nn.logsumexp(jnp.hstack([own, others]), axis=1, keepdims=True)

        return total


@dataclasses.dataclass(frozen=True)
class Neighbours(Scores):
    """Weighted likes times an item-item table, of which each row's strongest entries are kept."""

    likes: Nonzeros
    neighbours: Array
    weights: Array

    def __call__(self, items: Items) -> Array:
        likes = self.likes
        if not (isinstance(items, Candidates) and is_large(likes.shape[1])):
            return items.among(_spread(likes, self.weights, self.neighbours))
        places, found = items.locate(likes.rows[:, None], self.neighbours[likes.columns])
        terms = found * likes.values[:, None] * self.weights[likes.columns]
        return jnp.zeros(items.numbers.shape).at[likes.rows[:, None], places].add(terms)


@dataclasses.dataclass(frozen=True)
class Own(Scores):
    """A value for each of the user's own items, and 0 for the others."""

    likes: Nonzeros

    def __call__(self, items: Items) -> Array:
        return items.within(self.likes).dense


@dataclasses.dataclass(frozen=True)
class Scanned(Scores):
    """Scores that can be worked out for any items, but whose best are found only by trying each."""

    function: Callable[[Items], Array]
    among: Array | None = None
    """`[items]`, marks the only items whose scores are not minus infinity; None for all."""

    def __call__(self, items: Items) -> Array:
        return self.function(items)


@dataclasses.dataclass(frozen=True)
class Formula(Scores):
    """Scores that rise with those of their parts."""

    function: Callable[[Items], Array]
    parts: Sequence[Scores]

    def __call__(self, items: Items) -> Array:
        return self.function(items)

    @property
    def sources(self) -> Sequence[Scores]:
        return [source for part in self.parts for source in part.sources]

    @property
    def shortlisting(self) -> Sequence[Scores]:
        if not any(part.shortlisting for part in self.parts):
            return []
        return [source for part in self.parts for source in part.shortlisting or part.sources]


def is_full_scan(source: Scores) -> bool:
    return isinstance(source, Scanned) and source.among is None


def for_everyone(scores: Array, batch: int) -> Stored:
    """From `[items]` scores."""
    return Stored(scores, jnp.zeros(batch, int))


def times_table(likes: Nonzeros, table: dict[str, Array]) -> Scores:
    """The likes times an item-item table: dense `weights`, or those of each item's `neighbours`."""
    if "neighbours" in table:
        return Neighbours(likes, table["neighbours"], table["weights"])
    weights = table["weights"]
    return Whole(likes.dense @ weights if likes.reads_densely else _spread(likes, weights))


def _spread(likes: Nonzeros, weights: Array, neighbours: Array | None = None) -> Array:
    chunks = [
        jnp.pad(part, (0, -len(part) % _LIKES_AT_ONCE)).reshape(-1, _LIKES_AT_ONCE)
        for part in (likes.rows, likes.columns, likes.values)
    ]

    def add(number: Array, scores: Array) -> Array:
        rows, columns, values = (part[number] for part in chunks)
        places = rows if neighbours is None else (rows[:, None], neighbours[columns])
        return scores.at[places].add(values[:, None] * weights[columns])

    # The padding comes last, and is skipped.
    filled = jnp.max(chunks[2].any(axis=1) * jnp.arange(1, len(chunks[2]) + 1))
    return jax.lax.fori_loop(0, filled, add, jnp.zeros(likes.shape))
