"""The model that is being served, and its replacement when its files change."""

import contextlib
import gc
import itertools
import logging
import os
import threading
from collections.abc import Iterator
from pathlib import Path

import jax
import numpy as np

from jaxrec.base.items import is_large
from jaxrec.base.query import SHORT_CAPACITY
from jaxrec.io.folders import MANIFEST
from jaxrec.recommender.notes import collecting_notes
from jaxrec.recommender.recommender import Recommender, load
from jaxrec.retrieval.candidates import DEPTHS
from jaxrec.serving.stock import Stock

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
        self._manifest, self._loaded = _stamp(self._folder / MANIFEST), self._load()
        self._stock = self._read_stock(self._loaded, None)
        self.current = _with_stock(self._loaded, self._stock)
        self.swaps, self.failures = 0, 0
        self.stale: set[str] = set()
        """Which of the `model` and the `stock` have newer files that could not be loaded."""

    def refresh(self) -> None:
        """Takes up any change that has stood since the last call, as a half-written one has not."""
        stamps, earlier = self._stamps(), self._seen
        self._seen = stamps
        if stamps == self._tried or stamps != earlier:
            return
        changed = {part for part in stamps if stamps[part] != self._tried[part]}
        self._tried, loaded, stock = stamps, self._loaded, self._stock
        if "model" in changed:
            with self._trying("model"):
                if (manifest := _stamp(self._folder / MANIFEST)) != self._manifest:
                    loaded, self._manifest = self._load(), manifest
        if "stock" in changed or (loaded is not self._loaded and "stock" in self.stale):
            with self._trying("stock"):
                stock = self._read_stock(loaded, stock)
        if loaded is self._loaded and stock is self._stock:
            return
        self.current = _with_stock(loaded, stock)
        if loaded is not self._loaded:
            jax.clear_caches()  # A model holds its own programs, so this frees only the old ones.
        self._loaded, self._stock, self.swaps = loaded, stock, self.swaps + 1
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

    @contextlib.contextmanager
    def _trying(self, part: str) -> Iterator[None]:
        """Whatever is wrong with a part's new files, its old ones serve."""
        try:
            yield
            self.stale = self.stale - {part}
        except Exception as error:
            self.failures, self.stale = self.failures + 1, self.stale | {part}
            _log.error(f"The earlier {part} stays in service. {error}")

    def _stamps(self) -> dict[str, list[_Stamp]]:
        """A copy of a folder may bring the arrays after their manifest."""
        files = [self._folder / MANIFEST, *sorted(self._folder.glob("*.safetensors"))]
        return {"model": list(map(_stamp, files)), "stock": [_stamp(self._table)]}

    def _load(self) -> Recommender:
        model = load(self._folder)
        return warmed(model.with_index() if self._index and not model.index_recall else model)

    def _read_stock(self, model: Recommender, last: Stock | None) -> Stock | None:
        return Stock.read(self._table, model, self._encoding, last) if self._table else None


def _with_stock(model: Recommender, stock: Stock | None) -> Recommender:
    model = model.with_item_table(stock.table) if stock else model
    if model.has_item_table:
        model.item_columns.prepare()
    return model


@collecting_notes()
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
    # In a large catalogue, so has each depth of retrieval, with a filter and without.
    depths = (*DEPTHS, DEPTHS[-1] + 1) if is_large(len(model.item_ids)) or model.index else (1,)
    popular = model.item_ids.values[np.argsort(-histories.like_counts)]
    for items in (popular[:2].tolist(), popular[: SHORT_CAPACITY + 2].tolist()):
        for k, exclude in itertools.product(depths, (None, items)):
            model.recommend_one(items=items, k=k, exclude=exclude)
        if model.model.personal:
            model.explain(liked, items=items)
    model.recommend_one()
    model.recommend_one(items=[liked], text="a" if histories.reader else None, exclude=["?"])
    if model.model.personal:
        model.similar(liked)
    return model


def _stamp(path: Path | None) -> _Stamp:
    try:
        status = path and path.stat()
    except OSError:
        return None
    return (status.st_ino, status.st_ctime_ns, status.st_size) if status else None
