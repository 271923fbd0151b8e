"""The user's own ids, and their positions in a matrix."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd


class Ids:
    """Distinct ids, all text or all integers. Either kind is found by its text: 7 finds "7"."""

    def __init__(self, values: Sequence[str] | Sequence[int]) -> None:
        self.values = pd.Index(values)

    @classmethod
    def of(cls, column: pd.Series) -> tuple[Self, np.ndarray]:
        """The ids in a column with no gaps, and each row's position among them."""
        codes, distinct = pd.factorize(column)
        values = distinct.tolist()
        texts = [str(value) for value in values]
        # Sorted, so that the order of rows changes nothing; by length first, so that integers
        # are numbered alike whether they come as text or as numbers.
        order = sorted(range(len(texts)), key=lambda i: (len(texts[i]), texts[i]))
        return cls([values[i] for i in order]), np.argsort(order).astype(np.int32)[codes]

    def __len__(self) -> int:
        return len(self.values)

    def find(self, ids: "Iterable[object] | Ids") -> np.ndarray:
        """The position of each id, or -1."""
        if isinstance(ids, Ids):
            return np.arange(len(self)) if ids is self else self._texts.get_indexer(ids._texts)
        return self._texts.get_indexer([id_text(value) for value in ids])

    @cached_property
    def _texts(self) -> pd.Index:
        return self.values.astype(str)


def id_text(value: object) -> str:
    """An id as text. A whole float is an integer that pandas widened to make room for a gap."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return value.decode() if isinstance(value, bytes) else str(value).strip()


def clean_ids(column: pd.Series) -> pd.Series:
    """A column of ids as integers if all of them are, else as text; missing where there is none."""
    if isinstance(column.dtype, pd.StringDtype):
        column = column.str.strip()
    else:
        codes, distinct = pd.factorize(column)
        values = distinct.tolist()
        if all(
            isinstance(v, int | float) and not isinstance(v, bool) and v % 1 == 0 for v in values
        ):
            cleaned = pd.array([int(value) for value in values])
            return pd.Series(cleaned.take(codes, allow_fill=True), column.index)
        texts = pd.array([id_text(value) for value in values], dtype="string")
        column = pd.Series(texts.take(codes, allow_fill=True), column.index)
    return column.mask(blank) if (blank := column == "").any() else column
