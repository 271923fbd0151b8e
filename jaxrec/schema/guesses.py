"""What type a column's cells are of."""

import itertools
import re
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from jaxrec.io.cells import as_series, matching, sample_of, texts_of
from jaxrec.io.names import is_amount, is_code, is_date, is_plural
from jaxrec.schema.column import Column
from jaxrec.schema.flags import to_flags
from jaxrec.schema.numbers import are_amounts, may_have_thousands, notation_of, to_numbers
from jaxrec.schema.tags import tags
from jaxrec.schema.times import SERIAL_DAYS, day_order, to_times

# A few cells may be errors or remarks in a column of numbers.
_MOST_CELLS = 0.7
_JUDGED_CELLS = 20_000
# From 1990 to 2050, in Excel's days and in seconds from 1995 to 2033. Others may well be counts.
_LIKELY_SERIALS, _LIKELY_TIMES = (32_874, 55_000), (8e8, 2e9)
_DASHES = "-", "--", "\u2013", "\u2014"


def number_column(cells: pd.Series) -> Column:
    if pd.api.types.is_numeric_dtype(cells):
        return Column("number")
    decimal, unit = notation_of(texts_of(cells).drop_null().unique())
    return Column("number", decimal=decimal, unit=unit)


def among_semicolons(column: Column, cells: pd.Series) -> Column:
    """In such a file, a point is the decimal mark only if some cell shows it to be."""
    is_open = column.type == "number" and not column.decimal
    return column.but(decimal="both") if is_open and may_have_thousands(texts_of(cells)) else column


def time_column(cells: pd.Series) -> Column:
    """Dates, unless they are numbers that only give an order."""
    sample = _filled(cells, Column("time"))
    numbers = to_numbers(sample)
    is_number, is_time = ~np.isnan(numbers), ~np.isnan(_any_reading(sample))
    if not _are_serials(numbers):
        is_time &= ~((numbers >= SERIAL_DAYS[0]) & (numbers < SERIAL_DAYS[1]))
    strays = np.sum(is_number & ~is_time)
    only_clocks = len(sample) and matching(sample, r"\d\d?:\d\d.*").all()
    if only_clocks or (strays > max(1, len(sample) / 100) and is_number.mean() > 0.5):
        return Column("counter")
    if strays >= is_time.sum() and (strays or len(sample_of(cells)) > len(sample)):
        return Column("counter")
    has_order = matching(sample, r"\d\d?[-/. ].*").any()
    return Column("time", day_first=day_order(texts_of(cells).unique()) if has_order else None)


def holds_dates(cells: pd.Series, serials: bool = True) -> bool:
    """Whether its cells look like moments, and not like durations or other numbers."""
    sample = _filled(cells, Column("time"))
    times, numbers = _any_reading(sample), to_numbers(sample)
    if _are_serials(numbers):
        return serials
    is_likely = np.isnan(numbers) | ((numbers >= SERIAL_DAYS[1]) & (times < _LIKELY_TIMES[1]))
    is_likely &= np.isnan(numbers) | (numbers < 1e8) | (times >= _LIKELY_TIMES[0])
    return bool(len(sample)) and np.mean(is_likely & ~np.isnan(times)) > 0.9


def holds_numbers(cells: pd.Series, share: float = 1) -> bool:
    """Whether at least that share of the filled cells are plain numbers."""
    sample = _filled(cells, Column("number"))
    return bool(len(sample)) and are_amounts(sample).mean() >= share


