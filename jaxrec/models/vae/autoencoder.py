"""What Mult-DAE and Mult-VAE share: the networks, the likelihood and the scores."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import sparse

from jaxrec.base.items import Items
from jaxrec.base.model import Gaussian, Params, State, TrainingData
from jaxrec.base.query import Query
from jaxrec.base.retrievable import Retrievable
from jaxrec.base.scores import Formula, Products, Scores, for_everyone
from jaxrec.blocks import Nonzeros
from jaxrec.models.parts import apply, log_odds
from jaxrec.models.vae import likelihoods
from jaxrec.models.vae.item_priors import ITEM_PRIOR, match_alone, user_profiles
from jaxrec.models.vae.options import (
    Dropout,
    Hidden,
    Latent,
    Likelihood,
    Normalize,
    PopularityBias,
    Precision,
)
from jaxrec.models.vae.priors import latent_axes
from jaxrec.networks import Decoder, Encoder
from jaxrec.text.profiles import Profiles
from jaxrec.training.gradient import GradientModel
from jaxrec.training.sampled import SampledNonzeros

USUAL_HIDDEN = (600,)


class Autoencoder(Retrievable, GradientModel):
    """Rebuilds the rows of a matrix from a narrow code. The loss is left to subclasses."""

    scoring_methods = "score", "decode"

    hidden: Hidden = None
    latent: Latent = 200
    dropout: Dropout = 0.5
    normalize: Normalize = True
    likelihood: Likelihood = "multinomial"
    popularity_bias: PopularityBias = True
    precision: Precision = "float32"

    @property
    def layers(self) -> tuple[int, ...]:
        return USUAL_HIDDEN if self.hidden is None else self.hidden

    def encoder(self) -> Encoder:
        return Encoder(self.layers, self.latent, self.normalize, self.dropout, self.precision)

    def decoder(self, width: int) -> Decoder:
        return Decoder(self.layers[::-1], width, dtype=self.precision)

    def init(self, key: Array, data: TrainingData) -> Params:
        return self.init_for_rows(key, data.likes, data.side.users)

    def init_for_rows(self, key: Array, rows: sparse.csr_array, side: Profiles | None) -> Params:
        bias = log_odds(rows)
        if self.likelihood == "multinomial":
            bias = -np.logaddexp(0, -bias)  # The log of the frequency.
        params = _init(self, key, (bias * self.popularity_bias).astype(np.float32))
        return params | {"axes": latent_axes(side, self.latent)} if side else params

    def encode(self, state: State, query: Query, key: Array) -> Gaussian:
        return Gaussian.point(apply(self.encoder(), state["encoder"], query.history))

    def code(self, state: State, query: Query, key: Array) -> Array:
        """The point that rows are ranked from."""
        return self.encode(state, query, key).mean

    def features(self, params: Params, z: Array) -> Array:
        """The decoder's last hidden layer, from which the logits are linear."""
        return apply(self.decoder(0), params["decoder"], z, method=Decoder.features)

    def decode(self, params: Params, z: Array) -> Array:
        """The logits for codes."""
        width = len(params["decoder"]["output"]["bias"])
        return apply(self.decoder(width), params["decoder"], z)

    def score(self, state: State, query: Query, key: Array) -> Array:
        logits = self.decode(state, self.code(state, query, key))
        if ITEM_PRIOR in state:
            logits += _profiles(state, query) @ _contents(state["embeddings"], state).T
        return self.probability(logits, self.offset(logits, query.lengths)[:, None])

    def item_scorer(self, state: State, query: Query, key: Array) -> Scores:
        logits = self.logits(state, self.features(state, self.code(state, query, key)))
        if ITEM_PRIOR in state:
            users = jnp.hstack([logits.users, _profiles(state, query)])
            logits = Products(users, state["embeddings"], logits.bias, dtype=self.precision)
        log_total = logits.log_total()

        def probabilities(items: Items) -> Array:
            offset = self.offset(log_total(items), query.lengths)
            return self.probability(logits(items), offset[:, None])

        return Formula(probabilities, [logits])

    def content_match(self, state: State, query: Query) -> Scores | None:
        if ITEM_PRIOR not in state:
            return None
        return match_alone(_profiles(state, query), state["embeddings"])

    def logits(self, params: Params, features: Array) -> Products:
        """`decode`, from the decoder's `features` on."""
        output = params["decoder"]["output"]
        bias = for_everyone(output["bias"], len(features))
        return Products(features, output["kernel"], bias, axis=1, dtype=self.precision)

    def item_vectors(self, state: State) -> Array:
        return state["decoder"]["output"]["kernel"].T

    def offset(self, logits: Array, lengths: Array) -> Array:
        """What `probability` adds to each row of `logits`."""
        if self.likelihood == "logistic":
            return jnp.zeros(len(logits))
        draws = jnp.maximum(lengths, 1)
        return jnp.log(draws) - jax.nn.logsumexp(logits, axis=-1)

    def probability(self, logits: Array, offset: Array) -> Array:
        """The chance that an entry is a like, between 0 and 1 under either likelihood.

        A multinomial row of n likes gives an item the odds n softmax(logits).
        """
        return jax.nn.sigmoid(logits + offset)

    def decoded(
        self, params: Params, z: Array, likes: Nonzeros, added: likelihoods.Logits | None = None
    ) -> likelihoods.Decoded:
        """How well codes rebuild `likes`, with anything that is `added` to their logits."""
        if not isinstance(likes, SampledNonzeros):
            whole = self.decode(params, z) + (added.dense(likes) if added else 0)
            return likelihoods.exact(self.likelihood, whole, likes)
        features, output = self.features(params, z), params["decoder"]["output"]
        logits = likelihoods.sampled_logits(features, output, likes, self.precision)
        logits = jax.tree.map(jnp.add, logits, added) if added else logits
        return likelihoods.sampled(self.likelihood, logits, likes)


def _profiles(state: State, query: Query) -> Array:
    contents = _contents(state["embeddings"][query.history.columns], state)
    return user_profiles(state, query.history, contents)


def _contents(embeddings: Array, state: State) -> Array:
    """With item priors, each row is an item's weights in the decoder and then its content."""
    return embeddings[:, len(state["decoder"]["output"]["kernel"]) :]


@jax.jit
def _init(model: Autoencoder, key: Array, bias: Array) -> Params:
    encoder_key, decoder_key = jax.random.split(key)
    encoder = model.encoder().init(encoder_key, jnp.zeros(len(bias)))["params"]
    decoder = model.decoder(len(bias)).init(decoder_key, jnp.zeros(model.latent))["params"]
    decoder["output"]["bias"] = bias
    return {"encoder": encoder, "decoder": decoder}
