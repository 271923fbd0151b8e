"""EASE, from Steck (2019), Embarrassingly Shallow Autoencoders for Sparse Data.

    minimise  |X - X B|^2 + lambda |B|^2  with a zero diagonal in B

lambda is `regularization`. `damping` is our addition.
"""

from typing import Annotated, ClassVar

import numpy as np
from jax import Array
from scipy import linalg, sparse

from jaxrec.base.config import Range, Space, option
from jaxrec.base.model import Cost, DirectModel, State, TrainingData
from jaxrec.base.query import Query
from jaxrec.errors import Diverged
from jaxrec.models.parts import co_likes, over_likes, positive_inverse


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

    def cost(self, data: TrainingData) -> Cost:
        items = data.shape[1]
        work = 1.2 * items**3 + 1500 * co_likes(data.likes)
        return Cost(memory=4 * items**2, host_memory=12 * items**2, host_work=work)

    def solve(self, data: TrainingData, key: Array) -> State:
        try:
            weights = _weights(data.likes, self.regularization, self.damping)
        except linalg.LinAlgError:
            raise Diverged(
                f"ease has no solution. Try a regularization above {self.regularization}."
            ) from None
        return {"weights": weights}

    def score(self, state: State, query: Query, key: Array) -> Array:
        def add(scores: Array, rows: Array, columns: Array, values: Array) -> Array:
            return scores.at[rows].add(values[:, None] * state["weights"][columns])

        return over_likes(add, query.history)


def _weights(likes: sparse.csr_array, regularization: float, damping: float) -> np.ndarray:
    """Equation 8: with P the inverse of the regularised Gram matrix, I - P / diag(P)."""
    lengths = likes.sum(axis=1)
    by_user = np.maximum(lengths, 1) ** -damping
    by_user *= likes.nnz / (by_user @ lengths)  # So that the penalty keeps its meaning.
    gram = (likes.T @ (sparse.diags_array(by_user) @ likes)).toarray(order="F")
    gram[np.diag_indices(len(gram))] += regularization
    weights = positive_inverse(gram)
    weights /= -np.diag(weights)
    np.fill_diagonal(weights, 0)
    return weights
