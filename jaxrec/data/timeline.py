"""What order, time and weights say about a set of interactions.

Time is counted in tenths of the log: an event's age is 1 if a tenth of all events came after it.
Ages therefore do not depend on the clock's zero or unit, and one wrong date cannot stretch them.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from jaxrec.data.events import stable_order
from jaxrec.data.interactions import Interactions
from jaxrec.data.ratings import ORDERS
from jaxrec.io.names import is_quantity

_TENTHS = 10
_MOST_PERIODS, _MOST_TREND_CELLS = 201, 1 << 21
USUAL_HALF_LIFE = 0.1
"""That of a trend."""
# A weight is relative to the usual one, and one like must not outweigh everything else.
_LIGHTEST, _HEAVIEST = 0.1, 20


class Recency(NamedTuple):
    """What is known of each like besides its item."""

    position: Any
    """How many of the user's other likes came later. The latest has 0."""
    age: Any
    """That of its latest event."""
    events: Any
    """Its number of events."""
    recent: Any
    """That number, with each event halved for each unit of its age."""
    weight: Any
    """The sum of its events' weights, where 1 is usual."""


class Scales(NamedTuple):
    """How a model's training data measured times and weights, so that later data can do so too."""

    times: np.ndarray
    """The time at each hundredth of the events; empty if there were no times."""
    weight: np.ndarray
    """The usual weight of a like; NaN if there were no weights."""


class Timeline(NamedTuple):
    """Each like at its first event, sorted by user and then by time."""

    users: np.ndarray
    items: np.ndarray
    ages: np.ndarray
    weights: np.ndarray


def has_times(data: Interactions) -> bool:
    if data.events.times is None or not len(data.events) or data.source.time_fault:
        return False
    times = filled_times(data.events.times)
    return bool(times[0] < times[-1])


def filled_times(times: np.ndarray) -> np.ndarray:
    """An update may have added events with no time, which count as the oldest."""
    if not len(times) or not np.isnan(times[0]):
        return times
    return np.fmax(times, np.fmin.reduce(times))


def has_weights(data: Interactions) -> bool:
    """A quantity is not a weight, because cheap things are bought by the dozen."""
    columns = data.source.columns
    name = columns.get("event") or columns.get("weight") or columns.get("rating", "")
    return data.events.weights is not None and not is_quantity(name) and data.rule != ORDERS


def event_ages(data: Interactions, scales: Scales | None = None) -> np.ndarray:
    """Each event's age in the data or, given `scales`, in a model's. It is 0 with no times."""
    times = data.events.times
    if times is not None and scales and len(scales.times):
        ages = np.interp(times, scales.times, np.linspace(_TENTHS, 0, len(scales.times)))
        return np.nan_to_num(ages).astype(np.float32)
    if times is None or scales or not has_times(data):
        return np.zeros(len(data.events), np.float32)
    times = filled_times(times)
    return (_TENTHS * (1 - np.searchsorted(times, times, "right") / len(times))).astype(np.float32)


def liking_events(data: Interactions) -> np.ndarray:
    """The positions of the events that made or renewed a like, as a return did not."""
    events, keep = data.events, data.liked[data.pairs.of_event]
    if events.ratings is not None:
        keep = keep & data.rule.likes(events.ratings)
    elif events.weights is not None and data.rule.threshold == 0 and not data.rule.inclusive:
        keep = keep & (events.weights > 0)
    return np.flatnonzero(keep)


def scales_of(data: Interactions) -> Scales:
    marks = np.zeros(0)
    if has_times(data):
        times = filled_times(np.asarray(data.events.times))
        marks = times[np.linspace(0, len(times) - 1, 101).astype(int)]
    totals = _total_weights(data)
    usual = np.nan if totals is None or not (totals > 0).any() else np.median(totals[totals > 0])
    return Scales(marks, np.array(usual))


def recency_of(data: Interactions, scales: Scales | None = None) -> np.ndarray:
    """`[likes, 5]`, the fields of `Recency` for the entries of `data.likes` in order."""
    if scales is None:
        return data.derived("recency", lambda: _recency(data, None))
    return _recency(data, scales)


