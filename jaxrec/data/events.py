"""The rows of a log, and how those of one user and one item merge into a pair."""

import dataclasses
from concurrent.futures import ThreadPoolExecutor
from operator import itemgetter
from typing import NamedTuple, Self

import numpy as np

_MANY, _FEW_KEYS = 20_000, 500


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
    kinds: np.ndarray | None = None
    """A digest of each one's kind, in a log of kinds of event or of orders with a status."""
    orders: np.ndarray | None = None
    """A digest of the id of its order, if that has a status."""

    def __len__(self) -> int:
        return len(self.users)

    def take(self, rows: np.ndarray) -> Self:
        """The events that a mask or a list of positions selects."""
        parts = {name: part for name, part in vars(self).items() if part is not None}
        with ThreadPoolExecutor(2) as pool:
            taken = (map if len(self) < _MANY else pool.map)(itemgetter(rows), parts.values())
            return type(self)(**dict(zip(parts, taken, strict=True)))

    def at_times(self, times: np.ndarray) -> Self:
        """The events with these times, and in their order."""
        events = dataclasses.replace(self, times=times)
        if np.isnan(times).any():
            times = np.nan_to_num(times, nan=np.fmin.reduce(times, initial=0) - 1)
        return events if np.all(times[:-1] <= times[1:]) else events.take(stable_order(times))

    def merged(self) -> "Pairs":
        """One entry for each distinct user and item."""
        keys = self.users.astype(np.int64) * (self.items.max(initial=0) + 1) + self.items
        order = stable_order(keys)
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


def stable_order(keys: np.ndarray) -> np.ndarray:
    """A stable `np.argsort` of finite keys, several times as fast if there are very many.

    NumPy sorts plain integers with vector instructions, so each key's leading bits are packed
    with its position. What that leaves out of order is then nearly sorted, and quick to mend.
    """
    if len(keys) < _FEW_KEYS or not (span := float(keys.max()) - float(keys.min())):
        return np.argsort(keys, kind="stable")
    bits = len(keys).bit_length()
    packed = ((keys - keys.min()) * (2 ** (62 - bits) / span)).astype(np.int64)
    packed <<= bits
    packed |= np.arange(len(keys))
    packed.sort()
    packed &= (1 << bits) - 1
    nearly = keys[packed]
    return (
        packed if np.all(nearly[:-1] <= nearly[1:]) else packed[np.argsort(nearly, kind="stable")]
    )
