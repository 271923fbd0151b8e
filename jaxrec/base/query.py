"""What a model is asked: `Queries` on the host, and a batch of them as a `Query` on the device."""

import dataclasses
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import sparse

from jaxrec.blocks import Block, Nonzeros
from jaxrec.data.timeline import Recency, halved
from jaxrec.text.profiles import Profiles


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
    history: sparse.csr_array
    """The liked items that the model is shown."""
    exclude: sparse.csr_array
    """The items that must not be ranked."""
    profiles: Profiles | None = None
    """What their text says, for a model that reads it."""
    recency: np.ndarray | None = None
    """The fields of `Recency` for each entry of `history`, for a model that reads them."""
    attributes: np.ndarray | None = None
    """As in `Query`."""
    rejected: sparse.csr_array | None = None
    """The items that stay excluded even if seen ones are allowed."""

    def __len__(self) -> int:
        return len(self.users)

    @property
    def has_words(self) -> np.ndarray:
        return self.profiles.reviews > 0 if self.profiles else np.zeros(len(self), bool)

    @property
    def blank(self) -> np.ndarray:
        """Which users have no like, no word and no feature that the model knows."""
        described = self.attributes is not None and self.attributes.any(axis=1)
        return (np.diff(self.history.indptr) == 0) & ~(self.has_words | described)

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        profiles = self.profiles and self.profiles.take(rows)
        recency = None if self.recency is None else self.recency[entries_of(self.history, rows)]
        attributes = None if self.attributes is None else self.attributes[rows]
        rejected = None if self.rejected is None else self.rejected[rows]
        matrices = self.history[rows], self.exclude[rows]
        return type(self)(self.users[rows], *matrices, profiles, recency, attributes, rejected)

    def allowing_seen(self) -> Self:
        nothing = sparse.csr_array(self.exclude.shape, dtype=np.float32)
        return dataclasses.replace(
            self, exclude=nothing if self.rejected is None else self.rejected
        )

    def without_idle_histories(self, is_known: np.ndarray) -> Self:
        """Empties each history of which the model knows no item, so that it gets the fallback."""
        is_kept = self.history @ is_known.astype(np.float32) > 0
        entries, history = np.repeat(is_kept, np.diff(self.history.indptr)), self.history.copy()
        history.data *= entries
        history.eliminate_zeros()
        recency = None if self.recency is None else self.recency[entries]
        return dataclasses.replace(self, history=history, recency=recency)

    def blank_one(self) -> Self:
        """One new user of whom nothing is known."""
        nothing = sparse.csr_array((1, self.history.shape[1]), dtype=np.float32)
        profiles = self.profiles and Profiles(*(zero_rows(p, 1) for p in self.profiles))
        attributes = None if self.attributes is None else zero_rows(self.attributes, 1)
        return type(self)(np.full(1, -1), nothing, nothing, profiles, self.recency, attributes)[:]

    def on_device(self, size: int, least_entries: float = 0) -> Query:
        """Padded to `size` rows, and to one of a few capacities, so that few are compiled."""
        rows = np.minimum(np.arange(size), len(self) - 1)
        users, features = (
            self.users[rows].astype(np.int32),
            self.profiles and self.profiles.take(rows),
        )
        attributes = None if self.attributes is None else self.attributes[rows]
        users, features, attributes = jax.device_put((users, features, attributes))
        history = padded(self.history, size, least_entries)
        if self.recency is None:
            return Query(users, history, features, None, attributes)
        columns = np.ones((len(Recency._fields), len(history.values)), np.float32)
        columns[:, : len(self.recency)] = self.recency.T
        return Query(users, history, features, jax.device_put(Recency(*columns)), attributes)


def zero_rows(like: np.ndarray, count: int) -> np.ndarray:
    return np.zeros((count, *like.shape[1:]), like.dtype)


def entries_of(matrix: sparse.csr_array, rows: slice | np.ndarray) -> np.ndarray:
    """Where the entries of `matrix[rows]` stand among those of `matrix`."""
    starts = matrix.indptr[:-1][rows]
    return runs(starts, matrix.indptr[1:][rows] - starts)


def runs(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The numbers from each start on, as many as its length."""
    return np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())


def padded(matrix: sparse.csr_array, height: int, least: float) -> Nonzeros:
    return Nonzeros.of(matrix, height, 1 << int(max(matrix.nnz, least, 255)).bit_length())
