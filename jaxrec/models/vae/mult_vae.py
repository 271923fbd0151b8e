"""Mult-VAE, from Liang et al. (2018), Variational Autoencoders for Collaborative Filtering.

    loss = - E_q[log p(x | z)] + beta KL(q(z | x) || p(z))

    beta   kl_weight, reached after kl_anneal_steps
    K      latent

`kl_by_length`, `popularity_bias` and `sampled_items` are our additions.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import sparse

from jaxrec import losses
from jaxrec.base.config import Range, Space
from jaxrec.base.model import Gaussian, Params, State, TrainingData
from jaxrec.base.query import Query
from jaxrec.blocks import Block, Nonzeros
from jaxrec.models.parts import apply, row_keys
from jaxrec.models.vae.autoencoder import USUAL_HIDDEN, Autoencoder
from jaxrec.models.vae.block_priors import prior_part
from jaxrec.models.vae.feature_priors import from_prior_to, shifted
from jaxrec.models.vae.item_priors import ITEM_PRIOR, init_item_prior, item_vectors_of
from jaxrec.models.vae.options import KlAnnealSteps, KlByLength, KlWeight, SampledItems, SampleZ
from jaxrec.models.vae.priors import prior_of
from jaxrec.models.vae.sampled_steps import (
    OUTPUT,
    TABLES,
    rate_factor,
    rows_of,
    sampled_cells,
    sized_vae,
)
from jaxrec.networks import GaussianEncoder, sample_gaussian
from jaxrec.text.profiles import Profiles
from jaxrec.training.sampled import ColumnSampler
from jaxrec.training.tables import Tables, joined, separated
from jaxrec.training.trainable import Batch, Terms

_PRIOR_WEIGHT = 0.5


class Reconstruction(NamedTuple):
    terms: Terms
    """`nll` and the weighted `kl`, which add up to the mean negative ELBO; and any `prior_nll`."""
    z: Array
    logits: Array
    """As in `Decoded`."""


class MultVae(Autoencoder):
    """A variational autoencoder over users, with a multinomial likelihood."""

    paper: ClassVar[Mapping[str, Any]] = {
        "hidden": 600,
        "latent": 200,
        "kl_anneal_steps": 40_000,
        "popularity_bias": False,
        "sampled_items": 0,
    }
    search_space: ClassVar[Space] = {
        "kl_weight": Range(0.01, 1),
        "learning_rate": Range(1e-3, 5e-3),
        "dropout": [0.3, 0.5, 0.7],
        "hidden": [(), (400,), None],
    }

    kl_weight: KlWeight = 0.2
    kl_by_length: KlByLength = False
    kl_anneal_steps: KlAnnealSteps = 0
    sample_z: SampleZ = False
    sampled_items: SampledItems = None

    def sized(self, data: TrainingData) -> Self:
        most = 4096 if self.hidden else 8192  # A narrow output layer can afford a larger sample.
        return sized_vae(self, data.likes, USUAL_HIDDEN, fewest_cells=1e8, most=most)

    @property
    def tables(self) -> tuple[str, ...]:
        return TABLES if self.sampled_items else ()

    def table_rows(self, batch: Batch) -> Tables:
        return rows_of(batch.nonzeros, batch.nonzeros)

    def table_rate(self, path: str) -> float:
        return super().table_rate(path) * rate_factor(path, not self.hidden)

    def cells_per_step(self, data: TrainingData) -> int:
        return sampled_cells(super().cells_per_step(data), self.sampled_items, data.likes)

    def init_for_rows(self, key: Array, rows: sparse.csr_array, side: Profiles | None) -> Params:
        return self.transposed(super().init_for_rows(key, rows, side))

    def with_item_prior(
        self, params: Params, key: Array, data: TrainingData, content_width: int, weight: float = 1
    ) -> Params:
        """With a prior on each item's weights in the decoder, if the items have features."""
        width, bias = (*self.layers, self.latent)[0], params["decoder"]["output"]["bias"]
        return params | init_item_prior(key, data, width, bias, content_width, weight)

    def export(self, params: Params, data: TrainingData) -> State:
        state = self.transposed(params)
        if ITEM_PRIOR not in params:
            return state
        output = state["decoder"]["output"]
        embeddings, bias, content = item_vectors_of(
            params, data, output["kernel"].T, output["bias"]
        )
        return state | {
            "decoder": state["decoder"] | {"output": {"kernel": embeddings.T, "bias": bias}},
            "embeddings": jnp.hstack([embeddings, content]),
        }

    def restore(self, state: State) -> Params:
        return self.transposed(state)

    def transposed(self, params: Params) -> Params:
        """Transposes the output weights for or after sampled steps, which gather them as rows."""
        if not self.sampled_items:
            return params
        rest, tables = separated(params, [OUTPUT])
        return joined(rest, {OUTPUT: tables[OUTPUT].T})

    def batches(self, data: TrainingData, rng: np.random.Generator) -> Iterator[Batch]:
        return map(self.sampler(data.likes, rng), super().batches(data, rng))

    def sampler(self, rows: sparse.csr_array, rng: np.random.Generator) -> Callable[[Block], Block]:
        """What gives each block of `rows` its sample of columns, if steps are sampled."""
        if not self.sampled_items:
            return lambda block: block
        columns = ColumnSampler.of(rows.sum(axis=0), self.sampled_items, rng)
        return lambda block: block._replace(nonzeros=columns.beside(block.nonzeros))

    def encoder(self) -> GaussianEncoder:
        return GaussianEncoder(
            self.layers, self.latent, self.normalize, self.dropout, self.precision
        )

    def prior(self, params: Params, profiles: Profiles | None) -> Gaussian:
        """p(z) for each row."""
        return prior_of(params, profiles)

    def loss(self, params: Params, batch: Batch, key: Array, step: Array) -> Terms:
        return self.reconstruct(params, batch, key, step).terms

    def reconstruct(
        self,
        params: Params,
        block: Block,
        key: Array,
        step: Array,
        likes: Nonzeros | None = None,
        covariance: Array | None = None,
    ) -> Reconstruction:
        """Encodes the block, and scores a sample's logits against `likes` or else the block.

        `covariance`, `[rows, latent, latent]`, takes the place of the prior's diagonal one.
        """
        dropout_key, sample_key = jax.random.split(key)
        posterior = apply(self.encoder(), params["encoder"], block.nonzeros, dropout_key)
        z = sample_gaussian(sample_key, *posterior)
        likes, beta = likes or block.nonzeros, self._beta(block, step)
        added, terms = None, Terms()
        if ITEM_PRIOR in params and block.described:
            item_key = jax.random.fold_in(key, 2)
            added, terms = prior_part(params, block, likes, self.features(params, z), item_key)
        logits, targets, nll = self.decoded(params, z, likes, added)
        prior = shifted(self.prior(params, block.side), params, block.attributes)
        loss = losses.negative_elbo(
            logits, targets, *posterior, *prior, kl_weight=beta, likelihood=nll
        )
        kl = jax.lax.stop_gradient(beta * losses.gaussian_kl(*posterior, *prior))
        terms |= {"nll": (loss - kl).mean(where=block.mask), "kl": kl.mean(where=block.mask)}
        if covariance is not None:
            full = beta * losses.full_gaussian_kl(*posterior, prior.mean, covariance)
            diagonal = beta * losses.gaussian_kl(*posterior, *prior)
            terms["kl"] += (full - diagonal).mean(where=block.mask)
        if block.attributes is not None:
            prior_key = jax.random.fold_in(key, 1)
            terms["prior_nll"] = _PRIOR_WEIGHT * self.prior_nll(params, block, likes, prior_key)
        return Reconstruction(terms, z, logits)

    def prior_nll(self, params: Params, block: Block, likes: Nonzeros, key: Array) -> Array:
        """How badly a sample of each row's prior rebuilds its likes."""
        prior = shifted(self.prior(params, block.side), params, block.attributes)
        nll = self.decoded(params, sample_gaussian(key, *prior), likes).nll
        # That a row has no like yet says nothing of rows with such features.
        return jnp.mean(nll * (likes.sum_rows(likes.values) > 0), where=block.mask)

    def encode(self, state: State, query: Query, key: Array) -> Gaussian:
        posterior = Gaussian(*apply(self.encoder(), state["encoder"], query.history))
        return from_prior_to(posterior, state, query)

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
