"""From a path to a table, by the file's ending."""

import bz2
import gzip
import io
import json
import lzma
import re
import zipfile
import zlib
from difflib import get_close_matches
from pathlib import Path, PurePath

import pandas as pd
import pyarrow as pa

from jaxrec.data.columns import Choices
from jaxrec.data.delimited import parse_delimited
from jaxrec.data.named import DATASETS
from jaxrec.errors import InputError

_DECOMPRESSORS = {".gz": gzip.decompress, ".bz2": bz2.decompress, ".xz": lzma.decompress}
# What the MovieLens archives call theirs.
_RATINGS_FILE = re.compile(r"ratings(\.\w+)?|u\.data", re.IGNORECASE)
_UNREADABLE = OSError, EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, pa.ArrowException


def read_table(path: Path, choices: Choices, encoding: str) -> tuple[pd.DataFrame, bool]:
    """The file's table, indexed by row number, and whether it names its columns."""
    if not path.exists():
        siblings = [file.name for file in path.parent.glob("*")] + list(DATASETS)
        nearest = "".join(
            f" The nearest is {n!r}." for n in get_close_matches(path.name, siblings, 1)
        )
        raise InputError(f"There is no such file.{nearest}")
    if path.is_dir():
        raise InputError("It is a folder. Name a file in it.")
    try:
        ending, content = _unpack(path)
        if ending in (".parquet", ".pq"):
            table = pd.read_parquet(io.BytesIO(content), dtype_backend="numpy_nullable")
            return number_rows(table), True
    except _UNREADABLE as error:
        raise InputError(f"It cannot be read: {error}.") from None
    if ending in (".xlsx", ".xls", ".ods"):
        raise InputError("Spreadsheets are not read. Save the sheet as CSV.")
    try:
        text = content.decode(encoding).removeprefix("\ufeff")
    except LookupError:
        raise InputError(f"There is no encoding {encoding!r}. Try utf-8 or cp1252.") from None
    except UnicodeError as error:
        raise InputError(
            f"It is not {encoding} text ({error}). Save it as UTF-8, or give its encoding, "
            "such as encoding=cp1252 or encoding=utf-16."
        ) from None
    if "\0" in text:
        raise InputError("It holds NUL bytes. If it is text, give its encoding, such as utf-16-le.")
    if not text or text.isspace():
        raise InputError("It is empty.")
    if ending in (".json", ".jsonl", ".ndjson"):
        return _parse_json_lines(text), True
    return parse_delimited(text, choices)


def number_rows(table: pd.DataFrame) -> pd.DataFrame:
    """The table with rows numbered from 1, text for column names, and named indexes as columns."""
    levels = [name for name in table.index.names if name is not None and name not in table]
    table = table.reset_index(levels) if levels else table
    return table.set_axis(pd.RangeIndex(1, len(table) + 1)).rename(columns=str)


def _unpack(path: Path) -> tuple[str, bytes]:
    """The ending and the bytes of the file, or of the one inside it."""
    ending = path.suffix.lower()
    if ending in _DECOMPRESSORS:
        return PurePath(path.stem).suffix.lower(), _DECOMPRESSORS[ending](path.read_bytes())
    if ending != ".zip":
        return ending, path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        files = [name for name in archive.namelist() if not name.endswith("/")]
        files = [name for name in files if not PurePath(name).name.startswith(".")]
        tables = [name for name in files if _RATINGS_FILE.fullmatch(PurePath(name).name)] or files
        if len(tables) != 1:
            raise InputError(f"It holds {len(files)} files. Unzip it and name the one to read.")
        return PurePath(tables[0]).suffix.lower(), archive.read(tables[0])


def _parse_json_lines(text: str) -> pd.DataFrame:
    # Not `pandas.read_json`, which rounds large integer ids when their column has a gap.
    records = {}
    for number, line in enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1):
        if not line.strip():
            continue
        try:
            records[number] = json.loads(line)
        except json.JSONDecodeError:
            records[number] = None
        if not isinstance(records[number], dict):
            raise InputError(f"Row {number} is not a JSON object. Write one object on each line.")
    return pd.DataFrame(list(records.values()), index=list(records), dtype=object)
