"""The one evaluator. Every protocol comes down to histories, exclusions and targets."""

import dataclasses
from functools import partial

import jax
import numpy as np
from jax import Array

from jaxrec import metrics
from jaxrec.evaluation.tasks import Task
from jaxrec.retrieval.ranker import Ranker
from jaxrec.retrieval.rules import Rules


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """What each user's list found, from which any metric follows."""

    hits: np.ndarray
    """`[users, ranks]`."""
    relevant: np.ndarray
    """`[users]`, the number of targets."""
    ranked: np.ndarray
    """`[users, ranks]`, the items listed; -1 where a list ran out."""
    catalogue: int

    def ndcg(self, k: int) -> float:
        """The mean NDCG at `k`."""
        return float(self.ndcg_by_user(k).mean())

    def ndcg_by_user(self, k: int) -> np.ndarray:
        return np.asarray(_ndcg(self.hits, self.relevant, k))

    def by_user(self, k: int) -> dict[str, np.ndarray]:
        """Each user's value of every metric at `k`, under keys such as `ndcg@10`."""
        values = _by_user(self.hits, self.relevant, k)
        return {f"{name}@{k}": np.asarray(v) for name, v in zip(_NAMES, values, strict=True)}

    def summary(self, k: int) -> dict[str, float]:
        """The means of `by_user`, the F1 of the means, and the share of items in some list."""
        means = {name: float(values.mean()) for name, values in self.by_user(k).items()}
        listed = np.unique(self.ranked[:, :k])
        return means | {
            f"f1_of_means@{k}": float(metrics.f1_of_means(self.hits, self.relevant, k)),
            f"coverage@{k}": float(np.sum(listed >= 0) / self.catalogue),
        }


def evaluate(ranker: Ranker, task: Task, k: int) -> Evaluation:
    """Compares each query's list of `k` with its targets."""
    ranked, _ = ranker.lists(task.queries, k, Rules(task.allowed))
    rows = np.arange(len(ranked))[:, None]
    found = task.targets[rows, np.maximum(ranked, 0)].toarray() != 0
    relevant, catalogue = np.diff(task.targets.indptr), task.queries.history.catalogue
    return Evaluation(found & (ranked >= 0), relevant, ranked, catalogue)


_ndcg = jax.jit(metrics.ndcg, static_argnames="k")
_NAMES = (
    "ndcg",
    "precision",
    "recall",
    "f1",
    "ndcg_full_ideal",
    "capped_recall",
    "map",
    "mrr",
    "hit_rate",
)


@partial(jax.jit, static_argnames="k")
def _by_user(hits: Array, relevant: Array, k: int) -> list[Array]:
    return [
        metrics.ndcg(hits, relevant, k),
        metrics.precision(hits, k),
        metrics.recall(hits, relevant, k),
        metrics.f1(hits, relevant, k),
        metrics.ndcg_full_ideal(hits, k),
        metrics.capped_recall(hits, relevant, k),
        metrics.average_precision(hits, relevant, k),
        metrics.reciprocal_rank(hits, k),
        metrics.hit_rate(hits, k),
    ]
