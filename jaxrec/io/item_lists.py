"""Data with one row for each user, which lists their items."""

import re

import numpy as np
import pandas as pd

from jaxrec.errors import InputError
from jaxrec.io.cells import as_text_cells, share_matching
from jaxrec.io.names import is_plural


def one_item_a_row(table: pd.DataFrame, user: str, item: str) -> pd.DataFrame:
    """Spreads out lists of items, with any other lists of the same lengths, such as ratings."""
    if _holds_lists(table[user]):
        raise InputError(f"The column {user!r} holds lists or objects, where one id belongs.")
    if (items := _as_lists(table[item], table[user], True)) is None:
        return table
    lists = {item: items}
    for name in table.columns.drop([user, item]):
        cells = _as_lists(table[name], table[user], False)
        if cells is not None and cells.map(len).equals(items.map(len)):
            lists[name] = cells
    spread = table.assign(**lists).explode(list(lists))
    if _holds_lists(spread[item]):
        raise InputError(f"The lists in {item!r} hold lists or objects, where ids belong.")
    return spread


def are_item_lists(rows: list[list[str]]) -> bool:
    """Whether the first rows of a text with no header each list one user's items."""
    lengths = {len(row) for row in rows}
    ids_only = all(re.fullmatch(r"[\w-]+", cell) for row in rows for cell in row)
    one_row_each = len({row[0] for row in rows}) == len(rows) > 2 or _start_with_lengths(rows)
    return len(lengths) > 1 and ids_only and one_row_each


def parse_item_lists(utf8: bytes, delimiter: str) -> pd.DataFrame:
    """Lines of a user and their items; or of a count and the items, where the line is the user."""
    split = re.compile(rf"[\s{re.escape(delimiter)}]+").split
    lines = utf8.decode().splitlines()
    rows = {n: row for n, line in enumerate(lines, 1) if (row := list(filter(None, split(line))))}
    if _start_with_lengths(list(rows.values())):
        users = [str(number - 1) for number in rows]
    elif len(set(users := [row[0] for row in rows.values()])) < len(users):
        raise InputError(
            "The first lines each look like a user's list of items, but a user has two lines. "
            "Give the file a header, and one item on each line."
        )
    table = pd.DataFrame(
        {"user": users, "item": [row[1:] for row in rows.values()]}, pd.Index(rows, name="Line")
    )
    return table.explode("item").astype("string")


def _start_with_lengths(rows: list[list[str]]) -> bool:
    return all(row[0] == str(len(row) - 1) for row in rows)


def _holds_lists(column: pd.Series) -> bool:
    nested = list, tuple, set, dict, np.ndarray
    return column.dtype == object and any(
        issubclass(kind, nested) for kind in set(map(type, column))
    )


def _as_lists(column: pd.Series, users: pd.Series, are_ids: bool) -> pd.Series | None:
    """The cells as lists, if they are lists or text that spells one out."""
    if _holds_lists(column):
        sequences = list, tuple, set, np.ndarray
        return column.map(lambda cell: list(cell) if isinstance(cell, sequences) else [cell])
    if not pd.api.types.is_string_dtype(column):
        return None
    if (
        share_matching(column, r"\[.*\]") == 1
        and share_matching(column, r"\[(\W*\d.*|['\"].*|)\]") == 1
    ):
        quoted_or_plain = r"""\s*(?:"([^"]*)"|'([^']*)'|([^\s,\[\]]+))"""
        found = as_text_cells(column).fillna("").map(re.compile(quoted_or_plain).findall)
        return found.map(lambda matches: ["".join(match) for match in matches])
    # Under a singular name, a cell with a comma or a space in it is a title, if it has words.
    numbers = are_ids and share_matching(column, r"\d+([,;| ] ?\d+)+") > 0.3
    if not (numbers or is_plural(str(column.name))) or users.duplicated().any():
        return None
    text = as_text_cells(column).fillna("")
    for separator in ("|", ";", ",", " "):
        if text.str.contains(separator, regex=False).any():
            if (
                separator == " "
                and are_ids
                and share_matching(column, r"(?:[^\s\d]*\d\S*(?: +|$))+") < 1
            ):
                return None
            return text.map(
                lambda cell, by=separator: [p.strip() for p in cell.split(by) if p.strip()]
            )
    return None
