"""The meaning of columns that have no names: user, item, rating and time, if their values agree."""

from collections.abc import Mapping, Set

import numpy as np
import pandas as pd

from jaxrec.errors import InputError
from jaxrec.io.cells import codes_of, describes, share_matching
from jaxrec.schema.column import Column
from jaxrec.schema.guesses import holds_dates, holds_numbers
from jaxrec.schema.kinds import holds_events
from jaxrec.schema.schema import Schema

_AMAZON_ITEM, _AMAZON_USER = r"B[0-9A-Z]{9}|\d{9}[\dX]", r"A[0-9A-Z]{8,30}"
_FEW_VALUES = 12


def by_position(
    table: pd.DataFrame, chosen: Mapping[str, str], ignored: Set[str]
) -> dict[str, str]:
    """The column for each role, where `chosen` does not already say."""
    roles, names = dict(chosen), list(table.columns)

    def offer(role: str, name: str) -> bool:
        if is_free := role not in roles and name not in {*roles.values(), *ignored}:
            roles[role] = name
        return is_free

    if "user" not in roles and "item" not in roles and len(names) > 1:
        _refuse_matrix(table)
        first, second = (table[name] for name in names[:2])
        if share_matching(first, _AMAZON_ITEM) > 0.9 and share_matching(second, _AMAZON_USER) > 0.9:
            names[:2] = names[1::-1]  # Amazon's files of ratings put the item first.
    for role, name in zip(("user", "item"), names, strict=False):
        if offer(role, name) and _is_time(table[name]):
            raise InputError(
                f"There is no header, and column {name} holds times, so it is not the {role}. "
                "Give the positions, from 1, as user_column, item_column and time_column."
            )
    for name in names[2:]:
        if holds_dates(table[name]):
            offer("time", name)
        elif holds_events(table[name]):
            offer("event", name)
    rest = [name for name in names[2:4] if name not in roles.values()]
    # The rating is the third column, or the fourth after a time.
    if rest[:1] == names[2:3] or roles.get("time") == "".join(names[2:3]):
        if rest and not roles.get("event") and offer("rating", rest[0]):
            _refuse_prices(table[rest[0]], [table[roles[role]] for role in ("user", "item")])
        if rest[1:]:
            offer("time", rest[1])
    return roles


def _is_time(column: pd.Series) -> bool:
    """Long numbers may be ids, but not if they also rise row by row, as a log's times do."""
    if not holds_dates(column, serials=False):
        return False
    numbers = _numbers(column.head(1000))
    are_varied = len(numbers) > 20 and len(np.unique(numbers)) > 0.9 * len(numbers)
    return bool(np.isnan(numbers).all() or (are_varied and np.all(np.diff(numbers) >= 0)))


def _refuse_matrix(table: pd.DataFrame) -> None:
    if table.shape[1] < 3 or len(table) < 2:
        return
    corner_is_empty = (
        codes_of(table.iloc[:1, 0])[0] < 0 and (codes_of(table.iloc[0, 1:]) >= 0).all()
    )
    if not (corner_is_empty or table.shape[1] > 4 or _are_alike(table.iloc[:, 1:])):
        return
    one_row_each = codes_of(table.iloc[:, 0]).max() >= len(table) - 1 - corner_is_empty
    sample = table.iloc[1:1000, 1:]
    all_numbers = all(
        holds_numbers(cells) or codes_of(cells).max() < 0 for _, cells in sample.items()
    )
    few_values = (
        len(pd.unique(sample.to_numpy().ravel())) <= _FEW_VALUES and len(sample) > _FEW_VALUES
    )
    if all_numbers and (one_row_each or few_values):
        raise InputError(
            "It looks like a matrix, with one row for each user and a column for each item or "
            "place in a list. Give it a row for each user and item, as pandas' melt does, or pass "
            "a SciPy sparse matrix. If it has such rows, set user_column and item_column."
        )


def _are_alike(cells: pd.DataFrame) -> bool:
    """Whether the columns for an item, a rating and a time hold numbers of one size."""
    if cells.shape[1] != 3 or len(cells) < 3:
        return False
    items, ratings, times = (pd.Series(_numbers(c)) for _, c in cells.head(1000).items())
    return bool(ratings.max() > 5 and max(ratings.min(), times.min()) <= items.max())


def _refuse_prices(column: pd.Series, ids: list[pd.Series]) -> None:
    schema = Schema({str(column.name): Column("number", "rating")})
    numbers = schema.apply(column.to_frame())[str(column.name)].amounts
    odd = 2 * np.nan_to_num(numbers) % 1 != 0
    if not odd.any() and (numbers > 10).any() and describes(column, ids):
        odd = numbers > 10
    if odd.any():
        raise InputError(
            f"There is no header, and column {column.name} has values such as "
            f"{numbers[odd.argmax()]:g}, which may be feedback or something else, such as prices. "
            f"To use them, set rating_column to {column.name}; if not, set it to nothing."
        )


def _numbers(column: pd.Series) -> np.ndarray:
    return Column("number").read(column).amounts
