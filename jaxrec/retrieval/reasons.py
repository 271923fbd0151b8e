"""Asking any model why: which of a user's likes cause a score."""

import dataclasses

import numpy as np

from jaxrec.base.histories import UserHistories
from jaxrec.base.query import Queries
from jaxrec.retrieval.scorer import Scorer

# Removing each like in turn costs the square of a history, so a long one is screened first.
_LONG_HISTORY, _SUSPECTS = 200, 30
# Scoring each like alone costs the catalogue, so a huge history is screened before that too.
_HUGE_HISTORY = 400


def effects(
    scorer: Scorer, histories: UserHistories, query: Queries, items: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Likes of one user, and `[likes, items]`: how far each item's score falls without each."""
    # A history is compared with a shorter one, which may be empty.
    scorer, stranger = (
        scorer._replace(fallback=None),
        dataclasses.replace(query, users=np.full(1, -1)),
    )

    def score(query: Queries) -> np.ndarray:
        return np.asarray(scorer(query.padded(1)))[0]

    def alone(liked: np.ndarray, scored: np.ndarray) -> np.ndarray:
        rows = (score(histories.visitor(np.array([like]))) for like in liked)
        return np.array([(row[scored] - row.mean()) / (row.std() + 1e-12) for row in rows])

    suspects = likes = query.history.items
    if not (len(suspects) and len(items)):
        return suspects, np.zeros((len(suspects), len(items)), np.float32)
    if len(suspects) > _HUGE_HISTORY:
        suspects = suspects[np.unique(np.argsort(-alone(items, suspects))[:, :_LONG_HISTORY])]
    if len(likes) > _LONG_HISTORY:
        suspects = suspects[np.unique(np.argsort(-alone(suspects, items), axis=0)[:_SUSPECTS])]
    without = np.array([score(stranger.showing(likes != like))[items] for like in suspects])
    return suspects, score(stranger)[items] - without
