"""Learning the blend from the validation likes, and finding the members that add nothing to it."""

import dataclasses
import logging
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrec import metrics
from jaxrec.base.query import Query
from jaxrec.base.records import VALIDATION_K
from jaxrec.blocks import Nonzeros
from jaxrec.ensemble import reranker
from jaxrec.ensemble.search import Trial
from jaxrec.evaluation.tasks import Task
from jaxrec.losses import multinomial_nll
from jaxrec.ranking import top_k
from jaxrec.retrieval.lists import in_batches
from jaxrec.retrieval.scorer import Scorer
from jaxrec.training.devices import agreed
from jaxrec.training.steps import Params

_log = logging.getLogger(__name__)


class CrossValidation(NamedTuple):
    """How a blend does for users that it did not learn from."""

    loss: float
    ndcg: np.ndarray
    """For each user."""


@dataclasses.dataclass(frozen=True)
class RerankerData:
    """What the members think of each validation user's candidates, and which of them were liked."""

    seed: int
    features: Array
    hits: Array
    valid: Array
    relevant: Array

    @classmethod
    def gather(
        cls, members: Sequence[Trial], task: Task, log_likes: Array, seed: int
    ) -> "RerankerData":
        scorers = [Scorer(each.fit.model, each.fit.state, jax.random.key(seed)) for each in members]

        def describe(query: Query, exclude: Nonzeros) -> tuple[Array, Array, Array]:
            lead = scorers[0](query)
            chosen = reranker.candidates(lead, query)
            features = [reranker.member_feature(lead, chosen)]
            features += [reranker.member_feature(score(query), chosen) for score in scorers[1:]]
            features += reranker.context(log_likes, query, chosen)
            return jnp.stack(features, axis=-1), chosen.items, _rankable(chosen, exclude)

        features, items, valid = in_batches(describe, task.queries, len(log_likes))
        hits = (task.targets[np.arange(len(items))[:, None], items].toarray() != 0) & valid
        return cls(seed, *jax.device_put((features, hits, valid, np.diff(task.targets.indptr))))

    @property
    def members(self) -> int:
        return self.features.shape[-1] - reranker.CONTEXT_FEATURES

    def only(self, used: np.ndarray) -> "RerankerData":
        columns = np.flatnonzero(np.pad(used, (0, reranker.CONTEXT_FEATURES), constant_values=True))
        return dataclasses.replace(self, features=self.features[..., columns])

    def learn(self, users: np.ndarray | None = None, used: np.ndarray | None = None) -> Params:
        # As in NDCG, a hit counts for less when the user has many to find.
        gains = self.hits / jnp.sqrt(jnp.minimum(self.relevant, 10))[:, None]
        users = np.ones(len(gains), bool) if users is None else users
        weights = np.ones(self.members, np.float32) if used is None else used.astype(np.float32)
        key = jax.random.key(self.seed)
        return reranker.learn_blend(key, self.features, gains, self.valid, users, weights)

    def cross_validate(self, used: np.ndarray) -> CrossValidation:
        """Each half of the users is ranked by a blend that learned from the other."""
        even = np.arange(len(self.hits)) % 2 == 0
        for_odd, for_even = (
            reranker.logits(self.learn(half, used), self.features, used.astype(np.float32))
            for half in (even, ~even)
        )
        logits = jnp.where(even[:, None], for_even, for_odd)
        loss, ndcg = _measure(logits, self.hits, self.valid, self.relevant)
        return CrossValidation(float(loss), np.asarray(ndcg))


def useful(
    data: RerankerData, members: Sequence[Trial], has_time: Callable[[], bool]
) -> tuple[np.ndarray, CrossValidation]:
    """Marks the members to keep, trying each one's absence in turn, the largest first."""
    used = np.ones(len(members), bool)
    result = data.cross_validate(used)
    for number in sorted(range(1, len(members)), key=lambda n: -_size(members[n])):
        member = members[number].member
        if not has_time():
            break
        without = data.cross_validate(rest := used & (np.arange(len(used)) != number))
        # The loss decides, as NDCG is too noisy to show so small a difference.
        keep = agreed(without.loss > result.loss) or member.model.reads_text
        gain = result.ndcg.mean() - without.ndcg.mean()
        _log.info(
            f"{member.text()} adds {gain:+.4f} to the blend: {'kept' if keep else 'dropped'}."
        )
        if not keep:
            used, result = rest, without
    return used, result


def _size(tried: Trial) -> int:
    return sum(leaf.size for leaf in jax.tree.leaves(tried.fit.state))


@jax.jit
def _rankable(chosen: reranker.Candidates, exclude: Nonzeros) -> Array:
    return chosen.valid & (chosen.of(exclude.dense) == 0)


@jax.jit
def _measure(logits: Array, hits: Array, valid: Array, relevant: Array) -> tuple[Array, Array]:
    nll = multinomial_nll(logits, hits, where=valid) / jnp.sqrt(jnp.minimum(relevant, 10))
    places, _ = top_k(logits, VALIDATION_K, where=valid)
    found = jnp.take_along_axis(hits, places, axis=1) & (places >= 0)
    return nll.mean(), metrics.ndcg(found, relevant, VALIDATION_K)
