"""Model folders: a versioned JSON manifest and a safetensors file. Loading runs no code.

The arrays' file is named after its contents and the manifest is replaced last, in one rename, so
a save that is cut short leaves the earlier model whole. Writers take turns by a lock. A reader
needs none, and so can read a folder that it may not write.
"""

import contextlib
import hashlib
import json
import os
import re
import secrets
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import safetensors.numpy

from jaxrec.errors import InputError
from jaxrec.io.atomic import copy_access, partial_file, replacing, settle, sync_folder
from jaxrec.version import __version__

FORMAT = 7
CHECKPOINTS = "unfinished-fit"
"""The folder, in a model folder, of a fit that can be resumed."""
REPORT = "report.png"
LOCK = ".lock"
MANIFEST = "model.json"
_READ_ATTEMPTS = 20
# A lock is an empty file, which every account that may write the folder must be able to open.
_LOCK_MODE = 0o666
_OWN_FILE = re.compile(r"arrays-[0-9a-f]{16}\.safetensors|\..+\.partial|\.tmp\w{6}")


def check_destination(folder: str | os.PathLike[str]) -> None:
    """Refuses a place that a model cannot be saved to, or that holds something else."""
    folder = Path(folder).expanduser()
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot save to {folder}: {nearest} is not a folder that can be written.")
    names = {path.name for path in folder.glob("*")} - {CHECKPOINTS, LOCK, ".DS_Store"}
    if not all(map(_OWN_FILE.fullmatch, names)):
        try:
            _read_manifest(folder)
        except InputError as error:
            raise InputError(f"{error} To leave it as it is, save to another folder.") from None


def holds_model(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()


def locked(folder: Path) -> filelock.BaseFileLock:
    """The lock that whoever changes `folder` must hold. Its holder may take it again."""
    made = [path for path in (folder, *folder.absolute().parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    for path in made:
        sync_folder(path.absolute().parent)
    return filelock.FileLock((folder / LOCK).resolve(), mode=_LOCK_MODE, is_singleton=True)


@contextlib.contextmanager
def claimed_by_a_fit(out: str | os.PathLike[str] | None) -> Iterator[None]:
    """Keeps updates out of a model that a fit is about to replace, along with their events.

    The claim is a lock, so it ends with its process however that ends.
    """
    if out is None or not holds_model(folder := Path(out).expanduser()):
        yield
        return
    check_destination(folder)
    claim = filelock.FileLock(folder / f".fit-{secrets.token_hex(8)}.lock", mode=_LOCK_MODE)
    with locked(folder):  # An update that is under way finishes before the fit reads its data.
        claim.acquire()
    try:
        yield
    finally:
        claim.release()
        Path(claim.lock_file).unlink(missing_ok=True)


def refuse_during_a_fit(folder: Path) -> None:
    """For the holder of the folder's lock."""
    for claim in folder.glob(".fit-*.lock"):
        try:
            with filelock.FileLock(claim, timeout=0, mode=_LOCK_MODE):
                pass
        except filelock.Timeout:
            raise InputError(
                f"A fit is about to replace the model in {folder}, and would erase this update. "
                "Run it again when the fit has finished."
            ) from None
        claim.unlink(missing_ok=True)


def write(
    folder: str | os.PathLike[str],
    fields: dict[str, Any],
    arrays: Mapping[str, np.ndarray],
    report: bytes | None = None,
    is_update: bool = False,
) -> None:
    """Saves a model, replacing the one in `folder` if there is one."""
    check_destination(folder)
    folder = Path(folder).expanduser()
    with locked(folder):
        if is_update:
            refuse_during_a_fit(folder)
        checksum = _write_arrays(folder, arrays)
        manifest = {
            "jaxrec_format": FORMAT,
            "jaxrec_version": __version__,
            "sha256": checksum,
        } | fields
        manifest["manifest_sha256"] = _fields_checksum(manifest)
        with replacing(folder / MANIFEST) as partial:
            partial.write_text(json.dumps(manifest, indent=1), encoding="utf-8")
            (folder / REPORT).unlink(missing_ok=True)  # It is the earlier model's.
        if report:
            with replacing(folder / REPORT, like=folder / MANIFEST) as partial:
                partial.write_bytes(report)
        for path in folder.iterdir():
            if _OWN_FILE.fullmatch(path.name) and path != _arrays_file(folder, checksum):
                path.unlink()


def read(folder: str | os.PathLike[str]) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The manifest and the arrays of a saved model."""
    folder = Path(folder).expanduser()
    for _ in range(_READ_ATTEMPTS):
        manifest = read_fields(folder)
        path = _arrays_file(folder, str(manifest.get("sha256")))
        try:
            if _file_checksum(path) != manifest.get("sha256"):
                break
            return manifest, safetensors.numpy.load_file(path)
        except FileNotFoundError:  # A save may have replaced the model since its manifest was read.
            continue
    raise InputError(f"{path} is missing or damaged. Copy the folder again, or refit.")


def is_own_file(path: Path) -> bool:
    """Whether it is one of the files of a model folder."""
    return holds_model(path.parent) and (
        path.name == MANIFEST or bool(_OWN_FILE.fullmatch(path.name))
    )


def read_fields(folder: Path) -> dict[str, Any]:
    """The manifest alone."""
    manifest = _read_manifest(folder)
    recorded = manifest.pop("manifest_sha256", None)
    if (recorded or manifest["jaxrec_format"] != 1) and recorded != _fields_checksum(manifest):
        raise InputError(f"{folder / MANIFEST} has been altered. Copy the folder again, or refit.")
    return manifest


def _write_arrays(folder: Path, arrays: Mapping[str, np.ndarray]) -> str:
    like = folder / MANIFEST
    with partial_file(folder, like) as partial, partial_file(folder, like) as as_it_was:
        # safetensors writes an array's memory as it lies, which scrambles a transposed one.
        contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
        try:
            safetensors.numpy.save_file(contiguous, partial)
        except safetensors.SafetensorError as error:
            raise OSError(f"Cannot write in {folder}: {error}") from None
        copy_access(as_it_was, partial)  # safetensors would let only the owner read.
        checksum = _file_checksum(partial)
        settle(partial, _arrays_file(folder, checksum))
    return checksum


def _arrays_file(folder: Path, checksum: str) -> Path:
    return folder / f"arrays-{checksum[:16]}.safetensors"


def _file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _fields_checksum(fields: dict[str, Any]) -> str:
    """Of the values, so that other line ends or indents, as git may give the file, do not count."""
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()


def _read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    if not path.is_file():
        hint = " Finish its fit with --resume." * (folder / CHECKPOINTS).is_dir()
        raise InputError(f"{folder} is not a model folder: it has no {MANIFEST}.{hint}")
    try:
        manifest = json.loads(path.read_bytes())
        version = int(manifest["jaxrec_format"])
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged, or is not from jaxrec.") from None
    if version > FORMAT:
        raise InputError(f"{folder} has format {version}, which needs a newer jaxrec.")
    return manifest
