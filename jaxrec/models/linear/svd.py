"""The ideal low-pass filter of Shen et al. (2021), How Powerful is Graph Convolution for
Recommendation?

With V the leading right singular vectors of the degree-normalised matrix, and D the items'
degrees, a row x scores  x D^-1/2 V V^T D^1/2.
"""

from typing import Annotated, ClassVar

import numpy as np
from jax import Array

from jaxrec.base.config import Space, option
from jaxrec.base.model import Cost, DirectModel, State, TrainingData
from jaxrec.base.query import Query
from jaxrec.base.retrievable import Factorized, overrides
from jaxrec.base.scores import Products, Scores
from jaxrec.data.spectrum import leading_vectors
from jaxrec.models.parts import degree_normalised, host_rng


class Svd(Factorized, DirectModel):
    """A user's likes, smoothed along the main directions of the degree-normalised matrix."""

    search_space: ClassVar[Space] = {"latent": [8, 16, 32, 64, 128, 256, 512]}

    latent: Annotated[int, option("number of singular vectors", least=1)] = 32

    def cost(self, data: TrainingData) -> Cost:
        cells = self.latent * sum(data.shape)
        work = 700 * self.latent * data.likes.nnz + 15 * self.latent * cells
        return Cost(host_memory=16 * cells, host_work=work, setup_seconds=0.5)

    def solve(self, data: TrainingData, key: Array) -> State:
        vectors = leading_vectors(degree_normalised(data.likes), self.latent, host_rng(key))
        return {"vectors": vectors, "roots": np.sqrt(np.maximum(data.likes.sum(axis=0), 1))}

    def query_vectors(self, state: State, query: Query, key: Array) -> Array:
        likes = query.history
        return likes.with_values(likes.values / state["roots"][likes.columns]) @ state["vectors"]

    def item_scorer(self, state: State, query: Query, key: Array) -> Scores:
        if overrides(self, ("item_vectors",), since="item_scorer"):
            return super().item_scorer(state, query, key)
        vectors = self.query_vectors(state, query, key)
        return Products(vectors, state["vectors"], scales=state["roots"])

    def item_vectors(self, state: State) -> Array:
        return state["vectors"] * state["roots"][:, None]
