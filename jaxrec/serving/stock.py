"""The stock file that a server follows, which is often read while something has gone wrong."""

from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from jaxrec.data.side_tables import SideTable
from jaxrec.data.table_reading import read_side_table
from jaxrec.errors import InputError
from jaxrec.io.names import key_of
from jaxrec.recommender.recommender import Recommender

_IF_IT_IS_RIGHT = "If the file is right, restart the server."


class Stock(NamedTuple):
    table: SideTable
    ends_its_line: bool

    @classmethod
    def read(cls, path: Path, model: Recommender, encoding: str, last: Self | None) -> Self:
        """Refuses a file that has lost a column or the end of the `last` good one."""
        hint = model.rule_table_hint()
        if last:  # Its columns keep their types, so that no rule starts to fail.
            hint = hint._replace(schema=last.table.schema)
        table = read_side_table(path, "item", hint, encoding, "fit" if last else "rules")
        with path.open("rb") as file:
            file.seek(-1, 2)
            stock = cls(
                table, file.read(1) in b"\r\n" and path.suffix.lower() in (".csv", ".tsv", ".txt")
            )
        if last:
            stock._check_against(last, path)
        return stock

    def _check_against(self, last: Self, path: Path) -> None:
        by_key = {key_of(name): column for name, column in self.table.columns.items()}
        for name, column in last.table.columns.items():
            own = by_key.get(key_of(name))
            if own is None or (column.is_filled.all() and not own.is_filled.any()):
                raise InputError(f"{path} no longer has the column {name!r}. {_IF_IT_IS_RIGHT}")
        is_kept = (self.table.ids.find(last.table.ids) >= 0)[last.table.as_listed]
        lost = int(np.sum(~is_kept))
        only_the_end_is_lost = (
            lost > 1 and is_kept[:-lost].all() and len(self.table.ids) == is_kept.sum()
        )
        if (
            only_the_end_is_lost
            or len(self.table.ids) < len(last.table.ids) / 2
            or (last.ends_its_line and not self.ends_its_line)
        ):
            raise InputError(
                f"{path} seems to be cut short, with {len(self.table.ids)} rows after "
                f"{len(last.table.ids)}. {_IF_IT_IS_RIGHT}"
            )