def table_column(cells: pd.Series, numbers_may_be_dates: bool = True) -> Column:
    """The type of a column of a table of users or of items, whose cells are text or vectors."""
    name = str(cells.name)
    if cells.dtype == object:
        return Column("vector" if cells.notna().any() else "undecided")
    if not len(Column("text").read(cells).texts.drop_null()):
        return Column("undecided")
    values = Column("number", missing=_DASHES, separators="|").read(cells).parts[1].cells
    sample, column = sample_of(values), number_column(values)
    is_number = are_amounts(sample, column.unit)
    is_named_date = numbers_may_be_dates and is_date(name) and holds_dates(values)
    if not len(sample):
        return _tags_column(cells)
    if is_named_date or np.mean(~np.isnan(_any_reading(sample)) & ~is_number) > 0.5:
        column = Column("time", day_first=day_order(texts_of(values).unique()))
    elif is_number.mean() > _MOST_CELLS:
        distinct = texts_of(values).unique()
        if _are_lists_of_numbers(distinct, name):
            return Column("tags", separators="|;,")
        if _are_codes(distinct, name):
            return Column("code", separators="|")
        if column.decimal == "." and _may_be_lists_of_numbers(distinct):
            column = column.but(decimal="")
    elif np.mean(~np.isnan(to_flags(sample, "stock")) | matching(sample, "[01]")) > _MOST_CELLS:
        column = Column("flag")
    else:
        return _tags_column(cells)
    return column.but(
        missing=tuple(dash for dash in _DASHES if cells.eq(dash).any()),
        separators="|" if len(values) > column.read(cells).is_filled.sum() else "",
    )


def _tags_column(cells: pd.Series) -> Column:
    """Tags come back whole, again and again. The phrases of a text do not."""
    texts = Column("text").read(cells).texts.drop_null()[:_JUDGED_CELLS].to_pylist()
    uses = Counter(itertools.chain.from_iterable(map(tags, texts)))
    is_short = np.mean([len(tag.split()) for tag in uses] or [0]) < 1.5
    if not (is_short or len(uses) < uses.total() / 3):
        return Column("text")
    # A tag after a comma also comes first somewhere. The Inc. of a brand never does.
    lists = [tags(text.replace(">", "/")) for text in set(texts)]
    firsts, laters = (
        {tag for each in lists for tag in each[at]} for at in (slice(1), slice(1, None))
    )
    by_commas = is_plural(str(cells.name)) or not firsts.isdisjoint(laters)
    return Column("tags", separators="|;," if by_commas else "|;")


def _are_lists_of_numbers(texts: pa.Array, name: str) -> bool:
    """Whether 101,205 is two tags. It is if 101 and 205 are cells too, or if 1,2,3 is."""
    if is_amount(name) or not matching(texts, r"\d+(, ?\d+)*").all():
        return False
    lists = compute.filter(texts, matching(texts, ".*,.*"))
    parts = {part.strip() for text in lists.to_pylist() for part in text.split(",")}
    are_cells = matching(lists, r".*,\d{3}").any() and parts <= set(texts.to_pylist())
    is_named_so = is_code(name) or bool(re.search(r"(?i)(tags|ids|categories|genres)$", name))
    return bool(len(lists)) and (is_named_so or are_cells or not are_amounts(lists).all())


def _may_be_lists_of_numbers(texts: pa.Array) -> bool:
    """Whether a part of 101,205 is a cell too, and nothing but their size says otherwise."""
    if not matching(texts, r"\d+(,\d{3})*").all():
        return False
    lists = [
        text.split(",") for text in compute.filter(texts, matching(texts, r"\d{3},.*")).to_pylist()
    ]
    return not set(texts.to_pylist()).isdisjoint(itertools.chain(*lists))


def _are_codes(texts: pa.Array, name: str) -> bool:
    """No amount has a leading zero or 16 digits, or is written both as 1.1 and as 1.10."""
    if is_amount(name):
        return False
    fractions = to_numbers(compute.filter(texts, matching(texts, r"\d+\.\d*[1-9]0*")))
    has_twins = len(np.unique(fractions)) < len(fractions)
    return is_code(name) or has_twins or bool(matching(texts, r"0\d+|\d{16,}").any())


def _filled(cells: pd.Series, column: Column) -> pa.Array:
    """A sample of the cells that such a column would not take for missing."""
    return column.read(as_series(sample_of(cells))).texts.drop_null()


def _any_reading(texts: pa.Array) -> np.ndarray:
    return np.fmax(to_times(texts, day_first=True), to_times(texts, day_first=False))


def _are_serials(numbers: np.ndarray) -> bool:
    is_likely = (numbers >= _LIKELY_SERIALS[0]) & (numbers < _LIKELY_SERIALS[1])
    return bool(is_likely.sum() > 0.9 * np.sum(numbers < 1e7))
