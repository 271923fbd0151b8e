"""Asking any scoring function why: which likes cause a score, and which items it treats alike."""

import dataclasses

import numpy as np
from scipy import sparse

from jaxrec.base.histories import UserHistories
from jaxrec.base.query import Queries
from jaxrec.data.interactions import binary_matrix
from jaxrec.data.timeline import positions_within
from jaxrec.retrieval.filters import Filters
from jaxrec.retrieval.lists import in_batches, top_lists
from jaxrec.retrieval.scorer import Scorer, standardised

# Removing each like in turn costs the square of a history, so a long one is screened first.
_LONG_HISTORY, _SUSPECTS = 200, 30
# Scoring each like alone costs the catalogue, so a huge history is screened before that too.
_HUGE_HISTORY = 2000
_LIKES_AT_ONCE = 1 << 16
_SHORTLIST = 300


def effects(
    score: Scorer, histories: UserHistories, query: Queries, items: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Likes of one user, and `[likes, items]`: how far each item's score falls without each."""
    likes = suspects = query.history.indices
    if not len(likes):
        return likes, np.zeros((0, len(items)), np.float32)
    catalogue = len(histories.item_ids)
    if len(likes) > _HUGE_HISTORY:
        back = in_batches(
            lambda batch, _: score(batch)[:, likes], _singles(histories, items), catalogue
        )
        suspects = likes[np.unique(np.argsort(-back, axis=1)[:, :_LONG_HISTORY])]
    if len(likes) > _LONG_HISTORY:
        alone = in_batches(
            lambda batch, _: standardised(score(batch))[:, items],
            _singles(histories, suspects),
            catalogue,
        )
        suspects = suspects[np.unique(np.argsort(-alone, axis=0)[:_SUSPECTS])]

    def scores_without(removed: np.ndarray) -> np.ndarray:
        rows, places = np.nonzero(likes != removed[:, None])
        recency = None if query.recency is None else query.recency[places]
        if recency is not None:
            recency[:, 0] = positions_within(rows, recency[:, 0])
        shorter = binary_matrix(rows, likes[places], (len(removed), catalogue))
        copies = query[np.zeros(len(removed), int)]
        variants = dataclasses.replace(
            copies, users=np.full(len(removed), -1), history=shorter, recency=recency
        )
        return in_batches(lambda batch, _: score(batch)[:, items], variants, catalogue)

    # The first variant removes nothing. Groups are padded alike, so that few are compiled.
    removed = np.append(-1, suspects)
    size = 32 if len(likes) * 32 < _LIKES_AT_ONCE else 4
    groups = np.pad(removed, (0, -len(removed) % size), constant_values=-1).reshape(-1, size)
    whole, *without = np.concatenate([scores_without(group) for group in groups])[: len(removed)]
    return suspects, whole - np.array(without).reshape(len(suspects), len(items))


def similar(
    score: Scorer, histories: UserHistories, item: int, k: int, allowed: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The nearest `k` items and their cosines.

    An item is described by the scores of a user who likes it alone, less those for a usual item,
    which takes out what is merely popular.
    """
    catalogue, liked = len(histories.item_ids), histories.likes.sum(axis=0) > 0
    target = _singles(histories, np.array([item]))
    ranked, _ = top_lists(
        score, target, max(k, _SHORTLIST), Filters(liked if allowed is None else liked & allowed)
    )
    if not len(shortlist := ranked[ranked >= 0]):
        return shortlist, np.zeros(0, np.float32)
    sample = _singles(histories, np.random.default_rng(0).choice(histories.likes.indices, 64))
    usual = in_batches(lambda batch, _: standardised(score(batch)), sample, catalogue).mean(axis=0)
    own = standardised(standardised(score(target.on_device(1))) - usual)[0]
    cosines = in_batches(
        lambda batch, _: standardised(standardised(score(batch)) - usual) @ own / catalogue,
        _singles(histories, shortlist),
        catalogue,
    )
    order = np.argsort(-cosines, kind="stable")[:k]
    return shortlist[order], cosines[order]


def _singles(histories: UserHistories, items: np.ndarray) -> Queries:
    """For each item, a new user who likes it alone."""
    likes = sparse.eye_array(len(histories.item_ids), dtype=np.float32, format="csr")[items]
    return histories.new_queries(likes, likes, [], np.zeros(0, int))
