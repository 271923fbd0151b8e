"""Cells before they have a meaning: where one stands, its text, and which of them are equal."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

TEXT = pd.StringDtype("pyarrow")
LISTS = list, tuple, set, np.ndarray
# With fewer repeated ids than this, any column could be constant for each id by chance.
_FEWEST_REPEATS = 10


def place(index: pd.Index, position: int | np.integer) -> str:
    """Where a table's row stands in its source, such as "Line 7 of a.csv"."""
    if isinstance(index, pd.MultiIndex):
        file, number = index[position]
        return f"{index.names[1]} {number} of {file}"
    return f"{index.name} {index[position]}".strip()


def rows_where(table: Any, keep: pd.Series | np.ndarray) -> Any:
    """Some rows of a table or a column, with no copy if that is all of them."""
    return table if keep.all() else table[keep]


def spaced_rows(table: Any, most: int) -> Any:
    """At most so many rows of a table or a column, from all through it."""
    return table if len(table) <= most else table.iloc[:: len(table) // most + 1]


def stacked(tables: Sequence[pd.DataFrame], **settings: Any) -> pd.DataFrame:
    """`pd.concat`, except that integers do not become floats, which would round large ids."""
    types: dict[str, set[object]] = {}
    for table in tables:
        for name, dtype in table.dtypes.items():
            types.setdefault(name, set()).add(dtype)
    mixed = {name for name, dtypes in types.items() if len(dtypes) > 1}
    tables = [table.astype(dict.fromkeys(mixed & set(table), object)) for table in tables]
    return pd.concat(tables, **settings)


def cell_text(value: object) -> str:
    """A value as text. A whole float is an integer that pandas widened to make room for a gap."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    if isinstance(value, bytes):
        text = value.decode(errors="replace")
        return text if text.isprintable() and "\ufffd" not in text else value.hex()
    if isinstance(value, LISTS):
        return "|".join(cell_text(part) for part in value if part is not None)
    return str(value).strip()


def texts_of(column: pd.Series) -> pa.Array:
    """The cells as stripped text, null where they are empty."""
    if pd.api.types.is_integer_dtype(column):
        return _whole(pa.array(column)).cast(pa.large_string())
    if pd.api.types.infer_dtype(column) == "string":
        texts = _whole(pa.array(column, pa.large_string(), from_pandas=True))
        lowest, highest = byte_range(texts)
        if lowest <= ord(" ") or highest > 127:
            texts = compute.utf8_trim_whitespace(texts)
    elif column.dtype == object:
        texts = pa.array(
            column.map(cell_text, "ignore").tolist(), pa.large_string(), from_pandas=True
        )
    else:
        codes, distinct = pd.factorize(column)
        values = distinct.to_numpy() if pd.api.types.is_float_dtype(distinct) else distinct
        texts = pa.array(map(cell_text, values), pa.large_string()).take(
            pa.array(codes, mask=codes < 0)
        )
    return without(texts := _whole(texts), compute.equal(compute.binary_length(texts), 0))


def are_among(texts: pa.Array, values: Iterable[str], any_case: bool = False) -> pa.Array:
    """Which of the texts are one of the values, which for `any_case` must be in lower case."""
    # A column of digits need not be searched for words.
    highest = byte_range(texts)[1]
    possible = [value for value in values if max(value.upper().encode()) <= highest]
    if not possible:
        return pa.repeat(False, len(texts))
    return compute.is_in(
        compute.ascii_lower(texts) if any_case else texts, pa.array(possible, texts.type)
    )


def without(texts: pa.Array, mask: pa.Array) -> pa.Array:
    """The texts, with null where the mask is true."""
    if not compute.any(mask).as_py():
        return texts
    # Not `if_else`, which garbles a slice of an array in older releases (apache/arrow 41479).
    is_masked = mask.fill_null(True).to_numpy(zero_copy_only=False)
    return texts.take(pa.array(np.arange(len(texts)), mask=is_masked))


def as_series(texts: pa.Array, index: pd.Index | None = None, name: object = None) -> pd.Series:
    return pd.Series(pd.array(texts, TEXT), index, name=name)


def distinct_texts(texts: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """The number of each among the distinct ones, or -1 for a null; and those."""
    encoded = texts.dictionary_encode()
    return encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary


def matching(texts: pa.Array, pattern: str) -> np.ndarray:
    """Which of the texts match from end to end."""
    found = compute.match_substring_regex(texts, f"^(?:{pattern})$")
    return found.fill_null(False).to_numpy(zero_copy_only=False)


def codes_of(column: pd.Series) -> np.ndarray:
    """Equal numbers for equal cells, counted from 0 as they first appear; -1 for an empty one."""
    if pd.api.types.is_numeric_dtype(column):
        return pd.factorize(column)[0]
    return distinct_texts(texts_of(column))[0]


def with_gaps_filled(table: pd.DataFrame, names: Iterable[str], rows: np.ndarray) -> pd.DataFrame:
    """Each empty cell of those columns takes that of another row, whose position is in `rows`."""
    for name in names:
        sources = np.where(codes_of(table[name]) < 0, rows, np.arange(len(table)))
        table = table.assign(**{name: table[name].array.take(sources)})
    return table


def sample_of(column: pd.Series) -> pa.Array:
    """The text of some filled cells, from all through the column."""
    sample = texts_of(spaced_rows(column, 2000)).drop_null()
    if len(sample) < min(100, len(column) / 100):  # Most cells are empty.
        filled = as_series(texts_of(column).drop_null())
        return texts_of(spaced_rows(filled, 2000))
    return sample


def share_matching(column: pd.Series, pattern: str) -> float:
    """The share of the filled cells that match, in a sample."""
    sample, matches = sample_of(column).to_pylist(), re.compile(pattern).fullmatch
    return sum(bool(matches(cell)) for cell in sample) / max(len(sample), 1)


def describes(column: pd.Series, ids: list[pd.Series]) -> bool:
    """Whether it has one value for each user or each item, as a birthday or an average has."""
    values = codes_of(column)
    for owners in map(codes_of, ids):
        values_of = np.zeros(owners.max() + 2, values.dtype)
        values_of[owners] = values
        enough = len(owners) - owners.max() > _FEWEST_REPEATS and values.max() > 0
        if enough and np.array_equal(values_of[owners], values):
            return True
    return False


def byte_range(texts: pa.Array) -> tuple[int, int]:
    """The lowest and the highest byte of any of them, which are very quick to find."""
    _, offsets, content = texts.buffers()
    if not (len(texts) and content):
        return 255, 0
    start, end = np.frombuffer(offsets, np.int64)[[texts.offset, texts.offset + len(texts)]]
    content = np.frombuffer(content, np.uint8)[start:end]
    return int(content.min(initial=255)), int(content.max(initial=0))


def _whole(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    if not isinstance(array, pa.ChunkedArray):
        return array
    return array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
