"""From text and from numbers to times, as seconds since 1970.

A cell means the same whatever its neighbours are, except that 03/04/2025 needs to be told
whether the day comes first.
"""

import contextlib
import datetime
import re
from functools import lru_cache

import dateutil.parser
import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from jaxrec.io.cells import distinct_texts, matching
from jaxrec.schema.numbers import to_numbers

DAY = 86_400
TIME_OF_DAY = r"\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([AaPp][Mm])?"
_SERIAL_OF_1970 = 25_569
SERIAL_DAYS = _SERIAL_OF_1970, 80_000
"""The days that Excel counts, from 1970 to 2119. A lower number may be the days since 1970."""
# A spreadsheet saves a long number as it shows it, and 1.74253E+12 stands for any of three hours.
_ROUNDED = r"\d([.,]\d{1,7})?E\+\d\d"
# How many of each unit make a second, and the seconds that it may count. No two spans overlap, and
# no span of a finer unit holds the year 9999 in a coarser one.
_EPOCHS = [(1, 1e8, 1e10), (1e3, 6e8, 4.2e9), (1e6, 6e8, 4.2e9), (1e9, 6e8, 4.2e9)]
_PARTS = (
    r"(?i)^(?P<day>.*?)(?:(?:^|[T ,_:]+|,? at )(?P<hour>\d\d?):(?P<minute>\d\d)"
    r"(?::(?P<second>\d\d(?:[.,]\d+)?))?[\s\x{202f}]*(?:(?P<half>[ap])\.?m\.?)? *"
    r"(?P<zone>[a-z]{0,4}(?:[-+]\d\d?(?::?\d\d)?)?)(?P<year> \d{4})?(?: \(.*\))?)?$"
)
_DAY_OR_MONTH_FIRST = r"(\d\d?)[-/. ] ?(\d\d?)[-/.,] ?(\d{4}|\d\d)"
_YEAR_FIRST = r"(\d{4})(?:[-/.年]|\. )(\d\d?)(?:(?:[-/.月]|\. )(\d\d?)[.日]?)?"
_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_WORDY = re.compile(
    rf"(?i)([a-z]{{3,9}},? )?(\d\d?[a-z]{{0,2}}[-. /]*({_MONTH})[a-z]*[-., /]*(\d{{4}}|\d\d)"
    rf"|({_MONTH})[a-z]*[-. /]*(\d\d?[a-z]{{0,2}}[-, /]+)?\d{{4}}"
    rf"|\d{{4}}[- ]({_MONTH})[a-z]*[- ]\d\d?)"
)
_ZONES = {"": 0, "z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "bst": 1, "jst": 9}
_ZONES |= {"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)


def to_times(cells: pa.Array, day_first: bool | None = None) -> np.ndarray:
    """NaN for a null, for what is no date, and for a date that needs `day_first` and lacks it.

    >>> cells = pa.array(["1 Jan 2025 1:00 AM +0100", "1735689600000", "45658", "3/4/25"])
    >>> to_times(cells).tolist()
    [1735689600.0, 1735689600.0, 1735689600.0, nan]
    """
    if pa.types.is_timestamp(cells.type):
        micros = cells.cast(pa.timestamp("us", cells.type.tz), safe=False).cast(pa.int64())
        return micros.to_numpy(zero_copy_only=False) / 1e6
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        return _from_numbers(cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
    for usual in (pa.int64(), pa.float64(), pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with contextlib.suppress(pa.ArrowInvalid):
            cells[:100].cast(usual)  # A cast that fails does not stop at its first fault.
            times = to_times(cells.cast(usual))
            if pa.types.is_floating(usual):
                times[matching(cells, _ROUNDED)] = np.nan
            return times
    codes, distinct = distinct_texts(cells)
    times = _from_text(distinct, day_first)
    is_number = matching(distinct, r"[\d.,' \x{a0}\x{202f}]+([eE]\+?\d+)?")
    is_number &= np.isnan(times) & ~matching(distinct, _ROUNDED)
    times[is_number] = _from_numbers(to_numbers(compute.filter(distinct, is_number)))
    return np.append(times, np.nan)[codes]


def to_times_of_day(texts: pa.Array) -> np.ndarray:
    """Seconds since midnight."""
    empty, start = (pa.scalar(text, texts.type) for text in ("", "1970-01-01 "))
    return to_times(compute.binary_join_element_wise(start, texts, empty))


def day_order(texts: pa.Array) -> bool | None:
    """Whether the day comes first, if some of the dates show it and none shows otherwise."""
    days = compute.extract_regex(texts, r"^(?P<day>\d\d?[-/. ] ?\d\d?[-/.,] ?\d{2,4})")
    readings = [_day(text) for text in days.drop_null().field("day").unique().to_pylist()]
    ways = {bool(np.isnan(one)) for one, other in readings if np.isnan(one) != np.isnan(other)}
    return ways.pop() if len(ways) == 1 else None


def _from_numbers(numbers: np.ndarray) -> np.ndarray:
    """The size of a number says what it counts."""
    times = np.full(len(numbers), np.nan)
    lowest, highest = np.fmin.reduce(numbers, initial=np.inf), np.fmax.reduce(numbers, initial=0)

    def within(start: float, end: float) -> np.ndarray | slice:
        if start <= lowest and highest < end:
            return slice(None)
        return (
            slice(0) if highest < start or end <= lowest else (start <= numbers) & (numbers < end)
        )

    for per_second, start, end in _EPOCHS:
        rows = within(start * per_second, end * per_second)
        times[rows] = np.rint(numbers[rows] * (1e6 / per_second)) / 1e6
    rows = within(*SERIAL_DAYS)
    times[rows] = np.rint((numbers[rows] - _SERIAL_OF_1970) * DAY)
    for digits, form in [(8, "%Y%m%d"), (12, "%Y%m%d%H%M"), (14, "%Y%m%d%H%M%S")]:
        rows = within(1900 * 10 ** (digits - 4), 2101 * 10 ** (digits - 4))
        codes, distinct = pd.factorize(numbers[rows])
        if len(distinct):
            dates = pd.to_datetime(
                pd.Index(distinct.astype("i8")).astype(str), "coerce", format=form
            )
            times[rows] = np.append(to_times(pa.array(dates)), np.nan)[codes]
    return times


def _from_text(texts: pa.Array, day_first: bool | None) -> np.ndarray:
    """A log has few different days and zones, so only those are read one by one."""
    parts = compute.extract_regex(texts, _PARTS)

    def number(name: str) -> np.ndarray:
        digits = compute.utf8_lpad(compute.replace_substring(parts.field(name), ",", "."), 1, "0")
        return digits.cast(pa.float64()).to_numpy(zero_copy_only=False)

    day, year = parts.field("day"), parts.field("year")
    codes, days = distinct_texts(
        compute.binary_join_element_wise(day, year, pa.scalar("", day.type))
    )
    as_month, as_day = np.reshape([_day(text) for text in days.to_pylist()], (-1, 2)).T
    if day_first is None:
        dates = np.where(np.abs(as_month - as_day) > 0, np.nan, np.fmax(as_month, as_day))
    else:
        dates = as_day if day_first else as_month
    zone_codes, zones = distinct_texts(parts.field("zone"))
    offsets = np.array([_offset(zone.lower()) for zone in zones.to_pylist()], float)
    hour, minute, second = map(number, ("hour", "minute", "second"))
    is_am, is_pm = (matching(parts.field("half"), half) for half in ("[aA]", "[pP]"))
    hour = np.where(is_am | is_pm, hour % 12 + 12 * is_pm, hour)
    whole = dates[codes] + 3600 * hour + 60 * minute - offsets[zone_codes]
    is_valid = (hour <= 24) & (minute < 60) & (second < 61)
    return np.where(is_valid, (whole * 1e6 + np.rint(second * 1e6)) / 1e6, np.nan)


@lru_cache(1 << 14)
def _day(text: str) -> tuple[float, float]:
    """Its start if the month comes first, and if the day does."""
    if parts := re.fullmatch(_DAY_OR_MONTH_FIRST, text):
        one, other, year = map(int, parts.groups())
        year += 0 if len(parts[3]) > 2 else 2000 if year < 69 else 1900
        return _start(year, one, other), _start(year, other, one)
    start = np.nan
    with contextlib.suppress(ValueError, OverflowError):
        if parts := re.fullmatch(_YEAR_FIRST, text):
            start = _start(*map(int, parts.groups("1")))
        elif _WORDY.fullmatch(text):
            date = dateutil.parser.parse(text, default=_EPOCH)
            start = _start(date.year, date.month, date.day)
        elif "T" in text:  # ISO's compact form.
            moment = datetime.datetime.fromisoformat(text)
            start = moment.replace(tzinfo=moment.tzinfo or datetime.UTC).timestamp()
    return start, start


def _start(year: int, month: int, day: int) -> float:
    try:
        return datetime.datetime(year, month, day, tzinfo=datetime.UTC).timestamp()
    except ValueError:
        return np.nan


def _offset(zone: str) -> float:
    """The seconds by which it is ahead of UTC."""
    if not (parts := re.fullmatch(r"(?:utc|gmt)?([-+])(\d\d?):?(\d\d)?", zone)):
        return 3600 * _ZONES.get(zone, np.nan)
    return int(f"{parts[1]}1") * (3600 * int(parts[2]) + 60 * int(parts[3] or 0))
