"""Mult-VAE, from Liang et al. (2018), Variational Autoencoders for Collaborative Filtering.

    loss = - E_q[log p(x | z)] + beta KL(q(z | x) || p(z))

    beta   kl_weight, reached after kl_anneal_steps
    K      latent

`kl_by_length` and `popularity_bias` are our additions.
"""

from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxrec import losses
from jaxrec.base.config import Range, Space
from jaxrec.base.model import Gaussian, State
from jaxrec.base.query import Query
from jaxrec.blocks import Block, Nonzeros
from jaxrec.models.parts import apply, row_keys
from jaxrec.models.vae.autoencoder import Autoencoder
from jaxrec.models.vae.options import KlAnnealSteps, KlByLength, KlWeight, SampleZ
from jaxrec.models.vae.priors import prior_of
from jaxrec.networks import GaussianEncoder, sample_gaussian
from jaxrec.text.profiles import Profiles
from jaxrec.training.steps import Batch, Params, Terms


class Reconstruction(NamedTuple):
    terms: Terms
    """`nll` and the weighted `kl`, which add up to the mean negative ELBO of a block's rows."""
    z: Array
    logits: Array


class MultVae(Autoencoder):
    """A variational autoencoder over users, with a multinomial likelihood."""

    search_space: ClassVar[Space] = {
        "kl_weight": Range(0.01, 1),
        "learning_rate": Range(1e-3, 5e-3),
        "dropout": [0.3, 0.5, 0.7],
        "hidden": [(), (400,), (600,)],
    }

    kl_weight: KlWeight = 0.2
    kl_by_length: KlByLength = False
    kl_anneal_steps: KlAnnealSteps = 0
    sample_z: SampleZ = False

    def encoder(self) -> GaussianEncoder:
        return GaussianEncoder(
            self.hidden, self.latent, self.normalize, self.dropout, self.precision
        )

    def prior(self, params: Params, profiles: Profiles | None) -> Gaussian:
        """p(z) for each row."""
        return prior_of(params, profiles)

    def loss(self, params: Params, batch: Batch, key: Array, step: Array) -> Terms:
        return self.reconstruct(params, batch, key, step).terms

    def reconstruct(
        self, params: Params, block: Block, key: Array, step: Array, likes: Nonzeros | None = None
    ) -> Reconstruction:
        """Encodes the block, and scores a sample's logits against `likes` or else the block."""
        dropout_key, sample_key = jax.random.split(key)
        posterior = apply(self.encoder(), params["encoder"], block.nonzeros, dropout_key)
        z = sample_gaussian(sample_key, *posterior)
        logits, prior = self.decode(params, z), self.prior(params, block.side)
        nll, targets = self.likelihood_of(logits, likes or block.nonzeros)
        beta = self._beta(block, step)
        loss = losses.negative_elbo(
            logits, targets, *posterior, *prior, kl_weight=beta, likelihood=nll
        )
        kl = jax.lax.stop_gradient(beta * losses.gaussian_kl(*posterior, *prior))
        terms = {"nll": (loss - kl).mean(where=block.mask), "kl": kl.mean(where=block.mask)}
        return Reconstruction(terms, z, logits)

    def encode(self, state: State, query: Query, key: Array) -> Gaussian:
        return Gaussian(*apply(self.encoder(), state["encoder"], query.history))

    def code(self, state: State, query: Query, key: Array) -> Array:
        posterior = self.encode(state, query, key)
        if not self.sample_z:
            return posterior.mean
        return jax.vmap(sample_gaussian)(row_keys(key, query.history), *posterior)

    def _beta(self, block: Block, step: Array) -> Array:
        rising = step / jnp.maximum(self.kl_anneal_steps, 1)
        beta = self.kl_weight * jnp.where(step < self.kl_anneal_steps, rising, 1)
        if not self.kl_by_length:
            return beta
        return beta * block.lengths / (block.lengths.mean(where=block.mask) + 1e-12)
