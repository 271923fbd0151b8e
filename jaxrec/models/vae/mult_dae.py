"""Mult-DAE, from Liang et al. (2018), Variational Autoencoders for Collaborative Filtering.

loss = - log p(x | z(x with dropout)) + weight_decay |W|^2
"""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

from jax import Array

from jaxrec.base.config import Range, Space, option
from jaxrec.base.model import Params
from jaxrec.blocks import Block
from jaxrec.models.parts import apply, squared_weights
from jaxrec.models.vae.autoencoder import Autoencoder
from jaxrec.training.trainable import Terms


class MultDae(Autoencoder):
    """A denoising autoencoder over users, with a multinomial likelihood."""

    paper: ClassVar[Mapping[str, Any]] = {"weight_decay": 0.01 / 500, "popularity_bias": False}
    search_space: ClassVar[Space] = {
        "weight_decay": [0.0, 1e-4, 1e-3, 1e-2],
        "learning_rate": Range(5e-4, 5e-3),
        "dropout": [0.3, 0.5, 0.7],
        "latent": [100, 200, 400],
    }

    hidden = ()
    weight_decay: Annotated[
        float, option("weight of the squared weights", least=0, static=False)
    ] = 0.0

    def loss(self, params: Params, batch: Block, key: Array, step: Array) -> Terms:
        z = apply(self.encoder(), params["encoder"], batch.nonzeros, key)
        nll = self.decoded(params, z, batch.nonzeros).nll
        penalty = self.weight_decay * squared_weights(params)
        return {"nll": nll.mean(where=batch.mask), "penalty": penalty}
