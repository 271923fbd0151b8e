"""How later events join a model's own, so that the two are what one reading of both would be.

Whatever would make them differ from that is refused.
"""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxrec.data.events import Events
from jaxrec.data.interactions import Interactions
from jaxrec.data.kinds import settled
from jaxrec.data.new_ids import check_new_ids, check_not_swapped
from jaxrec.data.ratings import CHOSEN, EVENTS, LikeRule
from jaxrec.data.repeats import repeats
from jaxrec.errors import InputError
from jaxrec.io.cells import place
from jaxrec.io.names import rating_kind
from jaxrec.schema.missing import placeholders, unrated_codes
from jaxrec.schema.schema import Schema

# No two times of one log could be so many of its spans apart if both were in the same unit.
_MOST_SPANS_APART = 1000
_Where = Callable[[int], str]


class Joined(NamedTuple):
    data: Interactions
    """All the events, with any new ids after the old."""
    added: Events
    removed: int = 0


def joined(data: Interactions, night: Interactions, replace: bool = False) -> Joined:
    """With `replace`, the night's rows take the place of events of the same user, item and time."""
    night = _as_night(night, data.source.schema) if night.source.places is None else night
    where = partial(place, night.source.places)
    _check_columns(data, night)
    _check_times(data, night, where)
    check_not_swapped(data, night, where)
    check_new_ids(
        data.user_ids, night.user_ids, "user", partial(_first_row, where, night.events.users)
    )
    check_new_ids(
        data.item_ids, night.item_ids, "item", partial(_first_row, where, night.events.items)
    )
    users, items = data.user_ids.extended(night.user_ids), data.item_ids.extended(night.item_ids)
    new = dataclasses.replace(
        night.events,
        users=users.find(night.user_ids)[night.events.users].astype(np.int32),
        items=items.find(night.item_ids)[night.events.items].astype(np.int32),
        ratings=_on_scale_of(data.rule, night),
    )
    old = data.events.take(~_replaced(data.events, new, data.rule)) if replace else data.events
    added = new if old.times is None else new.take(~_is_among(new, old, data.rule, like=old))
    events = _end_to_end(old, added, like=old)
    events = settled(events if events.times is None else events.at_times(events.times), data.rule)
    source = dataclasses.replace(
        data.source,
        schema=_settled_by(night.source.schema, data.source.schema),
        event_weights=data.source.event_weights | night.source.event_weights,
        has_ambiguous_dates=False,
    )
    whole = dataclasses.replace(data, user_ids=users, item_ids=items, events=events, source=source)
    _check_guests(whole, new, where)
    _check_zeros(whole, new, where)
    return Joined(whole, added, len(data.events) - len(old))


def _as_night(night: Interactions, known: Schema) -> Interactions:
    """Events that were read without the model's schema, less what that takes for missing."""
    if night.source.has_ambiguous_dates or night.source.time_fault:
        raise InputError(
            night.source.time_fault
            or "The new dates can be read day first or month first. Give update the file itself."
        )
    users, ratings, events = known.of_role("user"), known.of_role("rating"), night.events
    if ratings and events.ratings is not None and night.rule != EVENTS:
        is_unrated = ratings.read(pd.Series(events.ratings)).unrated
        events = dataclasses.replace(events, ratings=np.where(is_unrated, np.nan, events.ratings))
    if users and not (is_someone := users.read(night.user_ids.values.to_series()).is_filled).all():
        events = events.take(is_someone[events.users])
        night = dataclasses.replace(night, events=events).compact()
        events = night.events
    own = {
        name: known.of_role(c.role) or c
        for name, c in night.source.schema.columns.items()
        if c.role
    }
    places = pd.RangeIndex(1, len(events) + 1, name="Event")
    source = dataclasses.replace(night.source, schema=Schema(own), places=places)
    return dataclasses.replace(night, events=events, source=source)


def _first_row(where: _Where, numbers: np.ndarray, number: int) -> str:
    return where(int((numbers == number).argmax()))


def _end_to_end(first: Events, second: Events, like: Events) -> Events:
    """With the fields that `like` has."""
    names = [name for name, part in vars(like).items() if part is not None]
    return Events(**{n: np.concatenate([vars(first)[n], vars(second)[n]]) for n in names})


def _is_among(some: Events, others: Events, rule: LikeRule, like: Events) -> np.ndarray:
    exports = np.repeat([0, 1], [len(others), len(some)])
    return repeats(_end_to_end(others, some, like), exports, rule)[len(others) :]


