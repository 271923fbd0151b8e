"""The events that a model keeps."""

import dataclasses
from typing import Any, Self

import numpy as np

from jaxrec.data.events import Events
from jaxrec.data.ids import Ids
from jaxrec.data.interactions import Conventions, Interactions, Source


@dataclasses.dataclass(frozen=True, eq=False)
class EventLog:
    """Every event without its text, and how the fit used them."""

    events: Events
    protocol: str
    fitted: int
    """How many of the events the last whole fit saw."""
    times_are_used: bool
    """If not, they still tell an event that is sent again from a new one."""
    has_ambiguous_dates: bool
    updates: int = 0
    """How many there have been since the fit."""

    @classmethod
    def of(cls, data: Interactions, protocol: str) -> Self:
        times, source = data.events.times, data.source
        times = None if times is None or np.isnan(times).all() else times
        events = dataclasses.replace(data.events, texts=None, times=times)
        return cls(events, protocol, len(events), not source.time_fault, source.has_ambiguous_dates)

    def interactions(self, users: Ids, items: Ids, conventions: Conventions) -> Interactions:
        source = Source(
            len(self.events),
            conventions.schema,
            conventions.choices,
            time_fault="" if self.times_are_used else "The fit could not rely on the times.",
            event_weights=conventions.event_weights,
            has_ambiguous_dates=self.has_ambiguous_dates,
        )
        return Interactions(users, items, self.events, conventions.rule, source)

    def after_update(self, data: Interactions) -> Self:
        return dataclasses.replace(
            self,
            events=data.events,
            has_ambiguous_dates=data.source.has_ambiguous_dates,
            updates=self.updates + 1,
        )

    def to_parts(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """What goes in a manifest, and the arrays."""
        arrays = {name: part for name, part in vars(self.events).items() if part is not None}
        return {name: value for name, value in vars(self).items() if name != "events"}, arrays

    @classmethod
    def from_parts(cls, fields: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        return cls(Events(**arrays), **fields)
