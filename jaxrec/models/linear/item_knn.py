"""Item neighbours on the degree-normalised matrix: the linear filter of Shen et al. (2021)."""

import dataclasses
from typing import Annotated, ClassVar

import jax
import numpy as np
from jax import Array

from jaxrec.base.model import DirectModel, State
from jaxrec.blocks import Block
from jaxrec.models.parts import degree_normalised, or_popular, over_likes, shares
from jaxrec.options import Space, option
from jaxrec.training.devices import Layout
from jaxrec.training.trainable import TrainingData

_CELLS_AT_ONCE = 1 << 25


@dataclasses.dataclass(frozen=True)
class ItemKnn(DirectModel):
    """The items that are liked together with the user's, discounted by popularity."""

    deterministic = True
    search_space: ClassVar[Space] = {"neighbours": [50, 100, 200, 400, 800]}

    neighbours: Annotated[int, option("how many are kept for each item", least=1)] = 400

    def memory(self, examples: TrainingData, layout: Layout) -> float:
        items = examples.likes.shape[1]
        return 16 * items * min(self.neighbours, items)

    def solve(self, examples: TrainingData, key: Array) -> State:
        by_user = degree_normalised(examples.likes)
        by_item, items = by_user.T.tocsr(), by_user.shape[1]
        kept, size = min(self.neighbours, items), max(64, _CELLS_AT_ONCE // items)
        neighbours, weights = np.zeros((items, kept), np.int32), np.zeros((items, kept), np.float32)
        for first in range(0, items, size):
            rows = by_item[first : first + size] @ by_user
            for item, start, end in zip(
                range(first, items), rows.indptr, rows.indptr[1:], strict=False
            ):
                best = (
                    start
                    + np.argpartition(-rows.data[start:end], min(kept, end - start) - 1)[:kept]
                )
                neighbours[item, : len(best)] = rows.indices[best]
                weights[item, : len(best)] = rows.data[best]
        state = {"neighbours": neighbours, "weights": weights, "shares": shares(examples)}
        return jax.device_put(state)

    def score(self, state: State, queries: Block, key: Array) -> Array:
        def add(scores: Array, rows: Array, columns: Array, values: Array) -> Array:
            places = rows[:, None], state["neighbours"][columns]
            return scores.at[places].add(values[:, None] * state["weights"][columns])

        return or_popular(over_likes(add, queries), queries, state["shares"])
