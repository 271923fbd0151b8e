"""Writing a file so that a reader finds the old one or a new one, whole."""

import contextlib
import os
import secrets
import stat
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def replacing(path: Path, like: Path | None = None) -> Iterator[Path]:
    """Gives a file to write, which takes the place of `path` only once it is whole.

    It keeps the mode of `path`, or else takes that of `like`. A link or a pipe is written through.
    """
    if path.exists() and not path.is_file():
        yield path
        return
    path = path.resolve()
    with partial_file(path.parent, path if path.exists() else like) as partial:
        yield partial
        settle(partial, path)


@contextlib.contextmanager
def partial_file(folder: Path, like: Path | None) -> Iterator[Path]:
    """A new file that no other writer has, with the mode of `like`. It is gone afterwards."""
    partial = folder / f".{secrets.token_hex(8)}.partial"
    try:
        partial.touch(exist_ok=False)
        if like and like.is_file():
            partial.chmod(stat.S_IMODE(like.stat().st_mode) | stat.S_IWUSR)
        yield partial
    finally:
        partial.unlink(missing_ok=True)


def settle(partial: Path, path: Path) -> None:
    with partial.open("r+b") as file:
        os.fsync(file)
    partial.replace(path)
