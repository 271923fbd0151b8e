"""Putting a table's rows in time order, and saying what is wrong with times that cannot do so."""

import dataclasses

import numpy as np
import pandas as pd

from jaxrec.data.events import Events
from jaxrec.errors import InputError
from jaxrec.io.cells import place
from jaxrec.io.times import Times


def in_time_order(events: Events, cells: pd.Series, parsed: Times) -> tuple[Events, str]:
    """The events sorted by their time cells, and why those cannot be relied on, if they cannot.

    A fault in the times is an error here only if it decides which rating of a pair is the latest.
    """
    (times, *others), unreadable, _ = parsed
    ordered = events.at_times(times)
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
    for other in others:
        if np.array_equal(np.argsort(times, kind="stable"), np.argsort(other, kind="stable")):
            continue
        fault = (
            f"The dates in {cells.name!r} can be read day first or month first, which changes "
            "the order of the rows. Write them as YYYY-MM-DD, or set time_column to nothing to go "
            "by the order in the file."
        )
        if events.ratings is None:
            return events, fault
        latest, other_latest = (
            np.asarray(each.merged().ratings) for each in (ordered, events.at_times(other))
        )
        if not np.array_equal(latest, other_latest, equal_nan=True):
            raise InputError(fault)
        return dataclasses.replace(ordered, times=None), fault
    if (undated := np.isnan(times)).any():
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
