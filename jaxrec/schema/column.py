"""What one column is, and its cells as that."""

import dataclasses
import re
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from jaxrec.io.cells import are_among, as_series, distinct_texts, matching, texts_of, without
from jaxrec.io.names import key_of
from jaxrec.schema.flags import to_flags
from jaxrec.schema.missing import DOUBTFUL_IDS, NO_AMOUNT, NO_DATE, NO_TEXT, NULLS
from jaxrec.schema.numbers import Decimal, are_amounts, to_numbers
from jaxrec.schema.tags import term, terms
from jaxrec.schema.times import DAY, to_times, to_times_of_day

Type = Literal[
    "id",
    "number",
    "flag",
    "time",
    "counter",
    "clock",
    "code",
    "tags",
    "text",
    "vector",
    "unused",
    "undecided",
]
"""A `counter` gives an order but no date, and a `clock` the time of day. A `code` is made of
digits but is compared as text. An `undecided` column had too few values to be told by."""

AMOUNTS = {
    "number": "a number",
    "flag": "yes or no",
    "time": "a date",
    "counter": "a number",
    "clock": "a time of day",
}
"""The types whose cells are read as numbers, and what such a cell must be."""
PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6}
"""The units of a clock that counts."""
_EXACT = 2**53


@dataclasses.dataclass(frozen=True)
class Column:
    """All that a cell's meaning depends on, besides the cell."""

    type: Type
    role: str = ""
    """In a log of events, such as `user`."""
    missing: tuple[str, ...] = ()
    """The values that mean "missing" here, beyond those that do in any column of its type."""
    real: tuple[str, ...] = ()
    """Ids such as NA, which look missing and are not."""
    unit: str = ""
    decimal: Decimal = ""
    day_first: bool | None = None
    separators: str = ""
    """The marks between several values in one cell."""
    is_settled: bool = False
    """Whether the caller has said which ids are missing, so that nothing need be asked."""
    is_strict: bool = True
    """Whether a cell that does not fit is refused, or is only of no use."""

    def __str__(self) -> str:
        order = {None: "", True: "day first", False: "month first"}[self.day_first]
        facts = [
            f"{self.role}: {self.type}" if self.role else self.type,
            self.unit and f"in {self.unit}",
            self.decimal == "," and "decimal comma",
            order,
            self.separators and f"lists parted by {self.separators!r}",
            self.missing and f"missing if {' or '.join(self.missing)}",
        ]
        return ", ".join(fact for fact in facts if isinstance(fact, str) and fact)

    def but(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)

    def read(self, cells: pd.Series) -> "Typed":
        return Typed(self, cells)

    def read_values(self, texts: list[str]) -> "Typed":
        """Values that a caller gives, each of which is one value whatever marks it holds."""
        cells = as_series(pa.array(texts, pa.large_string()))
        # The column's unit goes without saying.
        unit = self.unit if any(re.search(r"[^-+\d.eE]", text) for text in texts) else ""
        return Typed(self.but(separators="", decimal="", unit=unit), cells)


