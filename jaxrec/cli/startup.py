"""What a short-lived process does to answer sooner. Importing the library does none of it."""

import contextlib
import gc
import os
import re
import stat
import warnings
from pathlib import Path
from typing import Any

_MOST_CACHED_BYTES = 200 * 2**20
_DAMAGED = re.compile(r"Error reading persistent compilation cache entry for '(\w+)'")


def prepare_for_one_answer() -> None:
    """To be called before JAX is imported."""
    gc.set_threshold(5_000_000)  # Imports make many objects and hardly any garbage.
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ and (folder := private_cache()):
        room = _MOST_CACHED_BYTES - _trim_other_machines(folder)
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
        os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(room))
        _drop_damaged_entries(folder)


def private_cache() -> Path | None:
    """A folder for compiled programs. They are run, so nobody else may be able to write there."""
    if os.name != "posix":
        return None
    try:
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "jaxrec")
        # A home folder may be shared by machines whose processors differ.
        folder = home / f"compiled-{os.uname().nodename}"
        for each in (home, folder):
            each.mkdir(0o700, parents=True, exist_ok=True)
            status = each.stat()
            if status.st_uid != os.getuid() or status.st_mode & stat.S_IWOTH:
                return None
            if status.st_mode & stat.S_IWGRP:
                if each == folder:
                    return None
                home.chmod(status.st_mode & ~stat.S_IWGRP)  # A download made it, under the umask.
    except (OSError, RuntimeError):
        return None
    return folder if os.access(folder, os.W_OK) else None


def _trim_other_machines(folder: Path) -> int:
    """Leaves them their latest programs, in half of the room, and returns the bytes of those."""
    kept = 0
    with contextlib.suppress(OSError):  # Another process may be doing the same.
        others = (p for p in folder.parent.glob("compiled-*/*-cache") if p.parent != folder)
        entries = sorted(((p.stat().st_mtime, p.stat().st_size, p) for p in others), reverse=True)
        for _, size, entry in entries:
            if kept + size <= _MOST_CACHED_BYTES // 2:
                kept += size
            else:
                _remove(entry)
    return kept


def _drop_damaged_entries(folder: Path) -> None:
    """JAX only warns of an entry that was cut short, and writes it again only once it is gone."""
    show = warnings.showwarning

    def drop_or_show(message: Warning | str, *details: Any, **more: Any) -> None:
        if not (damaged := _DAMAGED.match(str(message))):
            return show(message, *details, **more)
        for entry in folder.glob(f"{damaged[1]}-*-cache"):
            _remove(entry)
        return None

    warnings.showwarning = drop_or_show


def _remove(entry: Path) -> None:
    for path in (entry, entry.with_name(entry.name.removesuffix("cache") + "atime")):
        path.unlink(missing_ok=True)
