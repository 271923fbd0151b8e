"""What a report says of some lists, beyond their accuracy."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from jaxrec.base.histories import UserHistories
from jaxrec.base.query import Queries
from jaxrec.data.titles import Titles

FIFTHS = "most liked", "second", "third", "fourth", "least liked"
_SAMPLE_USERS, _SAMPLE_LIKES = 4, 8


class Sample(NamedTuple):
    """One user's list, in titles where there are any."""

    user: str
    likes: list[str]
    listed: list[str]


class ListFacts(NamedTuple):
    coverage: float
    """The share of the catalogue that is in some list."""
    by_popularity: list[float]
    """The share of the listed items in each of `FIFTHS`, which have a fifth of the likes each."""
    samples: list[Sample]

    @classmethod
    def of(
        cls,
        ranked: np.ndarray,
        queries: Queries,
        users: pd.Index,
        histories: UserHistories,
        titles: Titles | None,
    ) -> Self:
        """`ranked` has a list for each of `queries`, whose ids are `users`."""
        likes, listed = histories.like_counts, ranked[ranked >= 0]
        order, fifths = np.argsort(-likes, kind="stable"), np.zeros(len(likes), int)
        fifths[order] = (5 * (np.cumsum(likes[order]) - likes[order]) / likes.sum()).clip(0, 4)
        shares = np.bincount(fifths[listed], minlength=5) / max(len(listed), 1)

        def names(items: np.ndarray) -> list[str]:
            return [histories.item_name(item, titles) for item in items[items >= 0]]

        rows = np.unique(np.linspace(0, len(users) - 1, _SAMPLE_USERS).astype(int))
        samples = [
            Sample(
                str(users[row]),
                names(queries.history[row : row + 1].items[:_SAMPLE_LIKES]),
                names(ranked[row]),
            )
            for row in rows
        ]
        return cls(len(np.unique(listed)) / len(likes), shares.tolist(), samples)
