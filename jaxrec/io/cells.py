"""Cells of a table: where one stands, joining tables without changing any, and ratings."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from jaxrec.errors import InputError

# With fewer repeated ids than this, any column could be constant for each id by chance.
_FEWEST_REPEATS = 10
NUMBER = r"[-+]?\d*[.,]?\d+"
YES_WORDS, NO_WORDS = ("true", "yes"), ("false", "no")
_YES = *YES_WORDS, "y", "t", "up", "positive", "recommended"
_NO = *NO_WORDS, "n", "f", "down", "negative", "not recommended"
_WORDS = dict.fromkeys(_YES, "1") | dict.fromkeys(_NO, "0")
GAPS = ["", "na", "n/a", "nan", "null", "none", "\\n"]


def place(index: pd.Index, position: int | np.integer) -> str:
    """Where a table's row stands in its source, such as "Line 7 of a.csv"."""
    if isinstance(index, pd.MultiIndex):
        file, number = index[position]
        return f"{index.names[1]} {number} of {file}"
    return f"{index.name} {index[position]}"


def rows_where(table: Any, keep: pd.Series | np.ndarray) -> Any:
    """Some rows of a table or a column, with no copy if that is all of them."""
    return table if keep.all() else table[keep]


def stacked(tables: Sequence[pd.DataFrame], **settings: Any) -> pd.DataFrame:
    """`pd.concat`, except that integers do not become floats, which would round large ids."""
    types: dict[str, set[object]] = {}
    for table in tables:
        for name, dtype in table.dtypes.items():
            types.setdefault(name, set()).add(dtype)
    mixed = {name for name, dtypes in types.items() if len(dtypes) > 1}
    tables = [table.astype(dict.fromkeys(mixed & set(table), object)) for table in tables]
    return pd.concat(tables, **settings)


def as_text_cells(column: pd.Series) -> pd.Series:
    """The cells as stripped text, missing where they are empty."""
    text = (
        (column.map(repr, "ignore") if _holds_bytes(column) else column)
        .astype("string")
        .str.strip()
    )
    return text.mask(text == "")


def codes_of(column: pd.Series) -> np.ndarray:
    """Equal numbers for equal cells, counted from 0 as they first appear; -1 for an empty one."""
    numeric = pd.api.types.is_numeric_dtype(column)
    return pd.factorize(column if numeric else as_text_cells(column))[0]


def share_matching(column: pd.Series, pattern: str) -> float:
    """The share of the filled cells that match, in a sample from all through the column."""
    sample = as_text_cells(column.iloc[:: len(column) // 2000 + 1]).dropna()
    return float(sample.str.fullmatch(pattern).mean()) if len(sample) else 0


def _holds_bytes(column: pd.Series) -> bool:
    return column.dtype == object and pd.api.types.infer_dtype(column) == "bytes"


def parse_ratings(column: pd.Series) -> np.ndarray:
    """Numbers, with NaN for an empty cell. Any other cell is an error that names its row."""
    codes, distinct = pd.factorize(as_text_cells(column))
    text = pd.Series(distinct, dtype="string").str.strip().str.lower().replace(_WORDS)
    # 4,5 can only be a decimal comma, but 1,234 may be either that or a thousand.
    text = text.str.replace(r"^([-+]?\d+),(\d{1,2})$", r"\1.\2", regex=True)
    numbers = pd.to_numeric(text, errors="coerce").to_numpy(float, na_value=np.nan)
    wrong = ~np.isfinite(numbers) & ~text.isin(GAPS).to_numpy()
    if wrong.any():
        row = np.flatnonzero(codes == wrong.argmax())[0]
        raise InputError(
            f"{place(column.index, row)} has {str(column.iloc[row])[:40]!r} in the rating column "
            f"{column.name!r}, which is not a plain number. Correct it, or set rating_column to "
            "another column, or to nothing to count every row as a like."
        )
    return np.append(numbers, np.nan)[codes]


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
