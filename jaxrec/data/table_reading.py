"""From a file or a DataFrame of users or of items to a `SideTable`."""

import logging
import os
import re
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from jaxrec.data.ids import Ids
from jaxrec.data.interactions import Interactions
from jaxrec.data.new_ids import check_respelled
from jaxrec.data.side_tables import SideTable
from jaxrec.errors import InputError, NoRows, naming
from jaxrec.io.cells import TEXT, codes_of, place, with_gaps_filled
from jaxrec.io.columns import Choices
from jaxrec.io.files import Reading, files_in, is_named
from jaxrec.io.frames import as_frame, number_rows
from jaxrec.io.names import OWN_TITLE, id_rank, key_of, title_rank
from jaxrec.schema.ids import clean_ids
from jaxrec.schema.schema import Schema
from jaxrec.schema.sources import read_table
from jaxrec.schema.tables import infer_table, kept_cells

_log = logging.getLogger(__name__)

TableSource: TypeAlias = "str | os.PathLike[str] | pd.DataFrame | SideTable"
Purpose = Literal["fit", "update", "rules"]
"""An update's rows join a model's, and a table for rules replaces whole columns."""
MOST_COLUMNS = 5000
_NO_ID = r"(?i)```.*|(grand )?totals?:?"
_OF_A_VARIANT = re.compile(r"(?i)variant|option|image|cost|\b(size|colou?r)\b")


class TableHint(NamedTuple):
    """What a model or its events say of a table."""

    ids: Ids
    column: str = ""
    """The name of the events' column of those ids."""
    schema: Schema | None = None
    others: Ids | None = None
    """The users for a table of items, and the items for one of users."""

    @classmethod
    def of(cls, data: Interactions, role: str, schema: Schema | None = None) -> "TableHint":
        ids, others = (data.user_ids, data.item_ids)[:: 1 if role == "user" else -1]
        return cls(ids, data.source.columns.get(role, ""), schema, others)


def read_side_table(
    source: TableSource,
    role: str,
    hint: TableHint,
    encoding: str = "utf-8",
    purpose: Purpose = "fit",
) -> SideTable:
    """Reads a table of users or of items. Unless it is for an update, some id must be known."""
    if isinstance(source, SideTable):
        return source
    table, header, files = raw_table(source, role, hint, encoding)
    with naming(f"{role}_table"):
        table = table if header else _headed(table, hint.ids)
        _check_shape(table)
        column, cells = _by_id(table, name := id_column(table, role, hint), hint.ids)
        cells.attrs = table.attrs
        schema = infer_table(cells, hint.schema, replacing=purpose == "rules")
        schema.apply(cells)
        ids, rows = Ids.of(column)
        if purpose == "update":
            _check_role(ids, name, role, hint)
            check_respelled(hint.ids, ids, role, lambda n: place(cells.index, (rows == n).argmax()))
    if purpose != "update" and (hint.ids.find(ids) < 0).all():
        raise InputError(
            f"No id in {role}_table is in the events. It has ids like {ids.values[:2].tolist()}, "
            f"and the events {hint.ids.values[:2].tolist()}."
        )
    cells = cells.set_axis(rows).sort_index().reset_index(drop=True)
    return SideTable(ids, cells, schema, files, rows)


def raw_table(
    source: TableSource, role: str, hint: TableHint, encoding: str
) -> tuple[pd.DataFrame, bool, tuple[Path, ...]]:
    """The cells, whether they have a header, and the files that they are from."""
    if isinstance(source, str | os.PathLike | list):
        choices = Choices({}, {role: hint.column} if hint.column else {}, about=role)
        table, header = read_table(source, Reading(choices, encoding))
        files = () if is_named(source) else tuple(file.resolve() for file in files_in(source))
    elif (frame := as_frame(source)) is not None:
        table, header, files = number_rows(frame), True, ()
    else:
        raise InputError(f"{role}_table must be a path or a table, not a {type(source).__name__}.")
    return table, header, files


def id_column(table: pd.DataFrame, role: str, hint: TableHint) -> str:
    """The likeliest by its name, unless only a less likely one holds the events' ids."""
    names = list(table.columns)
    ranks = {name: rank[0] for name in names if (rank := id_rank(name, role))}
    ranks |= {name: 2.5 for name in names if key_of(name) in ("id", "handle")}
    ranks |= {name: -1 for name in names if hint.column and key_of(name) == key_of(hint.column)}
    likely = [*sorted(ranks, key=ranks.__getitem__), names[0]]
    likely = [name for name in likely if codes_of(table[name]).max(initial=-1) >= 0] or likely
    some_ids = {name: table[name].dropna().head(10_000).astype(object).explode() for name in likely}
    return next((name for name in likely if (hint.ids.find(some_ids[name]) >= 0).any()), likely[0])


