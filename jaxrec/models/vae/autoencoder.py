"""The parts that the autoencoder models share."""

import dataclasses
from typing import Annotated, ClassVar, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import sparse

from jaxrec import losses
from jaxrec.base.model import State
from jaxrec.blocks import Block, Nonzeros
from jaxrec.models.parts import apply, log_odds, row_keys
from jaxrec.models.vae.likelihoods import Likelihood, likelihood
from jaxrec.models.vae.priors import Gaussian, latent_axes, to_latent
from jaxrec.networks import Decoder, Encoder, GaussianEncoder, sample_gaussian
from jaxrec.options import Range, Space, option
from jaxrec.text.profiles import Profiles
from jaxrec.training.batching import UserBatches
from jaxrec.training.trainable import Params, TrainingData


@dataclasses.dataclass(frozen=True)
class Autoencoder(UserBatches):
    """Rebuilds the rows of a matrix from a narrow code. The loss is left to subclasses."""

    hidden: Annotated[
        tuple[int, ...], option("widths of the encoder's layers; the decoder mirrors them", least=1)
    ] = (600,)
    latent: Annotated[int, option("width of the code", least=1)] = 200
    dropout: Annotated[float, option("share of the input dropped", least=0, below=1)] = 0.5
    normalize: Annotated[bool, option("scale each input row to unit length")] = True
    likelihood: Annotated[Likelihood, option("multinomial or logistic")] = "multinomial"
    popularity_bias: Annotated[bool, option("start the output bias at popularity, not zero")] = True
    precision: Annotated[
        Literal["float32", "bfloat16"], option("of the matrix products: float32 or bfloat16")
    ] = "float32"

    def encoder(self) -> Encoder:
        return Encoder(self.hidden, self.latent, self.normalize, self.dropout, self.precision)

    def decoder(self, width: int) -> Decoder:
        return Decoder(self.hidden[::-1], width, dtype=self.precision)

    def init(self, key: Array, examples: TrainingData) -> Params:
        return self.init_for_rows(key, examples.likes, examples.side.users)

    def init_for_rows(self, key: Array, rows: sparse.csr_array, side: Profiles | None) -> Params:
        bias = log_odds(rows)
        if self.likelihood == "multinomial":
            bias = -np.logaddexp(0, -bias)  # The log of the frequency.
        params = _init(self, key, (bias * self.popularity_bias).astype(np.float32))
        return params | {"axes": latent_axes(side, self.latent)} if side else params

    def encode(self, params: Params, block: Block, key: Array) -> Array:
        """The code that rows are ranked from."""
        return apply(self.encoder(), params["encoder"], block.nonzeros)

    def decode(self, params: Params, z: Array) -> Array:
        """The logits for codes."""
        width = len(params["decoder"]["output"]["bias"])
        return apply(self.decoder(width), params["decoder"], z)

    def score(self, state: State, queries: Block, key: Array) -> Array:
        logits = self.decode(state, self.encode(state, queries, key))
        return self.probability(logits, self.offset(logits, queries)[:, None])

    def offset(self, logits: Array, rows: Block) -> Array:
        """What `probability` adds to each row of `logits`."""
        if self.likelihood == "logistic":
            return jnp.zeros(len(logits))
        draws = jnp.maximum(rows.lengths, 1)
        return jnp.log(draws) - jax.nn.logsumexp(logits, axis=-1)

    def probability(self, logits: Array, offset: Array) -> Array:
        """The chance that an entry is a like, between 0 and 1 under either likelihood.

        A multinomial row of n likes gives an item the odds n softmax(logits).
        """
        return jax.nn.sigmoid(logits + offset)

    def nll(self, logits: Array, likes: Nonzeros) -> Array:
        nll, targets = likelihood(self.likelihood, logits, likes)
        return nll(logits, targets)


class Reconstruction(NamedTuple):
    loss: Array
    """The mean negative ELBO of a block's rows."""
    z: Array
    logits: Array


@dataclasses.dataclass(frozen=True)
class VariationalAutoencoder(Autoencoder):
    """An autoencoder whose code is a Gaussian, trained by the ELBO."""

    search_space: ClassVar[Space] = {
        "kl_weight": Range(0.01, 1),
        "learning_rate": Range(1e-3, 5e-3),
        "dropout": [0.3, 0.5, 0.7],
        "hidden": [(), (400,), (600,)],
    }

    kl_weight: Annotated[float, option("weight of the KL term", least=0)] = 0.2
    kl_by_length: Annotated[
        bool, option("scale it by a row's likes over the batch's mean, as RecVAE does")
    ] = False
    kl_anneal_steps: Annotated[
        int, option("steps over which that weight rises from zero", least=0)
    ] = 0
    sample_z: Annotated[bool, option("rank from a sample of the code, not its mean")] = False

    def encoder(self) -> GaussianEncoder:
        return GaussianEncoder(
            self.hidden, self.latent, self.normalize, self.dropout, self.precision
        )

    def prior(self, params: Params, profiles: Profiles | None) -> Gaussian:
        """p(z) for each row: its profile, or the standard normal if there are no profiles."""
        if profiles is None:
            return Gaussian(jnp.zeros(()), jnp.zeros(()))
        return to_latent(profiles, params["axes"])

    def encode(self, params: Params, block: Block, key: Array) -> Array:
        mean, log_var = apply(self.encoder(), params["encoder"], block.nonzeros)
        if not self.sample_z:
            return mean
        return jax.vmap(sample_gaussian)(row_keys(key, block), mean, log_var)

    def reconstruct(
        self, params: Params, block: Block, key: Array, step: Array, likes: Nonzeros | None = None
    ) -> Reconstruction:
        """Encodes the block, and scores a sample's logits against `likes` or else the block."""
        dropout_key, sample_key = jax.random.split(key)
        posterior = apply(self.encoder(), params["encoder"], block.nonzeros, dropout_key)
        z = sample_gaussian(sample_key, *posterior)
        logits = self.decode(params, z)
        ramp = jnp.minimum(step / self.kl_anneal_steps, 1) if self.kl_anneal_steps else 1
        if self.kl_by_length:
            ramp *= block.lengths / (block.lengths.mean(where=block.mask) + 1e-12)
        nll, targets = likelihood(self.likelihood, logits, likes or block.nonzeros)
        loss = losses.negative_elbo(
            logits,
            targets,
            *posterior,
            *self.prior(params, block.side),
            kl_weight=ramp * self.kl_weight,
            likelihood=nll,
        )
        return Reconstruction(loss.mean(where=block.mask), z, logits)


@jax.jit(static_argnames="model")
def _init(model: Autoencoder, key: Array, bias: Array) -> Params:
    encoder_key, decoder_key = jax.random.split(key)
    encoder = model.encoder().init(encoder_key, jnp.zeros(len(bias)))["params"]
    decoder = model.decoder(len(bias)).init(decoder_key, jnp.zeros(model.latent))["params"]
    decoder["output"]["bias"] = bias
    return {"encoder": encoder, "decoder": decoder}
