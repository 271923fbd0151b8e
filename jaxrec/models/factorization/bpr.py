"""BPR-MF, from Rendle et al. (2009), Bayesian Personalized Ranking from Implicit Feedback.

    loss = - sum over likes i and sampled j of  log sigmoid(s_ui - s_uj)  +  lambda |Theta|^2

lambda is `regularization`, and `negatives` items j are drawn for each like.
"""

from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from jaxrec import losses
from jaxrec.base.config import Range, Space
from jaxrec.base.items import ALL
from jaxrec.base.model import Params, TrainingData
from jaxrec.base.scores import Products, Scores, for_everyone
from jaxrec.blocks import Block
from jaxrec.models.factorization.user_vectors import SampledPairs, small_vectors


class Bpr(SampledPairs):
    """Matrix factorisation that learns to rank each like above sampled items."""

    search_space: ClassVar[Space] = {
        "latent": [32, 64, 128],
        "regularization": Range(0.1, 3),
        "learning_rate": Range(5e-3, 4e-2),
    }

    learning_rate: float = 0.02
    regularization: float = 0.5

    def init(self, key: Array, data: TrainingData) -> Params:
        bias = jnp.zeros(data.shape[1])
        return small_vectors(key, data, self.latent) | {"bias": bias}

    def predict(self, params: Params, vectors: Array, users: Block) -> Scores:
        return Products(vectors, params["items"], for_everyone(params["bias"], len(vectors)))

    def data_loss(self, params: Params, vectors: Array, users: Block, key: Array) -> Array:
        items, counts = self.pairs(key, users)
        scores = self.predict(params, vectors, users)(ALL)[users.nonzeros.rows[:, None], items]
        loss = losses.bpr(scores[:, :1], scores[:, 1:], where=counts[:, 1:])
        return users.nonzeros.sum_rows(loss.mean(axis=1))
