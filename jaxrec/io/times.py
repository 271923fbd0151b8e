"""Reading a column of times."""

import contextlib
import datetime
import re
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from jaxrec.errors import InputError
from jaxrec.io.cells import GAPS, share_matching
from jaxrec.options import checked

TIME_OF_DAY = r"\d{1,2}:\d\d(:\d\d(\.\d+)?)? ?([AaPp][Mm])?"
_DATE = r"\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}([T ].*)?"
_MONTH = r"(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
_WORDY_DATE = rf"(\w{{3}},? )?(\d\d?[ -]{_MONTH}|{_MONTH} \d\d?)[, -].*\d\d.*"
# A year and a day, or seconds since 1970 or their thousandths, from about 1995 to 2033.
_NUMERIC_DATE = r"(19|20)\d\d[01]\d[0-3]\d|([89]\d{8}|1\d{9})(\d{3}){0,3}(\.\d*)?"


_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


class Times(NamedTuple):
    """A column as numbers: seconds since 1970 for dates, and NaN where there is no time."""

    readings: list[np.ndarray]
    """One, or two if the dates make sense both day first and month first."""
    unreadable: np.ndarray
    """Which cells hold something that is not a time."""
    day_first: bool | None = None
    """Whether the day comes before the month, if only one way makes sense."""


def parse_times(column: pd.Series, day_first: bool | None = None) -> Times:
    """Reads dates in any usual form, and counts of seconds or of their fractions since 1970.

    `day_first` settles dates that make sense both ways.
    """
    nowhere = np.zeros(len(column), bool)
    if pd.api.types.is_datetime64_any_dtype(column):
        return Times([_seconds(column)], nowhere)
    if pd.api.types.is_numeric_dtype(column):
        return Times([_from_numbers(column.to_numpy(float, na_value=np.nan))], nowhere)
    text = column.astype("string").str.strip()
    text = text.mask(text.str.lower().isin([*GAPS, "nat"]))
    with contextlib.suppress(pa.ArrowInvalid):
        numbers = pa.array(text).cast(pa.float64())
        return Times([_from_numbers(numbers.to_numpy(zero_copy_only=False))], nowhere)
    codes, distinct = pd.factorize(text)
    ways = _from_text(pd.Series(distinct))
    ways = {day_first: ways[day_first]} if day_first in ways else ways
    readings = [np.append(reading, np.nan)[codes] for reading in ways.values()]
    only_way = next(iter(ways)) if len(ways) == 1 else None
    return Times(readings, np.isnan(readings[0]) & (codes >= 0), only_way)


def parse_moment(value: object, name: str) -> float:
    """One date or number, as `parse_times` would read it in a column."""
    reading, *others = parse_times(pd.Series([str(value)])).readings
    if np.isnan(reading[0]) or any(other[0] != reading[0] for other in others):
        raise InputError(f"{name} must be a date such as 2024-01-31, or a number, not {value!r}.")
    return float(reading[0])


def parse_duration(value: object, name: str) -> float:
    """Seconds, from text such as `14d`, a `timedelta`, or a plain number."""
    match = re.fullmatch(
        r"([\d.]+) *(|s|min|h|d|w|hours?|days?|weeks?)", str(value).strip().lower()
    )
    if isinstance(value, datetime.timedelta):
        return checked(name, value.total_seconds(), float, above=0)
    if not match:
        raise InputError(f"{name} must be a length such as 14d, 2w, 12h or 30min, not {value!r}.")
    return checked(name, match[1], float, above=0) * _SECONDS[match[2][:1]]


def moment_text(seconds: float) -> str:
    if not 1e8 < seconds < 1e10:
        return f"{seconds:g}"
    return str(pd.Timestamp(round(seconds), unit="s")).removesuffix(" 00:00:00")


def holds_dates(column: pd.Series) -> bool:
    """Whether its cells look like moments, and not like durations or other numbers."""
    return share_matching(column, f"{_DATE}|{_WORDY_DATE}|{_NUMERIC_DATE}") > 0.9


def holds_written_dates(column: pd.Series) -> bool:
    """Whether most of its cells are dates that could not be plain numbers."""
    return share_matching(column, f"(?i){_DATE}|{_WORDY_DATE}") > 0.5


def _from_numbers(numbers: np.ndarray) -> np.ndarray:
    numbers = np.where(np.isfinite(numbers), numbers, np.nan)
    known = numbers[~np.isnan(numbers)]
    if not len(known):
        return numbers
    if 19000101 <= known.min() <= known.max() <= 21001231:
        days = pd.to_datetime(pd.Series(numbers), format="%Y%m%d", errors="coerce")
        if days.count() == len(known) and not (known % 1).any():
            return _seconds(days)
    # As seconds, anything larger would be after the year 5000.
    unit = next(unit for unit in (1, 1e3, 1e6, 1e9, np.inf) if known.max() / unit < 1e11)
    return numbers / min(unit, 1e9)


def _from_text(text: pd.Series) -> dict[bool | None, np.ndarray]:
    """The readings that explain every cell, or else the one that explains the most.

    They are listed by whether the day comes first, which is None if that plays no part.
    """
    best = _from_numbers(pd.to_numeric(text, errors="coerce").to_numpy(float, na_value=np.nan))
    if np.isnan(best).mean() < 0.5:
        return {None: best}
    # With no format the first cell gives it, which fails when "May" comes before "Jan".
    for form in ("ISO8601", None, "mixed"):
        ways = [None] if form == "ISO8601" else [False, True]
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            readings = {
                way: _seconds(
                    pd.to_datetime(text, errors="coerce", utc=True, dayfirst=bool(way), format=form)
                )
                for way in ways
            }
        if whole := {way: each for way, each in readings.items() if not np.isnan(each).any()}:
            return _distinct(whole, text)
        best = min([best, *readings.values()], key=lambda reading: np.isnan(reading).sum())
        if np.isnan(best).mean() < 0.01:  # A few bad cells, which no other format would mend.
            break
    return {None: best}


def _distinct(
    readings: dict[bool | None, np.ndarray], text: pd.Series
) -> dict[bool | None, np.ndarray]:
    """One reading if both agree, as they do when the first cell can only be read one way."""
    if len(readings) == 1 or not np.array_equal(readings[False], readings[True]):
        return readings
    parts = text.str.extract(r"^(\d\d?)[-/.](\d\d?)[-/.]").astype(float).max() > 12
    return {bool(parts[0]) if parts[0] != parts[1] else None: readings[False]}


def _seconds(dates: pd.Series) -> np.ndarray:
    since = pd.to_datetime(dates, utc=True) - pd.Timestamp(0, unit="s", tz="UTC")
    return since.dt.total_seconds().to_numpy(float, na_value=np.nan)
