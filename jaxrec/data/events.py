"""The rows of a log, and how those of one user and one item merge into a pair."""

import dataclasses
from typing import NamedTuple, Self

import numpy as np


@dataclasses.dataclass(frozen=True, eq=False)
class Events:
    """One entry for each row, in time order. Rows with equal times keep the file's order."""

    users: np.ndarray
    """Positions in `Interactions.user_ids`."""
    items: np.ndarray
    """Positions in `Interactions.item_ids`."""
    times: np.ndarray | None = None
    """Seconds since 1970, if the file held dates. A row with no time has NaN and comes first."""
    weights: np.ndarray | None = None
    """Amounts that add up, such as plays, quantities or the weights of kinds of event."""
    ratings: np.ndarray | None = None
    """Opinions, of which the latest stands. An empty cell is NaN."""
    texts: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.users)

    def take(self, rows: np.ndarray) -> Self:
        """The events that a mask or a list of positions selects."""
        parts = {name: part[rows] for name, part in vars(self).items() if part is not None}
        return type(self)(**parts)

    def at_times(self, times: np.ndarray) -> Self:
        """The events with these times, and in their order."""
        order = np.argsort(np.nan_to_num(times, nan=-np.inf), kind="stable")
        return dataclasses.replace(self, times=times).take(order)

    def merged(self) -> "Pairs":
        """One entry for each distinct user and item."""
        keys = self.users.astype(np.int64) << 32 | self.items
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
        is_last = np.diff(keys, append=-1) != 0
        of_event = np.empty(len(self), np.int32)
        of_event[order] = np.cumsum(is_last, dtype=np.int32) - is_last
        standing, values = order[is_last], None
        if self.ratings is not None:
            rated = order[~np.isnan(self.ratings[order])]
            rated = rated[np.diff(of_event[rated], append=-1) != 0]
            standing[of_event[rated]] = rated
            values = self.ratings[standing]
        elif self.weights is not None:
            totals = np.bincount(of_event, np.nan_to_num(self.weights))
            values = np.where(np.bincount(of_event, ~np.isnan(self.weights)) > 0, totals, np.nan)
        texts = None if self.texts is None else self.texts[standing]
        return Pairs(self.users[standing], self.items[standing], values, texts, of_event)


class Pairs(NamedTuple):
    """Merged events, sorted by user and then by item."""

    users: np.ndarray
    items: np.ndarray
    ratings: np.ndarray | None
    """The latest rating or, if the data has only weights, their sum. NaN if there is neither."""
    texts: np.ndarray | None
    """The review that came with that rating."""
    of_event: np.ndarray
    """For each event, the position of its pair."""
