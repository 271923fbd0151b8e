"""Splitting interactions for validation and testing."""

import numpy as np

from jaxrec.data.interactions import Interactions
from jaxrec.options import checked


def hold_out(data: Interactions, share: float, seed: int = 0) -> tuple[Interactions, Interactions]:
    """Splits off a random `share` of each user's likes, and returns the rest and that share.

    A user's quota is rounded up or down at random, so light users take part in proportion.
    Everyone keeps at least one like, and all their dislikes.
    """
    share = checked("share", share, float, least=0, below=1)
    rng = np.random.default_rng(seed)
    liked = np.flatnonzero(data.liked)
    shuffled = liked[np.lexsort((rng.random(len(liked)), data.users[liked]))]
    users = data.users[shuffled]
    counts = np.bincount(users, minlength=data.shape[0])
    quotas = np.minimum(np.floor(share * counts + rng.random(len(counts))), counts - 1)
    place_in_user = np.arange(len(users)) - (np.cumsum(counts) - counts)[users]
    held = np.zeros(len(data), bool)
    held[shuffled[place_in_user < quotas[users]]] = True
    return data.subset(~held), data.subset(held)
