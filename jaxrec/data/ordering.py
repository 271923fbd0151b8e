"""Putting a table's rows in time order, and saying what is wrong with times that cannot do so."""

import dataclasses
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from jaxrec.data.events import Events
from jaxrec.errors import InputError
from jaxrec.io.cells import place
from jaxrec.schema.column import Column


class Times(NamedTuple):
    """A time column, with an entry for each event."""

    cells: pd.Series
    values: np.ndarray
    """NaN where there is no time. A date that could be read in two ways has its month first."""
    unreadable: np.ndarray
    day_first: np.ndarray | None = None
    """The values with the day first, if there is any such date."""

    @classmethod
    def of(cls, column: Column, cells: pd.Series, rows: pd.DataFrame) -> Self:
        """From the typed `rows`, whose times come from `cells`."""
        clock = np.nan_to_num(rows["clock"].to_numpy()) if "clock" in rows else 0
        odd = rows["odd time"].to_numpy()
        unreadable = odd | rows["odd clock"].to_numpy() if "clock" in rows else odd
        if not (odd.any() and (ambiguous := column.read(cells).ambiguous).any()):
            return cls(cells, rows["time"].to_numpy() + clock, unreadable)
        values, other = (column.but(day_first=way).read(cells).amounts for way in (False, True))
        values, other = (
            np.where(ambiguous, each, rows["time"]) + clock for each in (values, other)
        )
        return cls(cells, values, unreadable & ~ambiguous, other)

    def take(self, keep: np.ndarray) -> Self:
        other = None if self.day_first is None else self.day_first[keep]
        return type(self)(self.cells[keep], self.values[keep], self.unreadable[keep], other)


def in_time_order(events: Events, times: Times) -> tuple[Events, str]:
    """The events sorted by their times, and why those cannot be relied on, if they cannot.

    A fault in the times is an error here only if it decides which rating of a pair is the latest.
    """
    cells, values, unreadable, other = times
    ordered = events.at_times(values)
    if unreadable.any():
        decisive = unreadable & _disputed(events)
        row = (decisive if decisive.any() else unreadable).argmax()
        fault = (
            f"{place(cells.index, row)} has {str(cells.iloc[row])[:40]!r} in the time column "
            f"{cells.name!r}, which is not a time like the others. Correct it, or set time_column "
            "to nothing to go by the order of rows."
        )
        if decisive.any():
            raise InputError(fault)
        return ordered, fault
    if other is not None and (values.argsort(kind="stable") != other.argsort(kind="stable")).any():
        fault = (
            f"The dates in {cells.name!r} can be read day first or month first, which changes "
            "the order of the rows. Give --day_first or --noday_first, or write them as YYYY-MM-DD."
        )
        if events.ratings is None:
            return dataclasses.replace(events, times=None), fault
        latest, other_latest = (
            np.asarray(each.merged().ratings) for each in (ordered, events.at_times(other))
        )
        if not np.array_equal(latest, other_latest, equal_nan=True):
            raise InputError(fault)
        return dataclasses.replace(ordered, times=None), fault
    if (undated := np.isnan(values)).any():
        return ordered, (
            f"{place(cells.index, undated.argmax())} has no time in the column {cells.name!r}. "
            f"Fill in or remove such rows: there are {undated.sum()}."
        )
    return ordered, ""


def _disputed(events: Events) -> np.ndarray:
    """Which events belong to a pair that has two different ratings."""
    if events.ratings is None:
        return np.zeros(len(events), bool)
    pairs = events.merged()
    differs = np.abs(np.asarray(pairs.ratings)[pairs.of_event] - events.ratings) > 0
    return np.bincount(pairs.of_event, differs)[pairs.of_event] > 0
