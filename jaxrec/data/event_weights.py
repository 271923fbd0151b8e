"""The weights that a caller gives to kinds of event."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from jaxrec.errors import InputError
from jaxrec.io.cells import cell_text
from jaxrec.options import checked

EventWeights: TypeAlias = str | Mapping[Any, float]
"""As a mapping, or as text such as `view:1,purchase:5,dislike:0`."""


def parse_weights(given: EventWeights) -> dict[str, float]:
    pairs: list[tuple[Any, Any]]
    if isinstance(given, str):
        pairs = [part.rpartition(":")[::2] for part in given.split(",") if part.strip()]
    else:
        pairs = list(given.items())
    if not pairs or not all(cell_text(kind) for kind, _ in pairs):
        raise InputError(f"event_weights must be like view:1,purchase:5,dislike:0, not {given!r}.")
    return {
        cell_text(kind): checked(f"The weight of {kind}", weight, float) for kind, weight in pairs
    }