def _replaced(old: Events, new: Events, rule: LikeRule) -> np.ndarray:
    if old.times is None:
        raise InputError("replace needs times, by which to tell which event a row corrects.")
    ours, theirs = (pd.MultiIndex.from_arrays([e.users, e.items, e.times]) for e in (old, new))
    return ours.isin(theirs) & ~_is_among(old, new, rule, like=old)


def _on_scale_of(rule: LikeRule, night: Interactions) -> np.ndarray | None:
    """The night's ratings, moved just enough for the model's rule to find the night's likes."""
    ratings = night.events.ratings
    if ratings is None or rule.threshold is None or night.rule == rule:
        return ratings
    liked = night.rule.likes(ratings)
    least_like = rule.threshold + (not rule.inclusive)
    return np.where(
        liked == rule.likes(ratings), ratings, np.where(liked, least_like, least_like - 1)
    )


def _settled_by(night: Schema, known: Schema) -> Schema:
    """The known columns, with what the night has shown of them, such as the order of a date."""
    return Schema({n: (c.role and night.of_role(c.role)) or c for n, c in known.columns.items()})


def _check_columns(data: Interactions, night: Interactions) -> None:
    old, new = data.events, night.events
    ours, theirs = data.source.columns, night.source.columns
    for what, we_have, they_have in [
        ("statuses", "status" in ours, "status" in theirs),
        ("kinds of event", data.rule == EVENTS, night.rule == EVENTS),
        ("ratings", old.ratings is not None, new.ratings is not None),
        ("weights", old.weights is not None, new.weights is not None),
    ]:
        if we_have != they_have:
            one, other = ("model's", "new ones") if we_have else ("new", "model's")
            raise InputError(
                f"The {one} events have {what}, and the {other} have none. Give the same columns "
                "as to fit, or fit again."
            )
    if old.times is not None and new.times is None:
        raise InputError(
            night.source.time_fault
            or "The model's events have times, and the new ones none. Set time_column."
        )
    if theirs and (lacking := ours.keys() - theirs.keys() - {"text", "time"}):
        raise InputError(f"The new events lack the column {ours[min(lacking)]!r} of the fit.")
    is_other_rule = night.rule.reason == CHOSEN and night.rule.threshold != data.rule.threshold
    if is_other_rule and old.ratings is None:
        raise InputError("Counts add up over all the events, so their min_rating needs a new fit.")


def _check_times(data: Interactions, night: Interactions, where: _Where) -> None:
    old, new, column = data.events.times, night.events.times, night.source.schema.of_role("time")
    is_month_first = old is not None and column and column.day_first is False
    if data.source.has_ambiguous_dates and not is_month_first:
        raise InputError(
            "The model's dates can be read day first or month first, so new ones cannot be put "
            "among them. Fit it again with --day_first or --noday_first."
        )
    if old is None or new is None:
        return
    if column and column.type == "time":  # Dates have no unit to mistake.
        return
    first, last = np.nanmin(old), np.nanmax(old)
    reach = _MOST_SPANS_APART * (last - first)
    if last > first and (is_far := np.abs(new - last) > reach).any():
        raise InputError(
            f"{where(is_far.argmax())} has the time {new[is_far.argmax()]:g}, and the model's "
            f"times end at {last:g}, so they are not in the same unit."
        )


def _check_guests(whole: Interactions, new: Events, where: _Where) -> None:
    column, ids = whole.source.schema.of_role("user"), whole.user_ids
    if not column or column.is_settled:
        return
    counts = pd.Series(np.bincount(whole.events.users, minlength=len(ids)), ids.values.astype(str))
    for name in placeholders(counts, "user"):
        if (rows := new.users == ids.find([name])[0]).any():
            raise InputError(
                f"{where(rows.argmax())} has the user {name!r}, who now has so many events that "
                f"it seems to stand for guests. If so, give --guest_ids={name}; if not, give "
                "--guest_ids= with nothing after it."
            )


def _check_zeros(whole: Interactions, new: Events, where: _Where) -> None:
    name, ratings = whole.source.columns.get("rating", ""), whole.events.ratings
    if not name or ratings is None or whole.rule.reason == CHOSEN or rating_kind(name) == "count":
        return
    if (rows := np.asarray(new.ratings) == 0).any() and "0" in unrated_codes(ratings):
        raise InputError(
            f"{where(rows.argmax())} has the rating 0, which is now so common that it seems to "
            "mean unrated, though the fit took it for the lowest mark. Leave such cells empty, or "
            "fit again on all the events."
        )
