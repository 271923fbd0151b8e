"""FAWMF, from Chen et al. (2020), Fast Adaptively Weighted Matrix Factorization.

The chance that a user saw an item is gamma = P Q^T, where P holds each user's membership of some
communities, and Q how exposed each community is to each item. With s = U V^T,

    loss = sum over all pairs of  gamma (s - x)^2 + (1 - gamma) (epsilon - x)^2

Gram matrices give the sum over the gaps, so a step on the whole matrix reads only the likes.
"""

from collections.abc import Iterator
from typing import Annotated, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrec.base.config import Range, Space, option
from jaxrec.base.model import Params, State, TrainingData
from jaxrec.base.scores import Formula, Products, Scores
from jaxrec.blocks import Block, user_blocks
from jaxrec.models.factorization.user_vectors import UserVectors
from jaxrec.models.parts import squared_weights
from jaxrec.training.trainable import Terms

_EPSILON = 1e-5
_LEAST_GAIN = 1e-5
# The memberships' penalty, as a share of the other parameters'.
_MEMBERSHIP_PENALTY = 0.1


class Fawmf(UserVectors):
    """Matrix factorisation that learns how likely each user is to have seen each item."""

    search_space: ClassVar[Space] = {
        "latent": [15, 20, 30],
        "regularization": Range(0.002, 0.1),
        "learning_rate": Range(0.04, 0.15),
        "rank_by_exposure": [True, False],
    }

    batch_size: ClassVar[int] = 0  # type: ignore[misc]  # No option: a step takes everyone.

    latent: int = 20
    learning_rate: float = 0.1
    regularization: float = 0.005
    communities: Annotated[int, option("number of communities", least=1)] = 20
    rank_by_exposure: Annotated[
        bool, option("multiply each score by the chance that the item was seen")
    ] = True

    def init(self, key: Array, data: TrainingData) -> Params:
        users, items = data.shape
        keys = iter(jax.random.split(key, 5))

        def uniform(low: float, high: float, *shape: int) -> Array:
            return jax.random.uniform(next(keys), shape, minval=low, maxval=high)

        tastes, groups = (
            uniform(0, 0.1, users, self.latent),
            uniform(-0.5, 0.5, users, self.communities),
        )
        return {
            "users": jnp.hstack([tastes, groups]),
            "items": uniform(0, 0.1, items, self.latent),
            "gain": uniform(0.01, 0.02, items, 1),
            "bias": uniform(-0.5, 0.5, items, 1),
        }

    def batches(self, data: TrainingData, rng: np.random.Generator) -> Iterator[Block]:
        return user_blocks(data.likes, data.shape[0])

    def steps_per_epoch(self, data: TrainingData) -> int:
        return 1

    def cells_per_step(self, data: TrainingData) -> int:
        return 0

    def usual_interval(self, data: TrainingData) -> int:
        return 20

    def loss(self, params: Params, batch: Block, key: Array, step: Array) -> Terms:
        item_side = {"exposure": self._exposure(params, batch)}
        losses = self.user_losses(params | item_side, params["users"], batch, key)
        squares = squared_weights([params[name] for name in ("items", "gain", "bias")])
        return {"users": losses.mean(), "item_penalty": self.regularization * squares / len(losses)}

    def user_losses(self, params: Params, vectors: Array, users: Block, key: Array) -> Array:
        weights = jnp.where(jnp.arange(vectors.shape[1]) < self.latent, 1, _MEMBERSHIP_PENALTY)
        return (
            self.data_loss(params, vectors, users, key) + self.regularization * vectors**2 @ weights
        )

    def data_loss(self, params: Params, vectors: Array, users: Block, key: Array) -> Array:
        """Each user's part of the loss, less the terms that no parameter changes."""
        tastes, memberships = self._parts(vectors)
        items, exposure, likes = params["items"], params["exposure"], users.nonzeros
        grams = jnp.einsum("id,ik,il->dkl", exposure, items, items)
        as_if_gaps = jnp.einsum("uk,dkl,ul->ud", tastes, grams, tastes)
        as_if_gaps -= _EPSILON**2 * exposure.sum(axis=0)
        gamma = jnp.sum(memberships[likes.rows] * exposure[likes.columns], axis=1)
        scores = jnp.sum(tastes[likes.rows] * items[likes.columns], axis=1)
        corrections = likes.values * 2 * gamma * (_EPSILON - scores)
        return jnp.sum(memberships * as_if_gaps, axis=1) + likes.sum_rows(corrections)

    def export(self, params: Params, data: TrainingData) -> State:
        (everyone,) = user_blocks(data.likes, data.shape[0])
        kept = {"users": params["users"], "items": params["items"]}
        return kept | {"exposure": self._exposure(params, everyone)}

    def predict(self, params: Params, vectors: Array, users: Block) -> Scores:
        tastes, memberships = self._parts(vectors)
        liking, seeing = (
            Products(tastes, params["items"]),
            Products(memberships, params["exposure"]),
        )
        if not self.rank_by_exposure:
            return liking
        return Formula(lambda items: liking(items) * seeing(items), [liking, seeing])

    def _parts(self, vectors: Array) -> tuple[Array, Array]:
        return vectors[:, : self.latent], jax.nn.softmax(vectors[:, self.latent :])

    @jax.jit
    def _exposure(self, params: Params, everyone: Block) -> Array:
        """`[items, communities]`: Q, from how many members of each community like the item."""
        likes, (_, memberships) = everyone.nonzeros, self._parts(params["users"])
        members = likes.values[:, None] * memberships[likes.rows]
        fans = jax.ops.segment_sum(members, likes.columns, likes.shape[1])
        return jax.nn.sigmoid((jnp.abs(params["gain"]) + _LEAST_GAIN) * fans + params["bias"])
