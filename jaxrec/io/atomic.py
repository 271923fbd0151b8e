"""Writing a file so that a reader finds the old one or a new one, whole."""

import contextlib
import os
import secrets
import shutil
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path

_MOST_LINKS = 40


@contextlib.contextmanager
def replacing(path: Path, like: Path | None = None) -> Iterator[Path]:
    """Gives a file to write, which takes the place of `path` only once it is whole.

    It keeps the access of `path`, or else takes that of `like`. A link, a pipe or a name such as
    `/dev/stdout` is written through.
    """
    if path.exists() and not path.is_file():
        yield path
    elif (descriptor := _descriptor(path)) is not None:
        # Opening it by name would empty a file that the shell has opened to add to.
        with tempfile.NamedTemporaryFile() as whole:
            yield Path(whole.name)
            with os.fdopen(os.dup(descriptor), "wb") as stream:
                shutil.copyfileobj(whole, stream)
    else:
        path = path.resolve()
        with partial_file(path.parent, path if path.exists() else like) as partial:
            yield partial
            settle(partial, path)


@contextlib.contextmanager
def partial_file(folder: Path, like: Path | None) -> Iterator[Path]:
    """A new file that no other writer has, with the access of `like`. It is gone afterwards."""
    partial = folder / f".{secrets.token_hex(8)}.partial"
    try:
        partial.touch(exist_ok=False)
        if like and like.is_file():
            copy_access(like, partial)
        yield partial
    finally:
        partial.unlink(missing_ok=True)


def copy_access(source: Path, target: Path) -> None:
    """Gives `target` the owner, the group, the mode and any access list of `source`."""
    status = source.stat()
    for owner, group in [(-1, status.st_gid), (status.st_uid, -1)] if os.name == "posix" else ():
        with contextlib.suppress(OSError):  # Only root may give a file away.
            os.chown(target, owner, group)
    shutil.copystat(source, target)
    mode = stat.S_IMODE(status.st_mode) | stat.S_IWUSR
    if target.stat().st_gid != status.st_gid:  # Another group gets no more than everyone had.
        mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    target.chmod(mode)
    os.utime(target)


def settle(partial: Path, path: Path) -> None:
    """Renames a file, so that its contents and then its new name outlast a power cut."""
    with partial.open("r+b") as file:
        os.fsync(file)
    partial.replace(path)
    sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    with contextlib.suppress(OSError):  # Windows and some network drives cannot.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _descriptor(path: Path) -> int | None:
    """The open file of this process that the path stands for, if any."""
    for _ in range(_MOST_LINKS):
        if path.name.isdigit() and path.parent.resolve() == Path("/dev/fd").resolve():
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None
