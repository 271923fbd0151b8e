"""EASE, from Steck (2019), Embarrassingly Shallow Autoencoders for Sparse Data."""

import dataclasses
from typing import Annotated, ClassVar

import jax
import numpy as np
from jax import Array
from scipy import linalg, sparse

from jaxrec.base.model import DirectModel, State
from jaxrec.blocks import Block
from jaxrec.errors import Diverged
from jaxrec.models.parts import or_popular, over_likes, shares
from jaxrec.options import Range, Space, option
from jaxrec.training.devices import Layout
from jaxrec.training.trainable import TrainingData


@dataclasses.dataclass(frozen=True)
class Ease(DirectModel):
    """A ridge regression of each item on all the others, solved in closed form."""

    deterministic = True
    search_space: ClassVar[Space] = {"regularization": Range(50, 3000)}

    regularization: Annotated[float, option("weight of the squared weights", above=0)] = 400.0
    damping: Annotated[
        float, option("a user weighs as their number of likes to minus this", least=0, most=1)
    ] = 0.0

    def memory(self, examples: TrainingData, layout: Layout) -> float:
        return 12 * examples.likes.shape[1] ** 2

    def solve(self, examples: TrainingData, key: Array) -> State:
        try:
            weights = _weights(examples.likes, self.regularization, self.damping)
        except linalg.LinAlgError:
            raise Diverged(
                f"ease has no solution. Try a regularization above {self.regularization}."
            ) from None
        return {"weights": jax.device_put(weights), "shares": shares(examples)}

    def score(self, state: State, queries: Block, key: Array) -> Array:
        def add(scores: Array, rows: Array, columns: Array, values: Array) -> Array:
            return scores.at[rows].add(values[:, None] * state["weights"][columns])

        return or_popular(over_likes(add, queries), queries, state["shares"])


def _weights(likes: sparse.csr_array, regularization: float, damping: float) -> np.ndarray:
    """Equation 8: with P the inverse of the regularised Gram matrix, I - P / diag(P).

    LAPACK inverts in place, with under half the work of JAX's solve against the identity.
    """
    lengths = likes.sum(axis=1)
    by_user = np.maximum(lengths, 1) ** -damping
    by_user *= likes.nnz / (by_user @ lengths)  # So that the penalty keeps its meaning.
    gram = (likes.T @ (sparse.diags_array(by_user) @ likes)).toarray(order="F")
    gram[np.diag_indices(len(gram))] += regularization
    weights = linalg.inv(gram, overwrite_a=True, check_finite=False, assume_a="pos").T
    weights /= -np.diag(weights)
    np.fill_diagonal(weights, 0)
    return weights
