"""The ways to divide data into what a model trains on, validates on and is tested on."""

import dataclasses
import itertools
import logging
from typing import Literal, NamedTuple

import numpy as np

from jaxrec.data.interactions import Interactions
from jaxrec.data.reading import Data, read
from jaxrec.data.splits import (
    HeldOutLikes,
    Validation,
    event_times,
    hold_out,
    hold_out_after,
    hold_out_last,
    hold_out_latest,
    hold_out_users,
    latest_moment,
)
from jaxrec.data.timeline import has_times
from jaxrec.errors import InputError
from jaxrec.options import checked, duration
from jaxrec.schema.column import Column

_log = logging.getLogger(__name__)

Protocol = Literal["interactions", "users", "time", "last"]
_TENTH = 0.1
# Of what is left once a tenth has gone.
_ANOTHER_TENTH = 1 / 9
_MOST_WINDOWS = 100
_STRAY_GAPS, _STRAY_SHARE = 10, 0.01


class Split(NamedTuple):
    """The first two are arguments for `fit` or `tune`, and the last two for `evaluate`."""

    train: Interactions
    validation: Validation
    test: Interactions
    history: Interactions | None = None
    """What a model is shown of the test users, if it was not fitted on them."""


def split(
    data: Data,
    protocol: Protocol | None = None,
    *,
    test: "Data | None" = None,
    seed: int = 0,
    allow_seen: bool = False,
) -> Split:
    """Divides data 80/10/10, or pairs it with a given test set.

    Args:
        data: the result of `read`, or anything that it takes.
        protocol: what is held out. `interactions`, the default, takes some of each user's likes;
            `users` takes whole users, and asks for a fifth of their likes given the rest; `time`
            takes the latest events; `last` takes each user's last like.
        test: a test set, in place of a protocol. A tenth of `data` then validates: the latest,
            unless the two overlap in time.
        seed: fixes the split.
        allow_seen: whether an item that a user comes back to can be a target.
    """
    data, seed = read(data), checked("seed", seed, int, least=0)
    if test is not None:
        if protocol:
            raise InputError("Give a protocol or a test set, not both.")
        given = read(test, conventions=data.conventions)
        overlaps = (
            has_times(data) and has_times(given) and event_times(given)[0] < event_times(data)[-1]
        )
        return Split(
            dataclasses.replace(data, protocol="interactions")
            if overlaps and not data.protocol
            else data,
            _TENTH,
            given,
        )
    match checked("protocol", protocol or "interactions", Protocol):
        case "users":
            if not (users := data.shape[0] // 10):
                raise InputError("Holding out a tenth of the users needs at least 10 of them.")
            rest, test_users = hold_out_users(data, users, seed)
            train, validation = hold_out_users(rest, users, seed + 1)
            return Split(train, validation, test_users.targets, test_users.history)
        case "time":
            return _by_time(hold_out_latest(data, _TENTH, allow_seen=allow_seen))
        case "last":
            rest, last = hold_out_last(data, allow_seen=allow_seen)
            return Split(rest.compact(), _TENTH, last)
        case _:
            train, held = hold_out(data, _TENTH, seed)
            return Split(train, _ANOTHER_TENTH, held)


def backtests(
    data: Data,
    *,
    cutoff: object = None,
    horizon: object = None,
    windows: int = 1,
    allow_seen: bool = False,
) -> list[Split]:
    """Splits by time for consecutive windows, each of which trains on everything before it.

    Args:
        data: the result of `read`, or anything that it takes.
        cutoff: when the first window starts, as a date or as a number like those in the time
            column. By default the last window ends with the data.
        horizon: the length of a window, such as `14d` or `12h`. By default the windows share the
            events after `cutoff` equally or, with no cutoff either, hold a tenth of them each.
        windows: how many there are.
        allow_seen: as in `split`.
    """
    data, windows = read(data), checked("windows", windows, int, least=1, most=_MOST_WINDOWS)
    times = event_times(data)
    if data.source.has_ambiguous_dates and (cutoff is not None or horizon is not None):
        raise InputError(
            "The dates can be read day first or month first, which moves a cutoff or a horizon. "
            "Give --day_first or --noday_first."
        )
    # An event at the cutoff itself, as at midnight on that date, belongs to the window.
    start = None if cutoff is None else float(np.nextafter(_moment(cutoff, data), -np.inf))
    if horizon is not None:
        length = duration("horizon", horizon)
        edges = list(
            (_end(times, length) - windows * length if start is None else start)
            + length * np.arange(windows + 1)
        )
    else:
        share = min(windows * _TENTH, 0.5) if start is None else float(np.mean(times > start))
        inner = [share * (1 - number / windows) for number in range(start is not None, windows)]
        edges = [] if start is None else [start]
        edges += [*(latest_moment(data, s) for s in inner if 0 < s < 1), np.inf]
    for moment, until in itertools.pairwise(edges):
        if not (times[0] <= moment and ((times > moment) & (times <= until)).any()):
            raise InputError(
                f"The window after {_as_date(moment)} has no events in it, or none before it. "
                f"The data runs from {_as_date(times[0])} to {_as_date(times[-1])}."
            )
    return [
        _by_time(hold_out_after(data, *edge, allow_seen=allow_seen))
        for edge in itertools.pairwise(edges)
    ]


def _moment(cutoff: object, data: Interactions) -> float:
    """The cutoff, read as the time column was, or else as the other kind of time."""
    own = data.source.schema.of_role("time") or Column("time")
    for column in (own, Column("time"), Column("counter")):
        if not np.isnan(moment := column.read_values([str(cutoff)]).amounts[0]):
            return float(moment)
    raise InputError(f"cutoff must be a date such as 2024-01-31, or a number, not {cutoff!r}.")


def _as_date(seconds: float) -> str:
    if not 1e8 < seconds < 3e11:
        return f"{seconds:g}"
    return str(np.datetime64(round(seconds), "s")).replace("T", " ").removesuffix(" 00:00:00")


def _end(times: np.ndarray, length: float) -> float:
    """When a log ends, if a few events that lie far beyond all the others have no say."""
    moments = np.unique(times)
    gaps, later = np.diff(moments), len(times) - np.searchsorted(times, moments[1:])
    is_far = gaps > max(length, _STRAY_GAPS * np.median(gaps if len(gaps) else 0))
    if not (cuts := np.flatnonzero(is_far & (later <= max(1, _STRAY_SHARE * len(times))))).size:
        return times[-1]
    _log.warning(
        f"Events from {_as_date(moments[cuts[0] + 1])} on lie far beyond the others, and are "
        f"not tested on: {later[cuts[0]]}."
    )
    return moments[cuts[0]]


def _by_time(parts: HeldOutLikes) -> Split:
    train = parts.rest.compact()  # Even the ids of later users and items are the future's.
    earlier, later = hold_out_latest(train, _ANOTHER_TENTH, allow_seen=True)
    # As in the test part, only users whom the model has met can be scored.
    return Split(
        train, HeldOutLikes(earlier, later.subset(np.isin(later.users, earlier.users))), parts.held
    )
