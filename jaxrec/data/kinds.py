"""Logs whose rows are of several kinds: views, purchases and returns, or orders with a status."""

import dataclasses
import zlib
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from jaxrec.data.events import Events
from jaxrec.data.ratings import EVENTS, LikeRule
from jaxrec.errors import InputError
from jaxrec.io.cells import place
from jaxrec.io.names import key_of
from jaxrec.schema.kinds import LOOKS, REJECTIONS, USUAL_STATUSES, USUAL_WEIGHTS


def _digests(names: Iterable[str]) -> np.ndarray:
    """A number for each name that does not depend on which others a file has."""
    return np.array([zlib.crc32(name.encode()) for name in names], np.uint32)


_LOOKS = _digests(LOOKS)
STANDING, VOID = (np.uint32(code) for code in _digests(["standing", "void"]))
"""The only kinds in a log of orders, so that one that goes from paid to shipped is still one."""


def with_kinds(
    events: Events,
    cells: pd.Series,
    quantities: np.ndarray | None,
    weights: Mapping[str, float],
    are_complete: bool,
) -> Events:
    """Gives each event its weight, and a rating of 1 for a like, 0 for a rejection or else NaN.

    A mere look has no rating until it is `settled`. If the `weights` `are_complete`, the usual
    weights do not fill their gaps.
    """
    if cells.isna().any():
        raise InputError(
            f"{place(cells.index, cells.isna().argmax())} has no kind of event in {cells.name!r}. "
            "Fill it in, or set event_column to nothing to count every row as a like."
        )
    codes, keys, amounts = _weighed(cells, weights, {} if are_complete else USUAL_WEIGHTS, "event")
    is_look, rejects = (
        np.array([key in some for key in keys], bool) for some in (LOOKS, REJECTIONS)
    )
    verdicts = np.select(
        [(amounts > 0) & ~is_look, (amounts < 0) | (rejects & (amounts == 0))], [1, 0], np.nan
    )
    is_return = False if quantities is None else quantities < 0
    return dataclasses.replace(
        events,
        weights=np.where(is_return, 0.0, np.maximum(amounts, 0)[codes]),
        ratings=np.where(is_return, 0.0, verdicts[codes]),
        kinds=_digests(keys)[codes],
    )


def with_statuses(
    events: Events,
    statuses: Sequence[pd.Series],
    orders: pd.Series | None,
    quantities: np.ndarray | None,
    weights: Mapping[str, float],
) -> Events:
    """An order stands unless one of its statuses says otherwise. A void one weighs nothing yet."""
    is_void = np.zeros(len(events), bool)
    for cells in statuses:
        codes, _, amounts = _weighed(cells, weights, USUAL_STATUSES, "status")
        is_void |= np.append(amounts <= 0, False)[codes]
    if orders is not None:
        codes, distinct = pd.factorize(orders)
        events = dataclasses.replace(events, orders=_digests([*distinct, ""])[codes])
    return dataclasses.replace(
        events,
        weights=np.where(is_void, 0.0, 1.0 if quantities is None else quantities),
        kinds=np.where(is_void, VOID, STANDING),
    )


def settled(events: Events, rule: LikeRule) -> Events:
    """Works out what depends on earlier events. Doing it again, after more have joined, is safe."""
    if rule == EVENTS:
        return _with_looks_settled(events)
    return events if events.kinds is None else _with_voids_settled(events)


def _weighed(
    cells: pd.Series, given: Mapping[str, float], usual: Mapping[str, float], role: str
) -> tuple[np.ndarray, list[str], np.ndarray]:
    """Each cell's number among the distinct ones, and the key and the weight of each of those."""
    codes, kinds = pd.factorize(cells)
    known, keys = (
        {**usual, **{key_of(kind): w for kind, w in given.items()}},
        list(map(key_of, kinds)),
    )
    if lacking := [number for number, key in enumerate(keys) if key not in known]:
        advised = USUAL_WEIGHTS | known
        example = ",".join(f"{kind}:{advised.get(key_of(kind), 1):g}" for kind in kinds[:12])
        raise InputError(
            f"The column {cells.name!r} has values with no weight: {list(kinds[lacking[:12]])}, "
            f"first at {place(cells.index, (codes == lacking[0]).argmax()).lower()}. Give one for "
            f"each, as in --event_weights={example}, where 0 is not a like; or set {role}_column "
            "to nothing to count every row as a like."
        )
    amounts = [given.get(kind, known[key]) for kind, key in zip(kinds, keys, strict=True)]
    return codes, keys, np.array(amounts, float)


def _with_looks_settled(events: Events) -> Events:
    """Makes each look a like, unless the pair's latest verdict before it was a rejection."""
    assert events.ratings is not None and events.weights is not None
    is_look = np.isnan(events.ratings) if events.kinds is None else np.isin(events.kinds, _LOOKS)
    is_look &= events.weights > 0
    earlier = np.where(is_look, np.nan, events.ratings)
    if (earlier == 0).any():
        earlier = pd.Series(earlier).groupby([events.users, events.items]).ffill().to_numpy()
    return dataclasses.replace(events, ratings=np.where(is_look, earlier != 0, events.ratings))


def _with_voids_settled(events: Events) -> Events:
    """Each void row takes back what the earlier rows of its order had added to its pair.

    Without the orders' ids, an order is known by its time.
    """
    assert events.weights is not None
    if not (is_void := np.asarray(events.kinds) == VOID).any():
        return events
    order = events.times if events.orders is None else events.orders
    keys = [events.users, events.items, *([] if order is None else [order])]
    added = pd.Series(np.where(is_void, 0, np.nan_to_num(events.weights)))
    so_far = added.groupby(keys, dropna=False).cumsum()[is_void]
    taken = so_far.groupby([key[is_void] for key in keys], dropna=False).shift(fill_value=0)
    weights = events.weights.copy()
    weights[is_void] = taken - so_far
    return dataclasses.replace(events, weights=weights)
