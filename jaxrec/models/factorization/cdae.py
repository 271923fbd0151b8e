"""CDAE, from Wu et al. (2016), Collaborative Denoising Auto-Encoders for Top-N Recommendation."""

from typing import Annotated, ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from jaxrec.base.config import Range, Space, option
from jaxrec.base.items import ALL
from jaxrec.base.model import Params, TrainingData
from jaxrec.base.scores import Products, Scores, for_everyone
from jaxrec.blocks import Block
from jaxrec.models.factorization.user_vectors import SampledPairs, entry_draws, small_vectors
from jaxrec.models.parts import log_odds


class Cdae(SampledPairs):
    """A denoising autoencoder whose one sigmoid layer also takes a vector for each user."""

    search_space: ClassVar[Space] = {
        "latent": [50, 100, 200],
        "regularization": Range(0.1, 5),
        "dropout": [0.3, 0.5, 0.7],
        "learning_rate": Range(3e-3, 2e-2),
    }

    latent: int = 100
    learning_rate: float = 0.01
    negatives: int = 5
    dropout: Annotated[
        float, option("share of the input dropped", least=0, below=1, static=False)
    ] = 0.5

    def init(self, key: Array, data: TrainingData) -> Params:
        key, input_key = jax.random.split(key)
        likes = data.likes
        # Sampling shows each gap only so often, which raises the odds that the model should learn.
        bias = log_odds(likes) - jnp.log(
            self.negatives * likes.nnz / likes.shape[0] / likes.shape[1]
        )
        return small_vectors(key, data, self.latent) | {
            "input": small_vectors(input_key, data, self.latent)["items"],
            "input_bias": jnp.zeros(self.latent),
            "bias": bias,
        }

    def predict(self, params: Params, vectors: Array, users: Block) -> Scores:
        code = jax.nn.sigmoid(users.nonzeros @ params["input"] + vectors + params["input_bias"])
        # Centring changes only what the bias means, and stops every weight from acting as one.
        return Products(code - 0.5, params["items"], for_everyone(params["bias"], len(code)))

    def data_loss(self, params: Params, vectors: Array, users: Block, key: Array) -> Array:
        key, dropout_key = jax.random.split(key)
        likes = users.nonzeros
        kept = entry_draws(dropout_key, users, 1)[:, 0] >= self.dropout
        shown = users._replace(nonzeros=likes.with_values(likes.values * kept / (1 - self.dropout)))
        items, counts = self.pairs(key, users)
        logits = self.predict(params, vectors, shown)(ALL)[likes.rows[:, None], items]
        return self.logistic_loss(logits, counts, users)
