"""Tables with a row for each item, or for each user, and any columns that describe them."""

import dataclasses
import json
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from jaxrec.data.ids import Ids
from jaxrec.io.frames import from_arrow
from jaxrec.io.names import key_of
from jaxrec.schema.column import Column, Typed
from jaxrec.schema.guesses import table_column
from jaxrec.schema.schema import Schema

_ID = "\x00id"  # No column of a file has this name.
_SCHEMA = b"jaxrec_schema"


@dataclasses.dataclass(frozen=True, eq=False)
class SideTable:
    """A row for each of `ids`."""

    ids: Ids
    cells: pd.DataFrame
    """As they were written: text or missing, but for a column of vectors."""
    schema: Schema
    files: tuple[Path, ...] = ()
    as_listed: np.ndarray | None = None
    """The rows in the order of its source, if it has just been read."""

    @cached_property
    def columns(self) -> dict[str, Typed]:
        return {name: self.schema.columns[name].read(cells) for name, cells in self.cells.items()}

    def updated(self, newer: Self) -> Self:
        """With the cells of `newer`, which may have more rows, and only some of the columns."""
        ids = self.ids.extended(newer.ids)
        cells, rows = self.cells.reindex(range(len(ids))), ids.find(newer.ids)
        names, columns = {key_of(name): name for name in self.schema.columns}, {}
        for given, column in newer.cells.set_axis(rows).items():
            name = given if given in cells else names.get(key_of(given), given)
            kept = cells[name].drop(rows).dropna() if name in cells else column[:0]
            cells[name] = pd.concat([kept, column.dropna()]) if len(kept) else column
            columns[name] = newer.schema.columns[given]
        return type(self)(ids, cells, Schema({**self.schema.columns, **columns}), newer.files)

    def replaced(self, newer: Self) -> Self:
        """With the columns of `newer` in place of any of their names, for all the rows."""
        others = [name for name in self.cells if not newer.schema.named(name)]
        return self.only(others).updated(newer)

    def only(self, names: Collection[str]) -> Self:
        """With just those columns."""
        columns = {name: self.schema.columns[name] for name in self.cells if name in names}
        return dataclasses.replace(self, cells=self.cells[list(columns)], schema=Schema(columns))

    def emptied(self, but: Collection[str]) -> Self:
        """With the cells of some columns, and only the names of the others."""
        unused = dict.fromkeys(self.schema.columns, Column("unused"))
        kept = self.only(but)
        return dataclasses.replace(kept, schema=Schema({**unused, **kept.schema.columns}))

    def to_bytes(self) -> np.ndarray:
        """As a Parquet file, with the schema in its metadata."""
        # Some of the ids may be integers and some text.
        ids = self.ids.values.astype(str) if self.ids.values.dtype == object else self.ids.values
        table = pa.Table.from_pandas(self.cells.assign(**{_ID: ids}), preserve_index=False)
        table = table.replace_schema_metadata({_SCHEMA: json.dumps(self.schema.to_json())})
        parquet.write_table(table, file := pa.BufferOutputStream(), compression="zstd")
        return np.frombuffer(file.getvalue().to_pybytes(), np.uint8)


@dataclasses.dataclass(frozen=True, eq=False)
class StoredTable:
    """A table as a model keeps it. Few requests need its cells, so it is parsed on first use."""

    parquet: np.ndarray

    @cached_property
    def table(self) -> SideTable:
        stored = parquet.read_table(pa.BufferReader(self.parquet.tobytes()))
        cells = from_arrow(stored.replace_schema_metadata())
        ids = Ids(cells.pop(_ID).tolist())
        if written := stored.schema.metadata.get(_SCHEMA):
            return SideTable(ids, cells, Schema.from_json(json.loads(written)))
        # Format 5 had no schema. Its models learned from 20240131 as a number, not as a date.
        columns = {n: table_column(c, numbers_may_be_dates=False) for n, c in cells.items()}
        return SideTable(
            ids, cells, Schema({n: c.but(is_strict=False) for n, c in columns.items()})
        )
