"""All that describes the items, from a table and from reviews, as an `ItemPrior` reads it."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from jaxrec.attributes.encoder import Attributes, strongest_terms
from jaxrec.blocks import Nonzeros
from jaxrec.data.spectrum import unit_rows

_MOST_TERMS, _ITEMS_AT_ONCE = 48, 4096


class Described(NamedTuple):
    """The items that one step of training reads."""

    terms: Nonzeros
    vectors: Any
    likes: Any
    """`[items]`, how many each has."""
    places: tuple[Any, ...] = ()
    """For each array of item numbers that was asked about, their places here."""


@dataclasses.dataclass(frozen=True)
class ItemFeatures:
    terms: sparse.csr_array
    """`[items, terms]`: words, tags and amounts."""
    vectors: np.ndarray
    """`[items, width]`: the table's vectors, and the profile of the reviews."""

    @classmethod
    def of(cls, table: Attributes | None, reviews: np.ndarray | None, items: int) -> Self:
        """Either may be None. Each gives a row of at most unit length."""
        rows = table.rows if table else sparse.csr_array((items, 0), dtype=np.float32)
        columns = table.encoder.columns if table else []
        is_vector = np.array([c.kind == "vector" for c in columns for _ in c.values], bool)
        vectors = [rows[:, is_vector].toarray()]
        if reviews is not None:
            vectors.append(unit_rows(reviews))
        terms = strongest_terms(rows[:, ~is_vector], _MOST_TERMS)
        return cls(terms, np.hstack(vectors, dtype=np.float32))

    def take(self, items: np.ndarray, likes: np.ndarray, capacity: int | None = None) -> Described:
        """The features of `items`, of which -1 has none. Terms past `capacity` are left out."""
        entries, is_real = self.terms[items].tocoo(), items >= 0
        capacity = capacity or max(256, 1 << entries.nnz.bit_length())
        kept = np.flatnonzero(is_real[entries.row])[:capacity]
        parts = entries.row[kept], entries.col[kept], entries.data[kept]
        terms = Nonzeros.padded(*parts, entries.shape, capacity)
        counts = (likes[items] * is_real).astype(np.float32)
        return Described(terms, self.vectors[items] * is_real[:, None], counts)

    def in_chunks(self, likes: np.ndarray) -> Iterator[Described]:
        """Every item in order, and then any padding."""
        size = min(len(likes), _ITEMS_AT_ONCE)
        for start in range(0, len(likes), size):
            items = np.arange(start, start + size)
            yield self.take(np.where(items < len(likes), items, -1), likes)

    def describer(self, likes: np.ndarray) -> Callable[..., Described]:
        """What describes a step's arrays of items, in shapes that follow only from theirs.

        An item with no like is given no features, or a model would learn that they are disliked.
        """
        liked = np.r_[np.where(likes > 0, np.arange(len(likes)), -1), -1]
        lengths = np.diff(self.terms.indptr) * (likes > 0)
        usual = max(lengths[likes > 0].mean(), np.average(lengths, weights=likes))
        everything: list[Described] = []

        def describe(*arrays: np.ndarray) -> Described:
            """An item of -1 is padding."""
            sizes = [array.size for array in arrays]
            if sum(sizes) >= len(likes):
                if not everything:
                    everything.append(self.take(liked[:-1], likes, max(1, lengths.sum())))
                return everything[0]._replace(places=arrays)
            items = liked[np.concatenate([array.ravel() for array in arrays])]
            capacity = int(usual * len(items) + 2 * lengths.max() * len(items) ** 0.5) + 1
            places = np.split(np.arange(len(items), dtype=np.int32), np.cumsum(sizes)[:-1])
            shaped = (each.reshape(a.shape) for each, a in zip(places, arrays, strict=True))
            return self.take(items, likes, capacity)._replace(places=tuple(shaped))

        return describe
