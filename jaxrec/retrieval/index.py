"""An approximate index of item vectors, which proposes the items that are then scored exactly."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from jaxrec.errors import InputError
from jaxrec.retrieval.one_list import Cap, best_items

RECALL_AT = 10
_TRAINING_POINTS_PER_LIST, _SPARE_CANDIDATES = 40, 32
# The number of lists to search is chosen on some users, and must hold on others.
_MARGIN, _LOST_BY_LENGTH = 0.4, 0.1


@dataclasses.dataclass(frozen=True, eq=False)
class ItemIndex:
    """Items in clusters, of which a search reads the few that are nearest to the user."""

    vectors: np.ndarray
    clusters: Any
    recall: float = math.nan
    """The share of the exact top 10 that it found, for users whom it was not tuned on."""

    @classmethod
    def build(
        cls, vectors: np.ndarray, users: np.ndarray, seen: Sequence[np.ndarray], recall: float
    ) -> Self:
        """Holds as few items, and searches as few clusters, as give that `recall` for the users."""
        vectors, half = np.ascontiguousarray(vectors, np.float32), max(len(users) // 2, 1)
        exact = [best_items(vectors @ u, RECALL_AT, s) for u, s in zip(users, seen, strict=True)]
        # A short vector is in hardly any list, and a long tail is made of those.
        norms = np.linalg.norm(vectors, axis=1)
        shortest = np.quantile(norms[np.concatenate(exact[:half])], _LOST_BY_LENGTH * (1 - recall))
        items = np.flatnonzero(norms >= shortest)
        index = cls(vectors, clusters := _clustered(vectors[items], items))

        def measured(rows: range) -> float:
            found = {row: index.candidates(users[row], RECALL_AT, seen[row]) for row in rows}
            return float(np.mean([np.isin(exact[row], each).mean() for row, each in found.items()]))

        wanted = recall + _MARGIN * (1 - recall)
        while clusters.nprobe < clusters.nlist and measured(range(half)) < wanted:
            clusters.nprobe = min(clusters.nlist, math.ceil(1.3 * clusters.nprobe))
        return dataclasses.replace(index, recall=measured(range(half, len(users)) or range(half)))

    def candidates(self, user: np.ndarray, k: int, exclude: np.ndarray) -> np.ndarray:
        """Some more than `k` items, ascending."""
        _, found = self.clusters.search(user[None], 2 * k + len(exclude) + _SPARE_CANDIDATES)
        return np.setdiff1d(found[found >= 0], exclude)

    def best(
        self,
        user: np.ndarray,
        k: int,
        exclude: np.ndarray,
        allowed: np.ndarray | None,
        caps: Sequence[Cap],
    ) -> tuple[np.ndarray, np.ndarray]:
        """The items and their exact scores. There are fewer than `k` if the filters leave few."""
        items = self.candidates(user, k if allowed is None and not caps else 8 * k, exclude)
        scores, caps = self.vectors[items] @ user, [Cap(c.groups[items], c.most) for c in caps]
        places = best_items(scores, k, items[:0], None if allowed is None else allowed[items], caps)
        return items[places], scores[places]


def _clustered(vectors: np.ndarray, items: np.ndarray) -> Any:
    try:
        import faiss
    except ImportError:
        raise InputError("An index needs faiss: pip install 'jaxrec[index]'.") from None
    count = max(1, min(int(2 * len(items) ** 0.5), len(items) // _TRAINING_POINTS_PER_LIST))
    clusters: Any = faiss.index_factory(
        vectors.shape[1], f"IVF{count},SQ8", faiss.METRIC_INNER_PRODUCT
    )
    clusters.cp.min_points_per_centroid = 1
    sample = np.random.default_rng(0).permutation(len(items))[: count * _TRAINING_POINTS_PER_LIST]
    clusters.train(vectors[sample])
    clusters.add_with_ids(vectors, items)
    return clusters
