"""The model that is being served, and its replacement when its files change."""

import contextlib
import gc
import logging
import os
import threading
from collections.abc import Iterator
from pathlib import Path

import jax
import numpy as np

from jaxrec.io.folders import MANIFEST
from jaxrec.recommender.recommender import Recommender, load

_log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LOOKS = 0.5
_Stamp = tuple[int, ...] | None


class LiveModel:
    """`current` is always a whole model that has nothing left to compile."""

    def __init__(
        self,
        folder: str | os.PathLike[str],
        item_table: str | os.PathLike[str] | None = None,
        index: bool = False,
        encoding: str = "utf-8",
    ) -> None:
        self._folder, self._index, self._encoding = Path(folder).expanduser(), index, encoding
        self._table = None if item_table is None else Path(item_table).expanduser()
        self._tried = self._seen = self._stamps()
        self._loaded, self._loaded_stamp = self._load(), self._tried[0]
        self.current = self._with_table(self._loaded)
        self.swaps, self.failures, self.fault = 0, 0, ""

    def refresh(self) -> None:
        """Takes up any change that has stood since the last call, as a half-written one has not."""
        stamps, earlier = self._stamps(), self._seen
        self._seen = stamps
        if stamps == self._tried or stamps != earlier:
            return
        self._tried = stamps
        try:
            loaded = self._loaded if stamps[0] == self._loaded_stamp else self._load()
            self.current = self._with_table(loaded)
        except Exception as error:  # Whatever is wrong with the new files, the old model serves.
            self.failures, self.fault = self.failures + 1, str(error)
            _log.error(f"The earlier model stays in service. {error}")
            return
        if loaded is not self._loaded:
            jax.clear_caches()  # A model holds its own programs, so this frees only the old ones.
        self._loaded, self._loaded_stamp = loaded, stamps[0]
        self.swaps, self.fault = self.swaps + 1, ""
        _log.info(f"Now serving {self.current!r}.")

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        stopped = threading.Event()

        def watch() -> None:
            while not stopped.wait(_SECONDS_BETWEEN_LOOKS):
                self.refresh()

        gc.collect()
        gc.freeze()  # Walking the libraries' objects again would stall a request now and then.
        watcher = threading.Thread(target=watch, name="jaxrec watcher")
        watcher.start()
        try:
            yield
        finally:
            stopped.set()
            watcher.join()
            gc.unfreeze()

    def _stamps(self) -> tuple[_Stamp, _Stamp]:
        return _stamp(self._folder / MANIFEST), _stamp(self._table)

    def _load(self) -> Recommender:
        model = load(self._folder)
        return warmed(model.with_index() if self._index else model)

    def _with_table(self, model: Recommender) -> Recommender:
        if self._table is None:
            return model
        return warmed(model.with_item_table(self._table, self._encoding))


def warmed(model: Recommender) -> Recommender:
    """The model, after one request of each kind that would be slow the first time."""
    histories, lengths = model.histories, np.diff(model.histories.likes.indptr)
    liked = model.item_ids.listed[histories.likes.indices[0]]
    # A history of each power of two, as a very long one has a program of its own.
    sizes, users = np.unique(np.ceil(np.log2(lengths.clip(1))), return_index=True)
    for user in users[sizes >= min(sizes.max(), 10)]:
        model.recommend_one(model.user_ids.listed[user])
        if model.model.personal:
            model.explain(liked, model.user_ids.listed[user])
    model.recommend_one()
    model.recommend_one(items=[liked], text="a" if histories.reader else None, exclude=["?"])
    if model.model.personal:
        model.similar(liked)
    for name in model.tables["item"].table.cells if "item" in model.tables else ():
        with contextlib.suppress(ValueError):  # A column of vectors.
            model.recommend_one(where={name: ""})
    return model


def _stamp(path: Path | None) -> _Stamp:
    try:
        status = path and path.stat()
    except OSError:
        return None
    return (status.st_ino, status.st_mtime_ns, status.st_size) if status else None
