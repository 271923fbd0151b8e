"""What a short-lived process does to answer sooner. Importing the library does none of it."""

import gc
import os
import stat
from pathlib import Path

_MOST_CACHED_BYTES = 200 * 2**20


def prepare_for_one_answer() -> None:
    """To be called before JAX is imported."""
    gc.set_threshold(5_000_000)  # Imports make many objects and hardly any garbage.
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ and (folder := private_cache()):
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
        os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(_MOST_CACHED_BYTES))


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
            if status.st_uid != os.getuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
                return None
    except (OSError, RuntimeError):
        return None
    return folder if os.access(folder, os.W_OK) else None
