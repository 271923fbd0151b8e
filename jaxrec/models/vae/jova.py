"""JoVA and JoVA-Hinge, from Askari, Szlichta and Salehi-Abari (2020).

A user VAE rebuilds the rows of the matrix and an item VAE its columns. A step takes a block of
each; the hinge acts on the averaged prediction where the two blocks cross.
"""

import dataclasses
from typing import Annotated, ClassVar, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrec.base.model import State
from jaxrec.blocks import Block, JointBlock, item_blocks
from jaxrec.models.parts import apply
from jaxrec.models.text_options import TextOptions
from jaxrec.models.vae.autoencoder import VariationalAutoencoder
from jaxrec.networks import Decoder
from jaxrec.options import Range, Space, option
from jaxrec.training.batching import JointBatches, block_hinge
from jaxrec.training.trainable import Params, TrainingData


@dataclasses.dataclass(frozen=True)
class Jova(TextOptions, JointBatches, VariationalAutoencoder):
    """A user VAE and an item VAE, trained together and averaged."""

    takes_item_priors = True
    search_space: ClassVar[Space] = {
        **VariationalAutoencoder.search_space,
        "user_share": [0.35, 0.5, 0.65],
        "kl_by_length": [True, False],
    }

    hidden: tuple[int, ...] = (400,)
    latent: int = 128
    learning_rate: float = 4e-3
    averaging: float = 0.98
    patience: int = 3
    kl_by_length: bool = True
    likelihood: Literal["multinomial", "logistic"] = "logistic"
    user_share: Annotated[
        float, option("the user VAE's share of a score; the item VAE has the rest", least=0, most=1)
    ] = 0.65

    def init(self, key: Array, examples: TrainingData) -> Params:
        user_key, item_key = jax.random.split(key)
        return {
            "user": self.init_for_rows(user_key, examples.likes, examples.side.users),
            "item": self.init_for_rows(item_key, examples.likes.T, examples.side.items),
        }

    def loss(self, params: Params, batch: JointBlock, key: Array, step: Array) -> Array:
        """An estimate of equation 6, or 7 with the hinge, over the number of users."""
        user_key, item_key, ranking_key = jax.random.split(key, 3)
        user_loss, _, user_logits = self.reconstruct(params["user"], batch.users, user_key, step)
        item_loss, _, item_logits = self.reconstruct(params["item"], batch.items, item_key, step)
        items_per_user = user_logits.shape[1] / item_logits.shape[1]
        ranking_loss = self.ranking_loss(batch, user_logits, item_logits, ranking_key)
        return user_loss + items_per_user * item_loss + ranking_loss

    def ranking_loss(
        self, batch: JointBlock, user_logits: Array, item_logits: Array, key: Array
    ) -> Array:
        return jnp.zeros(())

    def export(self, params: Params, examples: TrainingData) -> State:
        """Runs the item VAE up to its last layer, which leaves one dot product for each score."""
        likes = examples.likes
        blocks = item_blocks(likes, self.block_shape(likes)[1])
        parts = [_item_features(self, params["item"], block) for block in blocks]
        features, offsets = (
            np.concatenate(part)[: likes.shape[1]] for part in zip(*parts, strict=True)
        )
        item = {"features": jnp.asarray(features), "offsets": jnp.asarray(offsets)}
        return {"user": params["user"], "item": item | params["item"]["decoder"]["output"]}

    def score(self, state: State, queries: Block, key: Array) -> Array:
        """Equation 5. The item VAE has no output for a new user, who gets the user VAE's."""
        by_user = super().score(state["user"], queries, key)
        item, users = state["item"], queries.numbers
        logits = item["kernel"][:, users].T @ item["features"].T + item["bias"][users, None]
        by_item = self.probability(logits, item["offsets"])
        return jnp.where(users[:, None] >= 0, self.blend(by_user, by_item), by_user)

    def blend(self, by_user: Array, by_item: Array) -> Array:
        return self.user_share * by_user + (1 - self.user_share) * by_item


@dataclasses.dataclass(frozen=True)
class JovaHinge(Jova):
    """JoVA with a hinge loss that ranks each like above a sampled negative."""

    search_space: ClassVar[Space] = {**Jova.search_space, "hinge_weight": Range(0.1, 10)}

    hinge_weight: Annotated[float, option("weight of the hinge, the paper's beta", above=0)] = 1.0
    margin: Annotated[float, option("the hinge's margin, the paper's lambda", above=0)] = 0.15

    def ranking_loss(
        self, batch: JointBlock, user_logits: Array, item_logits: Array, key: Array
    ) -> Array:
        user_offsets = self.offset(user_logits, batch.users)
        item_offsets = self.offset(item_logits, batch.items)

        def predict(users: Array, items: Array) -> Array:
            by_user = user_logits[users, batch.items.numbers[items]], user_offsets[users]
            by_item = item_logits[items, batch.users.numbers[users]], item_offsets[items]
            return self.blend(self.probability(*by_user), self.probability(*by_item))

        return self.hinge_weight * block_hinge(key, batch, predict, self.margin)


@jax.jit(static_argnames="model")
def _item_features(model: Jova, params: Params, columns: Block) -> tuple[Array, Array]:
    z = model.encode(params, columns, jax.random.key(0))
    decoder = model.decoder(columns.nonzeros.shape[1])
    features = apply(decoder, params["decoder"], z, method=Decoder.features)
    return features, model.offset(model.decode(params, z), columns)
