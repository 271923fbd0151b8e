"""The schema of a table of users or of items, and its cells as a model keeps them."""

import re
from typing import Any

import numpy as np
import pandas as pd
from pyarrow import compute

from jaxrec.errors import InputError
from jaxrec.io.cells import LISTS, as_series, matching, texts_of
from jaxrec.io.delimited import SEMICOLONS
from jaxrec.schema.column import AMOUNTS, Column
from jaxrec.schema.guesses import among_semicolons, table_column
from jaxrec.schema.numbers import to_numbers
from jaxrec.schema.schema import Schema


def kept_cells(column: pd.Series) -> pd.Series:
    """Text, with a list's parts joined by |; or vectors, if every cell is one."""
    if column.dtype == object:
        is_filled = np.array(
            [len(c) > 0 if isinstance(c, LISTS) else pd.notna(c) for c in column], bool
        )
        if is_filled.any() and all(map(_is_vector, filled := column[is_filled])):
            return _vectors([np.array(list(cell), float) for cell in filled], is_filled, column)
    written = as_series(texts_of(column), column.index, column.name)
    texts = Column("text").read(written).texts
    if texts.null_count == len(texts) or not matching(texts.drop_null(), r"(?s)\[.*\]").all():
        return written
    inner = compute.utf8_trim(texts, "[] \n")
    if matching(inner.drop_null(), r"[-+\d.eE,\s]+").all() and matching(inner, r"(?s).*\..*").any():
        lists = compute.split_pattern_regex(inner.drop_null(), r"[,\s]+")
        vectors = np.split(to_numbers(lists.flatten()), lists.offsets.to_numpy()[1:-1])
        return _vectors(vectors, texts.is_valid().to_numpy(zero_copy_only=False), column)
    joined = compute.replace_substring_regex(inner, r"""['"]?\s*,\s*['"]?""", "|")
    return as_series(compute.utf8_trim(joined, "'\""), column.index, column.name)


def infer_table(
    cells: pd.DataFrame, known: Schema | None = None, replacing: bool = False
) -> Schema:
    """A type for each column of `kept_cells`. A column that is `known` keeps its type.

    A cell that does not fit a known column is then refused, unless the first table had such cells
    too. Columns that are `replacing` others whole may be of another type.
    """
    columns = {}
    for name, column in cells.items():
        own, earlier = table_column(column), known and known.named(name)
        if cells.attrs.get(SEMICOLONS) and not (earlier and earlier.decimal):
            own = among_semicolons(own, column)
        if earlier and earlier.type not in ("undecided", "unused"):
            inherited = _inherited(earlier, own)
            if not (replacing and _is_other_type(column, inherited, own)):
                if (own.type == "vector") != (earlier.type == "vector") and column.notna().any():
                    raise InputError(
                        f"Only one of the column {name!r} and the model's holds vectors."
                    )
                columns[name] = inherited
                continue
        columns[name] = own.but(is_strict=not own.read(column).misfits.any())
    return Schema(columns)


def profile_cells(profile: dict[str, Any]) -> pd.DataFrame:
    """One row of cells, from values by column."""
    index = pd.Index([""], name="The profile")
    return pd.DataFrame({n: kept_cells(pd.Series([v], index, object)) for n, v in profile.items()})


def _inherited(earlier: Column, own: Column) -> Column:
    """The earlier type, with what it left open settled by the new cells."""
    marks = {earlier.decimal, own.decimal} - {""}
    is_alike = own.type == earlier.type
    return earlier.but(
        decimal="both" if len(marks) > 1 else earlier.decimal or own.decimal,
        unit=earlier.unit or (own.unit if re.fullmatch(r"[A-Z]{3}|%", own.unit) else ""),
        day_first=own.day_first if earlier.day_first is None else earlier.day_first,
        missing=tuple(dict.fromkeys(earlier.missing + own.missing)),
        separators=max(earlier.separators, own.separators if is_alike else "", key=len),
    )


def _is_other_type(cells: pd.Series, inherited: Column, own: Column) -> bool:
    if "vector" in (inherited.type, own.type):
        return True
    if inherited.type in AMOUNTS:
        return bool(inherited.read(cells).misfits.any())
    # Tags such as 101,205 and codes such as 1.10 look like numbers when there are few of them.
    return own.type in AMOUNTS and inherited.type != "code" and "," not in inherited.separators


def _is_vector(cell: object) -> bool:
    return isinstance(cell, LISTS) and any(isinstance(part, float | np.floating) for part in cell)


def _vectors(vectors: list[np.ndarray], is_filled: np.ndarray, column: pd.Series) -> pd.Series:
    if len({len(vector) for vector in vectors}) > 1:
        raise InputError(f"The vectors in the column {column.name!r} are not of one length.")
    cells = np.full(len(column), None)
    for row, vector in zip(np.flatnonzero(is_filled), vectors, strict=True):
        cells[row] = np.nan_to_num(vector).astype(np.float32)
    return pd.Series(cells, column.index, object, column.name)
