"""Files that list items, for everyone or for each user, as filters do."""

import os
from typing import Literal

import pandas as pd

from jaxrec.data.ids import clean_ids
from jaxrec.errors import InputError
from jaxrec.io.cells import codes_of, parse_ratings, place, share_matching
from jaxrec.io.columns import Choices
from jaxrec.io.files import Reading, read_table
from jaxrec.io.item_lists import one_item_a_row
from jaxrec.io.names import id_rank, key_of

_ITEMS = Choices({}, {}, about="item")
_IN_STOCK = {
    "instock",
    "stock",
    "available",
    "isavailable",
    "active",
    "isactive",
    "inventory",
    "quantity",
    "qty",
}


def read_items(path: str | os.PathLike[str], encoding: str = "utf-8") -> list[object]:
    """The ids or titles in a table's item column, or else one from each line of a text file."""
    items = read_filter(path, "only", encoding)
    return [item for own in items.values() for item in own] if isinstance(items, dict) else items


def read_filter(
    path: str | os.PathLike[str], kind: Literal["only", "exclude"], encoding: str = "utf-8"
) -> list[object] | dict[object, list[object]]:
    """Items for `recommend`'s `only` or `exclude`: each user's own, if there is a user column."""
    table, _ = read_table(path, Reading(_ITEMS, encoding, lines_will_do=True))
    try:
        return filter_of(table, kind)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def filter_of(table: pd.DataFrame, kind: str) -> list[object] | dict[object, list[object]]:
    names = list(table.columns)
    roles = _ITEMS.match(names)
    item = roles.get("item")
    if item is None or (id_rank(item, "item") or (0,))[0] >= 3:  # An id is surer than a title.
        item = next((name for name in names if key_of(name) == "id"), item)
    if item is None and len(names) > 1:
        raise InputError("No item column was found. Name one `item`.")
    item = item or names[0]
    if "user" in roles:
        table = one_item_a_row(table, roles["user"], item)
        pairs = pd.DataFrame(
            {"user": clean_ids(table[roles["user"]]).array, "item": clean_ids(table[item]).array}
        )
        if pairs["user"].isna().any():
            raise InputError(f"{place(table.index, pairs['user'].isna().argmax())} has no user.")
        return {user: own.dropna().tolist() for user, own in pairs.groupby("user")["item"]}
    for name in (name for name in names if name != item):
        if kind == "only" and key_of(name) in _IN_STOCK:
            table = table[parse_ratings(table[name]) > 0]
        elif key_of(name) in _IN_STOCK or _is_switch(table[name]):
            raise InputError(
                f"The column {name!r} may say which rows count. Keep only the rows that do, and "
                "remove that column."
            )
    return clean_ids(table[item]).dropna().tolist()


def _is_switch(column: pd.Series) -> bool:
    words = r"(?i)[01](\.0)?|true|false|yes|no|y|n|(in|out[ _]of)[ _]stock|sold out"
    return share_matching(column, words) == 1 and codes_of(column).max() > 0
