"""The one evaluator. Every protocol comes down to histories, exclusions and targets."""

import dataclasses
from typing import Self

import jax
import numpy as np
from jax import Array
from scipy import sparse

from jaxrec import metrics
from jaxrec.data import Interactions
from jaxrec.evaluation.lists import Queries, Scorer, top_lists


@dataclasses.dataclass(frozen=True)
class Task:
    """Queries, and for each the items that its list should find."""

    queries: Queries
    targets: sparse.csr_array
    """Columns past the model's catalogue are items it does not know, and so misses."""

    @classmethod
    def held_out(cls, train: Interactions, held: Interactions) -> Self:
        """Asks a model of `train` for the likes in `held`, the other part of the same split."""
        users = np.flatnonzero(np.diff(held.likes.indptr))
        return cls(Queries(users, train.likes[users], train.seen[users]), held.likes[users])

    def sample(self, size: int, rng: np.random.Generator) -> Self:
        """At most `size` of the queries."""
        rows = np.sort(rng.permutation(len(self.queries))[:size])
        return type(self)(self.queries[rows], self.targets[rows])


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """What each user's list found, from which any metric follows."""

    hits: np.ndarray
    """`[users, ranks]`."""
    relevant: np.ndarray
    """`[users]`, the number of targets."""

    def ndcg(self, k: int) -> float:
        """The mean NDCG at `k`."""
        return float(_ndcg(self.hits, self.relevant, k).mean())

    def summary(self, k: int) -> dict[str, float]:
        """The mean of every metric at `k`, under keys such as `ndcg@10`."""
        means = _means(self.hits, self.relevant, k)
        return {f"{name}@{k}": float(mean) for name, mean in zip(_NAMES, means, strict=True)}


def evaluate(score: Scorer, task: Task, k: int) -> Evaluation:
    """Ranks the whole catalogue for each query and compares the top `k` with its targets."""
    ranked, _ = top_lists(score, task.queries, k)
    rows = np.arange(len(ranked))[:, None]
    found = task.targets[rows, np.maximum(ranked, 0)].toarray() != 0
    return Evaluation(found & (ranked >= 0), np.diff(task.targets.indptr))


_ndcg = jax.jit(metrics.ndcg, static_argnames="k")
_NAMES = "ndcg", "precision", "recall", "f1", "ndcg_full_ideal", "capped_recall", "f1_of_means"


@jax.jit(static_argnames="k")
def _means(hits: Array, relevant: Array, k: int) -> list[Array]:
    values = [
        metrics.ndcg(hits, relevant, k),
        metrics.precision(hits, k),
        metrics.recall(hits, relevant, k),
        metrics.f1(hits, relevant, k),
        metrics.ndcg_full_ideal(hits, k),
        metrics.capped_recall(hits, relevant, k),
        metrics.f1_of_means(hits, relevant, k),
    ]
    return [value.mean() for value in values]
