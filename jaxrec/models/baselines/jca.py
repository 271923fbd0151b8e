"""JCA, from Zhu, Wang and Caverlee (2019), Improving Top-K Recommendation via Joint Collaborative
Autoencoders.

A user and an item autoencoder, of one sigmoid layer each, are averaged and trained by the hinge
alone. Outputs are therefore computed only where a block of users crosses a block of items.
"""

from typing import Annotated, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import sparse

from jaxrec.base.config import Range, Space, option
from jaxrec.base.model import Params, State, TrainingData
from jaxrec.base.query import Query
from jaxrec.blocks import Block, JointBlock, item_blocks
from jaxrec.models.joint import JointModel, block_hinge
from jaxrec.models.parts import log_odds, squared_weights
from jaxrec.training.trainable import Terms


class Jca(JointModel):
    """A user and an item autoencoder, averaged, with a hinge as their only loss."""

    search_space: ClassVar[Space] = {
        "regularization": Range(0.005, 0.1),
        "learning_rate": Range(1e-3, 5e-3),
    }

    batch_size: int = 1500
    item_batch_size: int = 1500
    learning_rate: float = 0.003
    latent: Annotated[int, option("width of each hidden layer", least=1)] = 160
    regularization: Annotated[
        float, option("weight of the squared weights", least=0, static=False)
    ] = 0.02
    margin: Annotated[float, option("the hinge's margin", above=0, static=False)] = 0.15
    negatives: Annotated[int, option("items sampled against each like", least=1)] = 4

    def init(self, key: Array, data: TrainingData) -> Params:
        user_key, item_key = jax.random.split(key)
        odds = log_odds(data.likes)
        # The hinge asks only for an order, so popularity starts where the sigmoid is steep.
        popularity = {"bias": jnp.asarray((odds - odds.mean()) / 2)}
        return {
            "user": self._init_for_rows(user_key, data.likes) | popularity,
            "item": self._init_for_rows(item_key, data.likes.T),
            "item_gains": jnp.ones(data.shape[1]),
        }

    def loss(self, params: Params, batch: JointBlock, key: Array, step: Array) -> Terms:
        """An estimate of the loss on the whole matrix, over the number of users."""
        users, items = batch
        by_user = _logits(params["user"], _encode(params["user"], users), items.numbers)
        by_item = _logits(params["item"], _item_codes(params, items), users.numbers)

        def predict(rows: Array, columns: Array) -> Array:
            return _average(by_user[rows, columns], by_item[columns, rows])

        hinge = block_hinge(key, batch, predict, self.margin, self.negatives)
        penalty = self.regularization * squared_weights(params) / items.nonzeros.shape[1]
        return {"hinge": hinge, "penalty": penalty}

    def cells_per_step(self, data: TrainingData) -> int:
        rows, columns = self.block_shape(data.likes)
        return 2 * rows * columns

    def usual_interval(self, data: TrainingData) -> int:
        # The hinge learns only from pairs in the wrong order, so gains come slowly.
        return max(40, self.steps_per_epoch(data))

    def export(self, params: Params, data: TrainingData) -> State:
        likes = data.likes
        blocks = item_blocks(likes, self.block_shape(likes)[1])
        codes = np.concatenate([_item_codes(params, block) for block in blocks])[: likes.shape[1]]
        item = {name: params["item"][name] for name in ("output", "bias")}
        return {"user": params["user"], "item": item, "item_codes": jnp.asarray(codes)}

    def score(self, state: State, query: Query, key: Array) -> Array:
        """The item side has no output for a new user, who gets that of the average user."""
        by_user = _logits(state["user"], _encode(state["user"], query.block), slice(None))
        by_item = _logits(state["item"], state["item_codes"], query.user).T
        usual = jax.tree.map(lambda leaf: leaf.mean(axis=0, keepdims=True), state["item"])
        by_usual = _logits(usual, state["item_codes"], slice(None)).T
        return _average(by_user, jnp.where(query.user[:, None] >= 0, by_item, by_usual))

    def _init_for_rows(self, key: Array, rows: sparse.csr_array) -> Params:
        first, second = 0.03 * jax.random.normal(key, (2, rows.shape[1], self.latent))
        biases = {"input_bias": jnp.zeros(self.latent), "bias": jnp.zeros(rows.shape[1])}
        return {"input": first, "output": second} | biases


def _encode(side: Params, rows: Block, gains: Array | float = 1.0) -> Array:
    # Centring changes only what the output bias means, and stops every weight from acting as one.
    return jax.nn.sigmoid(gains * (rows.nonzeros @ side["input"] + side["input_bias"])) - 0.5


@jax.jit
def _item_codes(params: Params, items: Block) -> Array:
    return _encode(params["item"], items, params["item_gains"][items.numbers, None])


def _logits(side: Params, codes: Array, columns: Array | slice) -> Array:
    return codes @ side["output"][columns].T + side["bias"][columns]


def _average(by_user: Array, by_item: Array) -> Array:
    return (jax.nn.sigmoid(by_user) + jax.nn.sigmoid(by_item)) / 2
