"""What each protocol aims at. Code asks a protocol what it needs to know, and never its name."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from jaxrec.data.interactions import Interactions
from jaxrec.data.splits import HeldOutLikes, hold_out, hold_out_last, hold_out_latest


class Aim(NamedTuple):
    validating: str
    """What a fit says of its validation."""
    hold_out: Callable[[Interactions, float], HeldOutLikes]
    """Splits off the targets of validation, which are a share of the events if that is free."""
    is_ordered: bool = False
    """Whether a user's targets come after their history, so that order and trends count."""
    is_a_stretch: bool = False
    """Whether the targets are all that follows one moment, which is the same for everyone."""
    is_next: bool = False
    """Whether a user's target is their very next like, whenever that is."""

    @property
    def simple_list(self) -> str:
        """The model that a personal one has to beat."""
        return "trending" if self.is_ordered else "popular"


AIMS = {
    "time": Aim(
        "Validating by time, on the latest events. protocol=interactions gives a random split.",
        partial(hold_out_latest, allow_seen=True),
        is_ordered=True,
        is_a_stretch=True,
    ),
    "last": Aim(
        "Validating on each user's last like.",
        lambda data, _: hold_out_last(data),
        is_ordered=True,
        is_next=True,
    ),
    "interactions": Aim("Validating on a random split of the likes.", hold_out),
}
"""By the names of their protocols."""
