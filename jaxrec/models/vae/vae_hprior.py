"""VAE-HPrior, from Karamanolakis et al. (2018), extended to read a user's words when ranking.

    loss = - E_q[log p(x_u | z)] + beta KL(q(z | x_u) || N(t_u, S_u))      (equation 9)

    t_u, S_u   the user's profile, made as text_features says
    beta       kl_weight

In the paper the prior is fixed and appears only in the loss. Our additions are `learn_prior`, and
`read_text`, with which the decoder also learns to rebuild a user's likes from a sample of their
prior, so that words alone give a code.
"""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrec.base.config import option
from jaxrec.base.model import (
    FOR_TRAINING,
    BeforeUpdate,
    Cost,
    Gaussian,
    Params,
    State,
    TrainingData,
)
from jaxrec.base.query import Query
from jaxrec.blocks import Block, Nonzeros
from jaxrec.data.interactions import Interactions, binary_matrix
from jaxrec.errors import InputError
from jaxrec.models.parts import apply
from jaxrec.models.text_options import NeededFeatures
from jaxrec.models.vae.autoencoder import USUAL_HIDDEN
from jaxrec.models.vae.block_priors import describer
from jaxrec.models.vae.feature_priors import init_prior
from jaxrec.models.vae.item_priors import ItemPriorOptions, has_telling_table
from jaxrec.models.vae.mult_dae import MultDae
from jaxrec.models.vae.mult_vae import MultVae
from jaxrec.models.vae.options import HPRIOR_NETWORK
from jaxrec.models.vae.priors import covariance_of
from jaxrec.models.vae.sampled_steps import rows_of, sized_with_item_priors
from jaxrec.networks import GaussianEncoder
from jaxrec.side import SideFeatures
from jaxrec.text.profiles import Profiles
from jaxrec.text.reader import group
from jaxrec.training.run import Run
from jaxrec.training.tables import Tables
from jaxrec.training.trainable import Terms

# A fresh share of a user's reviews in each step keeps the learned prior from memorising them.
_REVIEWS_SHOWN = 0.7


class DenoisingBatch(NamedTuple):
    """What the model is shown of a block of users, and all their likes, which it must rebuild."""

    shown: Block
    likes: Nonzeros
    deviations: Array | None = None
    """For a full covariance, as `TextReader.deviations` gives them."""


