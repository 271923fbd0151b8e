"""`read`: from a file, a DataFrame or a sparse matrix to `Interactions`."""

import contextlib
import dataclasses
import os
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from jaxrec.data.event_weights import EventWeights
from jaxrec.data.events import Events
from jaxrec.data.ids import Ids
from jaxrec.data.interactions import Conventions, Interactions, Source
from jaxrec.data.ratings import CHOSEN, COUNTS, EVENTS, NO_RATINGS, OWN_RULES, LikeRule
from jaxrec.data.splits import core
from jaxrec.data.table_reading import TableHint, TableSource, read_side_table
from jaxrec.data.tables import Rules, from_table, settled_rule
from jaxrec.errors import InputError, NoRows, naming
from jaxrec.io.cells import cell_text
from jaxrec.io.columns import ROLES, Choices
from jaxrec.io.downloads import DATASETS
from jaxrec.io.files import Paths, Reading, files_in, is_named
from jaxrec.io.frames import as_frame, number_rows
from jaxrec.io.names import Kind
from jaxrec.options import checked
from jaxrec.schema.events import Hints, with_known_columns
from jaxrec.schema.schema import Schema
from jaxrec.schema.sources import read_table

Data: TypeAlias = "Paths | pd.DataFrame | sparse.sparray | Interactions"


def read(
    data: Data,
    *,
    user_column: str | int | None = None,
    item_column: str | int | None = None,
    rating_column: str | int | None = None,
    text_column: str | int | None = None,
    time_column: str | int | None = None,
    event_column: str | int | None = None,
    status_column: str | int | None = None,
    clock_column: str | int | None = None,
    event_weights: EventWeights | None = None,
    min_rating: float | None = None,
    guest_ids: str | Iterable[object] | None = None,
    day_first: bool | None = None,
    encoding: str = "utf-8",
    sheet: str | None = None,
    item_table: "TableSource | None" = None,
    user_table: "TableSource | None" = None,
    conventions: Conventions | None = None,
    history: bool = False,
    night: bool = False,
) -> Interactions:
    """Reads who liked what.

    Examples:
        >>> table = pd.DataFrame({"user": ["ann", "ann"], "item": ["Heat", "Up"], "stars": [5, 1]})
        >>> read(table)
        <1 users, 2 items, 1 likes; values of 4 and up are likes (a scale to 5)>

    Args:
        data: the path of a delimited text, Parquet, JSON, Excel or `.npz` file; a glob, a list
            of such paths or a folder of Parquet parts; the name of a public data set; a pandas,
            Polars or Arrow table; or a sparse matrix of users x items.
        user_column: a column's name, or its position from 1. The usual names are found unaided.
        item_column: likewise.
        rating_column: likewise; "" for none.
        text_column: likewise; "" for none.
        time_column: likewise; "" for none. It puts the rows in order.
        event_column: likewise, for the kind of each event, such as a view or a purchase.
        status_column: likewise, for an order's status, such as paid or refunded.
        clock_column: likewise, for the time within a day, beside a column of dates.
        event_weights: the weight of each kind, as in `{"view": 1, "purchase": 5, "dislike": 0}`.
            A status is given 1 if its order stands, and 0 if not.
        min_rating: the lowest value that is a like, in place of the default for the scale.
        guest_ids: the user ids that stand for nobody, in place of those found; "" for none.
        day_first: whether 03/04/2025 is in April, for dates that do not show it.
        encoding: that of a text file.
        sheet: which sheet of a workbook, or file of a zip, if it has several.
        item_table: a file or a table with an item's id and any features of it in each row. Its
            items that have no event join the catalogue.
        user_table: the same for users.
        conventions: a model's schema and rule for likes, used where none is given here.
        history: whether these are new users, whose rows may have text and no item.
        night: whether they are for `update`, and so must fit the schema of the `conventions`.
    """
    columns = [user_column, item_column, rating_column, text_column, time_column, event_column]
    columns += [status_column, clock_column]
    given = {role: str(c) for role, c in zip(ROLES, columns, strict=True) if c is not None}
    known = conventions.schema if conventions else Schema()
    choices = Choices(given, conventions.choices if conventions else {}, history, night=night)
    choices = with_known_columns(choices, known)
    rules = Rules.of(min_rating, event_weights, conventions)
    hints = Hints(
        known,
        _guests(guest_ids),
        checked("day_first", day_first, bool | None),
        ratings_are_literal=bool(rules.rule and rules.rule.reason == CHOSEN),
    )
    if isinstance(data, Interactions):
        if given or event_weights or guest_ids is not None or day_first is not None:
            raise InputError("The data has already been read. Give its columns to jaxrec.read.")
        result = _under_rule(data, rules.rule, rules.rule_is_given)
    elif sparse.issparse(data):
        result = _from_matrix(data, rules.rule, rules.rule_is_given)
    elif _is_path(data) or (isinstance(data, list | tuple) and data and all(map(_is_path, data))):
        result = _from_files(data, Reading(choices, encoding, sheet), hints, rules)
    elif (table := as_frame(data)) is not None:
        header = not isinstance(table.columns, pd.RangeIndex) and list(table.columns[:2]) != [0, 1]
        result = from_table(number_rows(table), header, choices, hints, rules)
    else:
        raise InputError(
            f"Cannot read a {type(data).__name__}. Give a path, a table or a sparse matrix."
        )
    if event_weights is not None and result.source.columns.keys().isdisjoint(["event", "status"]):
        raise InputError("event_weights was given, but no column of events. Set event_column.")
    if min_rating is not None and result.rule in OWN_RULES:
        raise InputError("min_rating was given, but there are no ratings. Set rating_column.")
    return result.with_tables(
        *(
            None
            if table is None
            else read_side_table(table, role, TableHint.of(result, role), encoding)
            for role, table in [("user", user_table), ("item", item_table)]
        )
    )


