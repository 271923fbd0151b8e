"""The ideal low-pass filter of Shen et al. (2021), How Powerful is Graph Convolution for
Recommendation?

With V the leading right singular vectors of the degree-normalised matrix, and D the items'
degrees, a row x scores  x D^-1/2 V V^T D^1/2.
"""

import dataclasses
from typing import Annotated, ClassVar

import jax
import numpy as np
from jax import Array

from jaxrec.base.model import DirectModel, State
from jaxrec.blocks import Block
from jaxrec.models.parts import degree_normalised, or_popular, shares
from jaxrec.options import Space, option
from jaxrec.training.devices import Layout
from jaxrec.training.trainable import TrainingData


@dataclasses.dataclass(frozen=True)
class Svd(DirectModel):
    """A user's likes, smoothed along the main directions of the degree-normalised matrix."""

    search_space: ClassVar[Space] = {"latent": [8, 16, 32, 64, 128, 256, 512]}

    latent: Annotated[int, option("number of singular vectors", least=1)] = 32

    def memory(self, examples: TrainingData, layout: Layout) -> float:
        return 16 * self.latent * sum(examples.likes.shape)

    def solve(self, examples: TrainingData, key: Array) -> State:
        from sklearn.utils.extmath import randomized_svd

        likes = examples.likes
        _, _, vectors = randomized_svd(
            degree_normalised(likes),
            min(self.latent, *likes.shape),
            n_iter=4,
            random_state=int(jax.random.bits(key)),
        )
        roots = np.sqrt(np.maximum(likes.sum(axis=0), 1))
        return jax.device_put({"vectors": vectors.T, "roots": roots, "shares": shares(examples)})

    def score(self, state: State, queries: Block, key: Array) -> Array:
        likes, vectors, roots = queries.nonzeros, state["vectors"], state["roots"]
        scores = likes.with_values(likes.values / roots[likes.columns]) @ vectors @ vectors.T
        return or_popular(scores * roots, queries, state["shares"])
