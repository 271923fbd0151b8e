"""VAE-TR, equation 10 of Karamanolakis et al. (2018)."""

import dataclasses
from typing import Annotated, ClassVar

import jax.numpy as jnp
import optax
from jax import Array

from jaxrec.blocks import Block
from jaxrec.models.text_options import NeedsText
from jaxrec.models.vae.autoencoder import VariationalAutoencoder
from jaxrec.options import Range, Space, option
from jaxrec.training.trainable import Params


@dataclasses.dataclass(frozen=True)
class VaeTr(NeedsText, VariationalAutoencoder):
    """Mult-VAE with a penalty on the distance from a user's code to their text."""

    search_space: ClassVar[Space] = {
        **VariationalAutoencoder.search_space,
        "text_weight": Range(0.003, 1),
    }

    latent: int = 300
    text_weight: Annotated[float, option("weight of the distance, gamma", least=0)] = 0.01

    def loss(self, params: Params, batch: Block, key: Array, step: Array) -> Array:
        loss, z, _ = self.reconstruct(params, batch._replace(side=None), key, step)
        distance = optax.safe_norm(z - self.prior(params, batch.side).mean, 0.0, axis=-1)
        distance = jnp.where(batch.side.reviews > 0, distance, 0)
        return loss + self.text_weight * distance.mean(where=batch.mask)
