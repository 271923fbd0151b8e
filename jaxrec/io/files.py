"""From a path, a glob or a data set's name to a table, by the file's ending."""

import bz2
import glob
import gzip
import io
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from pathlib import Path, PurePath
from typing import Any, NamedTuple, TypeAlias

import pandas as pd
import pyarrow as pa

from jaxrec.errors import InputError, unknown
from jaxrec.io.cells import stacked
from jaxrec.io.columns import Choices
from jaxrec.io.delimited import parse_delimited, parse_lines
from jaxrec.io.downloads import DATASETS, fetch
from jaxrec.io.records import parse_json
from jaxrec.io.sheets import parse_workbook

Paths: TypeAlias = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

MOST_BYTES = 4 * 2**30
"""Of one file, unpacked. Reading takes several times its size in memory."""
_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
# What the MovieLens archives call theirs.
_RATINGS_FILE = re.compile(r"ratings(\.\w+)?|u\.data", re.IGNORECASE)
_ITEMS_FILE = re.compile(r"(movies|items)(\.\w+)?|u\.item", re.IGNORECASE)
_UNREADABLE = OSError, EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, pa.ArrowException


class Reading(NamedTuple):
    """How to read a file."""

    choices: Choices
    encoding: str = "utf-8"
    sheet: str | None = None
    """Of a workbook's sheets or a zip's files, the one to read."""
    lines_will_do: bool = False
    """Whether text without a header is one column."""


def read_table(source: Paths, how: Reading) -> tuple[pd.DataFrame, bool]:
    """The table, indexed by each row's place in its file, and whether it names its columns."""
    if isinstance(source, str) and source in DATASETS and not Path(source).is_file():
        # MovieLens' titles are Latin-1.
        how = how._replace(encoding="latin-1") if how.choices.items_only else how
        source = fetch(source)
    names = [source] if isinstance(source, str | os.PathLike) else source
    tables = {}
    for path in dict.fromkeys(path for name in names for path in _expand(name)):
        try:
            tables[str(path)] = _read_file(path, how)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    return next(iter(tables.values())) if len(tables) == 1 else _joined(tables, how.choices)


def number_rows(table: pd.DataFrame) -> pd.DataFrame:
    """The table with rows numbered from 1, text for column names, and named indexes as columns."""
    levels = [name for name in table.index.names if name is not None and name not in table]
    table = table.reset_index(levels) if levels else table
    return table.set_axis(pd.RangeIndex(1, len(table) + 1, name="Row")).rename(columns=str)


def _expand(name: str | os.PathLike[str]) -> list[Path]:
    path = Path(name).expanduser()
    if path.is_dir():
        raise InputError(f"{name}: It is a folder. Name a file in it, or several, as in '*.csv'.")
    matches = [path] if path.exists() else map(Path, sorted(glob.glob(str(path), recursive=True)))  # noqa: PTH207
    if files := [match for match in matches if not match.is_dir()]:
        return files
    siblings = [file.name for file in path.parent.glob("*")] + list(DATASETS)
    nearest = "".join(f" The nearest is {n!r}." for n in get_close_matches(path.name, siblings, 1))
    raise InputError(f"{name}: There is no such file.{nearest}")


def _joined(
    tables: dict[str, tuple[pd.DataFrame, bool]], choices: Choices
) -> tuple[pd.DataFrame, bool]:
    """One table with the first one's columns. Each file's are matched to those by role."""
    first, first_header = next(iter(tables.values()))
    wanted, parts = None, {}
    for path, (table, header) in tables.items():
        # A file that was cut into pieces has its header in the first one only.
        if first_header and not header and table.shape[1] == first.shape[1]:
            table, header = table.set_axis(first.columns, axis=1), True
        try:
            roles = choices.assign(list(table.columns), header)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        wanted = wanted or roles
        if odd := sorted(wanted.keys() ^ roles.keys()):
            raise InputError(
                f"Only one of {next(iter(tables))} and {path} has a {odd[0]} column. Make them "
                f"alike, or set {odd[0]}_column to nothing."
            )
        renamed = table[list(roles.values())].set_axis([wanted[role] for role in roles], axis=1)
        parts[path] = renamed.reindex(columns=first.columns.unique())
    names = ["File", first.index.name]
    return stacked(list(parts.values()), keys=list(parts), names=names), first_header


def _read_file(path: Path, how: Reading) -> tuple[pd.DataFrame, bool]:
    try:
        ending, content = _unpack(path, how)
        if ending in (".parquet", ".pq"):
            table = pd.read_parquet(io.BytesIO(content), dtype_backend="numpy_nullable")
            return number_rows(table), True
    except _UNREADABLE as error:
        raise InputError(f"It cannot be read: {error}.") from None
    if ending in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
        return parse_workbook(content, how.choices, how.sheet)
    text = _decode(content, how.encoding)
    del content  # Two copies of a large file are enough at one time.
    utf8 = text.encode()
    del text
    if ending in (".json", ".jsonl", ".ndjson"):
        return parse_json(utf8), True
    return (parse_lines if how.lines_will_do else parse_delimited)(utf8, how.choices)


def _decode(content: bytes, encoding: str) -> str:
    try:
        text = content.decode(encoding).removeprefix("\ufeff")
    except LookupError:
        raise InputError(f"There is no encoding {encoding!r}. Try utf-8 or cp1252.") from None
    except UnicodeError as error:
        raise InputError(
            f"It is not {encoding} text ({error}). Save it as UTF-8, or give its encoding, "
            "such as --encoding=cp1252 or --encoding=utf-16."
        ) from None
    if "\0" in text:
        raise InputError("It holds NUL bytes. If it is text, give its encoding, such as utf-16-le.")
    if not text or text.isspace():
        raise InputError("It is empty.")
    return text


def _unpack(path: Path, how: Reading) -> tuple[str, bytes]:
    """The ending and the bytes of the file, or of the one inside it."""
    ending = path.suffix.lower()
    if ending in _OPENERS:
        with _OPENERS[ending](path, "rb") as file:
            content = io.BytesIO()
            while piece := file.read(1 << 24):
                _check_size(content.tell() + content.write(piece))
        return PurePath(path.stem).suffix.lower(), content.getvalue()
    if ending != ".zip":
        _check_size(path.stat().st_size)
        return ending, path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        member = archive.getinfo(_member(archive.namelist(), how))
        _check_size(member.file_size)
        if member.flag_bits & 1:
            raise InputError("It has a password. Unzip it and name the file.")
        return PurePath(member.filename).suffix.lower(), archive.read(member)


def _member(names: list[str], how: Reading) -> str:
    files = [name for name in names if not name.endswith("/") and PurePath(name).name[0] != "."]
    usual = _ITEMS_FILE if how.choices.items_only else _RATINGS_FILE
    tables = [name for name in files if usual.fullmatch(PurePath(name).name)] or files
    if how.sheet and len(files) > 1:
        tables = [name for name in files if how.sheet in (name, PurePath(name).name)]
    if how.sheet and not tables:
        raise unknown("file", how.sheet, files, of="sheet")
    if len(tables) != 1:
        raise InputError(f"It holds the files {files[:10]}. Name the one to read with --sheet.")
    return tables[0]


def _check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise InputError(
            f"It is over {MOST_BYTES >> 30} GiB unpacked, the most that is read at once. Split it, "
            "or keep only the columns needed, as Parquet."
        )
