"""What a fit has done so far, kept on disk so that it can be resumed."""

import dataclasses
import hashlib
import logging
import shutil
import stat
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from jaxrec.errors import InputError
from jaxrec.io import folders
from jaxrec.training.devices import is_writer

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Checkpoints:
    """Named parts of one fit. Each is written like a model, and so whole or not at all."""

    folder: Path
    job: Mapping[str, Any]
    """All that the result depends on, as JSON values."""
    seconds: float
    """How long training runs between saves."""
    resuming: bool
    made_out: bool
    """Whether the model folder is there only for these. If not, it is the user's, and stays."""

    @classmethod
    def open(cls, out: Path, job: Mapping[str, Any], resume: bool, seconds: float) -> Self:
        """Those in the model folder `out` if resuming, and else none yet."""
        checkpoints = cls(out / folders.CHECKPOINTS, job, seconds, resume, not out.exists())
        parts = list(filter(folders.holds_model, checkpoints.folder.glob("*")))
        if not resume:
            if parts:
                _log.warning(f"Starting afresh, though resume would finish the fit in {out}.")
            checkpoints.remove()
        elif not parts:
            _log.warning(f"{out} holds no unfinished fit, so this one starts from the beginning.")
        else:
            earlier = folders.read_fields(parts[0])["job"]
            if name := next((name for name in job if earlier.get(name) != job[name]), None):
                raise InputError(
                    f"The unfinished fit in {out} has {name} {earlier.get(name)}, not {job[name]}. "
                    "Give the same data and settings, or leave out resume to start afresh."
                )
        checkpoints.save("job", {})
        return checkpoints

    def save(self, name: str, fields: dict[str, Any], arrays: Sequence[Any] = ()) -> None:
        if is_writer():
            numbered = {str(number): array for number, array in enumerate(arrays)}
            with folders.locked(self.folder.parent):  # Another fit may have the same folder.
                _make_for_writers(self.folder)
                _make_for_writers(self._part(name))
                folders.write(self._part(name), fields | {"job": self.job}, numbered)

    def load(self, name: str) -> tuple[dict[str, Any], list[np.ndarray]] | None:
        if not (self.resuming and folders.holds_model(self._part(name))):
            return None
        fields, arrays = folders.read(self._part(name))
        if fields["job"] != self.job:
            return None
        return fields, [arrays[str(number)] for number in range(len(arrays))]

    def remove(self) -> None:
        if not (is_writer() and self.folder.is_dir()):
            return
        out = self.folder.parent
        with folders.locked(out):
            shutil.rmtree(self.folder, ignore_errors=True)
        if [path.name for path in out.iterdir()] in ([], [folders.LOCK]):
            (out / folders.LOCK).unlink(missing_ok=True)
            if self.made_out:
                out.rmdir()

    def _part(self, name: str) -> Path:
        return self.folder / hashlib.sha256(name.encode()).hexdigest()[:16]


def _make_for_writers(folder: Path) -> None:
    """Makes a folder that only those who may write its parent can enter."""
    if not folder.exists():
        folder.mkdir(0o700)
        mode = folder.parent.stat().st_mode
        if mode & stat.S_IWGRP and mode & stat.S_ISGID:
            folder.chmod(0o2770)
