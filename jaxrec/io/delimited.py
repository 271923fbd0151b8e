"""Delimited text: finding the delimiter and the header, and reading every cell as text."""

import contextlib
import csv
import io
import itertools
import re
import statistics
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from jaxrec.errors import InputError, NoRows
from jaxrec.io.cells import TEXT, place, rows_where
from jaxrec.io.columns import Choices
from jaxrec.io.item_lists import are_item_lists, parse_item_lists
from jaxrec.io.quotes import quotes_are_text

# The parser takes one character, so "::" is swapped for the ASCII unit separator.
_UNIT = "\x1f"
_DELIMITERS = "\t", _UNIT, ";", ",", "|", " "
_SAMPLE_ROWS, _SAMPLE_BYTES = 50, 50_000
_ROWS_AT_ONCE, _BYTES_AT_ONCE = 100_000, 1 << 23
_NUMBER = re.compile(r"[-+]?[\d.,]+")
SEMICOLONS = "semicolons"
"""Marks, in its `attrs`, a table that was saved as they are where the comma is the decimal mark."""


def parse_delimited(
    utf8: bytes, choices: Choices, spreadsheet: bool = False
) -> tuple[pd.DataFrame, bool]:
    """The table, indexed by line or by a spreadsheet's row, and whether it has a header.

    Without a header, the columns are named "1", "2" and so on.
    """
    found = find_header(utf8, choices)
    (delimiter, start), header = found or _layout(utf8), bool(found)
    rows = _splits(utf8)[delimiter][start:]
    if not (header or choices.given or choices.about):
        whole_rows = rows if len(utf8) < _SAMPLE_BYTES else rows[:-1]
        if are_item_lists([row[: _width(row)] for row in whole_rows if any(row)]):
            return parse_item_lists(utf8, delimiter.replace(_UNIT, ":")), True
    ends = (
        np.count_nonzero(np.frombuffer(utf8, np.uint8) == end) for end in b"\r\n" if end in utf8
    )
    lines = max(ends, default=0) + (utf8[-1] not in b"\r\n")
    read = partial(_cells, utf8, delimiter, start, max(map(len, rows)))
    try:
        table = read()
    except InputError:
        if not quotes_are_text(utf8, delimiter, start):
            raise
        table = read(csv.QUOTE_NONE)
    if not spreadsheet and lines > start + len(table) and quotes_are_text(utf8, delimiter, start):
        table = read(csv.QUOTE_NONE)
    table.index = pd.RangeIndex(
        start + 1, start + 1 + len(table), name="Row" if spreadsheet else "Line"
    )
    if not spreadsheet and lines > start + len(table):  # Some cells hold line breaks.
        breaks = sum(cells.str.count("\r\n|\r|\n").to_numpy(int) for _, cells in table.items())
        table.index += np.cumsum(breaks) - breaks
    table = _rows_unlike(table, [""] * table.shape[1])
    if not len(table):
        raise NoRows("It is empty.")
    table.attrs = {SEMICOLONS: True} if delimiter == ";" else {}
    if header or (header := _starts_with_other_header(table, choices)):
        return _name_columns(table, len(rows[0])), True
    table = _trim(table, max(statistics.multimode(_width(row) for row in rows if any(row))))
    return table.set_axis([str(position + 1) for position in table.columns], axis=1), False


def parse_lines(utf8: bytes, choices: Choices) -> tuple[pd.DataFrame, bool]:
    """A table if it has a header, and else one column with a cell for each line."""
    found = find_header(utf8, choices)
    starts_with_id = re.match(rb'(?i)"?id"?[,;\t|]', utf8)
    if starts_with_id or (
        found and (found[0] != " " or len(choices.match(_splits(utf8)[" "][0])) > 1)
    ):
        return parse_delimited(utf8, choices)
    lines = [line.strip() for line in utf8.decode().splitlines() if line.strip()]
    cells = [next(csv.reader([line]))[0] if line[0] == line[-1] == '"' else line for line in lines]
    named = "item" in choices.match(cells[:1])
    return pd.DataFrame({"item": cells[named:]}, dtype=str), True


def find_header(utf8: bytes, choices: Choices) -> tuple[str, int] | None:
    """The delimiter and the number of a row that names the columns needed, if there is one."""
    splits = _splits(utf8)
    # A table of items needs only one name, which a cell further down could be by chance.
    headers = (
        (delimiter, number)
        for delimiter, rows in splits.items()
        for number, row in enumerate(rows)
        if not choices.lacking(choices.by_name().match(row))
        and not (choices.about and (len(row) < 2 or any(c.isdigit() for c in row)))
        # Split at spaces, a review that mentions a customer and a product looks like a header.
        and not (delimiter == " " and any(d in cell for cell in row for d in _DELIMITERS[:-1]))
    )
    return next(headers, None)


def _layout(utf8: bytes) -> tuple[str, int]:
    """The delimiter and the first row of a table that has no known header."""
    for delimiter, rows in _splits(utf8).items():
        filled = [_width(row) for row in rows if any(row)]
        if sum(width > 1 for width in filled) > len(filled) / 2:
            return delimiter, next(n for n, row in enumerate(rows) if _width(row) > 1)
    raise InputError(
        "No two columns were found. Separate them with commas, tabs, semicolons, spaces, | or ::."
    )


def _splits(utf8: bytes) -> dict[str, list[list[str]]]:
    """The first rows, as each delimiter would split them."""
    sample = utf8[:_SAMPLE_BYTES].decode(errors="ignore").replace("::", _UNIT)
    readers = {
        each: csv.reader(io.StringIO(sample, newline=None), delimiter=each, skipinitialspace=True)
        for each in _DELIMITERS
    }
    return {each: list(itertools.islice(rows, _SAMPLE_ROWS)) for each, rows in readers.items()}


