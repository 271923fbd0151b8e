"""Rows that each list several items, which are spread out into a row for each."""

import re

import numpy as np
import pandas as pd

from jaxrec.errors import InputError
from jaxrec.io.cells import LISTS, as_series, codes_of, sample_of, share_matching, texts_of
from jaxrec.io.names import is_plural

BRACKETS = "[]"
"""The separator of text that spells out a list, as Python or JSON would."""
_QUOTED_OR_PLAIN = re.compile(r"""\s*(?:"([^"]*)"|'([^']*)'|([^\s,\[\]]+))""")
_MARKS = "|;, "


def holds_lists(column: pd.Series) -> bool:
    if column.dtype != object or pd.api.types.infer_dtype(column) == "string":
        return False
    return any(issubclass(kind, (*LISTS, dict)) for kind in set(map(type, column)))


def item_separator(items: pd.Series, users: pd.Series | None) -> str:
    """What parts several ids in one cell of text, if anything does.

    Without `users`, only lists that could be nothing else are found.
    """
    if holds_lists(items) or not len(sample := sample_of(items).to_pylist()):
        return ""
    if _are_bracketed(items):
        return BRACKETS
    marks = [mark for mark in _MARKS if any(mark in cell for cell in sample)]
    if not marks:
        return ""
    lists = [_split(cell, marks[0]) for cell in sample]
    ids = [each for cell in lists for each in cell]
    # Ids of one pattern, such as N12 N7. Two numbers in every cell may be the parts of one id.
    patterns = {re.sub(r"\d+", "9", each) for each in ids}
    are_alike = len(patterns) == 1 and re.fullmatch(r"[\w-]*9[\w-]*", next(iter(patterns)))
    if are_alike and ("9" not in patterns or len(set(map(len, lists))) > 1):
        if all(re.fullmatch(r"\D+\d+-[01]", each) for each in ids):
            raise InputError(
                f"The column {items.name!r} holds a list of items in each cell, each with a click "
                f"or none, as in {ids[0]!r}. Give each a row, and the click a column of its own."
            )
        return marks[0]
    if users is None or (codes := codes_of(users)).max() + 1 < np.sum(codes >= 0):
        return ""
    # Under a singular name, a cell with a comma or a space in it is a title, if it has words.
    are_listed = is_plural(str(items.name)) or share_matching(items, r"\d+([,;| ] ?\d+)+") > 0.3
    has_words = marks[0] == " " and not all(re.search(r"\d", each) for each in ids)
    return marks[0] if are_listed and not has_words else ""


def one_item_a_row(table: pd.DataFrame, item: str, separator: str) -> pd.DataFrame:
    """Spreads out lists of items, with any other lists of the same lengths, such as ratings."""
    if not (separator or holds_lists(table[item])):
        return table
    items = _as_lists(table[item], separator)
    lengths = np.array([len(cell) if isinstance(cell, list) else 1 for cell in items])
    spread = table.iloc[np.repeat(np.arange(len(table)), lengths.clip(1))]
    for name, column in table.items():
        own = separator if name == item else _separator_beside(column, separator)
        if own or holds_lists(column):
            cells = list(zip(_as_lists(column, own), lengths, strict=True))
            if all(len(cell) in (0, count) for cell, count in cells if isinstance(cell, list)):
                parts = [part for cell, count in cells for part in _as_long_as(cell, count)]
                spread = spread.assign(**{name: pd.Series(parts, dtype=object).array})
    if holds_lists(spread[item]):
        raise InputError(f"The lists in {item!r} hold lists or objects, where ids belong.")
    return spread


def _are_bracketed(column: pd.Series) -> bool:
    return share_matching(column, r"\[(\W*\d.*|['\"].*|)\]") == 1


def _separator_beside(column: pd.Series, of_items: str) -> str:
    if not of_items or holds_lists(column):
        return ""
    if _are_bracketed(column):
        return BRACKETS
    return of_items if is_plural(str(column.name)) else ""


def _as_lists(column: pd.Series, separator: str) -> list[object]:
    if not separator:
        return [list(cell) if isinstance(cell, LISTS) else cell for cell in column]
    return [_split(text, separator) for text in as_series(texts_of(column)).fillna("")]


def _split(text: str, separator: str) -> list[str]:
    if separator == BRACKETS:
        return ["".join(match) for match in _QUOTED_OR_PLAIN.findall(text)]
    return [part.strip() for part in text.split(separator) if part.strip()]


def _as_long_as(cell: object, count: int) -> list[object]:
    if isinstance(cell, list):
        return cell or [None] * max(count, 1)
    return [cell] * max(count, 1)
