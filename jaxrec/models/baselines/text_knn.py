"""Text-kNN, the text-only baseline of Karamanolakis et al. (2018)."""

from collections.abc import Mapping
from typing import Any, ClassVar

import jax.numpy as jnp
from jax import Array

from jaxrec.base.model import DirectModel, State, TrainingData
from jaxrec.base.query import Query
from jaxrec.errors import InputError
from jaxrec.models.text_options import NeededFeatures, TextOptions


class TextKnn(TextOptions, DirectModel):
    """The items whose reviews are nearest to the user's, by cosine."""

    deterministic = True
    paper: ClassVar[Mapping[str, Any]] = {}
    takes_item_priors = True

    text_features: NeededFeatures = "word2vec"

    @property
    def reads_text(self) -> bool:
        return True

    def solve(self, data: TrainingData, key: Array) -> State:
        users, items = data.side.users, data.side.items
        assert users and items
        if users.mean.shape[1] != items.mean.shape[1]:
            raise InputError("text_knn needs user and item priors of the same width.")
        return {"items": _unit(items.mean), "shares": data.likes.sum(axis=0) / data.likes.nnz}

    def score(self, state: State, query: Query, key: Array) -> Array:
        """A user with no text stands where their items do, or nowhere if those have none."""
        assert query.features
        has_text = query.has_words[:, None]
        users = jnp.where(has_text, query.features.mean, query.history.dense @ state["items"])
        cosines = _unit(users) @ state["items"].T
        return jnp.where(jnp.any(users != 0, axis=1, keepdims=True), cosines, state["shares"])


def _unit(rows: Array) -> Array:
    return rows / jnp.maximum(jnp.linalg.norm(rows, axis=1, keepdims=True), 1e-12)