class VaeHPrior(ItemPriorOptions, MultVae):
    """Mult-VAE with a prior for each user, from their reviews or a user table."""

    paper: ClassVar[Mapping[str, Any]] = HPRIOR_NETWORK | {
        "text_features": "word2vec",
        "learn_prior": False,
        "read_text": False,
    }
    reads_tables = True

    hidden = ()
    learning_rate: float = 3e-3
    averaging: Annotated[
        float | None,
        option(
            "decay of the weights' running average; None is 0.98 with an item table, else 0",
            least=0,
            below=1,
        ),
    ] = None  # type: ignore[assignment]
    text_features: NeededFeatures = "tfidf"
    learn_prior: Annotated[bool, option("learn the map from text features to the prior")] = True
    read_text: Annotated[bool, option("rank from the text too, not only train with it")] = True
    prior_weight: Annotated[
        float,
        option("with read_text, weight of the loss decoded from the prior", least=0, static=False),
    ] = 0.5
    text_pull: Annotated[
        float,
        option(
            "with read_text, how far words move the code that items give", least=0, static=False
        ),
    ] = 0.25
    cut_share: Annotated[
        float,
        option(
            "with read_text, share of histories cut short in a step", least=0, below=1, static=False
        ),
    ] = 0.3
    full_covariance: Annotated[
        bool, option("the prior has the full covariance of a user's reviews, as in equation 8")
    ] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        is_plain = not (self.learn_prior or self.read_text or self.text_features == "lda")
        if self.full_covariance and not is_plain:
            raise InputError(
                "full_covariance is for the paper's prior from word vectors. Add preset=paper."
            )

    @property
    def reads_text(self) -> bool:
        return self.read_text

    def side_features(self, data: Interactions, given: SideFeatures) -> SideFeatures:
        if data.texts is None and not given.users and (data.user_table or data.item_table):
            nothing = np.zeros((data.shape[0], 1), np.float32)
            given = dataclasses.replace(given, users=Profiles(nothing, nothing, nothing[:, 0]))
        return super().side_features(data, given)

    def sized(self, data: TrainingData) -> Self:
        if not has_telling_table(data):
            return super().sized(data)
        # Item priors soon learn the old items by heart, and an average ranks new ones for longer.
        model = self.replace(averaging=0.98) if self.averaging is None else self
        return sized_with_item_priors(model, data.likes, USUAL_HIDDEN)

    def init(self, key: Array, data: TrainingData) -> Params:
        by_table = init_prior(jax.random.fold_in(key, 1), data.side.user_attributes, self.latent)
        if not self.learn_prior:
            return self.with_item_prior(
                super().init(key, data) | by_table, key, data, self.content_width
            )
        assert data.side.users
        own_key, prior_key = jax.random.split(key)
        inputs = _prior_inputs(data.side.users.take(slice(1)))
        prior = self._prior_network().init(prior_key, inputs)["params"]
        params = self.init_for_rows(own_key, data.likes, None) | {"prior": prior} | by_table
        return self.with_item_prior(params, key, data, self.content_width)

    def batches(self, data: TrainingData, rng: np.random.Generator) -> Iterator[DenoisingBatch]:
        for block in map(describer(data), super().batches(data, rng)):
            shown = self._cut(block, data, rng) if self.read_text else block
            deviations = _deviations(data, block.numbers) if self.full_covariance else None
            yield DenoisingBatch(shown, block.nonzeros, deviations)

    def table_rows(self, batch: DenoisingBatch) -> Tables:
        return rows_of(batch.shown.nonzeros, batch.likes)

    def loss(self, params: Params, batch: DenoisingBatch, key: Array, step: Array) -> Terms:
        """Equation 9, and with `read_text` the likelihood of a sample of the prior."""
        key, prior_key = jax.random.split(key)
        shown, likes, deviations = batch
        covariance = None if deviations is None else covariance_of(deviations, params["axes"])
        terms = self.reconstruct(params, shown, key, step, likes, covariance).terms
        if not self.read_text:
            return terms
        nll = self.prior_nll(params, shown, likes, prior_key)
        return terms | {"prior_nll": self.prior_weight * nll}

    def prior(self, params: Params, profiles: Profiles | None) -> Gaussian:
        if not (self.learn_prior and profiles):
            return super().prior(params, profiles)
        moments = apply(self._prior_network(), params["prior"], _prior_inputs(profiles))
        return Gaussian(*(jnp.where(profiles.reviews[:, None] > 0, m, 0) for m in moments))

    def export(self, params: Params, data: TrainingData) -> State:
        assert data.side.users
        state = super().export(params, data)
        if self.item_reviews:
            state = state | {FOR_TRAINING: {"item_reviews": data.side.item_reviews}}
        return state | {"usual_prior": _usual_prior(self, params, data.side.users)}

    def update(self, earlier: BeforeUpdate, data: TrainingData, run: Run) -> State:
        """A folder keeps no review, so the items' profiles stay those of the fit."""
        if self.item_reviews:
            kept = earlier.state[FOR_TRAINING]["item_reviews"]
            means = np.pad(kept, [(0, data.shape[1] - len(kept)), (0, 0)])
            data = data._replace(side=dataclasses.replace(data.side, item_reviews=means))
        return super().update(earlier, data, run)

    def encode(self, state: State, query: Query, key: Array) -> Gaussian:
        """The items' code, moved by what sets the user's prior apart from the usual one.

        A product of the two Gaussians ranks worse: reviews mostly repeat what their items say, and
        the product counts that twice.
        """
        by_items = super().encode(state, query, key)
        if not self.read_text:
            return by_items
        usual, prior = state["usual_prior"], self.prior(state, query.features)
        by_text = jnp.where(query.has_words[:, None], prior.mean, usual)
        by_table = query.has_attributes & ~query.has_words & ("feature_prior" in state)
        has_items = ((query.lengths > 0) | by_table)[:, None]
        return Gaussian(
            jnp.where(has_items, by_items.mean + self.text_pull * (by_text - usual), by_text),
            jnp.where(has_items, by_items.log_var, prior.log_var),
        )

    def cost(self, data: TrainingData) -> Cost:
        if data.side.users:
            return super().cost(data)
        # It has no shape until its features are made. Mult-DAE's is much the same.
        texts, cost = data.interactions.texts, MultDae().cost(data)
        letters = 0 if texts is None else sum(map(len, texts))
        return cost._replace(host_work=6e4 * letters, setup_seconds=cost.setup_seconds + 2)

    def _prior_network(self) -> GaussianEncoder:
        return GaussianEncoder((), self.latent, normalize=False)

    def _cut(self, block: Block, training: TrainingData, rng: np.random.Generator) -> Block:
        """Shows only a few pairs of some users, as new users have only a few."""
        data, side = training.interactions, training.side
        size, users = len(block.mask), block.numbers
        starts = np.searchsorted(data.users, users)
        lengths = (np.searchsorted(data.users, users, "right") - starts) * np.asarray(block.mask)
        rows = np.repeat(np.arange(size), lengths)
        places = np.arange(len(rows)) - (np.cumsum(lengths) - lengths)[rows]
        pairs = (starts[rows] + places)[np.lexsort((rng.random(len(rows)), rows))]
        # A cut length is log-uniform, so that the shortest histories are the commonest.
        quotas = np.where(rng.random(size) < self.cut_share, lengths ** rng.random(size), lengths)

        liked = (places < np.round(quotas)[rows]) & data.liked[pairs]
        likes = binary_matrix(rows[liked], data.items[pairs[liked]], block.nonzeros.shape)
        fewer = Nonzeros.on_host(likes, size, len(block.nonzeros.values))
        block = block._replace(nonzeros=dataclasses.replace(block.nonzeros, **vars(fewer)))
        # Inferring topics in every step would take longer than the step.
        if not (side.reader and side.reviews) or self.text_features == "lda":
            return block
        read = (places < np.round(_REVIEWS_SHOWN * quotas)[rows]) & side.reviews.usable[pairs]
        groups = binary_matrix(rows[read], pairs[read], (size, len(data)))
        return block._replace(side=side.reader.profiles(side.reviews, groups))


def _deviations(data: TrainingData, users: Array) -> Any:
    reader, reviews, pairs = data.side.reader, data.side.reviews, data.interactions
    if not (reader and reviews):
        raise InputError("full_covariance needs the users' reviews, and not user_priors.")
    by_user = pairs.derived(("by user", reader), lambda: group(reviews, pairs.users, data.shape[0]))
    return reader.deviations(reviews, by_user[np.asarray(users)])


def _prior_inputs(profiles: Profiles) -> Array:
    """The mean's direction, as a few words lie further out than many reviews, and its support."""
    length = jnp.maximum(jnp.linalg.norm(profiles.mean, axis=1, keepdims=True), 1e-6)
    support = jnp.stack([jnp.log1p(profiles.reviews), profiles.log_var.mean(axis=1)], axis=1)
    # The factors set how fast each part is learned, beside the encoder's unit-length input.
    return jnp.concatenate([3 * profiles.mean / length, support / 4], axis=1)


@jax.jit
def _usual_prior(model: VaeHPrior, params: Params, users: Profiles) -> Array:
    writes = users.reviews[:, None] > 0
    return jnp.sum(model.prior(params, users).mean, axis=0, where=writes) / writes.sum().clip(1)
