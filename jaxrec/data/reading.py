"""`read`: from a file, a DataFrame or a sparse matrix to `Interactions`."""

import dataclasses
import logging
import os
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from jaxrec.data.events import Events
from jaxrec.data.ids import Ids, clean_ids
from jaxrec.data.interactions import Conventions, Interactions, Remarks, Source
from jaxrec.data.ordering import in_time_order
from jaxrec.data.ratings import CHOSEN, NO_RATINGS, LikeRule, infer_rule
from jaxrec.data.splits import core
from jaxrec.errors import InputError
from jaxrec.io.cells import parse_ratings, place, rows_where
from jaxrec.io.columns import ROLES, Choices, Kind, rating_kind
from jaxrec.io.downloads import DATASETS
from jaxrec.io.files import Paths, Reading, number_rows, read_table
from jaxrec.options import checked

_log = logging.getLogger(__name__)

Data: TypeAlias = "Paths | pd.DataFrame | sparse.sparray | Interactions"


def read(
    data: Data,
    *,
    user_column: str | int | None = None,
    item_column: str | int | None = None,
    rating_column: str | int | None = None,
    text_column: str | int | None = None,
    time_column: str | int | None = None,
    min_rating: float | None = None,
    encoding: str = "utf-8",
    sheet: str | None = None,
    conventions: Conventions | None = None,
    history: bool = False,
) -> Interactions:
    """Reads who liked what.

    >>> table = pd.DataFrame({"user": ["ann", "ann"], "item": ["Heat", "Up"], "stars": [5, 1]})
    >>> read(table)
    <1 users, 2 items, 1 likes; values of 4 and up are likes (a scale to 5)>

    Args:
        data: the path of a delimited text, Parquet, JSON or Excel file; a glob or a list of such
            paths; the name of a public data set; a DataFrame; or a sparse matrix of users x items.
        user_column: a column's name, or its position from 1. The usual names are found unaided.
        item_column: likewise.
        rating_column: likewise; "" for none.
        text_column: likewise; "" for none.
        time_column: likewise; "" for none. It puts the rows in order.
        min_rating: the lowest value that is a like, in place of the default for the scale.
        encoding: that of a text file.
        sheet: which sheet of a workbook, or file of a zip, if it has several.
        conventions: a model's columns and rule for likes, used where none is given here.
        history: whether these are new users, whose rows may have text and no item.
    """
    columns = user_column, item_column, rating_column, text_column, time_column
    given = {role: str(c) for role, c in zip(ROLES, columns, strict=True) if c is not None}
    choices = Choices(given, conventions.choices if conventions else {}, history)
    rule = conventions.rule if conventions else None
    if min_rating is not None:
        rule = LikeRule(CHOSEN, checked("min_rating", min_rating, float))
    elif rule == NO_RATINGS:
        rule = None  # One star is not a like, even for a model that was fitted without ratings.

    if isinstance(data, Interactions):
        keeps_rule = data.ratings is None or (data.rule.reason == CHOSEN and min_rating is None)
        result = data if rule is None or keeps_rule else dataclasses.replace(data, rule=rule)
    elif sparse.issparse(data):
        result = _from_matrix(data, rule)
    elif isinstance(data, pd.DataFrame):
        header = not isinstance(data.columns, pd.RangeIndex) and list(data.columns[:2]) != [0, 1]
        result = _from_table(number_rows(data), header, choices, rule)
    elif _is_path(data) or (isinstance(data, list | tuple) and data and all(map(_is_path, data))):
        table, header = read_table(data, Reading(choices, encoding, sheet))
        try:
            result = _from_table(table, header, choices, rule)
        except InputError as error:
            raise InputError(f"{data}: {error}" if _is_path(data) else error) from None
        named = isinstance(data, str) and data in DATASETS and not Path(data).is_file()
        if named and (cutoffs := DATASETS[str(data)].cutoffs):
            result = core(result, *cutoffs)
    else:
        raise InputError(
            f"Cannot read a {type(data).__name__}. Give a path, a DataFrame or a sparse matrix."
        )
    if min_rating is not None and result.ratings is None:
        raise InputError("min_rating was given, but there are no ratings. Set rating_column.")
    return result


def _is_path(data: object) -> bool:
    return isinstance(data, str | os.PathLike)


def _from_matrix(matrix: sparse.sparray, rule: LikeRule | None) -> Interactions:
    rows = sparse.csr_array(matrix, dtype=float, copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    if rows.ndim != 2 or not rows.nnz or not np.isfinite(rows.data).all():
        raise InputError("The matrix must be users x items, with finite values, not all zero.")
    entries = rows.tocoo()
    ratings = None if rule is None and np.all(entries.data == 1) else entries.data
    return Interactions(
        Ids(range(rows.shape[0])),
        Ids(range(rows.shape[1])),
        Events(entries.row.astype(np.int32), entries.col.astype(np.int32), ratings=ratings),
        rule=_settle_rule(ratings, "unnamed", rule),
        source=Source(rows.nnz, {}, {}),
    )


def _from_table(
    table: pd.DataFrame, header: bool, choices: Choices, rule: LikeRule | None
) -> Interactions:
    roles = choices.assign(list(table.columns), header)
    users = clean_ids(table[roles["user"]])
    items = clean_ids(table[roles["item"]]) if "item" in roles else users.mask(users.notna())
    texts = table[roles["text"]].astype("string").fillna("") if "text" in roles else None
    complete = users.notna() & items.notna()
    # In a history, a user with neither an item nor words is still owed a list.
    loose = users.notna() & items.isna() & (choices.history and texts is not None)
    used = complete | loose
    if not used.any():
        raise InputError("No row has both a user and an item.")
    picked = {role: roles.get(role, "") for role in choices.given}
    cells = {role: rows_where(table[name], complete) for role, name in roles.items()}
    user_ids, user_of_row = Ids.of(rows_where(users, used))
    user_of_row = user_of_row[complete[used]]
    item_ids, item_of_row = Ids.of(rows_where(items, complete))
    del items

    kind = rating_kind(roles.get("rating", ""))
    values = parse_ratings(cells["rating"]) if "rating" in cells else None
    values = None if values is None or np.isnan(values).all() else values
    events = Events(
        user_of_row,
        item_of_row,
        weights=values if kind == "count" else None,
        ratings=None if kind == "count" else values,
        texts=None if texts is None else texts[complete].to_numpy(object),
    )
    events, fault = in_time_order(events, cells["time"]) if "time" in cells else (events, "")
    remarks = None
    if texts is not None and loose.any():
        remarks = Remarks(user_ids.find(users[loose]), texts[loose].to_numpy(object))
    source = Source(len(table), roles, picked, int((~used).sum()), fault)
    data = Interactions(
        user_ids, item_ids, events, _settle_rule(values, kind, rule), source, remarks
    )
    if repeats := len(events) - len(data):
        _log.info(f"Rows that repeat an earlier user and item: {repeats}.")
    if source.rows_without_id:
        _log.warning(f"Rows left out for lacking a user or an item: {source.rows_without_id}.")
    if values is not None and data.unrated:
        first = place(cells["rating"].index, np.isnan(values).argmax())
        _log.warning(
            f"Pairs with no rating, which count as seen but not liked: {data.unrated}. "
            f"{first} has none."
        )
    return data


def _settle_rule(ratings: np.ndarray | None, kind: Kind, rule: LikeRule | None) -> LikeRule:
    return NO_RATINGS if ratings is None else rule or infer_rule(ratings, kind)
