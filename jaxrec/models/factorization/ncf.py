"""NeuMF, from He et al. (2017), Neural Collaborative Filtering, without pretraining.

A user's and an item's vector each have two parts: one for a weighted dot product, and one that a
tower of ReLU layers reads. The two results add up to a logit.
"""

from typing import Annotated, ClassVar

import jax
import jax.numpy as jnp
from flax import linen as nn
from jax import Array

from jaxrec.base.config import Range, Space, option
from jaxrec.base.items import ALL, Candidates, Items
from jaxrec.base.model import Params, TrainingData
from jaxrec.base.scores import Products, Scanned, Scores
from jaxrec.blocks import Block
from jaxrec.errors import InputError
from jaxrec.models.factorization.user_vectors import SampledPairs, small_vectors
from jaxrec.models.parts import apply


class _Tower(nn.Module):
    hidden: tuple[int, ...]

    @nn.compact
    def __call__(self, users: Array, items: Array) -> Array:
        # One layer on the joined vectors, split in two so that it runs before they broadcast.
        first, *rest = self.hidden
        x = nn.Dense(first)(users) + nn.Dense(first, use_bias=False)(items)
        for width in (*rest, 1):
            x = nn.Dense(width)(nn.relu(x))
        return x[..., 0]


class Ncf(SampledPairs):
    """Matrix factorisation plus a small network on each pair of vectors."""

    search_space: ClassVar[Space] = {
        "latent": [64, 128, 256],
        "regularization": Range(0.5, 4),
        "learning_rate": Range(3e-3, 2e-2),
    }

    latent: int = 128
    learning_rate: float = 0.01
    regularization: float = 1.5
    validation_users: int = 1500
    hidden: Annotated[
        tuple[int, ...],
        option("widths of the tower's layers; its vectors match the first", least=1),
    ] = (16, 8)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.hidden:
            raise InputError("ncf needs at least one width in hidden.")

    def init(self, key: Array, data: TrainingData) -> Params:
        key, tower_key = jax.random.split(key)
        tower = _Tower(self.hidden).init(tower_key, *jnp.zeros((2, self.hidden[0])))["params"]
        vectors = small_vectors(key, data, self.latent + self.hidden[0])
        return vectors | {"tower": tower, "weights": jnp.ones(self.latent)}

    def predict(self, params: Params, vectors: Array, users: Block) -> Scores:
        products = self._products(params, vectors)

        def scores(items: Items) -> Array:
            some = items(params["items"][:, self.latent :], 0)
            if isinstance(items, Candidates):
                return products(items) + self._tower(params, vectors[:, None], some)
            # A user at a time, as a layer of the tower holds several numbers for each score.
            return products(items) + jax.lax.map(
                lambda own: self._tower(params, own, some), vectors
            )

        return Scanned(scores)  # The tower can lift any item, so no part finds the best.

    def data_loss(self, params: Params, vectors: Array, users: Block, key: Array) -> Array:
        items, counts = self.pairs(key, users)
        rows = users.nonzeros.rows[:, None]
        user_parts, item_parts = (part[:, self.latent :] for part in (vectors, params["items"]))
        logits = self._products(params, vectors)(ALL)[rows, items]
        logits += self._tower(params, user_parts[rows], item_parts[items])
        return self.logistic_loss(logits, counts, users)

    def _products(self, params: Params, vectors: Array) -> Scores:
        # The weights are normalised, or they would grow to undo the penalty on the vectors.
        weights = params["weights"] * jax.lax.rsqrt(jnp.mean(params["weights"] ** 2))
        return Products(jnp.pad(weights, (0, self.hidden[0])) * vectors, params["items"])

    def _tower(self, params: Params, users: Array, items: Array) -> Array:
        width = self.hidden[0]
        return apply(_Tower(self.hidden), params["tower"], users[..., -width:], items[..., -width:])
