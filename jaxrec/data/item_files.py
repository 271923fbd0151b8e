"""Files that list items, for everyone or for each user, as filters do."""

import os
from typing import Literal

import numpy as np
import pandas as pd

from jaxrec.errors import InputError, naming
from jaxrec.io.cells import as_series, cell_text, place, share_matching, texts_of
from jaxrec.io.columns import Choices
from jaxrec.io.files import Reading
from jaxrec.io.names import id_rank, is_stock, key_of
from jaxrec.schema.column import Typed
from jaxrec.schema.guesses import table_column
from jaxrec.schema.ids import clean_ids
from jaxrec.schema.lists import item_separator, one_item_a_row
from jaxrec.schema.sources import read_table

_ITEMS = Choices({}, {}, about="item")
_ABOUT_STOCK = r"(?i)(.*/)?((in|out[ _-]?of)[ _-]?stock|sold[ _-]?out)"


def read_items(path: str | os.PathLike[str], encoding: str = "utf-8") -> list[object]:
    """The ids or titles in a table's item column, or else one from each line of a text file."""
    items = read_filter(path, "only", encoding)
    return [item for own in items.values() for item in own] if isinstance(items, dict) else items


def read_filter(
    path: str | os.PathLike[str], kind: Literal["only", "exclude"], encoding: str = "utf-8"
) -> list[object] | dict[object, list[object]]:
    """Items for `recommend`'s `only` or `exclude`: each user's own, if there is a user column."""
    table, _ = read_table(path, Reading(_ITEMS, encoding, lines_will_do=True))
    with naming(path):
        return filter_of(table, kind)


def filter_of(table: pd.DataFrame, kind: str) -> list[object] | dict[object, list[object]]:
    names = list(table.columns)
    roles = _ITEMS.match(names)
    item = roles.get("item")
    if item is None or (id_rank(item, "item") or (0,))[0] >= 3:  # An id is surer than a title.
        item = next((name for name in names if key_of(name) == "id"), item)
    if item is None and len(names) > 1:
        raise InputError("No item column was found. Name one `item`.")
    item, user = item or names[0], roles.get("user", "")
    if not user:
        is_listed = _is_listed(table.drop(columns=item), kind)
        return clean_ids(table[item][is_listed]).dropna().tolist()
    table = one_item_a_row(table, item, item_separator(table[item], table[user]))
    pairs = pd.DataFrame(
        {"user": clean_ids(table[user]).array, "item": clean_ids(table[item]).array}
    )
    if pairs["user"].isna().any():
        raise InputError(f"{place(table.index, pairs['user'].isna().argmax())} has no user.")
    return {user: own.dropna().tolist() for user, own in pairs.groupby("user")["item"]}


def _is_listed(table: pd.DataFrame, kind: str) -> np.ndarray:
    """Which rows count. A column beside the items that may say so is never ignored."""
    is_listed = np.ones(len(table), bool)
    for name, column in table.items():
        cells = as_series(texts_of(column), table.index, name)
        typed = table_column(cells).read(cells)
        is_about_stock = is_stock(name) or share_matching(cells, _ABOUT_STOCK) > 0
        if is_about_stock and kind == "only":
            is_listed &= _is_in_stock(typed)
        elif is_about_stock or _is_switch(typed):
            raise InputError(
                f"The column {name!r} may say which rows count. Keep only the rows that do, and "
                "remove that column."
            )
    return is_listed


def _is_in_stock(typed: Typed) -> np.ndarray:
    if (unclear := typed.is_filled & np.isnan(typed.flags)).any():
        cells, row = typed.cells, unclear.argmax()
        raise InputError(
            f"{place(cells.index, row)} has {cell_text(cells.iloc[row])[:40]!r} in the column "
            f"{cells.name!r}, which does not say whether it is in stock. Write yes, no or a number."
        )
    return typed.flags > 0


def _is_switch(typed: Typed) -> bool:
    is_yes_or_no = typed.column.type == "flag" or (
        typed.column.type == "number" and np.isin(typed.amounts[typed.is_filled], (0, 1)).all()
    )
    return bool(is_yes_or_no) and len(typed.distinct[1]) > 1
