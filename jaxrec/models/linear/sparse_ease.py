"""EASE for any catalogue, from small inverses, after Steck (2019), Markov Random Fields for
Collaborative Filtering.

The items are cut into groups that are liked together. A group's weights come from EASE on the
group and the items most tied to it, `block` in all, and each item keeps its strongest `neighbours`.
Memory and the solves grow with the catalogue, not its square; only finding a group's ties reads a
number for every item. A catalogue within one block is exact.
"""

from collections.abc import Iterator
from typing import Annotated, ClassVar

import numpy as np
from jax import Array
from scipy import linalg, sparse

from jaxrec.base.config import Range, Space, option
from jaxrec.base.model import Cost, State, TrainingData
from jaxrec.data.spectrum import leading_vectors
from jaxrec.models.linear.ease import Ease, gram_of
from jaxrec.models.linear.item_knn import in_pieces
from jaxrec.models.parts import co_likes, degree_normalised, host_rng, strongest

_GROUPS_PER_BLOCK, _GROUPING_WIDTH = 8, 54


class SparseEase(Ease):
    """EASE with a few weights for each item, solved a neighbourhood at a time."""

    search_space: ClassVar[Space] = {
        "regularization": Range(20, 1000),
        "popularity_penalty": [0.0, 0.25, 0.5, 0.75],
    }

    regularization = 100.0
    damping = 0.5
    popularity_penalty = 0.5
    degree_power = 0.15
    neighbours: Annotated[int, option("weights kept for each item", least=1)] = 200
    block: Annotated[int, option("most items in one inverse", least=_GROUPS_PER_BLOCK)] = 2048

    def cost(self, data: TrainingData) -> Cost:
        items, table = data.shape[1], 8 * self.neighbours * data.shape[1]
        if items <= self.block:
            return super().cost(data)
        work = 15 * items * self.block**2 + 5000 * co_likes(in_pieces(data.likes))
        return Cost(memory=table, host_memory=2 * table + 40 * self.block**2, host_work=work)

    def table(
        self, rows: sparse.csr_array, penalties: np.ndarray, scales: np.ndarray, key: Array
    ) -> State:
        if (items := rows.shape[1]) <= self.block:
            return super().table(rows, penalties, scales, key)
        rows, kept = in_pieces(rows), min(self.neighbours, (self.block - 1) // 2)
        by_item, diagonal = rows.T.tocsr(), np.zeros(items, np.float32)
        neighbours, weights = np.zeros((items, kept), np.int32), np.zeros((items, kept), np.float32)
        for group, block in self._blocks(rows, key):
            gram = gram_of(by_item[block].T, penalties[block])
            # The inverse's diagonal is not known yet, but is near the inverse of the diagonal.
            sizes = gram.diagonal().copy()
            root = linalg.cho_factor(gram, overwrite_a=True, check_finite=False)
            units = np.eye(len(block), len(group), dtype=np.float32)
            inverse = linalg.cho_solve(root, units, check_finite=False).T
            diagonal[group] = inverse.diagonal()
            np.fill_diagonal(inverse, 0)
            best = strongest(inverse * sizes, kept)["neighbours"]
            neighbours[group], weights[group] = block[best], np.take_along_axis(inverse, best, 1)
        weights *= -scales[:, None] / (diagonal * scales)[neighbours]
        return {"neighbours": neighbours, "weights": weights}

    def _blocks(
        self, rows: sparse.csr_array, key: Array
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each group, and a block that starts with it."""
        by_user = degree_normalised(rows.power(2)).astype(np.float32)
        by_item, roots = by_user.T.tocsr(), np.sqrt(rows.count_nonzero(axis=0))
        vectors = leading_vectors(by_user, _GROUPING_WIDTH, host_rng(key))
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9
        for group in _halves(np.arange(len(vectors)), vectors, self.block // _GROUPS_PER_BLOCK):
            ties = (roots[group] @ (by_item[group] @ by_user).power(2)) * roots
            ties[group] = 0
            others, room = np.flatnonzero(ties), self.block - len(group)
            if len(others) < room:  # Untied items change nothing, but fill the block.
                ties[group], others = -1, np.arange(len(ties))
            yield group, np.append(group, others[np.argpartition(-ties[others], room - 1)[:room]])


def _halves(items: np.ndarray, vectors: np.ndarray, most: int) -> Iterator[np.ndarray]:
    """Groups of at most so many, by cutting across the widest spread again and again."""
    if len(items) <= most:
        yield items
        return
    centred = vectors[items] - vectors[items].mean(axis=0)
    ordered = items[np.argsort(centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1])]
    groups = -(-len(items) // most)
    cut = len(items) * (groups // 2) // groups
    for half in (ordered[:cut], ordered[cut:]):
        yield from _halves(half, vectors, most)
