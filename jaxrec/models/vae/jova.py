"""JoVA, from Askari, Szlichta and Salehi-Abari (2020), Joint Variational Autoencoders.

A user VAE rebuilds the rows of the matrix R, and an item VAE its columns.

    loss = - ELBO_user(R) - ELBO_item(R^T)                 (equation 6)
    R^   = s R^_user + (1 - s) R^_item                     (equation 5, where s is 1/2)

    alpha  kl_weight
    d      latent
    s      user_share, our addition, as are averaging, kl_by_length and priors from text
"""

from typing import Annotated, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrec.base.config import Space, option
from jaxrec.base.model import Gaussian, State, TrainingData
from jaxrec.base.query import Query
from jaxrec.blocks import Block, JointBlock, item_blocks
from jaxrec.models.joint import JointModel
from jaxrec.models.parts import apply
from jaxrec.models.text_options import TextOptions
from jaxrec.models.vae.mult_vae import MultVae
from jaxrec.models.vae.options import (
    Dropout,
    Hidden,
    KlAnnealSteps,
    KlByLength,
    KlWeight,
    Latent,
    Likelihood,
    Normalize,
    PopularityBias,
    Precision,
    SampleZ,
)
from jaxrec.networks import Decoder
from jaxrec.training.steps import Params, Terms


class Jova(TextOptions, JointModel):
    """A user VAE and an item VAE, trained together and averaged."""

    takes_item_priors = True
    search_space: ClassVar[Space] = {
        **MultVae.search_space,
        "user_share": [0.35, 0.5, 0.65],
        "kl_by_length": [True, False],
    }

    learning_rate: float = 4e-3
    averaging: float = 0.98
    patience: int = 3
    hidden: Hidden = (400,)
    latent: Latent = 128
    dropout: Dropout = 0.5
    normalize: Normalize = True
    likelihood: Likelihood = "logistic"
    popularity_bias: PopularityBias = True
    precision: Precision = "float32"
    kl_weight: KlWeight = 0.2
    kl_by_length: KlByLength = True
    kl_anneal_steps: KlAnnealSteps = 0
    sample_z: SampleZ = False
    user_share: Annotated[
        float,
        option(
            "the user VAE's share of a score; the item VAE has the rest",
            least=0,
            most=1,
            static=False,
        ),
    ] = 0.65

    @property
    def vae(self) -> MultVae:
        """The design of both VAEs. Their weights are `params["user"]` and `params["item"]`."""
        return MultVae.sharing(self)

    def init(self, key: Array, data: TrainingData) -> Params:
        user_key, item_key = jax.random.split(key)
        return {
            "user": self.vae.init_for_rows(user_key, data.likes, data.side.users),
            "item": self.vae.init_for_rows(item_key, data.likes.T, data.side.items),
        }

    def loss(self, params: Params, batch: JointBlock, key: Array, step: Array) -> Terms:
        """An estimate of equation 6 over the number of users, with any ranking terms."""
        user_key, item_key, ranking_key = jax.random.split(key, 3)
        users = self.vae.reconstruct(params["user"], batch.users, user_key, step)
        items = self.vae.reconstruct(params["item"], batch.items, item_key, step)
        items_per_user = users.logits.shape[1] / items.logits.shape[1]
        return {
            **{f"user_{name}": term for name, term in users.terms.items()},
            **{f"item_{name}": items_per_user * term for name, term in items.terms.items()},
            **self.ranking_terms(batch, users.logits, items.logits, ranking_key),
        }

    def ranking_terms(
        self, batch: JointBlock, user_logits: Array, item_logits: Array, key: Array
    ) -> Terms:
        return {}

    def average(self, by_user: Array, by_item: Array) -> Array:
        """Equation 5."""
        return self.user_share * by_user + (1 - self.user_share) * by_item

    def export(self, params: Params, data: TrainingData) -> State:
        """Runs the item VAE up to its last layer, which leaves one dot product for each score."""
        likes = data.likes
        blocks = item_blocks(likes, self.block_shape(likes)[1])
        parts = [_item_features(self.vae, params["item"], block) for block in blocks]
        features, offsets = (
            np.concatenate(part)[: likes.shape[1]] for part in zip(*parts, strict=True)
        )
        item = {"features": jnp.asarray(features), "offsets": jnp.asarray(offsets)}
        return {"user": params["user"], "item": item | params["item"]["decoder"]["output"]}

    def score(self, state: State, query: Query, key: Array) -> Array:
        """The item VAE has no output for a new user, who gets the user VAE's."""
        by_user = self.vae.score(state["user"], query, key)
        item, users = state["item"], query.user
        logits = item["kernel"][:, users].T @ item["features"].T + item["bias"][users, None]
        by_item = self.vae.probability(logits, item["offsets"])
        return jnp.where(users[:, None] >= 0, self.average(by_user, by_item), by_user)

    def encode(self, state: State, query: Query, key: Array) -> Gaussian:
        return self.vae.encode(state["user"], query, key)

    def item_vectors(self, state: State) -> Array:
        return self.vae.item_vectors(state["user"])


@jax.jit
def _item_features(vae: MultVae, params: Params, columns: Block) -> tuple[Array, Array]:
    z = vae.code(params, Query(columns.numbers, columns.nonzeros), jax.random.key(0))
    decoder = vae.decoder(columns.nonzeros.shape[1])
    features = apply(decoder, params["decoder"], z, method=Decoder.features)
    return features, vae.offset(vae.decode(params, z), columns.lengths)
