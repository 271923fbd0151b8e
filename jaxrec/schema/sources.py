"""One table from a source, which may be several files whose columns differ."""

import pandas as pd

from jaxrec.errors import InputError, naming
from jaxrec.io.cells import stacked
from jaxrec.io.columns import Choices
from jaxrec.io.files import Paths, Reading, read_files
from jaxrec.io.names import rating_kind
from jaxrec.schema.roles import arrange


def read_table(source: Paths, how: Reading) -> tuple[pd.DataFrame, bool]:
    """The table, indexed by each row's place in its file, and whether it names its columns."""
    tables = read_files(source, how)
    return next(iter(tables.values())) if len(tables) == 1 else _joined(tables, how.choices)


def _joined(
    tables: dict[str, tuple[pd.DataFrame, bool]], choices: Choices
) -> tuple[pd.DataFrame, bool]:
    """One table with the first one's columns. Another's are matched to those by role."""
    first, first_header = next(iter(tables.values()))
    for path, (table, header) in tables.items():
        # A file that was cut into pieces has its header in the first one only.
        if first_header and not header and table.shape[1] == first.shape[1]:
            tables[path] = table.set_axis(first.columns, axis=1), True
    parts = {path: table for path, (table, _) in tables.items()}
    if not all(table.columns.equals(first.columns) for table in parts.values()):
        parts, first_header = _by_role(tables, choices), True
    names = ["File", first.index.name]
    return stacked(list(parts.values()), keys=list(parts), names=names), first_header


def _by_role(
    tables: dict[str, tuple[pd.DataFrame, bool]], choices: Choices
) -> dict[str, pd.DataFrame]:
    (first_path, (first, first_header)), wanted, parts = next(iter(tables.items())), None, {}
    for path, (table, header) in tables.items():
        with naming(path):
            table, roles, *_ = arrange(table, header, choices)
        wanted = wanted or roles
        if odd := sorted(wanted.keys() ^ roles.keys()):
            raise InputError(
                f"Only one of {first_path} and {path} has a {odd[0]} column. Make them "
                f"alike, or set {odd[0]}_column to nothing."
            )
        if len({rating_kind(each.get("rating", "")) for each in (wanted, roles)} - {"unnamed"}) > 1:
            raise InputError(f"One of {first_path} and {path} has ratings, and the other counts.")
        usual = {name: role.replace("rating", "value") for role, name in wanted.items()}
        renamed = table[list(roles.values())].set_axis([wanted[role] for role in roles], axis=1)
        renamed = renamed.reindex(columns=first.columns.unique())
        parts[path] = renamed if first_header else renamed.rename(columns=usual)
    return parts
