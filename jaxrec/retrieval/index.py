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
_MARGIN = 0.4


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
        """Searches as few clusters as give that `recall` for the users' vectors."""
        try:
            import faiss
        except ImportError:
            raise InputError("An index needs faiss: pip install 'jaxrec[index]'.") from None
        vectors = np.ascontiguousarray(vectors, np.float32)
        count = max(1, min(int(2 * len(vectors) ** 0.5), len(vectors) // _TRAINING_POINTS_PER_LIST))
        clusters: Any = faiss.index_factory(
            vectors.shape[1], f"IVF{count},SQ8", faiss.METRIC_INNER_PRODUCT
        )
        clusters.cp.min_points_per_centroid = 1
        sample = np.random.default_rng(0).permutation(len(vectors))[
            : count * _TRAINING_POINTS_PER_LIST
        ]
        clusters.train(vectors[sample])
        clusters.add(vectors)
        index, half = cls(vectors, clusters), len(users) // 2
        exact = [best_items(vectors @ u, RECALL_AT, s) for u, s in zip(users, seen, strict=True)]

        def measured(rows: range) -> float:
            found = (index.candidates(users[row], RECALL_AT, seen[row]) for row in rows)
            return float(
                np.mean([np.isin(exact[r], f).mean() for r, f in zip(rows, found, strict=True)])
            )

        wanted = recall + _MARGIN * (1 - recall)
        while clusters.nprobe < count and measured(range(half or 1)) < wanted:
            clusters.nprobe = min(count, math.ceil(1.3 * clusters.nprobe))
        return dataclasses.replace(index, recall=measured(range(half, len(users))))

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
