"""Filtering interactions, and splitting them for validation and testing."""

from typing import NamedTuple

import numpy as np

from jaxrec.data.interactions import Interactions
from jaxrec.errors import InputError
from jaxrec.io.columns import usual_names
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
    return HeldOutLikes(data.subset(~held), data.subset(held))


def hold_out_latest(data: Interactions, share: float) -> HeldOutLikes:
    """Cuts the data at the moment after which about `share` of its pairs happened.

    There is one moment for all users, so nothing in the rest is later than anything held out.
    """
    share = checked("share", share, float, above=0, below=1)
    if data.times is None:
        raise InputError(
            f"A split by time needs times, but no column is named any of {usual_names('time')}. "
            "Name it with time_column."
        )
    held, *others = (_latest(order, share) for order in data.times.orders())
    if any(not np.array_equal(held, other) for other in others):
        raise InputError(
            f"The dates in {data.times.cells.name!r} can be read day first or month first, which "
            "changes the split. Write them as YYYY-MM-DD."
        )
    return HeldOutLikes(data.subset(~held), data.subset(held))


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
    return data.subset(~held).compact(), HeldOutUsers(theirs.subset(~target), theirs.subset(target))


def core(data: Interactions, user_likes: int, item_likes: int) -> Interactions:
    """The likes that are left when every user and every item must have at least so many."""
    keep = core_pairs(data.users[data.liked], data.items[data.liked], user_likes, item_likes)
    return data.subset(np.flatnonzero(data.liked)[keep]).compact()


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


def _latest(order: np.ndarray, share: float) -> np.ndarray:
    moments, counts = np.unique(order, return_counts=True)
    if len(moments) < 2:
        raise InputError("There are too few different times to split by time.")
    later = 1 - np.cumsum(counts)[:-1] / len(order)
    return order > moments[np.abs(later - share).argmin()]


def _shuffle_likes(data: Interactions, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each like's place in a shuffle of its user's, infinite for a dislike; each user's likes."""
    liked = np.flatnonzero(data.liked)
    shuffled = liked[np.lexsort((rng.random(len(liked)), data.users[liked]))]
    users = data.users[shuffled]
    counts = np.bincount(users, minlength=data.shape[0])
    places = np.full(len(data), np.inf)
    places[shuffled] = np.arange(len(users)) - (np.cumsum(counts) - counts)[users]
    return places, counts
