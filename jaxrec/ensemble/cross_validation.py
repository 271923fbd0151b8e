"""Learning the blend from the validation likes, and finding the members that add nothing to it."""

import dataclasses
import logging
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrec import metrics
from jaxrec.base.items import ALL, Candidates
from jaxrec.base.model import Fit, Params, State
from jaxrec.base.query import Query
from jaxrec.base.records import VALIDATION_K
from jaxrec.ensemble import reranker
from jaxrec.ensemble.blend import Blend, Ensemble, is_timed
from jaxrec.ensemble.features import Returns, Trends
from jaxrec.ensemble.plan import serves_newcomers
from jaxrec.ensemble.trials import Trial
from jaxrec.evaluation.tasks import Task
from jaxrec.losses import multinomial_nll
from jaxrec.ranking import top_k
from jaxrec.retrieval.batches import Batch, in_batches
from jaxrec.retrieval.ranker import Ranker
from jaxrec.retrieval.rules import Rules
from jaxrec.retrieval.scorer import Scorer, in_full_precision
from jaxrec.training.devices import on_first_process

_log = logging.getLogger(__name__)


class CrossValidation(NamedTuple):
    """How a blend does for users that it did not learn from."""

    loss: float
    ndcg: np.ndarray
    """For each user who has an unseen item to find."""


@dataclasses.dataclass(frozen=True)
class RerankerData:
    """What the members think of each validation user's candidates, and which of them were liked.

    The first axis of `hits`, `valid` and `relevant` is the kind of list: that of unseen items and
    then, if users come back to items, that of all items.
    """

    seed: int
    size: reranker.Size
    owners: np.ndarray
    """For each of the leading features, the number of the member that gave it."""
    features: Array
    hits: Array
    valid: Array
    relevant: Array
    items: Array | None = None
    """The candidates, if they are from one stretch of time."""

    @classmethod
    def gather(cls, members: Sequence[Fit], task: Task, statistics: State, seed: int) -> Self:
        state = statistics | {f"member_{n}": each.state for n, each in enumerate(members)}
        model: Any = Ensemble(tuple(each.model for each in members))
        ranker = Ranker(Scorer(model, state, jax.random.key(seed)), task.queries)

        def described(batch: Batch) -> tuple[Array, Array, Array]:
            if not ranker.retrieves:
                return _described(ranker.scorer, batch.query, None)
            items = ranker.proposers.candidates(batch, VALIDATION_K, Rules())
            return _described(ranker.scorer, batch.query, items)

        items, features, owners = in_batches(described, task.queries, ranker.cells)
        valid = items >= 0
        unseen, items = valid & ~task.queries.exclude.holds(items), items.clip(0)
        liked = task.targets[np.arange(len(items))[:, None], items].toarray() != 0
        targets, kinds = np.diff(task.targets.indptr), 1 + (Returns.name in state)
        valid, relevant = (
            np.stack([unseen, valid]),
            np.stack([targets - task.seen_targets(), targets]),
        )
        parts = (
            features,
            liked & valid[:kinds],
            valid[:kinds],
            relevant[:kinds],
            items if len(state.get(Trends.name, ())) == 1 else None,
        )
        return cls(
            seed,
            reranker.TIMED if is_timed(state) else reranker.PLAIN,
            owners[0],
            *jax.device_put(parts),
        )

    @property
    def scored(self) -> np.ndarray:
        """Which users have an unseen item to find."""
        return np.asarray(self.relevant[0]) > 0

    def joined(self, earlier: Self) -> Self:
        """With the users of an earlier stretch of time after its own."""
        assert self.items is not None and earlier.items is not None
        return type(self)(
            self.seed,
            self.size,
            self.owners,
            jnp.concatenate([self.features, earlier.features]),
            jnp.concatenate([self.hits, earlier.hits], axis=1),
            jnp.concatenate([self.valid, earlier.valid], axis=1),
            jnp.concatenate([self.relevant, earlier.relevant], axis=1),
            jnp.concatenate([self.items, earlier.items + self.items.max() + 1]),
        )

    def only(self, used: np.ndarray) -> Self:
        """Without the members that `used` does not mark."""
        kept = used[self.owners]
        columns = np.flatnonzero(
            np.pad(kept, (0, self.features.shape[-1] - len(kept)), constant_values=True)
        )
        return dataclasses.replace(
            self, owners=self.owners[kept], features=self.features[..., columns]
        )

    def learn(self, users: np.ndarray | None = None, used: np.ndarray | None = None) -> Params:
        users = np.ones(len(self.features), bool) if users is None else users
        gains, key = _gains(self.hits, self.relevant), jax.random.key(self.seed)
        return reranker.learn(
            self.size, key, self.features, gains, self.valid, users, self._mask(used), self.items
        )

    def cross_validate(self, used: np.ndarray) -> CrossValidation:
        """Each half of the users is ranked by a blend that learned from the other."""
        even = np.arange(len(self.features)) % 2 == 0
        for_odd, for_even = (
            reranker.logits(blend, self.features, self._mask(used))
            for blend in side_by_side(lambda half: self.learn(half, used), (even, ~even))
        )
        loss, ndcg = _measure(
            jnp.where(even[:, None], for_even, for_odd), self.hits, self.valid, self.relevant
        )
        return CrossValidation(float(loss), np.asarray(ndcg)[self.scored])

    def _mask(self, used: np.ndarray | None) -> np.ndarray:
        return (np.ones(len(self.owners)) if used is None else used[self.owners]).astype(np.float32)


def side_by_side(learn: Callable[[Any], Params], cases: Iterable[Any]) -> list[Params]:
    """So small a network leaves cores free for another."""
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(lambda case: jax.block_until_ready(learn(case)), cases))


def members_to_keep(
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
        keep = on_first_process(without.loss > result.loss) or serves_newcomers(member)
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
@in_full_precision
def _described(scorer: Scorer, query: Query, items: Array | None) -> tuple[Array, Array, Array]:
    """The candidates, their features, and in each row the `owners`."""
    blend = scorer.scores(query)
    assert isinstance(blend, Blend)
    _, chosen, features = blend.describe(ALL if items is None else Candidates(items))
    owners = [number for number, signals in enumerate(blend.by_member) for _ in signals]
    return chosen.numbers, features, jnp.tile(jnp.array(owners), (len(features), 1))


@jax.jit
def _gains(hits: Array, relevant: Array) -> Array:
    """As in NDCG, a hit counts for less when the user has many to find."""
    return hits / jnp.sqrt(jnp.clip(relevant, 1, 10))[..., None]


@jax.jit
def _measure(logits: Array, hits: Array, valid: Array, relevant: Array) -> tuple[Array, Array]:
    nll = multinomial_nll(logits, _gains(hits, relevant), where=valid)
    places, _ = top_k(logits, VALIDATION_K, where=valid[0])
    found = jnp.take_along_axis(hits[0], places, axis=1) & (places >= 0)
    return nll.mean(), metrics.ndcg(found, relevant[0], VALIDATION_K)
