"""Mult-VAE, from Liang et al. (2018), Variational Autoencoders for Collaborative Filtering."""

import dataclasses

from jax import Array

from jaxrec.blocks import Block
from jaxrec.models.vae.autoencoder import VariationalAutoencoder
from jaxrec.training.trainable import Params


@dataclasses.dataclass(frozen=True)
class MultVae(VariationalAutoencoder):
    """A variational autoencoder over users, with a multinomial likelihood."""

    def loss(self, params: Params, batch: Block, key: Array, step: Array) -> Array:
        return self.reconstruct(params, batch, key, step).loss
