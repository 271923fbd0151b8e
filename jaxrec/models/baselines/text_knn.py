"""Text-kNN, the text-only baseline of Karamanolakis et al. (2018)."""

import dataclasses

import jax.numpy as jnp
from jax import Array

from jaxrec.base.model import DirectModel, State
from jaxrec.blocks import Block
from jaxrec.errors import InputError
from jaxrec.models.parts import shares
from jaxrec.models.text_options import NeedsText
from jaxrec.training.trainable import TrainingData


@dataclasses.dataclass(frozen=True)
class TextKnn(NeedsText, DirectModel):
    """The items whose reviews are nearest to the user's, by cosine."""

    deterministic = True
    takes_item_priors = True

    @property
    def reads_text(self) -> bool:
        return True

    def solve(self, examples: TrainingData, key: Array) -> State:
        users, items = examples.side.users, examples.side.items
        assert users and items
        if users.mean.shape[1] != items.mean.shape[1]:
            raise InputError("text_knn needs user and item priors of the same width.")
        return {"items": _unit(jnp.asarray(items.mean)), "shares": shares(examples)}

    def score(self, state: State, queries: Block, key: Array) -> Array:
        """A user with no text stands where their items do, and with neither gets popularity."""
        has_text = queries.side.reviews[:, None] > 0
        users = jnp.where(has_text, queries.side.mean, queries.dense @ state["items"])
        cosines = _unit(users) @ state["items"].T
        return jnp.where(jnp.any(users != 0, axis=1, keepdims=True), cosines, state["shares"])


def _unit(rows: Array) -> Array:
    return rows / jnp.maximum(jnp.linalg.norm(rows, axis=1, keepdims=True), 1e-12)
