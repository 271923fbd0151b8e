"""When each pair happened. The cells are parsed only if something depends on them."""

import dataclasses
import warnings
from typing import Self

import numpy as np
import pandas as pd

from jaxrec.errors import InputError
from jaxrec.io.cells import place


@dataclasses.dataclass(frozen=True, eq=False)
class Times:
    """A table's time column, and which of its pairs are still in the data."""

    cells: pd.Series
    pair_of_row: np.ndarray
    pairs: np.ndarray
    latest: bool
    """Whether a repeated pair dates from its last row, as an opinion does, or from its first."""

    def take(self, keep: np.ndarray) -> Self:
        return dataclasses.replace(self, pairs=self.pairs[keep])

    def orders(self) -> list[np.ndarray]:
        """Each pair's place in time, equal for equal times, under each reading of the cells."""
        orders = []
        for reading in time_readings(self.cells):
            by_pair = reading.rank(method="dense").groupby(self.pair_of_row)
            order = (by_pair.max() if self.latest else by_pair.min()).to_numpy(
                float, na_value=np.nan
            )
            if (undated := self.pairs[np.isnan(order[self.pairs])]).size:
                row = place(self.cells.index, np.isin(self.pair_of_row, undated).argmax())
                raise InputError(
                    f"{row} has no time in the column {self.cells.name!r}, which a split by "
                    f"time needs. Fill in or remove such rows: there are {len(undated)}."
                )
            orders.append(order[self.pairs])
        return orders


def time_readings(column: pd.Series) -> list[pd.Series]:
    """Each way to read a column as times: two, if both 01/02 and 02/01 could be the date."""
    if pd.api.types.is_datetime64_any_dtype(column):
        return [column]
    text = column.astype("string").str.strip().replace("", pd.NA)
    readings = [
        pd.to_numeric(text, errors="coerce"),
        pd.to_datetime(text, errors="coerce", utc=True, format="ISO8601"),
    ]
    if any(reading.count() == text.count() for reading in readings):
        return [max(readings, key=pd.Series.count)]
    # The first cell gives the format, unless that fails, as "May" does when "Jan" follows it.
    for form in (None, "mixed"):
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            readings = [
                pd.to_datetime(text, errors="coerce", utc=True, dayfirst=dayfirst, format=form)
                for dayfirst in (False, True)
            ]
        if whole := [reading for reading in readings if reading.count() == text.count()]:
            return whole
    row = (max(readings, key=pd.Series.count).isna() & text.notna()).argmax()
    raise InputError(
        f"{place(text.index, row)} has {text.iloc[row][:40]!r} in the time column {column.name!r}, "
        "which is not a time like the others. Correct it, or set time_column to nothing to go by "
        "the order of rows."
    )
