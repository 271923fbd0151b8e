"""From a path, a glob or a data set's name to a table, by the file's ending."""

import codecs
import contextlib
import glob
import io
import itertools
import lzma
import os
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple, TypeAlias
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from jaxrec.errors import InputError, NoRows, naming
from jaxrec.io.columns import Choices
from jaxrec.io.delimited import parse_delimited, parse_lines
from jaxrec.io.downloads import DATASETS, fetch
from jaxrec.io.feeds import parse_feed
from jaxrec.io.frames import from_arrow, number_rows
from jaxrec.io.records import parse_json
from jaxrec.io.sheets import parse_workbook
from jaxrec.io.unpacking import unpacked

Paths: TypeAlias = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

_PARQUET, _JSON = (".parquet", ".pq"), (".json", ".jsonl", ".ndjson")
_FEEDS = ".xml", ".rss", ".atom"
_UNREADABLE = OSError, EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, pa.ArrowException


class Reading(NamedTuple):
    """How to read a file."""

    choices: Choices
    encoding: str = "utf-8"
    sheet: str | None = None
    """Of a workbook's sheets or a zip's files, the one to read."""
    lines_will_do: bool = False
    """Whether text without a header is one column."""
    published: bool = False
    """Whether it is a public data set, which may be past the limit on size."""


def read_files(source: Paths, how: Reading) -> dict[str, tuple[pd.DataFrame, bool]]:
    """For each file, its table, indexed by each row's place, and whether it names its columns."""
    if is_named(source):
        titles_encoding = DATASETS[str(source)].titles_encoding
        encoding = titles_encoding if how.choices.about else how.encoding
        source, how = fetch(str(source)), how._replace(encoding=encoding, published=True)
    paths, tables = files_in(source), dict[str, tuple[pd.DataFrame, bool]]()
    for path in paths:
        try:
            with naming(path):
                table, header = _read_file(path, how)
        except NoRows:
            if tables or path != paths[-1]:
                continue  # A quiet night among others.
            raise
        keys = _partition_keys(path) if header and paths != [Path(str(source)).expanduser()] else {}
        tables[str(path)] = (
            table.assign(**{k: v for k, v in keys.items() if k not in table}),
            header,
        )
    return {path: each for path, each in tables.items() if len(each[0])} or tables


def is_named(source: object) -> bool:
    """Whether it is the name of a public data set."""
    return isinstance(source, str) and source in DATASETS and not Path(source).is_file()


def files_in(source: Paths) -> list[Path]:
    """The distinct files that some paths, globs or folders of Parquet parts stand for."""
    names = [source] if isinstance(source, str | os.PathLike) else source
    return list(dict.fromkeys(path for name in names for path in _expand(name)))


def _expand(name: str | os.PathLike[str]) -> list[Path]:
    path = Path(name).expanduser()
    if path.is_dir():
        # Spark and Hive hide their own bookkeeping behind a dot or an underscore.
        shown = (
            p for p in path.rglob("*") if not any(n[0] in "._" for n in p.relative_to(path).parts)
        )
        parts = sorted(part for part in shown if part.is_file())
        if parts and all(part.suffix.lower() in _PARQUET for part in parts):
            return parts
        raise InputError(f"{name}: It is a folder. Name a file in it, or several, as in '*.csv'.")
    matches = [path] if path.exists() else map(Path, sorted(glob.glob(str(path), recursive=True)))  # noqa: PTH207
    if files := [match for match in matches if not match.is_dir()]:
        return files
    siblings = [file.name for file in path.parent.glob("*")] + list(DATASETS)
    nearest = "".join(f" The nearest is {n!r}." for n in get_close_matches(path.name, siblings, 1))
    raise InputError(f"{name}: There is no such file.{nearest}")


def _partition_keys(path: Path) -> dict[str, str | None]:
    """The columns that a part's folders stand for, as in `day=2024-01-31/part-0.parquet`."""
    keyed = itertools.takewhile(lambda name: "=" in name, reversed(path.parent.parts))
    pairs = (map(unquote, name.split("=", 1)) for name in keyed)
    return {key: None if value == "__HIVE_DEFAULT_PARTITION__" else value for key, value in pairs}


def _read_file(path: Path, how: Reading) -> tuple[pd.DataFrame, bool]:
    try:
        with unpacked(path, how.sheet, how.choices.about == "item", not how.published) as (
            ending,
            file,
        ):
            if ending in _JSON:
                with _decoding(how.encoding):
                    lines = io.TextIOWrapper(file, how.encoding)
                    return parse_json(lines, how.choices if how.published else None), True
            if ending in _FEEDS:
                return parse_feed(file), True
            content = file.read()
        if ending in _PARQUET:
            return number_rows(from_arrow(parquet.read_table(pa.BufferReader(content)))), True
    except _UNREADABLE as error:
        raise InputError(f"It cannot be read: {error}.") from None
    if ending in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
        return parse_workbook(content, how.choices, how.sheet)
    utf8 = _as_utf8(content, how.encoding)
    del content  # Two copies of a large file are enough at one time.
    return (parse_lines if how.lines_will_do else parse_delimited)(utf8, how.choices)


@contextlib.contextmanager
def _decoding(encoding: str) -> Iterator[None]:
    try:
        codecs.lookup(encoding)
    except LookupError:
        raise InputError(f"There is no encoding {encoding!r}. Try utf-8 or cp1252.") from None
    try:
        yield
    except UnicodeError as error:
        raise InputError(
            f"It is not {encoding} text ({error}). Save it as UTF-8, or give its encoding, "
            "such as --encoding=cp1252 or --encoding=utf-16."
        ) from None


def _as_utf8(content: bytes, encoding: str) -> bytes:
    if not (encoding == "utf-8" and content.isascii()):
        with _decoding(encoding):
            content = content.decode(encoding).removeprefix("\ufeff").encode()
    if b"\0" in content:
        raise InputError("It holds NUL bytes. If it is text, give its encoding, such as utf-16-le.")
    if not content or content.isspace():
        raise NoRows("It is empty.")
    return content
