"""JSON Lines, and JSON arrays of objects.

Not `pandas.read_json`, which rounds large integer ids when their column has a gap.
"""

import itertools
import json
from collections.abc import Iterator
from typing import IO

import pandas as pd
from tqdm import tqdm

from jaxrec.errors import InputError, NoRows
from jaxrec.io.cells import stacked
from jaxrec.io.columns import Choices
from jaxrec.io.nested import flattened

# Python's objects take ten times the memory of columns, so only so many exist at once.
_LINES_AT_ONCE = 100_000
SPARSE = "sparse"
"""Marks, in its `attrs`, a table that has no column for a field that no row had."""
_COMPACT_TYPES = {"string": "string[pyarrow]", "integer": "Int64", "floating": "Float64"}


def parse_json(text: IO[str], only: Choices | None = None) -> pd.DataFrame:
    """A row for each object. With `only`, it keeps just those columns, and shows progress."""
    lines = enumerate(itertools.chain([text.readline().removeprefix("\ufeff")], text), 1)
    if not (first := next((each for each in lines if each[1].strip()), None)):
        raise NoRows("It is empty.")
    if first[1].lstrip().startswith("["):
        try:
            records = dict(enumerate(json.loads(first[1] + text.read()), 1))
        except (json.JSONDecodeError, RecursionError) as error:
            raise InputError(
                f"It is neither one JSON array nor an object a line: {error}."
            ) from None
        return _sparse(_table(records, "Row"))
    shown = tqdm(
        itertools.chain([first], lines), "Reading", unit=" lines", delay=5, disable=not only
    )
    return _sparse(stacked([_table(records, "Line", only) for records in _by_line(iter(shown))]))


def _sparse(table: pd.DataFrame) -> pd.DataFrame:
    table.attrs[SPARSE] = True
    return table


def _by_line(lines: Iterator[tuple[int, str]]) -> Iterator[dict[int, object]]:
    while some := list(itertools.islice(lines, _LINES_AT_ONCE)):
        filled = {number: line for number, line in some if not line.isspace()}
        records = _parse(f"[{','.join(filled.values())}]")  # Twice as fast as a line at a time.
        if not isinstance(records, list) or len(records) != len(filled):
            records = list(map(_parse, filled.values()))
        yield dict(zip(filled, records, strict=True))


def _parse(line: str) -> object:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None


def _table(records: dict[int, object], unit: str, only: Choices | None = None) -> pd.DataFrame:
    for number, record in records.items():
        if not isinstance(record, dict):
            raise InputError(
                f"{unit} {number} is not a JSON object. Write one object on each line, or one "
                "array of them."
            )
    table = pd.DataFrame(list(records.values()), pd.Index(records, name=unit), dtype=object)
    table = table[list(only.match(list(table.columns)).values())] if only else flattened(table)
    return pd.DataFrame({name: _compact(column) for name, column in table.items()}, table.index)


def _compact(column: pd.Series) -> pd.Series:
    try:
        return column.astype(_COMPACT_TYPES.get(pd.api.types.infer_dtype(column), object))
    except (OverflowError, TypeError):  # An integer of more than 64 bits.
        return column
    except UnicodeEncodeError:  # Half an emoji, where a review was cut short.
        return (
            column.str.encode("utf-8", "replace")
            .str.decode("utf-8")
            .astype(_COMPACT_TYPES["string"])
        )
