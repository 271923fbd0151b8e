"""The user's own ids, and their positions in a matrix."""

import itertools
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from jaxrec.errors import InputError

_FEW = 4096


class Ids:
    """Distinct ids, all text or all integers. Either is found by its text: 7 finds "7" or "7.0"."""

    def __init__(self, values: Sequence[str] | Sequence[int]) -> None:
        self.values = pd.Index(values)
        self._origin: object = object()

    @classmethod
    def of(cls, column: pd.Series) -> tuple[Self, np.ndarray]:
        """The ids in a column with no gaps, and each row's position among them."""
        codes, distinct = pd.factorize(column)
        texts = pa.array(distinct.astype(str), pa.large_string())
        # Sorted, so that the order of rows changes nothing; by length first, so that integers
        # are numbered alike whether they come as text or as numbers.
        keys = pa.table({"length": compute.utf8_length(texts), "text": texts})
        order = np.asarray(
            compute.sort_indices(keys, [(name, "ascending") for name in keys.schema.names]), int
        )
        return cls(np.asarray(distinct, object)[order].tolist()), np.argsort(order).astype(
            np.int32
        )[codes]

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
        texts = ids._texts if isinstance(ids, Ids) else [id_text(value) for value in given]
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
        if (number := self._numbers.get(text := id_text(value))) is not None:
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
        if self.values.dtype.kind in "iu" and new.str.fullmatch(r"0|-?[1-9]\d{0,17}").all():
            longer = Ids(self.values.append(new.astype(np.int64)))
        else:
            longer = Ids(self._texts.append(new))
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


def id_text(value: object) -> str:
    """An id as text. A whole float is an integer that pandas widened to make room for a gap."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    if isinstance(value, bytes):
        text = value.decode(errors="replace")
        return text if text.isprintable() and "\ufffd" not in text else value.hex()
    return str(value).strip()


def clean_ids(column: pd.Series) -> pd.Series:
    """A column of ids as integers if all of them are, else as text; missing where there is none."""
    codes, distinct = pd.factorize(column)
    if isinstance(column.dtype, pd.StringDtype):
        texts = pd.Index(distinct).str.strip()
    else:
        values = distinct.tolist()
        exact = 2 ** (24 if column.dtype.name.lower() == "float32" else 53)
        _refuse_rounded(column, [v for v in values if isinstance(v, float) and abs(v) > exact])
        if all(
            isinstance(v, int | float) and not isinstance(v, bool) and v % 1 == 0 for v in values
        ):
            whole = [int(value) for value in values]
            cleaned = pd.array(whole, "Int64" if all(abs(v) < 2**63 for v in whole) else object)
            return pd.Series(cleaned.take(codes, allow_fill=True), column.index)
        texts = pd.Index([id_text(value) for value in values], dtype=str)
    _refuse_rounded(column, texts[texts.str.fullmatch(r"\d[.,]\d+E\+\d\d")].tolist())
    # Files that were joined may write one number as both 7 and 7.0.
    has_points = texts.str.contains(".", regex=False).any()
    mixed = (
        has_points
        and texts.str.fullmatch(r"(-?\d+(\.0+)?)?").all()
        and _plain(texts).has_duplicates
    )
    texts = _plain(texts) if mixed else _normal(texts)
    cells = pd.array(texts.where(texts != ""), dtype="string")
    return pd.Series(cells.take(codes, allow_fill=True), column.index)


def _normal(texts: pd.Index) -> pd.Index:
    """Text that looks the same is the same id."""
    if not texts.str.contains(r"[^\x00-\x7f]").any():
        return texts
    return texts.str.normalize("NFC").str.replace("\u00a0", " ")


def _plain(texts: pd.Index) -> pd.Index:
    return _normal(texts).str.replace(r"^(-?\d+)\.0+$", r"\1", regex=True)


def _refuse_rounded(column: pd.Series, rounded: list[object]) -> None:
    if rounded:
        raise InputError(
            f"The column {column.name!r} has ids such as {rounded[0]}, which were rounded as "
            "decimal numbers, so that different ids may have become one. Load them as text."
        )
