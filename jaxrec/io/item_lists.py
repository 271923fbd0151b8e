"""Text with a line for each user, which lists their items."""

import re

import pandas as pd

from jaxrec.errors import InputError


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
