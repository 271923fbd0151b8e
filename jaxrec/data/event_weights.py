"""Logs with several kinds of event, such as views, purchases and returns."""

import dataclasses
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from jaxrec.data.events import Events
from jaxrec.data.ids import id_text
from jaxrec.errors import InputError
from jaxrec.io.cells import place
from jaxrec.io.kinds import LOOKS, REJECTIONS, USUAL_WEIGHTS
from jaxrec.io.names import key_of
from jaxrec.options import checked

EventWeights: TypeAlias = str | Mapping[Any, float]
"""As a mapping, or as text such as `view:1,purchase:5,dislike:0`."""


def parse_weights(given: EventWeights) -> dict[str, float]:
    pairs: list[tuple[Any, Any]]
    if isinstance(given, str):
        pairs = [part.rpartition(":")[::2] for part in given.split(",") if part.strip()]
    else:
        pairs = list(given.items())
    if not pairs or not all(id_text(kind) for kind, _ in pairs):
        raise InputError(f"event_weights must be like view:1,purchase:5,dislike:0, not {given!r}.")
    return {
        id_text(kind): checked(f"The weight of {kind}", weight, float) for kind, weight in pairs
    }


def weigh(
    cells: pd.Series, weights: Mapping[str, float], complete: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Each event's weight, and its verdict: 1 for a like, 0 for a rejection, NaN for neither.

    A mere look gives no verdict here, so that it cannot undo a dislike. If `weights` should be
    `complete`, the usual weights do not fill its gaps.
    """
    codes, distinct = pd.factorize(cells)
    kinds = [id_text(kind) for kind in distinct]
    if (blank := np.append([not kind for kind in kinds], True)[codes]).any():
        raise InputError(
            f"{place(cells.index, blank.argmax())} has no kind of event in {cells.name!r}. Fill it "
            "in, or set event_column to nothing to count every row as a like."
        )
    known = ({} if complete else USUAL_WEIGHTS) | {key_of(k): w for k, w in weights.items()}
    if missing := [kind for kind in kinds if key_of(kind) not in known]:
        example = ",".join(f"{kind}:{known.get(key_of(kind), 1):g}" for kind in kinds[:12])
        raise InputError(
            f"The column {cells.name!r} has kinds of event with no weight: {missing[:12]}. Give "
            f"one for each kind, as in --event_weights={example}, where 0 is not a like; or set "
            "event_column to nothing to count every row as a like."
        )
    amounts = np.array([weights.get(kind, known[key_of(kind)]) for kind in kinds], float)
    is_look, rejects = (
        np.array([key_of(k) in some for k in kinds]) for some in (LOOKS, REJECTIONS)
    )
    verdicts = np.select(
        [(amounts > 0) & ~is_look, (amounts < 0) | (rejects & (amounts == 0))], [1, 0], np.nan
    )
    return np.maximum(amounts, 0)[codes], verdicts[codes]


def with_looks_settled(events: Events) -> Events:
    """Makes each look a like, unless the pair's latest verdict before it was a rejection."""
    assert events.ratings is not None and events.weights is not None
    earlier = events.ratings
    if (earlier == 0).any():
        earlier = pd.Series(earlier).groupby([events.users, events.items]).ffill().to_numpy()
    looks = np.isnan(events.ratings) & (events.weights > 0)
    return dataclasses.replace(events, ratings=np.where(looks, earlier != 0, events.ratings))
