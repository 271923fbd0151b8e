"""What a list may hold, beyond the items that its query excludes, and how it is chosen."""

import dataclasses
from collections import Counter
from typing import NamedTuple, Protocol, Self

import numpy as np

from jaxrec.data.item_sets import ItemSets

_GROUP = 32


class Lists(NamedTuple):
    """Each `[users, places]`, best first. A place that is not filled has the item -1."""

    items: np.ndarray
    scores: np.ndarray

    @classmethod
    def empty(cls, users: int, places: int, dtype: np.dtype) -> Self:
        return cls(np.full((users, places), -1), np.full((users, places), -np.inf, dtype))

    @classmethod
    def best_of(cls, scores: np.ndarray, count: int) -> Self:
        """The columns of each row's highest scores, in the order of `jaxrec.ranking.top_k`."""
        best = cls.empty(len(scores), count, scores.dtype)
        for number, row in enumerate(scores):
            places = top_places(row, count)
            best.items[number, : len(places)], best.scores[number, : len(places)] = (
                places,
                row[places],
            )
        return best

    @property
    def lengths(self) -> np.ndarray:
        return (self.items >= 0).sum(axis=1)


class Rule(Protocol):
    """A step from a user's best allowed items to their list."""

    def choose(self, items: np.ndarray, scores: np.ndarray, k: int) -> np.ndarray:
        """The places of those to list, in order. If they are under `k`, it is offered more."""


@dataclasses.dataclass(frozen=True)
class MaxPer:
    """At most so many items of one group in a list."""

    limits: tuple[tuple[ItemSets, int], ...]
    """For each column, the groups of each item, which may be several or none; and the most."""

    def choose(self, items: np.ndarray, scores: np.ndarray, k: int) -> np.ndarray:
        limits = [(groups[items], most, Counter[int]()) for groups, most in self.limits]
        is_open, chosen = np.ones(len(items), bool), list[int]()
        while len(chosen) < k and is_open.any():
            chosen.append(place := int(is_open.argmax()))
            is_open[place] = False
            for groups, most, used in limits:
                used.update(own := groups.items[slice(*groups.starts[place : place + 2])].tolist())
                if full := [group for group in own if used[group] == most]:
                    is_open[groups.owners[(groups.items[:, None] == full).any(axis=1)]] = False
        return np.array(chosen, int)


@dataclasses.dataclass(frozen=True)
class Rules:
    """The filters, which retrieval obeys, and then the steps that choose from what it finds."""

    allowed: np.ndarray | None = None
    """`[items]`, the only items that any list may hold; None for all."""
    own: ItemSets | None = None
    """The only items for each query. One more item, past the catalogue, marks the queries that
    have such a limit, so that an empty set differs from none."""
    steps: tuple[Rule, ...] = ()

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        return self if self.own is None else dataclasses.replace(self, own=self.own[rows])

    def are_limited(self, queries: int) -> np.ndarray:
        """Which queries have their `own` items."""
        return np.zeros(queries, bool) if self.own is None else self.own.lengths > 0

    def admit(self, items: np.ndarray) -> np.ndarray:
        """Which of `[queries, count]` items pass the filters."""
        passes = np.ones(items.shape, bool) if self.allowed is None else self.allowed[items]
        if self.own is None:
            return passes
        return passes & (self.own.holds(items) | ~self.are_limited(len(items))[:, None])

    def select(self, found: Lists, k: int) -> Lists:
        if not self.steps:
            return Lists(found.items[:, :k], found.scores[:, :k])
        lists = Lists.empty(len(found.items), k, found.scores.dtype)
        for row, length in enumerate(found.lengths):
            items, scores = found.items[row, :length], found.scores[row, :length]
            for step in self.steps:
                places = step.choose(items, scores, k)
                items, scores = items[places], scores[places]
            lists.items[row, : len(items)], lists.scores[row, : len(items)] = items, scores
        return lists


def top_places(scores: np.ndarray, count: int) -> np.ndarray:
    """Those of the highest scores, of which none is NaN or minus infinity."""
    least = -np.inf
    if 0 < 2 * count < len(scores):
        # Each of the best `count` groups has a score as high as this, and their maxima are few.
        size = max(1, min(len(scores) // (8 * count), _GROUP))
        highest = np.fmax.reduce(
            scores[: len(scores) // size * size].reshape(size, -1), initial=least
        )
        least = np.partition(highest, -count)[-count]
    places = (scores >= least if least > -np.inf else scores > least).nonzero()[0]
    return places[(-scores[places]).argsort(kind="stable")[:count]]
