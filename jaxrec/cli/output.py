"""Printing and writing results so that the user's text stays text."""

import itertools
import json
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from jaxrec.errors import InputError, unknown
from jaxrec.io.quoting import inert, printable

if TYPE_CHECKING:
    import pandas as pd

_ENDINGS = ".csv", ".parquet", ".jsonl", ".ndjson", ".json"


def print_facts(facts: Mapping[str, Any], as_json: bool) -> None:
    """Prints names and values, for a program or for a person."""
    if as_json:
        print(json.dumps(facts))
        return
    for name, value in facts.items():
        if isinstance(value, Mapping):
            value = ", ".join(f"{key}={part}" for key, part in value.items())
        shown = f"{value:.4f}" if isinstance(value, float) else str(value)
        print(f"{name:{max(map(len, facts))}}  {printable(shown)}")


def check_output(out: str, flag: str = "--out", endings: Sequence[str] = _ENDINGS) -> None:
    """Refuses a file that could not be written."""
    path = Path(out).expanduser()
    if path.suffix and path.suffix.lower() not in endings:
        raise unknown("ending", path.suffix, endings, of=flag)
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"{flag} must name a file in a folder that exists, not {out}.")


def write_lists(parts: Iterable["pd.DataFrame"], out: str | None) -> None:
    """Writes to the file `out`, or else to stdout: a table on a terminal and CSV in a pipe."""
    if out is None and sys.stdout.isatty():
        for part in parts:
            print(_map_text(part, printable).to_string(index=False, float_format="{:.4g}".format))
    elif out is None:
        _write_csv(parts, sys.stdout.buffer)
    else:
        from jaxrec.io.atomic import replacing

        path = Path(out).expanduser()
        ending = path.suffix.lower()
        write = {".parquet": _write_parquet, ".csv": _write_csv, "": _write_csv}.get(
            ending, _write_json
        )
        with replacing(path) as partial, partial.open("wb") as file:
            write(parts, file)


def _write_csv(parts: Iterable["pd.DataFrame"], file: BinaryIO) -> None:
    for number, part in enumerate(parts):
        _map_text(part, inert).to_csv(file, index=False, header=not number)


def _write_json(parts: Iterable["pd.DataFrame"], file: BinaryIO) -> None:
    for part in filter(len, parts):
        file.write(part.to_json(orient="records", lines=True, double_precision=15).encode())


def _write_parquet(parts: Iterable["pd.DataFrame"], file: BinaryIO) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    # Ids that are integers may have been joined by some that are text.
    texts = (part.astype(dict.fromkeys(part.columns[part.dtypes == "O"], str)) for part in parts)
    tables = (pa.Table.from_pandas(part, preserve_index=False) for part in texts)
    first = next(tables)
    with parquet.ParquetWriter(file, first.schema) as writer:
        for table in itertools.chain([first], tables):
            writer.write_table(table)


def _map_text(table: "pd.DataFrame", change: Callable[[str], str]) -> "pd.DataFrame":
    changed = {
        name: column.map({cell: change(str(cell)) for cell in column.unique()})
        for name, column in table.items()
        if column.dtype.kind == "O"
    }
    return table.assign(**changed)
