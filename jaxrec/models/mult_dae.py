"""Mult-DAE, from Liang et al. (2018), Variational Autoencoders for Collaborative Filtering."""

import dataclasses
from typing import Annotated

import jax
import jax.numpy as jnp
from jax import Array

from jaxrec.blocks import Block
from jaxrec.models.autoencoder import Autoencoder, apply
from jaxrec.options import option
from jaxrec.training import Params


@dataclasses.dataclass(frozen=True)
class MultDae(Autoencoder):
    """A denoising autoencoder over users, with a multinomial likelihood."""

    hidden: tuple[int, ...] = ()
    weight_decay: Annotated[float, option("weight of the squared weights", least=0)] = 0.0

    def loss(self, params: Params, batch: Block, key: Array, step: Array) -> Array:
        z = apply(self.encoder(), params["encoder"], batch.nonzeros, key)
        nll = self.nll(self.decode(params, z), batch.dense)
        squares = sum(jnp.sum(leaf**2) for leaf in jax.tree.leaves(params) if leaf.ndim == 2)
        return nll.mean(where=batch.mask) + self.weight_decay * squares
