"""The schema of a log of events."""

import dataclasses
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxrec.io.cells import codes_of, spaced_rows, with_gaps_filled
from jaxrec.io.columns import Choices
from jaxrec.io.delimited import SEMICOLONS
from jaxrec.io.names import has_order_lines, is_cancel_time, key_of, rating_kind
from jaxrec.io.records import SPARSE
from jaxrec.schema.column import PER_SECOND, Column
from jaxrec.schema.guesses import among_semicolons, holds_numbers, number_column, time_column
from jaxrec.schema.missing import DOUBTFUL_IDS, NULLS, doubtful_ids, rows_of_each, unrated_codes
from jaxrec.schema.roles import JUDGED_ROWS, arrange
from jaxrec.schema.schema import Schema
from jaxrec.schema.times import DAY


class Hints(NamedTuple):
    """What a caller says of the cells, and what a model's own schema does."""

    known: Schema = Schema()
    guest_ids: tuple[str, ...] | None = None
    day_first: bool | None = None
    ratings_are_literal: bool = False
    """Whether 0 and -1 are ratings like any other, as they are under a `min_rating`."""


class Inferred(NamedTuple):
    schema: Schema
    table: pd.DataFrame
    """With an event in each row, ready for `schema.apply`."""
    time_fault: str = ""
    """Why no time column could be chosen."""


def with_known_columns(choices: Choices, known: Schema) -> Choices:
    """The choices for a later file, which has a model's columns wherever it has their names."""
    # Only a night is sure to have its columns in the same places.
    named = {n: c for n, c in known.columns.items() if choices.night or not n.isdigit()}
    return dataclasses.replace(
        choices,
        remembered=Schema(named).roles | dict(choices.remembered),
        ignored=frozenset(key_of(name) for name, c in named.items() if c.type == "unused"),
    )


def infer_events(table: pd.DataFrame, header: bool, choices: Choices, hints: Hints) -> Inferred:
    """Settles whatever the hints leave open. A model's own columns stand, however odd the rows."""
    known, has_semicolons = hints.known, table.attrs.get(SEMICOLONS)
    if choices.night and table.attrs.get(SPARSE):
        table = _with_absent_fields(table, known)
    items = known.of_role("item")
    table, roles, separator, fault = arrange(
        table, header, choices, items.separators if items else ""
    )
    table, sample = _with_orders_filled_in(table, roles), spaced_rows(table, JUDGED_ROWS)
    with ThreadPoolExecutor(2) as pool:
        found = pool.map(lambda role: _column(table[roles[role]], role, choices, hints), roles)
        columns = {
            roles[role]: each.but(role=role) for role, each in zip(roles, found, strict=True)
        }
    if has_semicolons:
        columns = {name: among_semicolons(column, table[name]) for name, column in columns.items()}
    if "item" in roles:
        columns[roles["item"]] = columns[roles["item"]].but(separators=separator)
    for name in table.columns.difference(list(columns), sort=False):
        columns[name] = Column("unused" if codes_of(sample[name]).max() > 0 else "undecided")
    return Inferred(Schema(columns), table, fault)


def _with_absent_fields(table: pd.DataFrame, known: Schema) -> pd.DataFrame:
    """JSON has no field for an empty cell, so a night of guests has none for a user."""
    strange = [name for name in table if not known.named(name)]
    # Beside a strange field, one that is absent may only have been renamed.
    renamed = {*Choices({}, {}).match(strange), "user", "item", "time"} if strange else ()
    absent = [n for role, n in known.roles.items() if n not in table and role not in renamed]
    return table.assign(**dict.fromkeys(absent))


def _column(cells: pd.Series, role: str, choices: Choices, hints: Hints) -> Column:
    known = hints.known.of_role(role)
    match role.split()[0]:
        case "user" | "item":
            return _ids(cells, role, known, choices, hints)
        case "rating" | "weight":
            return _feedback(cells, role, known, choices, hints)
        case "time":
            # Many jobs need no time, so only a night is refused for one that cannot be read.
            return _times(cells, known, choices, hints).but(is_strict=choices.night)
        case "clock":
            return (known or _clock(cells)).but(is_strict=choices.night)
        case "status" if is_cancel_time(str(cells.name)):
            return Column("time", is_strict=False)
        case "text":
            return Column("text")
        case _:
            return Column("code" if role == "order" else "tags")


def _ids(
    cells: pd.Series, role: str, known: Column | None, choices: Choices, hints: Hints
) -> Column:
    if role == "user" and hints.guest_ids is not None:
        real = tuple(sorted({*NULLS, *DOUBTFUL_IDS[role]} - set(hints.guest_ids)))
        return Column("id", missing=hints.guest_ids, real=real, is_settled=True)
    if role == "user" and choices.history:  # Whoever writes one may well call its user "guest".
        column = known or Column("id")
        return column.but(real=tuple({*column.real, *DOUBTFUL_IDS[role]} - set(column.missing)))
    if known:
        return known
    missing, real = doubtful_ids(cells, role)
    return Column("id", missing=missing, real=real)


def _feedback(
    cells: pd.Series, role: str, known: Column | None, choices: Choices, hints: Hints
) -> Column:
    counts = rows_of_each(cells)
    values = counts.index.to_series()
    column = number_column(values).but(role=role)
    if known and choices.night:
        return known.but(decimal=column.decimal or known.decimal, unit=known.unit or column.unit)
    if role == "weight" or rating_kind(str(cells.name)) == "count" or hints.ratings_are_literal:
        return column
    if known:
        return column.but(missing=known.missing)
    return column.but(missing=unrated_codes(column.read(values).amounts, counts.to_numpy()))


def _times(cells: pd.Series, known: Column | None, choices: Choices, hints: Hints) -> Column:
    own = time_column(cells)
    column = known if known and (choices.night or known.type == own.type) else own
    # A test file may come from another hand, and says so by dates that fit only its own order.
    ways = [column.day_first, own.day_first] if choices.night else [own.day_first, column.day_first]
    return column.but(day_first=next((w for w in [hints.day_first, *ways] if w is not None), None))


def _clock(cells: pd.Series) -> Column:
    """If it counts, it does so in the largest unit by which every cell lies within a day."""
    if not holds_numbers(cells):
        return Column("clock")
    highest = np.nanmax(Column("number").read(cells).amounts)
    return Column(
        "clock", unit=next((u for u, n in PER_SECOND.items() if highest <= n * DAY), "us")
    )


def _with_orders_filled_in(table: pd.DataFrame, roles: dict[str, str]) -> pd.DataFrame:
    """An export may give an order's customer, time and status on its first line alone."""
    # An empty date of refund is usual, so it does not mark a later line.
    if "order" not in roles or (is_cancel_time(roles["status"]) and not has_order_lines(table)):
        return table
    orders, rows = codes_of(table[roles["order"]]), pd.Series(np.arange(len(table)))
    if not (is_later_line := (codes_of(table[roles["status"]]) < 0) & (orders >= 0)).any():
        return table
    firsts = rows.mask(is_later_line).groupby(orders).ffill().fillna(rows)
    shared = [name for role, name in roles.items() if role.split()[0] in ("user", "time", "status")]
    return with_gaps_filled(table, shared, firsts.to_numpy(int))
