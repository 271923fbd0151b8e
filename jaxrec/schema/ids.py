"""Ids as they are compared: integers if a typed table gave them so, and otherwise text."""

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from jaxrec.errors import InputError
from jaxrec.io.cells import (
    TEXT,
    as_series,
    byte_range,
    cell_text,
    distinct_texts,
    matching,
    texts_of,
)

_MOST_DIGITS = 18


def distinct_ids(column: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Each cell's number among the column's ids, or -1 where it has none; and those ids.

    They are sorted, so that the order of rows changes nothing; by length first, so that integers
    are numbered alike whether they come as text or as numbers.
    """
    if pd.api.types.infer_dtype(column) == "string":
        texts = texts_of(column)
        if (integers := _as_integers(texts)) is not None:
            codes, distinct = _sorted_integers(integers)
            return codes, as_series(pa.array(distinct).cast(pa.large_string()))
        return _sorted(*_same_where_alike(*distinct_texts(texts), column))
    if (
        pd.api.types.is_integer_dtype(column)
        and not column.hasnans
        and 0 <= column.min() <= column.max() < 2**63
    ):
        codes, distinct = _sorted_integers(column.to_numpy(np.int64))
        return codes, pd.Series(distinct, dtype="Int64")
    codes, distinct = pd.factorize(column)
    values = distinct.tolist()
    _refuse_rounded(column, [v for v in values if isinstance(v, float) and _is_rounded(v, column)])
    if all(isinstance(v, int | float) and not isinstance(v, bool) and v % 1 == 0 for v in values):
        whole = [int(value) for value in values]
        fits = all(abs(value) < 2**63 for value in whole)
        return _sorted(codes, pd.Series(whole, dtype="Int64" if fits else object))
    numbers, texts = distinct_texts(texts_of(pd.Series(list(map(cell_text, values)), dtype=object)))
    return _sorted(*_same_where_alike(np.append(numbers, np.int32(-1))[codes], texts, column))


def clean_ids(column: pd.Series) -> pd.Series:
    """A column of ids as integers if all of them are, else as text; missing where there is none."""
    codes, ids = distinct_ids(column)
    return pd.Series(ids.array.take(codes, allow_fill=True), column.index, name=column.name)


def plain_ids(texts: pa.Array) -> pa.Array:
    """Without the .0 that a whole number gains as a float."""
    return compute.replace_substring_regex(_normal(texts), r"^(-?\d+)\.0+$", r"\1")


def _as_integers(texts: pa.Array) -> np.ndarray | None:
    """If each is just how some integer is written, those, which are much quicker to number."""
    lowest, highest = byte_range(texts)
    if texts.null_count or not ord("0") <= lowest <= highest <= ord("9"):
        return None
    lengths = compute.binary_length(texts)
    is_padded = compute.and_(compute.starts_with(texts, "0"), compute.greater(lengths, 1))
    if compute.max(lengths).as_py() > _MOST_DIGITS or compute.any(is_padded).as_py():
        return None
    return texts.cast(pa.int64()).to_numpy()


def _sorted_integers(integers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if integers.max() > 4 * len(integers):
        return pd.factorize(integers, sort=True)
    is_used = np.zeros(integers.max() + 1, bool)  # No hashing is needed.
    is_used[integers] = True
    return (np.cumsum(is_used, dtype=np.int32) - 1)[integers], np.flatnonzero(is_used)


def _sorted(codes: np.ndarray, ids: pd.Series) -> tuple[np.ndarray, pd.Series]:
    texts = texts_of(ids)
    keys = pa.table({"length": compute.utf8_length(texts), "text": texts})
    order = compute.sort_indices(keys, [(name, "ascending") for name in keys.schema.names])
    numbers = np.full(len(ids) + 1, -1, np.int32)
    numbers[order] = np.arange(len(ids))
    return numbers[codes], ids.iloc[order.to_numpy()]


def _same_where_alike(
    codes: np.ndarray, texts: pa.Array, column: pd.Series
) -> tuple[np.ndarray, pd.Series]:
    _refuse_rounded(column, compute.filter(texts, matching(texts, r"\d[.,]\d+E\+\d\d")).to_pylist())
    # Files that were joined may write one number as both 7 and 7.0.
    is_mixed = (
        matching(texts, r"-?\d+\.0+").any()
        and matching(texts, r"-?\d+(\.0+)?").all()
        and len(plain_ids(texts).unique()) < len(texts)
    )
    if (same := plain_ids(texts) if is_mixed else _normal(texts)) is not texts:
        numbers, texts = distinct_texts(same)
        codes = np.append(numbers, np.int32(-1))[codes]
    return codes, as_series(texts)


def _normal(texts: pa.Array) -> pa.Array:
    """Text that looks the same is the same id."""
    if compute.all(compute.string_is_ascii(texts), min_count=0).as_py():
        return texts
    normal = as_series(texts).str.normalize("NFC").str.replace("\u00a0", " ")
    return texts_of(normal.astype(TEXT))


def _is_rounded(value: float, column: pd.Series) -> bool:
    """Whether it has as many digits as its type can hold, and so may have had more."""
    is_short = column.dtype.name.lower() == "float32"
    if value % 1 == 0:
        return abs(value) > 2 ** (24 if is_short else 53)
    return not is_short and len(repr(abs(value))) > 16


def _refuse_rounded(column: pd.Series, rounded: list[object]) -> None:
    if rounded:
        raise InputError(
            f"The column {column.name!r} has ids such as {rounded[0]}, which were rounded as "
            "decimal numbers, so that different ids may have become one. Load them as text."
        )
