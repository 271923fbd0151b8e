"""Matrix factorisation by gradient descent, the MF of Karamanolakis et al. (2018).

loss = |X - U V^T|^2 + regularization (|U|^2 + |V|^2)
"""

from typing import ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from jaxrec.base.config import Range, Space
from jaxrec.base.model import Params, State, TrainingData
from jaxrec.base.scores import Products, Scores
from jaxrec.blocks import Block
from jaxrec.models.factorization.user_vectors import UserVectors, small_vectors


class Mf(UserVectors):
    """Matrix factorisation with a squared error on every cell, liked or not."""

    search_space: ClassVar[Space] = {
        "latent": [16, 32, 50, 100, 200],
        "regularization": Range(1, 40),
        "learning_rate": Range(3e-3, 3e-2),
    }

    latent: int = 50
    batch_size: int = 1000
    learning_rate: float = 0.01
    regularization: float = 5.0

    def init(self, key: Array, data: TrainingData) -> Params:
        return small_vectors(key, data, self.latent)

    def cells_per_step(self, data: TrainingData) -> int:
        return 0

    def predict(self, params: Params, vectors: Array, users: Block) -> Scores:
        return Products(vectors, params["items"])

    def data_loss(self, params: Params, vectors: Array, users: Block, key: Array) -> Array:
        """|x - V u|^2, expanded so that no row is made dense."""
        items = params["items"]
        pull = vectors @ (items.T @ items) - 2 * (users.nonzeros @ items)
        return users.lengths + jnp.sum(vectors * pull, axis=1)

    @jax.default_matmul_precision("highest")
    def fold_in(self, state: State, users: Block, key: Array) -> Array:
        items = state["items"]
        gram = items.T @ items + self.regularization * jnp.eye(self.latent)
        return jnp.linalg.solve(gram, (users.nonzeros @ items).T).T
