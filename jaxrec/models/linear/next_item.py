"""A ridge regression from a decayed history to the items that follow it.

    minimise  sum over likes t of  w_t |y_t - x_t B|^2  +  regularization |D B|^2

x_t holds the user's likes up to t, halved with each `memory` later ones; y_t holds those after t,
halved with each `reach`; w_t halves with each `half_life` of age; and D is a power of each item's
popularity. It follows SLIST (Choi et al., 2021) and TALE (Park et al., 2025).
"""

import math
from typing import Annotated, ClassVar

import jax
import numpy as np
from jax import Array
from scipy import linalg

from jaxrec.base.config import Range, Space, option
from jaxrec.base.model import BeforeUpdate, Cost, DirectModel, State, TrainingData
from jaxrec.base.query import Query
from jaxrec.base.retrievable import Retrievable
from jaxrec.base.scores import Scores, times_table
from jaxrec.data.timeline import Timeline, halved, positions_within, timeline_of
from jaxrec.errors import Diverged
from jaxrec.models.linear.active_rows import with_active_rows_solved
from jaxrec.models.linear.inverse import positive_solve
from jaxrec.models.parts import popularity_penalties, strongest
from jaxrec.models.weighting import HalfLife, PopularityPenalty, by_memory
from jaxrec.training.run import Run

# Likes further apart than this many half-lives are not counted as a pair.
_HALF_LIVES, _MOST_LAGS = 7, 60


class NextItem(Retrievable, DirectModel):
    """A linear map from a user's latest likes to their next, solved in closed form."""

    deterministic = True
    search_space: ClassVar[Space] = {
        "regularization": Range(10, 3000),
        "memory": Range(0.5, 8),
        "reach": Range(0.2, 8),
    }

    regularization: Annotated[
        float, option("weight of the squared weights", above=0, static=False)
    ] = 200.0
    memory: Annotated[
        float, option("a like halves with this many later ones", above=0, static=False)
    ] = 2.0
    reach: Annotated[
        float, option("a target halves with this many likes before it", above=0, static=False)
    ] = 1.0
    half_life: HalfLife = 0.0
    popularity_penalty: PopularityPenalty = 0.5
    neighbours: Annotated[int, option("weights kept for each item; 0 keeps all", least=0)] = 1000

    def cost(self, data: TrainingData) -> Cost:
        items = data.shape[1]
        work = 2.5 * items**3 + 3e4 * self._lags() * data.likes.nnz
        return Cost(
            memory=8 * items * (self.neighbours or items), host_memory=12 * items**2, host_work=work
        )

    def reads_recency(self, data: TrainingData) -> bool:
        return True

    def solve(self, data: TrainingData, key: Array) -> State:
        gram, cross = self._products(timeline_of(data.interactions), data.shape[1])
        counts = data.likes.sum(axis=0) + 1
        gram[np.diag_indices(len(gram))] += popularity_penalties(
            self.regularization, counts, self.popularity_penalty
        )
        try:
            weights = positive_solve(gram, cross)
        except linalg.LinAlgError:
            raise Diverged(
                f"next_item has no solution. Try a regularization above {self.regularization}."
            ) from None
        return strongest(weights, self.neighbours)

    def update_quickly(self, earlier: BeforeUpdate, data: TrainingData, run: Run) -> State:
        return with_active_rows_solved(self, earlier.state, data, jax.random.key(run.seed))

    def item_scorer(self, state: State, query: Query, key: Array) -> Scores:
        return times_table(query.weighted(memory=self.memory), state)

    def signals(self, state: State, query: Query, key: Array) -> list[Scores]:
        return by_memory(self, [share * self.memory for share in (1, 0.25, 5)], state, query, key)

    def _lags(self) -> int:
        return min(math.ceil(_HALF_LIVES * max(self.memory, self.reach)), _MOST_LAGS)

    def _products(self, timeline: Timeline, width: int) -> tuple[np.ndarray, np.ndarray]:
        """X^T W X and X^T W Y. Both are sums over pairs of a user's likes, a lag at a time."""
        users, items, ages, _ = timeline
        fading, reaching = halved(1, self.memory), halved(1, self.reach)
        later = positions_within(users, -np.arange(len(users)))
        # A user's last like has nothing after it to predict.
        weights = halved(np.roll(ages, -1), self.half_life) * (later > 0)
        weights = weights / max(weights.mean(), 1e-12)
        onward = np.zeros(len(users))  # The weight of a like's square in all the rows that hold it.
        for lag in range(self._lags()):
            onward += fading ** (2 * lag) * np.roll(weights, -lag) * (later >= lag)
        gram, cross = (np.zeros((width, width), np.float32, order="F") for _ in range(2))
        gram[np.diag_indices(width)] = np.bincount(items, onward, width)
        between = np.zeros(len(users))  # That of a like and the one `lag` after it, in the cross.
        for lag in range(1, self._lags() + 1):
            between = reaching * between + fading ** (lag - 1) * np.roll(weights, 1 - lag)
            firsts = np.flatnonzero(later >= lag)
            earlier, following = (
                items[firsts].astype(np.int64),
                items[firsts + lag].astype(np.int64),
            )
            lower = np.maximum(earlier, following) + width * np.minimum(earlier, following)
            np.add.at(
                gram.ravel("K"), lower, (fading**lag * onward[firsts + lag]).astype(np.float32)
            )
            np.add.at(
                cross.ravel("K"),
                earlier + width * following,
                ((1 - reaching) * between[firsts]).astype(np.float32),
            )
        return gram, cross