def _cells(
    utf8: bytes, delimiter: str, start: int, width: int, quoting: int = csv.QUOTE_MINIMAL
) -> pd.DataFrame:
    """Every row from `start` on, blank ones too."""
    if quoting == csv.QUOTE_MINIMAL and _is_regular(utf8, delimiter, start):
        # Arrow is many times as fast as pandas, but takes only rows of one length.
        with contextlib.suppress(pa.ArrowInvalid):
            return _regular_cells(utf8, delimiter, start, width)
    try:
        chunks = pd.read_csv(
            io.BytesIO(utf8.replace(b"::", _UNIT.encode()) if delimiter == _UNIT else utf8),
            sep=r"\s+" if delimiter == " " else delimiter,
            header=None,
            # pandas silently cuts a long row at the start of a chunk. A spare column shows it.
            names=range(width + 1),
            skiprows=start,
            dtype=str,
            quoting=quoting,
            na_filter=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            chunksize=_ROWS_AT_ONCE,
        )
        return pd.concat(chunk.astype(TEXT) for chunk in chunks)
    except pd.errors.ParserError as error:
        raise _ragged(str(error).strip().removeprefix("Error tokenizing data. C error: ")) from None


def _is_regular(utf8: bytes, delimiter: str, start: int) -> bool:
    """Whether it has none of what Arrow would read otherwise than people mean it."""
    if delimiter in (" ", _UNIT):
        return False
    if b'"' not in utf8:
        return True
    return not (
        start or utf8.count(b'"') % 2 or re.search(rb'[%s\n] +"' % delimiter.encode(), utf8)
    )


def _regular_cells(utf8: bytes, delimiter: str, start: int, width: int) -> pd.DataFrame:
    names = list(map(str, range(width)))
    table = pyarrow.csv.read_csv(
        pa.BufferReader(utf8),
        pyarrow.csv.ReadOptions(column_names=names, skip_rows=start, block_size=_BYTES_AT_ONCE),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter, newlines_in_values=b'"' in utf8, ignore_empty_lines=False
        ),
        pyarrow.csv.ConvertOptions(
            check_utf8=False, column_types=dict.fromkeys(names, pa.large_string())
        ),
    )
    with ThreadPoolExecutor(2) as pool:  # Rows are much quicker to pick from one piece.
        columns = pool.map(pa.ChunkedArray.combine_chunks, table.columns)
        return pd.DataFrame({n: pd.array(cells, TEXT) for n, cells in enumerate(columns)})


def _rows_unlike(table: pd.DataFrame, row: list[str]) -> pd.DataFrame:
    """Only the rows that match so far are compared further, and those are few."""
    alike = np.flatnonzero((table.iloc[:, 0] == row[0]).to_numpy(bool))
    for number, text in enumerate(row[1:], 1):
        if len(alike):
            alike = alike[(table.iloc[alike, number].str.strip() == text.strip()).to_numpy(bool)]
    keep = np.ones(len(table), bool)
    keep[alike] = False
    return rows_where(table, keep)


def _width(row: list[str]) -> int:
    return max((number for number, cell in enumerate(row, 1) if cell.strip()), default=0)


def _starts_with_other_header(table: pd.DataFrame, choices: Choices) -> bool:
    """Whether the first row names the columns, though not by the usual names of both ids."""
    first, rest = [cell.strip() for cell in table.iloc[0]], table.iloc[1:]
    if any(choices.by_name().given.values()):
        return True
    if choices.about:  # A row that is no item's does no harm.
        is_id = choices.about in choices.by_name().match(first[:1])
        return is_id or not {"id", "title", "name"}.isdisjoint(map(str.casefold, first))
    for cell, (_, below) in zip(first, rest.head(_SAMPLE_ROWS).items(), strict=True):
        numbers_below = len(below) and all(_NUMBER.fullmatch(value) for value in below)
        if numbers_below and cell and not re.search(r"\d", cell):
            return True
    if any((rest[column] == first[column]).any() for column in rest.columns[:2]):
        return False
    if choices.by_name().match(first) and not any(map(_NUMBER.fullmatch, first)):
        return True
    settled = "user" in choices.given or "user" in choices.remembered
    if len(rest) and not settled and not any(re.search(r"\d", cell) for cell in first):
        raise InputError(
            f"It is unclear whether the first row, {first[0]!r} and {first[1]!r}, is a header. "
            "If it is, give those names as user_column and item_column; if not, give 1 and 2."
        )
    return False


def _name_columns(table: pd.DataFrame, cells: int) -> pd.DataFrame:
    """`cells` is how many the header has, of which the last may be unnamed."""
    names = [cell.strip() for cell in table.iloc[0]]
    body = table.iloc[1:]
    # Files that were joined end to end repeat their header.
    body = _rows_unlike(body, table.iloc[0].tolist())
    body = _trim(body.set_axis(names, axis=1), max(cells, _width(names)))
    return body.iloc[:, : _width(names)]


def _trim(table: pd.DataFrame, width: int) -> pd.DataFrame:
    """Drops the empty columns past `width`. Anything in them has shifted out of its place."""
    if width < table.shape[1] and (spill := (table.iloc[:, width:] != "").any(axis=1)).any():
        raise _ragged(
            f"{place(table.index, spill.argmax()).lower()} has more than the table's {width} cells"
        )
    return table.iloc[:, :width]


def _ragged(cause: str) -> InputError:
    return InputError(
        f"The rows do not line up: {cause}. A cell that holds the delimiter, a quote or a line "
        "break must be in double quotes."
    )
