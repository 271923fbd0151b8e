"""What a model is asked: `Queries` on the host, and a batch of them as a `Query` on the device."""

import dataclasses
from typing import Any, NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrec.blocks import Block, Nonzeros
from jaxrec.data.item_sets import ItemSets
from jaxrec.data.timeline import Recency, halved, positions_within
from jaxrec.text.profiles import Profiles

USUAL_CAPACITY = 2048
"""The likes that one user's history is padded to, unless it is short or is longer than that."""
SHORT_CAPACITY, _GROWTH = 128, 8


class Query(NamedTuple):
    """All that a model is shown of a batch of users."""

    user: Array
    """`[batch]`, each user's number in the training data, or -1 for a new user."""
    history: Nonzeros
    """`[batch, items]`, 1 for each like."""
    features: Profiles | None = None
    """What their text or their prior says, for a model that reads text."""
    recency: Recency | None = None
    """The order, age and weight of each entry of `history`, for a model that reads them."""
    attributes: Array | None = None
    """`[batch, width]`, their features from a user table; zeros for a user who has none."""

    @property
    def lengths(self) -> Array:
        """`[batch]`, the number of likes."""
        return self.history.sum_rows(self.history.values)

    @property
    def has_words(self) -> Array:
        return self.features.reviews > 0 if self.features else jnp.zeros(len(self.user), bool)

    @property
    def blank(self) -> Array:
        """Which users have no like, no word and no feature that the model knows."""
        return ~((self.lengths > 0) | self.has_words | self.has_attributes)

    @property
    def has_attributes(self) -> Array:
        if self.attributes is None:
            return jnp.zeros(len(self.user), bool)
        return self.attributes.any(axis=1)

    def weighted(self, weight_power: Any = 0, half_life: Any = 0, memory: Any = 0) -> Nonzeros:
        """The history, by a power of each weight, and halved for each `half_life` of age and for
        each `memory` later likes. A half-life of 0 means none."""
        if self.recency is None:
            return self.history
        position, age, _, _, weight = self.recency
        factors = weight**weight_power * halved(age, half_life) * halved(position, memory)
        return self.history.with_values(self.history.values * factors)

    @property
    def idle(self) -> Array:
        """`[batch]`, the age of each user's latest like."""
        if self.recency is None:
            return jnp.zeros(len(self.user))
        return self.history.sum_rows(
            self.history.values * (self.recency.position == 0) * self.recency.age
        )

    @property
    def block(self) -> Block:
        """The same users in the form of a training batch."""
        mask = jnp.ones(len(self.user), bool)
        return Block(self.user, mask, self.history, self.features, self.attributes)


@dataclasses.dataclass(frozen=True)
class Queries:
    """The users to rank for, one a row."""

    users: np.ndarray
    """Each row's user number in the model, or -1 for a user it has not seen."""
    history: ItemSets
    """The liked items that the model is shown."""
    exclude: ItemSets
    """The items that must not be ranked."""
    rejected: ItemSets
    """Those that stay excluded even if seen ones are allowed."""
    profiles: Profiles | None = None
    """What their text says, for a model that reads it."""
    recency: np.ndarray | None = None
    """The fields of `Recency` for each entry of `history`, for a model that reads them."""
    attributes: np.ndarray | None = None
    """As in `Query`."""

    def __len__(self) -> int:
        return len(self.users)

    @property
    def blank(self) -> np.ndarray:
        """As in `Query`."""
        has_words = self.profiles is not None and self.profiles.reviews > 0
        described = self.attributes is not None and self.attributes.any(axis=1)
        return ~((self.history.lengths > 0) | has_words | described)

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        return type(self)(
            self.users[rows],
            self.history[rows],
            self.exclude[rows],
            self.rejected[rows],
            self.profiles and self.profiles.take(rows),
            None if self.recency is None else self.recency[self.history.entries(rows)],
            None if self.attributes is None else self.attributes[rows],
        )

    def allowing_seen(self) -> Self:
        return dataclasses.replace(self, exclude=self.rejected)

    def showing(self, likes: np.ndarray) -> Self:
        """With only the entries of `history` that `likes` marks."""
        history, recency = self.history.keeping(likes), self.recency
        if recency is not None:
            recency = recency[likes]
            recency[:, 0] = positions_within(history.owners, recency[:, 0])
        return dataclasses.replace(self, history=history, recency=recency)

    def without_idle_histories(self, is_known: np.ndarray) -> Self:
        """Empties each history of which the model knows no item, so that it gets the fallback."""
        is_kept = self.history.count(is_known) > 0
        return self if is_kept.all() else self.showing(is_kept[self.history.owners])

    def blank_one(self) -> Self:
        """One new user of whom nothing is known."""
        nothing = ItemSets.one(self.history.items[:0], self.history.catalogue)
        profiles = self.profiles and Profiles(*(zero_rows(p, 1) for p in self.profiles))
        attributes = None if self.attributes is None else zero_rows(self.attributes, 1)
        recency = None if self.recency is None else self.recency[:0]
        return type(self)(np.full(1, -1), nothing, nothing, nothing, profiles, recency, attributes)

    def padded(self, height: int, least_entries: float = 0) -> Query:
        """For a jitted function, in NumPy arrays of one of a few shapes."""
        rows = np.minimum(np.arange(height), len(self) - 1)
        history, recency = padded(self.history, height, least_entries), None
        if self.recency is not None:
            columns = np.ones((len(Recency._fields), len(history.values)), np.float32)
            columns[:, : len(self.recency)] = self.recency.T
            recency = Recency(*columns)
        users: Any = self.users[rows].astype(np.int32)
        attributes: Any = None if self.attributes is None else self.attributes[rows]
        profiles = self.profiles and self.profiles.take(rows)
        return Query(users, history, profiles, recency, attributes)


def zero_rows(like: np.ndarray, count: int) -> np.ndarray:
    return np.zeros((count, *like.shape[1:]), like.dtype)


def padded(sets: ItemSets, height: int, least_entries: float = 0) -> Nonzeros:
    """Each capacity is compiled for, so there are few; and for one user, who waits, fewer still."""
    count, catalogue = len(sets.items), sets.catalogue
    if height > 1:
        capacity = 1 << int(max(count, least_entries, 255)).bit_length()
    elif count <= SHORT_CAPACITY and catalogue > USUAL_CAPACITY:
        capacity = SHORT_CAPACITY
    else:
        capacity = min(USUAL_CAPACITY, 1 << (catalogue - 1).bit_length())
        while capacity < count:
            capacity *= _GROWTH
    entries = Nonzeros.padded(sets.owners, sets.items, 1, (height, catalogue), capacity)
    return entries if height > 1 else dataclasses.replace(entries, form="sparse")