def reading_options(options: dict[str, Any]) -> dict[str, Any]:
    """Takes the keywords that are for `read` out of `options`."""
    names = [f"{role}_column" for role in ROLES]
    names += ["event_weights", "min_rating", "guest_ids", "day_first", "encoding", "sheet"]
    names += ["item_table", "user_table"]
    return {name: options.pop(name) for name in names if name in options}


def _guests(given: str | Iterable[object] | None) -> tuple[str, ...] | None:
    if given is None:
        return None
    if isinstance(given, str):
        given = given.split(",")
    listed = given if isinstance(given, Iterable) else [given]
    return tuple(filter(None, map(cell_text, listed)))


def _is_path(data: object) -> bool:
    return isinstance(data, str | os.PathLike)


def _from_matrix(matrix: sparse.sparray, rule: LikeRule | None, is_given: bool) -> Interactions:
    rows = sparse.csr_array(matrix, dtype=float, copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    if rows.ndim != 2 or not np.isfinite(rows.data).all():
        raise InputError("The matrix must be users x items, with finite values.")
    if not rows.nnz:
        raise NoRows("The matrix is all zero.")
    entries = rows.tocoo()
    events = Events(entries.row.astype(np.int32), entries.col.astype(np.int32))
    if not is_given and np.all(entries.data == 1):
        rule = NO_RATINGS
    elif rule and rule not in (COUNTS, EVENTS):
        events = dataclasses.replace(events, ratings=entries.data)
        rule = settled_rule(entries.data, "unnamed", rule, is_given)
    else:
        events, rule = dataclasses.replace(events, weights=entries.data), COUNTS
    users, items = (Ids(range(size)) for size in rows.shape)
    return Interactions(users, items, events, rule, Source(rows.nnz, Schema(), {}, is_matrix=True))


def _from_files(paths: Paths, how: Reading, hints: Hints, rules: Rules) -> Interactions:
    files = [] if is_named(paths) else files_in(paths)
    if len(files) == 1 and files[0].suffix.lower() == ".npz":
        try:
            matrix = sparse.load_npz(files[0])
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            raise InputError(f"{paths}: It is not a matrix from scipy.sparse.save_npz.") from None
        data = _from_matrix(matrix, rules.rule, rules.rule_is_given)
    else:
        table, header = read_table(paths, how)
        # The parts of one Parquet data set never overlap, as exports may.
        is_folder = isinstance(paths, str | os.PathLike) and Path(paths).expanduser().is_dir()
        # The rows of several files name their own.
        with naming(paths) if _is_path(paths) else contextlib.nullcontext():
            data = from_table(table, header, how.choices, hints, rules, not is_folder)
    if is_named(paths) and (cutoffs := DATASETS[str(paths)].cutoffs):
        data = core(data, *cutoffs)
    source = dataclasses.replace(data.source, files=tuple(file.resolve() for file in files))
    return dataclasses.replace(data, source=source)


def _under_rule(data: Interactions, rule: LikeRule | None, is_given: bool) -> Interactions:
    own = data.rule in (rule, *OWN_RULES) or (data.rule.reason == CHOSEN and not is_given)
    if rule is None or own or data.ratings is None:
        return data
    kind: Kind = "count" if data.events.ratings is None else "rating"
    return dataclasses.replace(data, rule=settled_rule(data.ratings, kind, rule, is_given))
