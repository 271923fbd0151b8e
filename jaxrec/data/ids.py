"""The user's own ids, and their positions in a matrix."""

import itertools
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from jaxrec.io.cells import TEXT, as_series, cell_text
from jaxrec.schema.ids import distinct_ids, plain_ids

_FEW = 4096


class Ids:
    """Distinct ids, text or integers. Either is found by its text: 7 finds "7" or "7.0"."""

    def __init__(self, values: Sequence[str] | Sequence[int]) -> None:
        self.values = pd.Index(values)
        self._origin: object = object()

    @classmethod
    def of(cls, column: pd.Series) -> tuple[Self, np.ndarray]:
        """The ids in a column with no gaps, and each row's position among them."""
        codes, distinct = distinct_ids(column)
        plain = str if distinct.dtype == TEXT else np.int64 if distinct.dtype == "Int64" else object
        return cls(pd.Index(distinct.astype(plain))), codes.astype(np.int32, copy=False)

    def __len__(self) -> int:
        return len(self.values)

    def find(self, ids: "Iterable[object] | Ids") -> np.ndarray:
        """The position of each id, or -1."""
        if ids is self:
            return np.arange(len(self))
        given = ids.values if isinstance(ids, Ids) else list(ids)
        if isinstance(given, list) and len(given) <= _FEW:
            numbers = [self._number(value) for value in given]
            if None not in numbers:
                return np.array(numbers, int)
        texts = ids._texts if isinstance(ids, Ids) else [cell_text(value) for value in given]
        found = self._texts.get_indexer(texts)
        if len(missing := np.flatnonzero(found < 0)):
            found[missing] = self._plain.get_indexer(_plain(pd.Index(texts, dtype=str)[missing]))
        # pandas reads 007 as the number 7, though the texts "007" and "7" are two ids.
        for place in np.flatnonzero(found < 0) if len(missing) and self._padded else ():
            if not isinstance(given[place], str):
                found[place] = self._padded.get(texts[place], -1)
        return found

    @cached_property
    def listed(self) -> list[Any]:
        return self.values.tolist()

    def _number(self, value: object) -> int | None:
        """`find` without pandas; None if the id may be here in some other form."""
        if (number := self._numbers.get(text := cell_text(value))) is not None:
            return number
        is_plain = text.isascii() and "." not in text and not self._has_other_forms
        return -1 if is_plain else None

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return dict(zip(map(str, self.listed), itertools.count()))

    @cached_property
    def _has_other_forms(self) -> bool:
        return bool(self._padded) or not self._plain.equals(self._texts)

    def is_like(self, other: "Ids") -> bool:
        """Whether they are the same ids of the same data, though each was extended by itself."""
        return self._origin is other._origin and self.values.equals(other.values)

    def extended(self, other: "Ids") -> "Ids":
        """These ids, and after them those of `other` that are new. No id changes its number."""
        if not len(new := other.values[self.find(other) < 0].astype(str)):
            return self
        if len(self) and not isinstance(self.values[0], str):
            new = _plain(new)
            is_integer = new.str.fullmatch(r"(0|-?[1-9]\d*)")
            new = [
                int(each) if whole else each for each, whole in zip(new, is_integer, strict=True)
            ]
        longer = Ids([*self.listed, *new])
        longer._origin = self._origin
        return longer

    @cached_property
    def _plain(self) -> pd.Index:
        plain = self._texts if self.values.dtype.kind in "iu" else _plain(self._texts)
        return plain if plain.is_unique else self._texts

    @cached_property
    def _padded(self) -> dict[str, int]:
        """Those that have leading zeros, by their text without them, where that is clear."""
        if self.values.dtype.kind in "iu":
            return {}
        places = np.flatnonzero(self._texts.str.fullmatch(r"0\d+"))
        bare = self._texts[places].str.replace(r"^0+(\d)", r"\1", regex=True)
        alone = ~bare.duplicated(keep=False)
        return dict(zip(bare[alone], places[alone], strict=True))

    @cached_property
    def _texts(self) -> pd.Index:
        return self.values.astype(str)


def _plain(texts: pd.Index) -> pd.Index:
    return pd.Index(as_series(plain_ids(pa.array(texts.tolist(), pa.large_string()))), dtype=str)
