"""Filtering interactions, and splitting them for validation and testing."""

import dataclasses
from typing import NamedTuple

import numpy as np

from jaxrec.data.interactions import Interactions
from jaxrec.data.timeline import filled_times, liking_events
from jaxrec.errors import InputError
from jaxrec.io.names import usual_names
from jaxrec.options import checked


class HeldOutUsers(NamedTuple):
    """Users that a model is not fitted on: what it is shown of them, and what it should find."""

    history: Interactions
    targets: Interactions


class HeldOutLikes(NamedTuple):
    """Two parts of the same data, with its users and items numbered as before."""

    rest: Interactions
    held: Interactions


Validation = float | HeldOutUsers | HeldOutLikes


def hold_out(data: Interactions, share: float, seed: int = 0) -> HeldOutLikes:
    """Splits off a random `share` of each user's likes, and returns the rest and that share.

    A user's quota is rounded up or down at random, so light users take part in proportion.
    Everyone keeps at least one like, and all their dislikes.
    """
    share = checked("share", share, float, least=0, below=1)
    rng = np.random.default_rng(seed)
    places, counts = _shuffle_likes(data, rng)
    quotas = np.minimum(np.floor(share * counts + rng.random(len(counts))), counts - 1)
    held = places < quotas[data.users]
    return HeldOutLikes(_rest(data.subset(~held), "interactions"), data.subset(held))


def hold_out_latest(data: Interactions, share: float, *, allow_seen: bool = False) -> HeldOutLikes:
    """Cuts the data at the moment after which about `share` of its events happened.

    There is one moment for all users, and the rest is just what a log that ended then would
    hold. A later event of a pair that is already in the rest is left out, unless `allow_seen`.
    """
    return hold_out_after(data, latest_moment(data, share), allow_seen=allow_seen)


def hold_out_after(
    data: Interactions, moment: float, until: float = np.inf, *, allow_seen: bool = False
) -> HeldOutLikes:
    """`hold_out_latest` at a given time, holding out the events up to and including `until`."""
    times = event_times(data)
    return _cut(data, times <= moment, (times > moment) & (times <= until), "time", allow_seen)


def hold_out_last(data: Interactions, *, allow_seen: bool = False) -> HeldOutLikes:
    """Holds out each user's last like, if they have an earlier one. Ties keep the file's order.

    The rest has each user's events before that one, and so may have other users' later events.
    """
    if data.source.time_fault:
        raise InputError(data.source.time_fault)
    rows, users = liking_events(data), data.events.users
    if not allow_seen:  # The last item that was new to them.
        rows = rows[np.sort(np.unique(data.pairs.of_event[rows], return_index=True)[1])]
    last = np.zeros(data.shape[0], int)
    np.maximum.at(last, users[rows], rows)
    last[np.bincount(users[rows], minlength=data.shape[0]) < 2] = len(users)
    numbers = np.arange(len(users))
    return _cut(data, numbers < last[users], numbers == last[users], "last", allow_seen)


def latest_moment(data: Interactions, share: float) -> float:
    """The time after which about `share` of the events happened."""
    share = checked("share", share, float, above=0, below=1)
    moments, counts = np.unique(event_times(data), return_counts=True)
    if len(moments) < 2:
        raise InputError("There are too few different times to split by time.")
    shares = 1 - np.cumsum(counts)[:-1] / counts.sum()
    return float(moments[np.abs(shares - share).argmin()])


def without_repeats(rest: Interactions, held: Interactions) -> Interactions:
    """The held-out events whose pair is not in the rest. Both must be numbered alike."""
    return held.subset(rest.seen[held.users, held.items] == 0) if len(held) else held


def event_times(data: Interactions) -> np.ndarray:
    """The time of every event, or an error that says why there is none."""
    if data.source.time_fault:
        raise InputError(data.source.time_fault)
    if data.events.times is None:
        raise InputError(
            f"A split by time needs times, but no column is named any of {usual_names('time')}. "
            "Name it with time_column."
        )
    return filled_times(data.events.times)


def hold_out_users(
    data: Interactions, users: int, seed: int = 0
) -> tuple[Interactions, HeldOutUsers]:
    """Splits off that many random users, and returns the rest and them.

    A fifth of each one's likes, rounded down, are the targets, as in Liang et al. (2018).
    """
    users = checked("users", users, int, least=1, below=data.shape[0])
    rng = np.random.default_rng(seed)
    held = (rng.permutation(data.shape[0]) < users)[data.users]
    theirs = data.subset(held).compact()
    places, counts = _shuffle_likes(theirs, rng)
    target = places < (counts // 5)[theirs.users]
    return _rest(data.subset(~held).compact(), "interactions"), HeldOutUsers(
        theirs.subset(~target), theirs.subset(target)
    )


def core(
    data: Interactions, user_likes: int, item_likes: int, *, in_reviews: bool = False
) -> Interactions:
    """The likes that are left when every user and every item must have at least so many.

    With `in_reviews`, every pair counts towards the cutoffs, whether it is a like or not.
    """
    counted = np.flatnonzero(data.liked | in_reviews)
    keep = counted[core_pairs(data.users[counted], data.items[counted], user_likes, item_likes)]
    return data.subset(keep[data.liked[keep]]).compact()


def core_pairs(
    users: np.ndarray, items: np.ndarray, user_likes: int, item_likes: int
) -> np.ndarray:
    """The positions of the distinct pairs that survive both cutoffs, applied until both hold."""
    keep = np.arange(len(users))
    while len(keep):
        enough = (np.bincount(users[keep])[users[keep]] >= user_likes) & (
            np.bincount(items[keep])[items[keep]] >= item_likes
        )
        if enough.all():
            return keep
        keep = keep[enough]
    raise InputError(
        f"Nothing is left when a user needs {user_likes} likes and an item {item_likes}. "
        "Lower the cutoffs."
    )


def _shuffle_likes(data: Interactions, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each like's place in a shuffle of its user's, infinite for a dislike; each user's likes."""
    liked = np.flatnonzero(data.liked)
    shuffled = liked[np.lexsort((rng.random(len(liked)), data.users[liked]))]
    users = data.users[shuffled]
    counts = np.bincount(users, minlength=data.shape[0])
    places = np.full(len(data), np.inf)
    places[shuffled] = np.arange(len(users)) - (np.cumsum(counts) - counts)[users]
    return places, counts


def _cut(
    data: Interactions, before: np.ndarray, after: np.ndarray, protocol: str, allow_seen: bool
) -> HeldOutLikes:
    rest, held = _rest(data.with_events(before), protocol), data.with_events(after)
    return HeldOutLikes(rest, held if allow_seen else without_repeats(rest, held))


def _rest(data: Interactions, protocol: str) -> Interactions:
    return dataclasses.replace(data, protocol=protocol)
