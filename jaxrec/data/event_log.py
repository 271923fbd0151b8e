"""The events that a model keeps, and how later ones join them."""

import dataclasses
from typing import Any, Self

import numpy as np
import pandas as pd

from jaxrec.data.event_weights import with_looks_settled
from jaxrec.data.events import Events
from jaxrec.data.ids import Ids
from jaxrec.data.interactions import Conventions, Interactions, Source
from jaxrec.data.ratings import EVENTS
from jaxrec.data.timeline import has_times
from jaxrec.errors import InputError

# No reading of a date could be so far from the last one if both were in the same unit.
_MOST_SPANS_APART = 1000


@dataclasses.dataclass(frozen=True, eq=False)
class EventLog:
    """Every event without its text, and what is needed to read them as the fit did."""

    events: Events
    columns: dict[str, str]
    protocol: str
    fitted: int
    """How many of the events the last whole fit saw."""

    @classmethod
    def of(cls, data: Interactions, protocol: str, fitted: int | None = None) -> Self:
        times = data.events.times if not data.source.time_fault else None
        events = dataclasses.replace(data.events, texts=None, times=times)
        return cls(events, data.source.columns, protocol, fitted or len(events))

    def interactions(self, users: Ids, items: Ids, conventions: Conventions) -> Interactions:
        rule, choices, weights, day_first = vars(conventions).values()
        source = Source(
            len(self.events), self.columns, choices, 0, "", weights, day_first=day_first
        )
        return Interactions(users, items, self.events, rule, source)

    def to_parts(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """What goes in a manifest, and the arrays."""
        arrays = {name: part for name, part in vars(self.events).items() if part is not None}
        return {"columns": self.columns, "protocol": self.protocol, "fitted": self.fitted}, arrays

    @classmethod
    def from_parts(cls, fields: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        return cls(Events(**arrays), **fields)


def with_later_events(data: Interactions, later: Interactions) -> tuple[Interactions, Events]:
    """All the events, with any new ids after the old; and those of `later` that were not there."""
    _check_alike(data, later)
    users, items = data.user_ids.extended(later.user_ids), data.item_ids.extended(later.item_ids)
    old, new = data.events, later.events
    new = dataclasses.replace(
        new,
        users=users.find(later.user_ids)[new.users].astype(np.int32),
        items=items.find(later.item_ids)[new.items].astype(np.int32),
        times=None if old.times is None else new.times,
    )
    is_log_of_kinds, verdicts = data.rule == EVENTS, later.source.verdicts
    if is_log_of_kinds and verdicts is not None and len(verdicts) == len(new):
        new = dataclasses.replace(new, ratings=verdicts)  # A look must not undo an old rejection.
    new = new if old.times is None else new.take(~_repeats(old, new, not is_log_of_kinds))
    parts = {n: np.concatenate([a, vars(new)[n]]) for n, a in vars(old).items() if a is not None}
    events = Events(**parts)
    events = events if events.times is None else events.at_times(events.times)
    events = with_looks_settled(events) if is_log_of_kinds else events
    return dataclasses.replace(data, user_ids=users, item_ids=items, events=events), new


def _repeats(old: Events, new: Events, by_rating: bool) -> np.ndarray:
    """Marks the new events that are among the old. Two equal rows in one file are two events."""
    assert old.times is not None and new.times is not None
    names = ["users", "items", "times", "weights", *["ratings"] * by_rating]
    names = [name for name in names if vars(old)[name] is not None]
    known, given = (
        pd.DataFrame({name: vars(events)[name] for name in names})
        for events in (old.take(old.times >= new.times[0]), new)
    )
    known, given = (
        each.assign(copy=each.groupby(names, dropna=False).cumcount()) for each in (known, given)
    )
    return (given.merge(known, "left", indicator=True)["_merge"] == "both").to_numpy()


def _check_alike(data: Interactions, later: Interactions) -> None:
    old, new = data.events, later.events
    for name in ("ratings", "weights"):
        if (vars(old)[name] is None) != (vars(new)[name] is None):
            has, lacks = "The model's events", "the new ones"
            has, lacks = (
                (lacks.capitalize(), has.lower()) if vars(old)[name] is None else (has, lacks)
            )
            raise InputError(
                f"{has} have {name}, and {lacks} have none. Give the same columns as to fit, or "
                "set rating_column."
            )
    if old.times is None:
        return
    if later.source.time_fault or later.source.has_ambiguous_dates:
        raise InputError(
            later.source.time_fault
            or "The new dates can be read day first or month first. Write them as YYYY-MM-DD."
        )
    if new.times is None:
        raise InputError("The model's events have times, and the new ones none. Set time_column.")
    span = old.times[-1] - old.times[0]
    if has_times(data) and abs(new.times[-1] - old.times[-1]) > _MOST_SPANS_APART * span:
        raise InputError(
            f"The new times end at {new.times[-1]:g} and the model's at {old.times[-1]:g}, so they "
            "are not in the same unit."
        )
