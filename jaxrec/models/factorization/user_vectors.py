"""Models that learn a vector for each user, and find a new user's with the item side frozen."""

import abc
from typing import Annotated

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxrec.base.config import option
from jaxrec.base.model import Gaussian, Params, State, TrainingData
from jaxrec.base.query import Query
from jaxrec.base.retrievable import Retrievable
from jaxrec.base.scores import Scores
from jaxrec.blocks import Block
from jaxrec.losses import logistic_nll
from jaxrec.models.parts import squared_weights, stored_or_folded
from jaxrec.sampling import reject_positives
from jaxrec.training.gradient import GradientModel
from jaxrec.training.trainable import Terms

_FOLD_IN_STEPS = 100


class UserVectors(Retrievable, GradientModel):
    """The vectors are `params["users"]`. The other parameters are the item side."""

    latent: Annotated[int, option("width of a user's and an item's vector", least=1)] = 64
    regularization: Annotated[
        float, option("weight of the squared weights", above=0, static=False)
    ] = 1.0

    @abc.abstractmethod
    def predict(self, params: Params, vectors: Array, users: Block) -> Scores:
        """Those of the users who have these vectors."""

    @abc.abstractmethod
    def data_loss(self, params: Params, vectors: Array, users: Block, key: Array) -> Array:
        """`[batch]`, how badly each vector explains its row, whatever the other rows are."""

    def user_losses(self, params: Params, vectors: Array, users: Block, key: Array) -> Array:
        squares = jnp.sum(vectors**2, axis=1)
        return self.data_loss(params, vectors, users, key) + self.regularization * squares

    def loss(self, params: Params, batch: Block, key: Array, step: Array) -> Terms:
        """An estimate of the loss on the whole matrix, over the number of users."""
        users = params["users"]
        losses = self.user_losses(params, users[batch.numbers], batch, key)
        item_squares = squared_weights(params | {"users": None})
        penalty = self.regularization * item_squares / len(users)
        return {"users": losses.mean(where=batch.mask), "item_penalty": penalty}

    def usual_interval(self, data: TrainingData) -> int:
        # Steps are cheap, and a user's vector learns only once in an epoch.
        return max(50, 2 * self.steps_per_epoch(data))

    def query_vectors(self, state: State, query: Query, key: Array) -> Array:
        return stored_or_folded(
            state["users"], query, lambda: self.fold_in(state, query.block, key)
        )

    def item_vectors(self, state: State) -> Array:
        return state["items"]

    def encode(self, state: State, query: Query, key: Array) -> Gaussian:
        return Gaussian.point(self.query_vectors(state, query, key))

    def item_scorer(self, state: State, query: Query, key: Array) -> Scores:
        return self.predict(state, self.query_vectors(state, query, key), query.block)

    def fold_in(self, state: State, users: Block, key: Array) -> Array:
        """Minimises `user_losses` from the mean vector, in steps scaled to the users' spread."""
        optimiser = optax.adam(optax.cosine_decay_schedule(0.3, _FOLD_IN_STEPS))
        spread = state["users"].std(axis=0)

        def total(vectors: Array, key: Array) -> Array:
            return self.user_losses(state, vectors, users, key).sum()

        def step(number: Array, carry: tuple[Array, Params]) -> tuple[Array, Params]:
            vectors, moments = carry
            grads = jax.grad(total)(vectors, jax.random.fold_in(key, number))
            updates, moments = optimiser.update(grads, moments)
            return vectors + spread * updates, moments

        start = jnp.tile(state["users"].mean(axis=0), (len(users.mask), 1))
        return jax.lax.fori_loop(0, _FOLD_IN_STEPS, step, (start, optimiser.init(start)))[0]


class SampledPairs(UserVectors):
    """Sets each like against a few of the user's other items."""

    negatives: Annotated[int, option("items sampled against each like", least=1)] = 4

    def pairs(self, key: Array, users: Block) -> tuple[Array, Array]:
        """Items and whether each counts, `[capacity, 1 + negatives]`, with the like first."""
        likes, uniform = users.nonzeros, entry_draws(key, users, self.negatives)
        drawn = reject_positives(uniform, likes.dense, likes.rows[:, None])
        counts = jnp.pad(drawn.valid, ((0, 0), (1, 0)), constant_values=True)
        return jnp.column_stack([likes.columns, drawn.items]), counts & (likes.values[:, None] != 0)

    def logistic_loss(self, logits: Array, counts: Array, users: Block) -> Array:
        """`[batch]`, the logistic loss of logits laid out as `pairs` gives their items."""
        labels = jnp.arange(1 + self.negatives) == 0
        return users.nonzeros.sum_rows(logistic_nll(logits, labels, where=counts))


def entry_draws(key: Array, users: Block, count: int) -> Array:
    """`[capacity, count]` uniform numbers that depend on each like's user and item alone."""
    item_key, user_key = jax.random.split(key)
    likes = users.nonzeros
    by_item = jax.random.uniform(item_key, (likes.shape[1], count))
    by_user = jax.vmap(lambda user: jax.random.uniform(jax.random.fold_in(user_key, user)))(
        users.numbers
    )
    return (by_item[likes.columns] + by_user[likes.rows, None]) % 1


def small_vectors(key: Array, data: TrainingData, width: int) -> Params:
    """Starting vectors for every user and item."""
    users, items = data.shape
    vectors = 0.03 * jax.random.normal(key, (users + items, width))
    return {"users": vectors[:users], "items": vectors[users:]}
