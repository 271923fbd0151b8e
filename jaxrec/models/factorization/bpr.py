"""BPR-MF, from Rendle et al. (2009), Bayesian Personalized Ranking from Implicit Feedback."""

import dataclasses
from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from jaxrec import losses
from jaxrec.blocks import Block
from jaxrec.models.factorization.user_vectors import SampledPairs, small_vectors
from jaxrec.options import Range, Space
from jaxrec.training.trainable import Params, TrainingData


@dataclasses.dataclass(frozen=True)
class Bpr(SampledPairs):
    """Matrix factorisation that learns to rank each like above sampled items."""

    search_space: ClassVar[Space] = {
        "latent": [32, 64, 128],
        "regularization": Range(0.1, 3),
        "learning_rate": Range(5e-3, 4e-2),
    }

    learning_rate: float = 0.02
    regularization: float = 0.5

    def init(self, key: Array, examples: TrainingData) -> Params:
        bias = jnp.zeros(examples.likes.shape[1])
        return small_vectors(key, examples, self.latent) | {"bias": bias}

    def predict(self, params: Params, vectors: Array, users: Block) -> Array:
        return vectors @ params["items"].T + params["bias"]

    def data_loss(self, params: Params, vectors: Array, users: Block, key: Array) -> Array:
        items, counts = self.pairs(key, users)
        scores = self.predict(params, vectors, users)[users.nonzeros.rows[:, None], items]
        loss = losses.bpr(scores[:, :1], scores[:, 1:], where=counts[:, 1:])
        return users.nonzeros.sum_rows(loss.mean(axis=1))
