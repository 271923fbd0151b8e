"""Making a model's arrays smaller on disk.

`rounded` loses precision, once, when a model is fitted. `packed` loses none, so a loaded model
gives exactly the lists that it gave before it was saved.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

_SMALL = 1 << 16
_SCALES, _NARROWED = "@scales", "@int32"


def rounded(array: Any, bits: int) -> Any:
    """A large table with each vector rounded to integers of so many bits, times a power of two."""
    if not _is_table(array):
        return array
    scales = _scales(array := np.asarray(array), bits, _along(array))
    return np.rint(array / scales) * scales


def packed(arrays: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """The arrays, with each that a narrower type holds exactly in that type."""
    return {
        name + ending: part
        for name, array in arrays.items()
        for ending, part in _parts(np.asarray(array)).items()
    }


def unpacked(parts: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The inverse of `packed`."""
    arrays = {}
    for name, part in parts.items():
        if name.endswith(_NARROWED):
            arrays[name.removesuffix(_NARROWED)] = part.astype(np.int32)
        elif name + _SCALES in parts:
            arrays[name] = part * parts[name + _SCALES]
        elif not name.endswith(_SCALES):
            arrays[name] = part
    return arrays


def _parts(array: np.ndarray) -> dict[str, np.ndarray]:
    if array.dtype == np.int32 and array.size > _SMALL and 0 <= array.min() <= array.max() < 2**16:
        return {_NARROWED: array.astype(np.uint16)}
    for bits in (8, 16) if _is_table(array) else ():
        # A few vectors tell at once that most tables were never rounded.
        few = array[:64] if array.shape[0] >= array.shape[1] else array[:, :64]
        if all(_is_whole(part / _scales(part, bits, _along(array))) for part in (few, array)):
            scales = _scales(array, bits, _along(array))
            return {"": (array / scales).astype(f"int{bits}"), _SCALES: scales}
    return {"": array}


def _is_table(array: Any) -> bool:
    return array.ndim == 2 and array.dtype == np.float32 and array.size > _SMALL


def _is_whole(array: np.ndarray) -> bool:
    return np.array_equal(array, np.rint(array))


def _along(table: np.ndarray) -> int:
    """The axis along which a vector lies, which is the shorter."""
    return int(table.shape[0] >= table.shape[1])


def _scales(table: np.ndarray, bits: int, axis: int) -> np.ndarray:
    largest = np.abs(table).max(axis=axis, keepdims=True)
    powers = np.ceil(np.log2(np.maximum(largest.astype(float), 1e-30) / (2 ** (bits - 1) - 1)))
    return np.exp2(powers).astype(np.float32)
