"""One user's list: one compiled call for the scores, and the cut to k on the host.

The history is padded to a fixed length, and neither k nor a filter reaches the device, so no
request needs another compiled program.
"""

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import sparse

from jaxrec.base.one_query import OneQuery
from jaxrec.base.query import Query
from jaxrec.blocks import Nonzeros
from jaxrec.data.timeline import Recency
from jaxrec.retrieval.scorer import Scorer

USUAL_CAPACITY = 2048
"""The likes that a history is padded to. A longer one takes a program of a larger capacity."""
_GROWTH = 8


class Cap(NamedTuple):
    """At most so many items of one group in a list."""

    groups: sparse.csr_array
    """`[items, groups]`. An item may be in several, or in none."""
    most: int

    def groups_of(self, item: int) -> list[int]:
        return self.groups.indices[self.groups.indptr[item] : self.groups.indptr[item + 1]].tolist()


class OneScorer:
    """Gives `compute(scorer, query)` for one user at a time. Several threads may share it."""

    def __init__(
        self, scorer: Scorer, catalogue: int, compute: Callable[..., Array] = Scorer.__call__
    ) -> None:
        leaves, structure = jax.tree.flatten(scorer)
        self._leaves, self._fixed = jax.device_put(leaves), (structure, catalogue, compute)
        self._usual = min(USUAL_CAPACITY, 1 << (catalogue - 1).bit_length())
        self._programs: dict[int, Callable[..., Array]] = {}
        self._compiling = threading.Lock()

    def __call__(self, query: OneQuery) -> np.ndarray:
        count, capacity = len(query.likes), self._usual
        while capacity < count:
            capacity *= _GROWTH
        # Few arrays, as each takes as long to send as a small one takes to score.
        numbers = np.zeros(2 + capacity, np.int32)
        numbers[:2], numbers[2 : 2 + count] = (query.user, count), query.likes
        recency = None
        if query.recency is not None:
            recency = np.ones((len(Recency._fields), capacity), np.float32)
            recency[:, :count] = query.recency.T
        inputs = self._leaves, numbers, recency, query.profiles, query.attributes
        if capacity not in self._programs:
            with self._compiling:
                if capacity not in self._programs:
                    self._programs[capacity] = _for_one.lower(*self._fixed, *inputs).compile()
        return np.asarray(self._programs[capacity](*inputs))


@partial(jax.jit, static_argnums=(0, 1, 2))
def _for_one(
    structure: Any,
    catalogue: int,
    compute: Callable[..., Array],
    leaves: list[Array],
    numbers: Array,
    recency: Array | None,
    profiles: Any,
    attributes: Array | None,
) -> Array:
    columns = numbers[2:]
    values = (jnp.arange(len(columns)) < numbers[1]).astype(jnp.float32)
    history = Nonzeros(0 * columns, columns, values, (1, catalogue), "sparse")
    facts = None if recency is None else Recency(*recency)
    query = Query(numbers[:1], history, profiles, facts, attributes)
    return compute(jax.tree.unflatten(structure, leaves), query)[0]


def best_items(
    scores: np.ndarray,
    k: int,
    exclude: np.ndarray,
    allowed: np.ndarray | None = None,
    caps: Sequence[Cap] = (),
) -> np.ndarray:
    """The best `k` places that pass the filters, in the order of `jaxrec.ranking.top_k`."""
    scores = np.fmax(scores if allowed is None else np.where(allowed, scores, -np.inf), -np.inf)
    scores[exclude] = -np.inf
    if not caps:
        return _top(scores, k)
    chosen, counts = list[int](), [Counter[int]() for _ in caps]
    while len(chosen) < k and len(ranked := _top(scores, 4 * k)):
        for item in ranked.tolist():
            uses = [
                (count, cap, cap.groups_of(item)) for count, cap in zip(counts, caps, strict=True)
            ]
            if all(count[group] < cap.most for count, cap, groups in uses for group in groups):
                chosen.append(item)
                for count, _, groups in uses:
                    count.update(groups)
        scores[ranked] = -np.inf
        for count, cap in zip(counts, caps, strict=True):  # So that a huge group is passed at once.
            is_full = np.zeros(cap.groups.shape[1], np.float32)
            is_full[[group for group, used in count.items() if used >= cap.most]] = 1
            scores[cap.groups @ is_full > 0] = -np.inf
    return np.array(chosen[:k], int)


def _top(scores: np.ndarray, k: int) -> np.ndarray:
    if not (k := min(k, len(scores))):
        return np.zeros(0, int)
    least = np.partition(scores, -k)[-k]
    places = np.flatnonzero(scores >= least if least > -np.inf else scores > least)
    return places[np.argsort(-scores[places], kind="stable")[:k]]
