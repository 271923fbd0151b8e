"""EASE, from Steck (2019), Embarrassingly Shallow Autoencoders for Sparse Data.

    minimise  |X - X B|^2 + lambda |B|^2  with a zero diagonal in B

lambda is `regularization`. The other options are our additions.
"""

from typing import Annotated, ClassVar

import numpy as np
from jax import Array
from scipy import linalg, sparse

from jaxrec.base.config import Range, Space, option
from jaxrec.base.model import Cost, DirectModel, State, TrainingData
from jaxrec.base.query import Query
from jaxrec.data.timeline import weighted_likes
from jaxrec.errors import Diverged
from jaxrec.models.parts import co_likes, positive_inverse, strongest, times_table
from jaxrec.models.weighting import HalfLife, Memory, WeightPower, by_memory, reads_weights


class Ease(DirectModel):
    """A ridge regression of each item on all the others, solved in closed form."""

    deterministic = True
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

    weight_power: WeightPower = 0.5
    half_life: HalfLife = 0.0
    memory: Memory = 0.0
    neighbours: Annotated[int, option("weights kept for each item; 0 keeps all", least=0)] = 0

    def cost(self, data: TrainingData) -> Cost:
        items = data.shape[1]
        work = 1.2 * items**3 + 1500 * co_likes(data.likes)
        return Cost(memory=4 * items**2, host_memory=12 * items**2, host_work=work)

    def solve(self, data: TrainingData, key: Array) -> State:
        likes = weighted_likes(data.interactions, self.weight_power, self.half_life)
        try:
            weights = _weights(likes, self.regularization, self.damping)
        except linalg.LinAlgError:
            raise Diverged(
                f"ease has no solution. Try a regularization above {self.regularization}."
            ) from None
        return strongest(weights, self.neighbours)

    def reads_recency(self, data: TrainingData) -> bool:
        return bool(self.memory) or reads_weights(self.weight_power, data)

    def score(self, state: State, query: Query, key: Array) -> Array:
        return times_table(query.weighted(self.weight_power, memory=self.memory), state)

    def signals(self, state: State, query: Query, key: Array) -> list[Array]:
        return by_memory(query, state, self.weight_power)


def _weights(likes: sparse.csr_array, regularization: float, damping: float) -> np.ndarray:
    """Equation 8: with P the inverse of the regularised Gram matrix, I - P / diag(P)."""
    likes, lengths = likes.sqrt(), likes.sum(axis=1)  # A weight then counts once in a product.
    by_user = np.maximum(lengths, 1) ** -damping
    by_user *= likes.nnz / (by_user @ lengths)  # So that the penalty keeps its meaning.
    gram = (likes.T @ (sparse.diags_array(by_user) @ likes)).toarray(order="F")
    gram[np.diag_indices(len(gram))] += regularization
    weights = positive_inverse(gram)
    weights /= -np.diag(weights)
    np.fill_diagonal(weights, 0)
    return weights
