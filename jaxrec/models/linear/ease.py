"""EASE, from Steck (2019), Embarrassingly Shallow Autoencoders for Sparse Data.

    minimise  |X - X B|^2 + lambda |B|^2  with a zero diagonal in B

lambda is `regularization`. `damping`, `popularity_penalty` and `degree_power` normalise by degree
as DAN does (Park et al., 2025). The other options are our additions.
"""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

import jax
import numpy as np
from jax import Array
from scipy import linalg, sparse

from jaxrec.base.config import Range, Space, option
from jaxrec.base.model import BeforeUpdate, Cost, DirectModel, State, TrainingData
from jaxrec.base.query import Query
from jaxrec.base.retrievable import Retrievable
from jaxrec.base.scores import Scores, times_table
from jaxrec.data.timeline import weighted_likes
from jaxrec.errors import Diverged
from jaxrec.models.linear.active_rows import with_active_rows_solved
from jaxrec.models.linear.inverse import positive_inverse
from jaxrec.models.parts import co_likes, popularity_penalties, strongest
from jaxrec.models.weighting import (
    MEMORIES,
    HalfLife,
    Memory,
    PopularityPenalty,
    WeightPower,
    by_memory,
    reads_weights,
)
from jaxrec.training.run import Run


class Ease(Retrievable, DirectModel):
    """A ridge regression of each item on all the others, solved in closed form."""

    deterministic = True
    paper: ClassVar[Mapping[str, Any]] = {"weight_power": 0}
    search_space: ClassVar[Space] = {"regularization": Range(50, 3000)}

    regularization: Annotated[
        float, option("weight of the squared weights", above=0, static=False)
    ] = 400.0
    damping: Annotated[
        float,
        option(
            "a user weighs as their number of likes to minus this", least=0, most=1, static=False
        ),
    ] = 0.0
    popularity_penalty: PopularityPenalty = 0.0
    degree_power: Annotated[
        float,
        option(
            "a weight is scaled by this power of its input's likes over its output's",
            least=0,
            most=1,
            static=False,
        ),
    ] = 0.0
    weight_power: WeightPower = 0.5
    half_life: HalfLife = 0.0
    memory: Memory = 0.0
    neighbours: Annotated[int, option("weights kept for each item; 0 keeps all", least=0)] = 0

    def cost(self, data: TrainingData) -> Cost:
        items = data.shape[1]
        work = 1.2 * items**2 * min(items, 4 * data.shape[0]) + 1500 * co_likes(data.likes)
        return Cost(memory=4 * items**2, host_memory=12 * items**2, host_work=work)

    def solve(self, data: TrainingData, key: Array) -> State:
        likes = weighted_likes(data.interactions, self.weight_power, self.half_life)
        lengths, counts = likes.sum(axis=1), np.maximum(data.likes.sum(axis=0), 1)
        by_user = np.maximum(lengths, 1) ** -self.damping
        by_user *= likes.nnz / (by_user @ lengths)  # So that the penalty keeps its meaning.
        # A weight then counts once in a product.
        rows = (sparse.diags_array(by_user) @ likes).sqrt().astype(np.float32)
        penalties = popularity_penalties(self.regularization, counts, self.popularity_penalty)
        try:
            return self.table(rows, penalties.astype(np.float32), counts**self.degree_power, key)
        except linalg.LinAlgError:
            raise Diverged(
                f"ease has no solution. Try a regularization above {self.regularization}."
            ) from None

    def table(
        self, rows: sparse.csr_array, penalties: np.ndarray, scales: np.ndarray, key: Array
    ) -> State:
        """Equation 8: with P the inverse of the regularised Gram matrix, I - P / diag(P)."""
        weights = _inverse(rows, penalties)
        weights /= -np.diag(weights) * scales
        if self.degree_power:
            weights *= scales[:, None]
        np.fill_diagonal(weights, 0)
        return strongest(weights, self.neighbours)

    def reads_recency(self, data: TrainingData) -> bool:
        return bool(self.memory) or reads_weights(self.weight_power, data)

    def update_quickly(self, earlier: BeforeUpdate, data: TrainingData, run: Run) -> State:
        return with_active_rows_solved(self, earlier.state, data, jax.random.key(run.seed))

    def item_scorer(self, state: State, query: Query, key: Array) -> Scores:
        return times_table(query.weighted(self.weight_power, memory=self.memory), state)

    def signals(self, state: State, query: Query, key: Array) -> list[Scores]:
        return by_memory(self, MEMORIES, state, query, key)


def gram_of(rows: sparse.sparray, penalties: np.ndarray | float) -> np.ndarray:
    """The regularised Gram matrix of the columns, in the order that LAPACK works in."""
    gram = (rows.T @ rows).toarray()
    gram[np.diag_indices(len(gram))] += penalties
    return gram if gram.flags.f_contiguous else gram.T


def _inverse(rows: sparse.csr_array, penalties: np.ndarray) -> np.ndarray:
    if rows.shape[0] > rows.shape[1] / 4:
        return positive_inverse(gram_of(rows, penalties))
    # With few users, Woodbury's identity needs only the factor of a users x users matrix.
    scaled = rows @ sparse.diags_array(penalties**-0.5)
    root = linalg.cholesky(gram_of(scaled.T, 1), lower=True)
    half = linalg.solve_triangular(root, scaled.toarray(), lower=True) * penalties**-0.5
    inverse = -half.T @ half
    inverse[np.diag_indices(len(inverse))] += 1 / penalties
    return inverse