def timeline_of(data: Interactions) -> Timeline:
    def compute() -> Timeline:
        rows, likes = _events_by_like(data)
        first = np.full(data.likes.nnz, len(data.events))
        np.minimum.at(first, likes, rows)
        order = stable_order(data.users[data.liked].astype(np.int64) * len(data.events) + first)
        first, weights = first[order], Recency(*recency_of(data).T).weight[order]
        return Timeline(
            data.events.users[first], data.events.items[first], event_ages(data)[first], weights
        )

    return data.derived("timeline", compute)


def weighted_likes(data: Interactions, weight_power: float, half_life: float) -> sparse.csr_array:
    """The likes, each counting as a power of its weight, and halved for each `half_life` of age."""
    if not ((weight_power and has_weights(data)) or (half_life and has_times(data))):
        return data.likes
    recency = Recency(*recency_of(data).T)
    values = recency.weight**weight_power * halved(recency.age, half_life)
    return sparse.csr_array(
        (values / values.mean(), data.likes.indices, data.likes.indptr), data.shape
    )


def trend(data: Interactions, half_life: float, weight_power: float = 0) -> np.ndarray:
    """`[items]`, the likes that each has had, halved for each `half_life` of their age."""
    _, items, ages, weights = timeline_of(data)
    values = weights**weight_power * halved(ages, half_life)
    return np.bincount(items, values, data.shape[1]).astype(np.float32)


def trends_by_period(data: Interactions, half_life: float) -> np.ndarray:
    """`[periods, items]`, the `trend` at even steps through the log. The last is now."""
    if not has_times(data):
        return trend(data, 0)[None]
    _, items, ages, _ = timeline_of(data)
    count = int(np.clip(_MOST_TREND_CELLS // data.shape[1], 2, _MOST_PERIODS))
    periods = period_at(ages, count)
    values = halved(ages - _TENTHS * (1 - periods / (count - 1)), half_life)
    table = sparse.coo_array(
        (values, (periods, items)), (count, data.shape[1]), dtype=np.float32
    ).toarray()
    for period in range(1, count):
        table[period] += table[period - 1] * halved(_TENTHS / (count - 1), half_life)
    return table


def period_at(ages: Any, periods: int, before: bool = False) -> Any:
    """The first row of `trends_by_period` that counts an event of each age, or the one before."""
    rows = periods - 1 - (ages * ((periods - 1) / _TENTHS)).astype(int)
    return (rows.clip(min(1, periods - 1)) - before).clip(0)


def halved(ages: Any, half_life: Any) -> Any:
    """1 at age 0 and half as much for each `half_life`, unless that is 0. It takes tracers."""
    return 0.5 ** (ages * (half_life > 0) / (half_life + (half_life <= 0)))


def positions_within(rows: np.ndarray, *keys: np.ndarray) -> np.ndarray:
    """Each entry's place, from 0, within its row, in the order of `np.lexsort(keys)`."""
    order = stable_order(keys[0])
    for key in (*keys[1:], rows):
        order = order[stable_order(key[order])]
    places, numbers = np.empty(len(rows), np.float32), np.arange(len(rows))
    is_first = np.diff(rows[order], prepend=-1) != 0
    places[order] = numbers - np.maximum.accumulate(numbers * is_first)
    return places


def _recency(data: Interactions, scales: Scales | None) -> np.ndarray:
    (rows, likes), count = _events_by_like(data), data.likes.nnz
    ages, last = event_ages(data, scales), np.zeros(count, int)
    np.maximum.at(last, likes, rows)
    totals, usual = _total_weights(data), (scales or scales_of(data)).weight
    weights = np.ones(count) if totals is None or np.isnan(usual) else totals / usual
    recency = Recency(
        positions_within(data.users[data.liked], -last),
        ages[last],
        np.bincount(likes, minlength=count),
        np.bincount(likes, halved(ages[rows], 1), count),
        np.clip(weights, _LIGHTEST, _HEAVIEST),
    )
    return np.column_stack(recency).astype(np.float32)


def _events_by_like(data: Interactions) -> tuple[np.ndarray, np.ndarray]:
    """The liking events, and where each one's like stands among the entries of `data.likes`."""
    rows = liking_events(data)
    return rows, (np.cumsum(data.liked) - 1)[data.pairs.of_event[rows]]


def _total_weights(data: Interactions) -> np.ndarray | None:
    if not has_weights(data):
        return None
    weights = np.nan_to_num(np.asarray(data.events.weights))
    return np.bincount(data.pairs.of_event, weights, len(data))[data.liked]
