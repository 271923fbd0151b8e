"""Objects inside cells, as JSON and Parquet have them, become columns that are named with dots."""

from typing import Any

import numpy as np
import pandas as pd

# An object with more keys than this is a lookup table, and not a record.
_MOST_FIELDS, _DEEPEST = 200, 8


def flattened(table: pd.DataFrame) -> pd.DataFrame:
    """`{"a": {"b": 1}}` gives the column `a.b`, and `{"a": [{"b": 1}]}` the same with a list."""
    nested = {
        name: fields
        for name, column in table.items()
        if column.dtype == object
        and pd.api.types.infer_dtype(column).startswith("mixed")
        and name not in (fields := _fields(str(name), column.tolist()))
    }
    if not nested:
        return table
    columns: dict[str, Any] = {}
    for name, column in table.items():
        fields = _joined(nested[name]) if name in nested else {}
        own = {key: pd.Series(cells, dtype=object).array for key, cells in fields.items()}
        columns |= own or {name: column.array}
    return pd.DataFrame(columns, table.index)


def _fields(name: str, cells: list[Any]) -> dict[str, list[Any]]:
    keys = dict.fromkeys(key for cell in cells for key in _keys(cell))
    if not 0 < len(keys) <= _MOST_FIELDS or name.count(".") >= _DEEPEST:
        return {name: cells}
    fields: dict[str, list[Any]] = {}
    for key in keys:
        fields |= _fields(f"{name}.{key}", [_field(cell, key) for cell in cells])
    return fields


def _keys(cell: Any) -> list[Any]:
    if isinstance(cell, list | np.ndarray) and len(cell) and isinstance(cell[0], dict):
        return [key for part in cell if isinstance(part, dict) for key in part]
    return list(cell) if isinstance(cell, dict) else []


def _field(cell: Any, key: Any) -> Any:
    if isinstance(cell, list | np.ndarray):
        return [part.get(key) if isinstance(part, dict) else None for part in cell]
    return cell.get(key) if isinstance(cell, dict) else None


def _joined(fields: dict[str, list[Any]]) -> dict[str, list[Any]]:
    """Segment names one product in `properties`, and those of an order in its `products`.

    Both names then give both, so that either stands for every event's products.
    """
    joined = {}
    for name, many in fields.items():
        if name.startswith("properties.products."):
            one = fields.get(single := name.replace(".products", "", 1), [None] * len(many))
            joined[single] = joined[name] = [m or o for m, o in zip(many, one, strict=True)]
    return joined | fields | joined