@dataclasses.dataclass(frozen=True, eq=False)
class Typed:
    """Cells as their column means them. Each view has an entry for each cell."""

    column: Column
    cells: pd.Series

    @cached_property
    def texts(self) -> pa.Array:
        """Null where the cell is missing."""
        column, texts = self.column, texts_of(self.cells)
        missing = {*column.missing, *NO_TEXT}
        if column.type == "id":
            missing = {*column.missing, *NULLS, *DOUBTFUL_IDS.get(column.role, ())} - set(
                column.real
            )
        elif column.type in AMOUNTS:
            missing = {*column.missing, *NO_AMOUNT, *(NO_DATE if column.type == "time" else ())}
        return without(texts, are_among(texts, missing, any_case=column.type in AMOUNTS))

    @cached_property
    def is_filled(self) -> np.ndarray:
        if self.column.type == "vector":
            return self.cells.notna().to_numpy()
        is_plain_id = self.column.type == "id" and not self.column.missing
        if pd.api.types.is_numeric_dtype(self.cells) and (
            is_plain_id or self.column.type == "number"
        ):
            return self.cells.notna().to_numpy()
        return self.texts.is_valid().to_numpy(zero_copy_only=False)

    @property
    def ids(self) -> pd.Series:
        """Integers stay integers."""
        cells = self.cells
        if pd.api.types.infer_dtype(cells) == "string":
            return as_series(self.texts, cells.index, cells.name)
        if (self.is_filled | cells.isna()).all():
            return cells
        return cells.astype(object).where(self.is_filled)  # Or integers would become floats.

    @cached_property
    def amounts(self) -> np.ndarray:
        """Numbers, or seconds for a time; NaN where there is none. Several give their mean."""
        column = self.column
        if column.separators:
            rows, parts = self.parts
            counts = np.bincount(rows, minlength=len(self.cells))
            return np.bincount(rows, parts.amounts, len(counts)) / np.where(counts, counts, np.nan)
        if column.type == "time":
            cells = (
                pa.array(self.cells.to_numpy(float, na_value=np.nan)) if self._is_native else None
            )
            if pd.api.types.is_datetime64_any_dtype(self.cells):
                cells = pa.array(pd.to_datetime(self.cells, utc=True).to_numpy("datetime64[us]"))
            return to_times(self.texts if cells is None else cells, column.day_first)
        if self._is_native:
            amounts = self.cells.to_numpy(float, na_value=np.nan)
            amounts = np.where(np.isfinite(amounts), amounts, np.nan)
        else:
            codes, distinct = distinct_texts(texts_of(self.cells))  # No missing word is a number.
            amounts = np.append(self._to_amounts(distinct), np.nan)[codes]
        if column.type == "clock":
            amounts = amounts / PER_SECOND.get(column.unit, 1)
            return np.where((amounts >= 0) & (amounts <= DAY), amounts, np.nan)
        return amounts

    @cached_property
    def unrated(self) -> np.ndarray:
        """The numbers that stand for "missing", however they are written."""
        codes = to_numbers(pa.array(self.column.missing, pa.large_string()))
        return np.isin(self.amounts, codes[~np.isnan(codes)])

    @cached_property
    def flags(self) -> np.ndarray:
        """1 for yes or an amount above 0, 0 for no or any other amount, and else NaN."""
        codes, distinct = self.distinct
        said, amounts = np.append(to_flags(distinct, "stock"), np.nan)[codes], self.amounts
        return np.where(np.isnan(amounts), said, amounts > 0)

    @cached_property
    def are_plain_answers(self) -> np.ndarray:
        """Which are true, false, yes or no."""
        return ~np.isnan(to_flags(self.texts, ""))

    @cached_property
    def are_codes(self) -> np.ndarray:
        """Which have a leading zero. 5 is the amount 5.00, but 007 is not 7."""
        return matching(self.texts, r"0\d+")

    @cached_property
    def misfits(self) -> np.ndarray:
        """Which are filled, but not with what the column holds."""
        if self.column.type not in AMOUNTS or not (lacking := np.isnan(self.amounts)).any():
            return np.zeros(len(self.cells), bool)
        lacking[lacking] = self.column.read(self.cells[lacking]).is_filled
        return lacking

    @cached_property
    def ambiguous(self) -> np.ndarray:
        """The misfits that have two readings, as 1,299 and 03/04/2025 do."""
        found, texts = self.misfits.copy(), compute.filter(self.texts, self.misfits)
        if self.column.type == "time":
            is_open = self.column.day_first is None
            found[found] = is_open & ~np.isnan(to_times(texts, day_first=True))
        else:
            found[found] = are_amounts(texts, self.column.unit)
        return found

    @cached_property
    def distinct(self) -> tuple[np.ndarray, pa.Array]:
        """Each cell's number among the distinct texts, or -1; and those."""
        return distinct_texts(self.texts)

    @cached_property
    def parts(self) -> tuple[np.ndarray, "Typed"]:
        """Every value that any cell holds: the position of its cell, and the values."""
        rows, texts = np.flatnonzero(self.is_filled), self.texts.drop_null()
        if self.column.separators:
            lists = compute.split_pattern_regex(texts, f"[{re.escape(self.column.separators)}]")
            rows, texts = rows[compute.list_parent_indices(lists).to_numpy()], lists.flatten()
        parts = self.column.but(separators="").read(as_series(texts, None, self.cells.name))
        return rows[parts.is_filled], parts.column.read(parts.cells[parts.is_filled])

    @cached_property
    def terms(self) -> list[set[str]]:
        """For each distinct text, the spellings that it answers to."""
        texts = self.distinct[1].to_pylist()
        if self.column.type in ("tags", "text"):
            return list(map(terms, texts))
        # 4,5 is one number, and has no tags.
        return [{self.spelling(part) for part in [text, *text.split("|")]} for text in texts]

    def spelling(self, text: str) -> str:
        """The one spelling of a value. A code may have gained a .0 in a spreadsheet."""
        if self.column.type == "flag":
            return key_of(text)
        return (
            re.sub(r"^(\d+)\.0+$", r"\1", term(text)) if self.column.type == "code" else term(text)
        )

    def fault(self, position: int | np.integer) -> str:
        """What is wrong with a cell that is no amount, as the end of a sentence."""
        column = self.column
        if self.ambiguous[position] and column.type == "time":
            return "can be read day first or month first. Write dates as YYYY-MM-DD"
        if self.ambiguous[position]:
            return "could be two numbers. Write numbers with no mark between the thousands"
        unit = f" in {column.unit}" if column.unit else ""
        return f"is not {AMOUNTS.get(column.type, 'a number')}{unit}. Correct it or leave it empty"

    @property
    def _is_native(self) -> bool:
        """Whether the cells came as numbers, and need no parsing."""
        return self.column.type in AMOUNTS and pd.api.types.is_numeric_dtype(self.cells)

    def _to_amounts(self, texts: pa.Array) -> np.ndarray:
        column = self.column
        amounts = to_numbers(texts, column.decimal, "" if column.type == "clock" else column.unit)
        if column.type == "code":
            return np.where(np.abs(amounts) < _EXACT, amounts, np.nan)
        if (lacking := np.isnan(amounts)).any():
            rest = compute.filter(texts, lacking)
            if column.type in ("clock", "counter"):
                amounts[lacking] = to_times_of_day(rest) * PER_SECOND.get(column.unit, 1)
            elif column.role or column.type == "flag":
                amounts[lacking] = to_flags(rest, "opinion" if column.role else "stock")
        return amounts
