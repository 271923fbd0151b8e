"""Opening a file, or the one inside a compressed file, within a limit on its size."""

import bz2
import contextlib
import gzip
import lzma
import re
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path, PurePath
from typing import IO, Any

from jaxrec.errors import InputError, unknown

MOST_BYTES = 4 * 2**30
"""Of one file, unpacked. Reading takes several times its size in memory."""
_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
# What the MovieLens archives call theirs.
_RATINGS_FILE = re.compile(r"ratings(\.\w+)?|u\.data", re.IGNORECASE)
_ITEMS_FILE = re.compile(r"(movies|items)(\.\w+)?|u\.item", re.IGNORECASE)
_PIECE = 1 << 24


@contextlib.contextmanager
def unpacked(
    path: Path, member: str | None, of_items: bool, limited: bool
) -> Iterator[tuple[str, IO[bytes]]]:
    """The ending and the stream of the file, or of the one inside it."""
    ending, check = path.suffix.lower(), _check_size if limited else lambda _: None
    if ending in _OPENERS:
        with _OPENERS[ending](path, "rb") as file:
            if limited:
                _measure(file)
            yield PurePath(path.stem).suffix.lower(), file
    elif ending == ".zip":
        with zipfile.ZipFile(path) as archive:
            info = archive.getinfo(_member(archive.namelist(), member, of_items))
            check(info.file_size)
            if info.flag_bits & 1:
                raise InputError("It has a password. Unzip it and name the file.")
            with archive.open(info) as file:
                yield PurePath(info.filename).suffix.lower(), file
    else:
        check(path.stat().st_size)
        with path.open("rb") as file:
            yield ending, file


def _measure(file: IO[bytes]) -> None:
    """Unpacks it once without keeping it, so that a small file cannot fill the memory."""
    while file.read(_PIECE):
        _check_size(file.tell())
    file.seek(0)


def _member(names: list[str], sheet: str | None, of_items: bool) -> str:
    files = [name for name in names if not name.endswith("/") and PurePath(name).name[0] != "."]
    usual = _ITEMS_FILE if of_items else _RATINGS_FILE
    tables = [name for name in files if usual.fullmatch(PurePath(name).name)] or files
    if sheet and len(files) > 1:
        tables = [name for name in files if sheet in (name, PurePath(name).name)]
    if sheet and not tables:
        raise unknown("file", sheet, files, of="sheet")
    if len(tables) != 1:
        raise InputError(f"It holds the files {files[:10]}. Name the one to read with --sheet.")
    return tables[0]


def _check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise InputError(
            f"It is over {MOST_BYTES >> 30} GiB unpacked, the most that is read at once. Split it, "
            "or keep only the columns needed, as Parquet."
        )
