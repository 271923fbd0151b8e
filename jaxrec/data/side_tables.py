"""Tables with a row for each item, or for each user, and any columns that describe them."""

import dataclasses
import io
import itertools
import logging
import os
import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd

from jaxrec.data.ids import Ids, clean_ids, id_text
from jaxrec.errors import InputError
from jaxrec.io.cells import GAPS, place
from jaxrec.io.columns import Choices
from jaxrec.io.files import Reading, as_frame, files_in, is_named, number_rows, read_table
from jaxrec.io.names import id_rank, key_of

_log = logging.getLogger(__name__)

TableSource: TypeAlias = "str | os.PathLike[str] | pd.DataFrame | SideTable"
MOST_COLUMNS = 5000
_ID = "\x00id"  # No column of a file has this name.
_NO_ID = r"(?i)```.*|(grand )?totals?:?"
_BRACKETED = r"(?s)\[.*\]"


class IdHint(NamedTuple):
    """What the events say of a table's ids."""

    ids: Ids
    column: str = ""


@dataclasses.dataclass(frozen=True, eq=False)
class SideTable:
    """A row for each of `ids`. Every cell is text or missing, but for a column of vectors."""

    ids: Ids
    cells: pd.DataFrame
    files: tuple[Path, ...] = ()

    def updated(self, newer: Self) -> Self:
        """With the cells of `newer`, which may have more rows, and only some of the columns."""
        ids = self.ids.extended(newer.ids)
        cells, rows = self.cells.reindex(range(len(ids))), ids.find(newer.ids)
        names = {key_of(name): name for name in cells}
        for name, column in newer.cells.set_axis(rows).items():
            name = names.get(key_of(name), name)
            kept = cells[name].drop(rows) if name in cells else column[:0]
            cells[name] = pd.concat([kept, column])
        return type(self)(ids, cells, newer.files)

    def over(self, older: Self | None, ids: Ids) -> Self:
        """A row for each of `ids`, with its own columns and the other ones of `older`."""
        own, kept = (
            t.cells.reindex(t.ids.find(ids)).reset_index(drop=True) for t in (self, older or self)
        )
        others = [name for name in kept if key_of(name) not in map(key_of, own)]
        return type(self)(ids, kept[others].join(own))

    def to_bytes(self) -> np.ndarray:
        """As a Parquet file."""
        table = self.cells.assign(**{_ID: self.ids.values})
        return np.frombuffer(table.to_parquet(index=False, compression="zstd"), np.uint8)


@dataclasses.dataclass(frozen=True, eq=False)
class StoredTable:
    """A table as a model keeps it. Few requests need its cells, so it is parsed on first use."""

    parquet: np.ndarray

    @cached_property
    def table(self) -> SideTable:
        cells = pd.read_parquet(io.BytesIO(self.parquet.tobytes()))
        return SideTable(Ids(cells.pop(_ID).tolist()), cells)


def read_side_table(
    source: TableSource, role: str, hint: IdHint, encoding: str = "utf-8", all_new: bool = False
) -> SideTable:
    """Reads a table of users or of items. Unless it may be `all_new`, some id must be known."""
    if isinstance(source, SideTable):
        return source
    choices, files = Choices({}, {role: hint.column} if hint.column else {}, about=role), []
    if isinstance(source, str | os.PathLike | list):
        table, header = read_table(source, Reading(choices, encoding))
        files = [] if is_named(source) else files_in(source)
    elif (frame := as_frame(source)) is not None:
        table, header = number_rows(frame), True
    else:
        raise InputError(f"{role}_table must be a path or a table, not a {type(source).__name__}.")
    try:
        ids, cells = _by_id(table if header else _headed(table, hint.ids), choices, hint.ids)
    except InputError as error:
        raise InputError(f"{role}_table: {error}") from None
    if not all_new and (hint.ids.find(ids) < 0).all():
        raise InputError(
            f"No id in {role}_table is in the events. It has ids like {ids.values[:2].tolist()}, "
            f"and the events {hint.ids.values[:2].tolist()}."
        )
    return SideTable(ids, cells, tuple(file.resolve() for file in files))


def cells_of(profile: Mapping[str, Any]) -> pd.DataFrame:
    """One row of cells, from values by column."""
    return pd.DataFrame({str(n): _cells(pd.Series([v], dtype=object)) for n, v in profile.items()})


