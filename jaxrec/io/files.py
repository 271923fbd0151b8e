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
from typing import Any, NamedTuple, TypeAlias
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa

from jaxrec.errors import InputError
from jaxrec.io.cells import stacked
from jaxrec.io.columns import Choices
from jaxrec.io.delimited import parse_delimited, parse_lines
from jaxrec.io.downloads import DATASETS, fetch
from jaxrec.io.names import rating_kind
from jaxrec.io.records import parse_json
from jaxrec.io.roles import arrange
from jaxrec.io.sheets import parse_workbook
from jaxrec.io.unpacking import unpacked

Paths: TypeAlias = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

_PARQUET, _JSON = (".parquet", ".pq"), (".json", ".jsonl", ".ndjson")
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


def read_table(source: Paths, how: Reading) -> tuple[pd.DataFrame, bool]:
    """The table, indexed by each row's place in its file, and whether it names its columns."""
    if is_named(source):
        titles_encoding = DATASETS[str(source)].titles_encoding
        encoding = titles_encoding if how.choices.about else how.encoding
        source, how = fetch(str(source)), how._replace(encoding=encoding, published=True)
    paths, tables = files_in(source), {}
    for path in paths:
        try:
            table, header = _read_file(path, how)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        keys = _partition_keys(path) if header and paths != [Path(str(source)).expanduser()] else {}
        tables[str(path)] = (
            table.assign(**{k: v for k, v in keys.items() if k not in table}),
            header,
        )
    return next(iter(tables.values())) if len(tables) == 1 else _joined(tables, how.choices)


def is_named(source: object) -> bool:
    """Whether it is the name of a public data set."""
    return isinstance(source, str) and source in DATASETS and not Path(source).is_file()


def files_in(source: Paths) -> list[Path]:
    """The distinct files that some paths, globs or folders of Parquet parts stand for."""
    names = [source] if isinstance(source, str | os.PathLike) else source
    return list(dict.fromkeys(path for name in names for path in _expand(name)))


def number_rows(table: pd.DataFrame) -> pd.DataFrame:
    """The table with rows numbered from 1, text for column names, and named indexes as columns."""
    levels = [name for name in table.index.names if name is not None and name not in table]
    table = table.reset_index(levels) if levels else table
    return table.set_axis(pd.RangeIndex(1, len(table) + 1, name="Row")).rename(columns=str)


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


def _joined(
    tables: dict[str, tuple[pd.DataFrame, bool]], choices: Choices
) -> tuple[pd.DataFrame, bool]:
    """One table with the first one's columns. Another's are matched to those by role."""
    first, first_header = next(iter(tables.values()))
    for path, (table, header) in tables.items():
        # A file that was cut into pieces has its header in the first one only.
        if first_header and not header and table.shape[1] == first.shape[1]:
            tables[path] = table.set_axis(first.columns, axis=1), True
    parts = {path: table for path, (table, _) in tables.items()}
    if not all(table.columns.equals(first.columns) for table in parts.values()):
        parts, first_header = _by_role(tables, choices), True
    names = ["File", first.index.name]
    return stacked(list(parts.values()), keys=list(parts), names=names), first_header


def _by_role(
    tables: dict[str, tuple[pd.DataFrame, bool]], choices: Choices
) -> dict[str, pd.DataFrame]:
    (first_path, (first, first_header)), wanted, parts = next(iter(tables.items())), None, {}
    for path, (table, header) in tables.items():
        try:
            table, roles, _ = arrange(table, header, choices)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        wanted = wanted or roles
        if odd := sorted(wanted.keys() ^ roles.keys()):
            raise InputError(
                f"Only one of {first_path} and {path} has a {odd[0]} column. Make them "
                f"alike, or set {odd[0]}_column to nothing."
            )
        if len({rating_kind(each.get("rating", "")) for each in (wanted, roles)} - {"unnamed"}) > 1:
            raise InputError(f"One of {first_path} and {path} has ratings, and the other counts.")
        usual = {name: role.replace("rating", "value") for role, name in wanted.items()}
        renamed = table[list(roles.values())].set_axis([wanted[role] for role in roles], axis=1)
        renamed = renamed.reindex(columns=first.columns.unique())
        parts[path] = renamed if first_header else renamed.rename(columns=usual)
    return parts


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
            content = file.read()
        if ending in _PARQUET:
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


def _decode(content: bytes, encoding: str) -> str:
    with _decoding(encoding):
        text = content.decode(encoding).removeprefix("\ufeff")
    if "\0" in text:
        raise InputError("It holds NUL bytes. If it is text, give its encoding, such as utf-16-le.")
    if not text or text.isspace():
        raise InputError("It is empty.")
    return text


def as_frame(data: Any) -> pd.DataFrame | None:
    """A pandas, Polars or Arrow table as a DataFrame."""
    if isinstance(data, pd.DataFrame):
        return data
    for name in ("collect", "to_table"):  # A lazy Polars frame, or an Arrow data set.
        data = getattr(data, name)() if hasattr(data, name) else data
    if not hasattr(data, "__arrow_c_stream__") or isinstance(data, pd.Series):
        return None
    return pa.table(data).to_pandas(integer_object_nulls=True)