def with_variants_described(table: pd.DataFrame, ids: str) -> pd.DataFrame:
    """Shopify describes a product on its first row alone, and has rows for mere pictures."""
    handle = next((name for name in table if key_of(name) == "handle"), ids)
    if handle == ids:
        return table
    products, rows = codes_of(table[handle]), pd.Series(np.arange(len(table)))
    firsts = np.where(products < 0, rows, rows.groupby(products).transform("first"))
    shared = [name for name in table.columns.drop([handle, ids]) if not _OF_A_VARIANT.search(name)]
    return with_gaps_filled(table, shared, firsts)[codes_of(table[ids]) >= 0]


def _headed(table: pd.DataFrame, known: Ids) -> pd.DataFrame:
    """Names the columns of a file that has no usual header."""
    first, others = table.iloc[0], table.iloc[1:, 0].astype("string")
    is_odd = not any(map(str.isdigit, first.iloc[0])) and others.str.contains(r"\d").mean() > 0.9
    if is_odd and known.find([first.iloc[0]])[0] < 0:
        return table.iloc[1:].set_axis(first.str.strip(), axis=1)
    return table.rename(columns={"1": "id", "2": "title"})


def _check_shape(table: pd.DataFrame) -> None:
    if not 1 < table.shape[1] <= MOST_COLUMNS:
        raise InputError(f"It needs an id column and from 1 to {MOST_COLUMNS - 1} others.")
    if table.columns.has_duplicates:
        raise InputError(f"Two columns are named {table.columns[table.columns.duplicated()][0]!r}.")


def _by_id(table: pd.DataFrame, name: str, known: Ids) -> tuple[pd.Series, pd.DataFrame]:
    """The ids, and a row of cells for each."""
    table = with_variants_described(table, name)
    column = clean_ids(table[name])
    others = [each for each in table if each != name and not _is_row_number(each)]
    cells = pd.DataFrame({each: kept_cells(table[each]).array for each in others}, table.index)
    if (lost := column.isna().to_numpy() & cells.notna().any(axis=1).to_numpy()).any():
        raise InputError(f"{place(table.index, lost.argmax())} has no id in {name!r}.")
    is_row = column.notna().to_numpy(copy=True)
    for end in (0, -1) if len(column) else ():
        if re.fullmatch(_NO_ID, str(column.iloc[end])) and known.find([column.iloc[end]])[0] < 0:
            _log.warning(f"The row {str(column.iloc[end])!r} of the table was left out.")
            is_row[end] = False
    column, cells = column[is_row], cells[is_row]
    if not len(column):
        raise NoRows("It has no rows.")
    return _merged(column, cells) if column.duplicated().any() else (column, cells)


def _merged(ids: pd.Series, cells: pd.DataFrame) -> tuple[pd.Series, pd.DataFrame]:
    """One row for each id. It has its first title, and the values of all its variants."""
    owners, is_first = codes_of(ids), ~ids.duplicated().to_numpy()
    # Variants have a column of their own, or leave to the first what all of them share.
    are_variants = any(
        _OF_A_VARIANT.search(name) or (column[~is_first].isna().all() and column.notna().any())
        for name, column in cells.items()
    )
    merged = cells[is_first].copy()
    for name, column in cells.items():
        pairs = pd.DataFrame({"owner": owners, "cell": column.array, "code": codes_of(column)})
        pairs = pairs[pairs.code >= 0].drop_duplicates(["owner", "code"])
        if (again := pairs.owner.duplicated()).any() and not are_variants:
            raise InputError(
                f"The id {str(ids.iloc[again.idxmax()])!r} has two rows that differ. Keep one, and "
                "put several tags in one cell, as in comedy|drama. To take only titles from an "
                "export of orders, give it as titles."
            )
        values = pairs[~again].set_index("owner").cell
        if again.any() and column.dtype == TEXT and title_rank(name) not in OWN_TITLE:
            values = pairs.groupby("owner").cell.agg("|".join).astype(TEXT)
        merged[name] = values.reindex(range(len(merged))).array
    return ids[is_first], merged


def _check_role(ids: Ids, column: str, role: str, hint: TableHint) -> None:
    """Refuses a table of users that is given as one of items, or the other way round."""
    other, is_known = "user" if role == "item" else "item", hint.ids.find(ids) >= 0
    rank = id_rank(column, other)
    is_named_so = rank is not None and rank[0] < 3 and key_of(column) != key_of(hint.column)
    # Users and items are often both numbered from 1.
    is_theirs = (hint.others or ids).find(ids) >= 0
    is_theirs &= ~is_known & ~np.asarray(ids.values.astype(str).str.isdigit(), bool)
    if not is_known.all() and (is_named_so or (is_theirs.mean() > 0.5 and not is_known.any())):
        raise InputError(
            f"Its column {column!r} holds {other}s, such as {str(ids.values[0])!r}, and not "
            f"{role}s. Give it as {other}_table."
        )


def _is_row_number(name: str) -> bool:
    """pandas saves its index in a column with no name."""
    return name in ("", "Unnamed: 0")
