"""`Schema`: the columns of a file, settled once and then applied to every later one."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from jaxrec.errors import InputError
from jaxrec.io.cells import cell_text, place
from jaxrec.io.names import key_of
from jaxrec.schema.column import Column, Typed


@dataclasses.dataclass(frozen=True)
class Schema:
    """`infer_events` and `infer_table` make one, and are the only places that guess."""

    columns: Mapping[str, Column] = dataclasses.field(default_factory=dict)

    @property
    def roles(self) -> dict[str, str]:
        """The name of the column that plays each role."""
        return {column.role: name for name, column in self.columns.items() if column.role}

    def of_role(self, role: str) -> Column | None:
        return next((column for column in self.columns.values() if column.role == role), None)

    def named(self, name: str) -> Column | None:
        """The column of that name, in any case or spacing."""
        alike = (column for own, column in self.columns.items() if key_of(own) == key_of(name))
        return self.columns.get(name) or next(alike, None)

    def apply(self, batch: pd.DataFrame) -> dict[str, Typed]:
        """The typed columns of some rows, by name. A row reads the same in any batch.

        The first cell that does not fit a strict column is refused, unless its row lacks an id.
        """
        typed = {n: column.read(batch[n]) for n, column in self.columns.items() if n in batch}
        counted = np.ones(len(batch), bool)
        for each in typed.values():
            if each.column.role in ("user", "item"):
                counted &= each.is_filled
        for each in typed.values():
            if each.column.is_strict and (wrong := each.misfits & counted).any():
                raise InputError(misfit(each, int(wrong.argmax())))
        return typed

    def to_json(self) -> dict[str, dict[str, Any]]:
        usual = vars(Column("unused"))
        return {
            name: {
                key: own for key, own in vars(column).items() if key == "type" or own != usual[key]
            }
            for name, column in self.columns.items()
        }

    @classmethod
    def from_json(cls, fields: Mapping[str, Mapping[str, Any]]) -> Self:
        def column(own: Mapping[str, Any]) -> Column:
            tuples = {key: tuple(own.get(key, ())) for key in ("missing", "real")}
            return Column(**{**own, **tuples})

        return cls({name: column(own) for name, own in fields.items()})


def misfit(typed: Typed, position: int) -> str:
    """The message for a cell that does not fit its column."""
    cells, role = typed.cells, typed.column.role
    what = f"{role} column" if role else "column"
    way_out = f", or set {role}_column to nothing" if role in ("rating", "time", "clock") else ""
    return (
        f"{place(cells.index, position)} has {cell_text(cells.iloc[position])[:40]!r} in the "
        f"{what} {cells.name!r}, which {typed.fault(position)}{way_out}."
    )
