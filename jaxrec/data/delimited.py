"""Delimited text: finding the delimiter and the header, and reading every cell as text."""

import csv
import io
import itertools
import re
import statistics

import pandas as pd

from jaxrec.data.columns import Choices
from jaxrec.errors import InputError

# The parser takes one character, so "::" is swapped for the ASCII unit separator.
_UNIT = "\x1f"
_DELIMITERS = "\t", _UNIT, ";", ",", "|", " "
_SAMPLE_ROWS = 50
_NUMBER = re.compile(r"[-+]?[\d.,]+")


def parse_delimited(text: str, choices: Choices) -> tuple[pd.DataFrame, bool]:
    """The table, indexed by row number in the file, and whether it has a header.

    Without a header, the columns are named "1", "2" and so on.
    """
    sample = text[:50_000]
    delimiter, start, header = _layout(sample.replace("::", _UNIT), choices)
    if delimiter == _UNIT:
        text, sample = text.replace("::", _UNIT), sample.replace("::", _UNIT)
    rows = _split(sample, delimiter)[start:]
    try:
        table = pd.read_csv(
            io.BytesIO(text.encode()),
            sep=r"\s+" if delimiter == " " else delimiter,
            header=None,
            names=range(max(map(len, rows))),
            skiprows=start,
            dtype=str,
            na_filter=False,
            skipinitialspace=True,
            skip_blank_lines=False,
        )
    except pd.errors.ParserError as error:
        raise _ragged(str(error).strip().removeprefix("Error tokenizing data. C error: ")) from None
    table.index += start + 1
    table = table[(table != "").any(axis=1)]
    if header or (header := _starts_with_other_header(table, choices)):
        return _name_columns(table), True
    table = _trim(table, max(statistics.multimode(_width(row) for row in rows if any(row))))
    return table.set_axis([str(position + 1) for position in table.columns], axis=1), False


def _layout(sample: str, choices: Choices) -> tuple[str, int, bool]:
    """The delimiter, the first row of the table, and whether that row is surely a header."""
    splits = {delimiter: _split(sample, delimiter) for delimiter in _DELIMITERS}
    headers = [
        (delimiter, number)
        for delimiter, rows in splits.items()
        for number, row in enumerate(rows)
        if not choices.lacking(choices.by_name().match(row))
        # Split at spaces, a review that mentions a customer and a product looks like a header.
        and not (delimiter == " " and any(d in cell for cell in row for d in _DELIMITERS[:-1]))
    ]
    if headers:
        return *headers[0], True
    for delimiter, rows in splits.items():
        filled = [_width(row) for row in rows if any(row)]
        if sum(width > 1 for width in filled) > len(filled) / 2:
            return delimiter, next(n for n, row in enumerate(rows) if _width(row) > 1), False
    raise InputError(
        "No user and item columns were found. Separate them with commas, tabs, semicolons, "
        "spaces, | or ::."
    )


def _split(sample: str, delimiter: str) -> list[list[str]]:
    lines = io.StringIO(sample, newline=None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return list(itertools.islice(reader, _SAMPLE_ROWS))


def _width(row: list[str]) -> int:
    return max((number for number, cell in enumerate(row, 1) if cell.strip()), default=0)


def _starts_with_other_header(table: pd.DataFrame, choices: Choices) -> bool:
    """Whether the first row names the columns, though not by the usual names of both ids."""
    first, rest = [cell.strip() for cell in table.iloc[0]], table.iloc[1:]
    if any(choices.by_name().given.values()):
        return True
    for cell, (_, below) in zip(first, rest.head(_SAMPLE_ROWS).items(), strict=True):
        numbers_below = len(below) and all(_NUMBER.fullmatch(value) for value in below)
        if numbers_below and cell and not re.search(r"\d", cell):
            return True
    if any((rest[column] == first[column]).any() for column in (0, 1)):
        return False
    if choices.by_name().match(first):
        return True
    settled = "user" in choices.given or "user" in choices.remembered
    if len(rest) and not settled and not any(re.search(r"\d", cell) for cell in first):
        raise InputError(
            f"It is unclear whether the first row, {first[0]!r} and {first[1]!r}, is a header. "
            "If it is, give those names as user_column and item_column; if not, give 1 and 2."
        )
    return False


def _name_columns(table: pd.DataFrame) -> pd.DataFrame:
    names = [cell.strip() for cell in table.iloc[0]]
    body = table.iloc[1:]
    # Files that were joined end to end repeat their header.
    body = body[(body != table.iloc[0]).any(axis=1)]
    return _trim(body.set_axis(names, axis=1), _width(names))


def _trim(table: pd.DataFrame, width: int) -> pd.DataFrame:
    """Drops the empty columns past `width`. Anything in them has shifted out of its place."""
    spill = (table.iloc[:, width:] != "").any(axis=1)
    if spill.any():
        raise _ragged(f"row {spill.idxmax()} has more than the table's {width} cells")
    return table.iloc[:, :width]


def _ragged(cause: str) -> InputError:
    return InputError(
        f"The rows do not line up: {cause}. A cell that holds the delimiter, a quote or a line "
        "break must be in double quotes."
    )