def _headed(table: pd.DataFrame, known: Ids) -> pd.DataFrame:
    """Names the columns of a file that has no usual header."""
    first, others = table.iloc[0], table.iloc[1:, 0].astype("string")
    is_odd = not any(map(str.isdigit, first.iloc[0])) and others.str.contains(r"\d").mean() > 0.9
    if is_odd and known.find([first.iloc[0]])[0] < 0:
        return table.iloc[1:].set_axis(first.str.strip(), axis=1)
    return table.rename(columns={"1": "id", "2": "title"})


def _by_id(table: pd.DataFrame, choices: Choices, known: Ids) -> tuple[Ids, pd.DataFrame]:
    if not 1 < table.shape[1] <= MOST_COLUMNS:
        raise InputError(f"It needs an id column and from 1 to {MOST_COLUMNS - 1} others.")
    if table.columns.has_duplicates:
        raise InputError(f"Two columns are named {table.columns[table.columns.duplicated()][0]!r}.")
    column = clean_ids(table[name := _id_column(table, choices, known)])
    others = [each for each in table if each != name and not _is_row_number(each)]
    cells = pd.DataFrame({each: _cells(table[each]) for each in others}, table.index)
    if (lost := column.isna() & cells.notna().any(axis=1)).any():
        raise InputError(f"{place(table.index, lost.argmax())} has no id in {name!r}.")
    is_row = column.notna().to_numpy(copy=True)
    for end in (0, -1) if len(column) else ():
        if re.fullmatch(_NO_ID, str(column.iloc[end])) and known.find([column.iloc[end]])[0] < 0:
            _log.warning(f"The row {str(column.iloc[end])!r} of the table was left out.")
            is_row[end] = False
    column, cells = column[is_row], cells[is_row]
    if not len(column):
        raise InputError("It has no rows.")
    if column.duplicated().any():
        distinct = ~cells.map(str).assign(**{_ID: column}).duplicated()
        column, cells = column[distinct], cells[distinct]
    if (twice := column.duplicated()).any():
        raise InputError(
            f"The id {str(column[twice].iloc[0])!r} has two rows that differ. Keep one, and put "
            "several tags in one cell, as in comedy|drama."
        )
    ids, rows = Ids.of(column)
    return ids, cells.set_axis(rows).sort_index().reset_index(drop=True)


def _id_column(table: pd.DataFrame, choices: Choices, known: Ids) -> str:
    """The likeliest by its name, unless only a less likely one holds the events' ids."""
    names, role = list(table.columns), choices.about
    ranks = {name: rank[0] for name in names if (rank := id_rank(name, role))}
    ranks |= {name: 2.5 for name in names if key_of(name) == "id"}
    ranks |= dict.fromkeys(choices.named(names).values(), -1)
    likely = [*sorted(ranks, key=ranks.__getitem__), names[0]]
    has_known = (n for n in likely if (known.find(table[n].dropna().head(10_000)) >= 0).any())
    return next(has_known, likely[0])


def _is_row_number(name: str) -> bool:
    """pandas saves its index in a column with no name."""
    return name in ("", "Unnamed: 0")


def _cells(column: pd.Series) -> pd.Series:
    """Text, with a list's parts joined by |; or vectors, if every cell is one."""
    text = column.map(_text, "ignore").astype("string").str.strip()
    text = text.mask(text.str.lower().isin([*GAPS, "nat", "[]"]))
    if not (filled := text.dropna()).size or not filled.str.fullmatch(_BRACKETED).all():
        return text
    parts = filled.str[1:-1].str.strip()
    if parts.str.fullmatch(r"[-+\d.eE,\s]+").all() and parts.str.contains(".", regex=False).any():
        return _vectors(parts).reindex(column.index)
    return text.str[1:-1].str.replace(r"""['"]?\s*,\s*['"]?""", "|", regex=True).str.strip("'\"")


def _text(cell: Any) -> str:
    if not isinstance(cell, list | tuple | set | np.ndarray):
        return id_text(cell)
    if len(cell) and isinstance(next(iter(cell)), float | np.floating):
        return f"[{' '.join(map(str, np.nan_to_num(np.array(list(cell), float))))}]"
    return "|".join(map(_text, itertools.filterfalse(lambda part: part is None, cell)))


def _vectors(parts: pd.Series) -> pd.Series:
    try:
        vectors = np.array([part.replace(",", " ").split() for part in parts], np.float32)
    except ValueError:
        raise InputError(
            f"The vectors in the column {parts.name!r} are not all numbers, or not of one length."
        ) from None
    return pd.Series(list(np.nan_to_num(vectors)), parts.index, object)
