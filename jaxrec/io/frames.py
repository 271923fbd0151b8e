"""From the tables of pandas, Polars and Arrow to one kind of DataFrame."""

from typing import Any

import pandas as pd
import pyarrow as pa

from jaxrec.errors import InputError
from jaxrec.io.cells import TEXT
from jaxrec.io.nested import flattened

_SIZES = 8, 16, 32, 64
# With these, a gap does not turn integers into floats.
_NULLABLE = {
    **{pa.type_for_alias(f"int{bits}"): f"Int{bits}" for bits in _SIZES},
    **{pa.type_for_alias(f"uint{bits}"): f"UInt{bits}" for bits in _SIZES},
    pa.bool_(): "boolean",
    pa.string(): TEXT,
    pa.large_string(): TEXT,
}


def as_frame(data: Any) -> pd.DataFrame | None:
    """A pandas, Polars or Arrow table as a DataFrame."""
    if isinstance(data, pd.DataFrame):
        return data
    for name in ("collect", "to_table"):  # A lazy Polars frame, or an Arrow data set.
        data = getattr(data, name)() if hasattr(data, name) else data
    if not hasattr(data, "__arrow_c_stream__") or isinstance(data, pd.Series):
        return None
    if hasattr(data, "get_columns"):
        return from_arrow(pa.table({each.name: _from_polars(each) for each in data.get_columns()}))
    return from_arrow(pa.table(data))


def from_arrow(table: pa.Table) -> pd.DataFrame:
    for number, field in enumerate(table.schema):
        if pa.types.is_dictionary(field.type):
            table = table.set_column(number, field.name, table[number].cast(field.type.value_type))
    # pandas would round the large integers in an object, if one of them is missing.
    objects = [field.name for field in table.schema if "struct<" in str(field.type)]
    types = {kind: pd.api.types.pandas_dtype(name) for kind, name in _NULLABLE.items()}
    try:
        frame = table.drop_columns(objects).to_pandas(types_mapper=types.get)
    except (pa.ArrowException, TypeError) as error:
        columns = ", ".join(f"{field.name} ({field.type})" for field in table.schema)
        raise InputError(f"One of the columns {columns} cannot be read: {error}.") from None
    for name in objects:
        frame[name] = pd.Series(table[name].to_pylist(), frame.index, object)
    return frame


def number_rows(table: pd.DataFrame) -> pd.DataFrame:
    """The table with rows numbered from 1, and with columns for named indexes and nested fields."""
    levels = [name for name in table.index.names if name is not None and name not in table]
    table = table.reset_index(levels) if levels else table
    table = table.set_axis(pd.RangeIndex(1, len(table) + 1, name="Row")).rename(columns=str)
    return flattened(table)


def _from_polars(column: Any) -> pa.Array:
    """Arrow has no wider integer than 64 bits, and an older pyarrow lacks Polars's categories."""
    if str(column.dtype).startswith(("Int128", "UInt128", "Categorical", "Enum", "Object")):
        values = column.to_list()
        try:
            return pa.array(values)
        except (OverflowError, pa.ArrowException):
            return pa.array([None if value is None else str(value) for value in values])
    return column.to_arrow()
