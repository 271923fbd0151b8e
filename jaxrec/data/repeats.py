"""Which row stands for a pair of a user and an item that has several."""

import numpy as np
import pandas as pd

from jaxrec.errors import InputError
from jaxrec.io.times import time_readings


def last_rows(pair_of_row: np.ndarray) -> np.ndarray:
    """For each pair, its last row."""
    rows = np.zeros(pair_of_row.max(initial=-1) + 1, int)
    np.maximum.at(rows, pair_of_row, np.arange(len(pair_of_row)))
    return rows


def latest_rated_rows(
    pair_of_row: np.ndarray, ratings: np.ndarray, times: pd.Series | None
) -> np.ndarray:
    """For each pair, the row of its latest rating: by time if there is one, then by position."""
    kept, rated = last_rows(pair_of_row), ~np.isnan(ratings)

    def settled(rows: np.ndarray, *keys: np.ndarray) -> np.ndarray:
        """`kept`, with the pairs of `rows` going to their last rated row when sorted by `keys`."""
        rows = rows[np.lexsort((*keys, rated[rows], pair_of_row[rows]))]
        rows, result = rows[np.diff(pair_of_row[rows], append=-1) != 0], kept.copy()
        result[pair_of_row[rows]] = rows
        return result

    kept = settled(np.flatnonzero(np.bincount(pair_of_row)[pair_of_row] > 1))
    disputed = np.zeros(len(kept), bool)
    disputed[pair_of_row[rated & (ratings[kept][pair_of_row] != ratings)]] = True
    if times is None or not disputed.any():
        return kept
    rows = np.flatnonzero(disputed[pair_of_row])
    if len(readings := time_readings(times.iloc[rows])) > 1:
        # A date in some other row may show whether the day comes first.
        readings = [reading.iloc[rows] for reading in time_readings(times)]
    latest, *others = (
        settled(rows, reading.rank(method="dense").fillna(0).to_numpy(float))
        for reading in readings
    )
    if any(not np.array_equal(ratings[latest], ratings[each], equal_nan=True) for each in others):
        raise InputError(
            f"The dates in {times.name!r} can be read day first or month first, which changes "
            "the latest rating of a repeated pair. Write them as YYYY-MM-DD, or set time_column "
            "to nothing to go by the order of rows."
        )
    return latest
