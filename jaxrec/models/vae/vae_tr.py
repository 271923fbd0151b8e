"""VAE-TR, equation 10 of Karamanolakis et al. (2018).

    loss = Mult-VAE's + gamma |z - t_u|

gamma is `text_weight`, and t_u is the mean of the user's profile.
"""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

import jax.numpy as jnp
import optax
from jax import Array

from jaxrec.base.config import Range, Space, option
from jaxrec.base.model import Params
from jaxrec.blocks import Block
from jaxrec.models.text_options import NeededFeatures, TextOptions
from jaxrec.models.vae.mult_vae import MultVae
from jaxrec.models.vae.options import HPRIOR_NETWORK
from jaxrec.training.trainable import Terms


class VaeTr(TextOptions, MultVae):
    """Mult-VAE with a penalty on the distance from a user's code to their text."""

    paper: ClassVar[Mapping[str, Any]] = HPRIOR_NETWORK
    search_space: ClassVar[Space] = {
        **MultVae.search_space,
        "text_weight": Range(0.003, 1),
    }

    latent: int = 300
    text_features: NeededFeatures = "word2vec"
    text_weight: Annotated[
        float, option("weight of the distance, gamma", least=0, static=False)
    ] = 0.01

    table_rows = MultVae.table_rows  # Its loss, too, needs only those.

    def loss(self, params: Params, batch: Block, key: Array, step: Array) -> Terms:
        terms, z, _ = self.reconstruct(params, batch._replace(side=None), key, step)
        distance = optax.safe_norm(z - self.prior(params, batch.side).mean, 0.0, axis=-1)
        distance = jnp.where(batch.side.reviews > 0, distance, 0)
        return terms | {"text": self.text_weight * distance.mean(where=batch.mask)}
