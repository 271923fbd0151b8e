"""Model folders: a versioned JSON manifest and a safetensors file. Loading runs no code.

The arrays' file is named after its contents and the manifest is replaced last, in one rename, so
a save that is cut short leaves the earlier model whole.
"""

import contextlib
import hashlib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from jaxrec.errors import InputError
from jaxrec.version import __version__

FORMAT = 1
_MANIFEST = "model.json"
_OWN_FILE = re.compile(r"arrays-[0-9a-f]{16}\.safetensors|\..+\.partial")


def check_destination(folder: str | os.PathLike[str]) -> None:
    """Refuses a place that a model cannot be saved to, or that holds something else."""
    folder = Path(folder).expanduser()
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot save to {folder}: {nearest} is not a folder that can be written.")
    if folder.exists() and not all(_OWN_FILE.fullmatch(path.name) for path in folder.iterdir()):
        try:
            _read_manifest(folder)
        except InputError as error:
            raise InputError(f"{error} To leave it as it is, save to another folder.") from None


def write(
    folder: str | os.PathLike[str], fields: dict[str, Any], arrays: dict[str, np.ndarray]
) -> None:
    """Saves a model, replacing the one in `folder` if there is one."""
    check_destination(folder)
    folder = Path(folder).expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    # safetensors writes an array's memory as it lies, which scrambles a transposed one.
    content = safetensors.numpy.save({k: np.asarray(v, order="C") for k, v in arrays.items()})
    checksum = hashlib.sha256(content).hexdigest()
    manifest = {"jaxrec_format": FORMAT, "jaxrec_version": __version__, "sha256": checksum}
    with replacing(_arrays_file(folder, checksum)) as partial:
        partial.write_bytes(content)
    with replacing(folder / _MANIFEST) as partial:
        partial.write_text(json.dumps(manifest | fields, indent=1), encoding="utf-8")
    for path in folder.iterdir():
        if _OWN_FILE.fullmatch(path.name) and path != _arrays_file(folder, checksum):
            path.unlink()


def read(folder: str | os.PathLike[str]) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The manifest and the arrays of a saved model."""
    folder = Path(folder).expanduser()
    manifest = _read_manifest(folder)
    path = _arrays_file(folder, str(manifest.get("sha256")))
    content = path.read_bytes() if path.is_file() else b""
    if hashlib.sha256(content).hexdigest() != manifest.get("sha256"):
        raise InputError(f"{path} is missing or damaged. Copy the folder again, or refit.")
    return manifest, safetensors.numpy.load(content)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a file to write, which takes the place of `path` only once it is whole."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _arrays_file(folder: Path, checksum: str) -> Path:
    return folder / f"arrays-{checksum[:16]}.safetensors"


def _read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / _MANIFEST
    if not path.is_file():
        raise InputError(f"{folder} is not a model folder: it has no {_MANIFEST}.")
    try:
        manifest = json.loads(path.read_bytes())
        version = int(manifest["jaxrec_format"])
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged, or is not from jaxrec.") from None
    if version > FORMAT:
        raise InputError(f"{folder} has format {version}, which needs a newer jaxrec.")
    return manifest
