"""Item neighbours on the degree-normalised matrix: the linear filter of Shen et al. (2021)."""

from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, ClassVar

import numpy as np
from jax import Array
from scipy import sparse

from jaxrec.base.config import Space, option
from jaxrec.base.model import Cost, DirectModel, State, TrainingData
from jaxrec.base.query import Query
from jaxrec.base.retrievable import Retrievable
from jaxrec.base.scores import Scores, times_table
from jaxrec.data.timeline import weighted_likes
from jaxrec.models.parts import co_likes, degree_normalised
from jaxrec.models.weighting import (
    MEMORIES,
    HalfLife,
    Memory,
    WeightPower,
    by_memory,
    reads_weights,
)

_TERMS_AT_ONCE = 1 << 23
_LONGEST, _PIECE = 3000, 100


class ItemKnn(Retrievable, DirectModel):
    """The items that are liked together with the user's, discounted by popularity."""

    deterministic = True
    search_space: ClassVar[Space] = {"neighbours": [50, 100, 200, 400, 800]}

    neighbours: Annotated[int, option("how many are kept for each item", least=1)] = 400
    weight_power: WeightPower = 0.5
    half_life: HalfLife = 0.0
    memory: Memory = 0.0

    def reads_recency(self, data: TrainingData) -> bool:
        return bool(self.memory) or reads_weights(self.weight_power, data)

    def signals(self, state: State, query: Query, key: Array) -> list[Scores]:
        return by_memory(self, MEMORIES, state, query, key)

    def cost(self, data: TrainingData) -> Cost:
        items = data.shape[1]
        table, work = (
            8 * items * min(self.neighbours, items),
            2500 * co_likes(in_pieces(data.likes)),
        )
        return Cost(memory=table, host_memory=2 * table, host_work=work + 3e6 * items)

    def solve(self, data: TrainingData, key: Array) -> State:
        likes = weighted_likes(data.interactions, self.weight_power, self.half_life)
        by_user = in_pieces(degree_normalised(likes))
        by_item, items = by_user.T.tocsr(), by_user.shape[1]
        kept = min(self.neighbours, items)
        neighbours, weights = np.zeros((items, kept), np.int32), np.zeros((items, kept), np.float32)

        def fill(first: int, last: int) -> None:
            rows = by_item[first:last] @ by_user
            ends, costs = rows.indptr.tolist(), -rows.data
            for item, start, end in zip(range(first, last), ends, ends[1:], strict=False):
                best = start + costs[start:end].argpartition(min(kept, end - start) - 1)[:kept]
                neighbours[item, : len(best)] = rows.indices[best]
                weights[item, : len(best)] = rows.data[best]

        terms = np.minimum(by_item.sign() @ np.diff(by_user.indptr), items).cumsum(dtype=float)
        cuts = [0, *np.flatnonzero(np.diff(terms // _TERMS_AT_ONCE)) + 1, items]
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(fill, cuts, cuts[1:]))
        return {"neighbours": neighbours, "weights": weights}

    def item_scorer(self, state: State, query: Query, key: Array) -> Scores:
        return times_table(query.weighted(self.weight_power, memory=self.memory), state)


def in_pieces(rows: sparse.csr_array) -> sparse.csr_array:
    """Cuts up the longest rows, which would cost the square of their length and say very little."""
    lengths = np.diff(rows.indptr)
    cuts = [
        np.arange(rows.indptr[row], rows.indptr[row + 1], _PIECE)
        for row in np.flatnonzero(lengths > _LONGEST)
    ]
    indptr = np.unique(np.concatenate([rows.indptr, *cuts]))
    return sparse.csr_array((rows.data, rows.indices, indptr), (len(indptr) - 1, rows.shape[1]))
