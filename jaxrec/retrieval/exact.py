"""The best allowed items, from the score of every item: in whole rows, or a slice at a time."""

from functools import partial
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrec.base.items import ALL, Items, Slice, over_slices
from jaxrec.base.query import Query, padded
from jaxrec.base.scores import Scores
from jaxrec.blocks import Nonzeros
from jaxrec.ranking import top_k
from jaxrec.retrieval.batches import Batch
from jaxrec.retrieval.rules import Lists, Rules
from jaxrec.retrieval.scorer import NEARLY_ZERO, Scorer, in_full_precision


class Filters(NamedTuple):
    """Those of a batch, for the device. `Rules` describes them."""

    exclude: Nonzeros
    allowed: Array | np.ndarray | None = None
    own: Nonzeros | None = None

    def top(self, scores: Array, count: int, items: Items = ALL) -> tuple[Array, Array]:
        """The places among `items` of the best that pass, and their scores."""
        if (own := self.own) is not None:
            is_mark = own.columns == self.exclude.shape[1]
            is_limited = own.sum_rows(own.values * is_mark) > 0
            is_own = items.within(own).dense[:, : scores.shape[1]] > 0
            scores = jnp.where(is_own | ~is_limited[:, None], scores, -jnp.inf)
        where = None if self.allowed is None else items(jnp.asarray(self.allowed), 0)
        return top_k(items.within(self.exclude).mask_seen(scores), count, where=where)

    @classmethod
    def of(cls, batch: Batch, rules: Rules) -> Self:
        return cls(
            batch.exclude, rules.allowed, padded(rules.own, batch.height) if rules.own else None
        )


def best_for_one(scores: np.ndarray, batch: Batch, count: int, rules: Rules) -> Lists:
    """One user's scores are cut on the host, so that no length and no filter is compiled for."""
    if rules.own and len(own := rules.own.items):
        scores[~np.isin(np.arange(len(scores)), own)] = -np.inf
    scores = scores if rules.allowed is None else np.where(rules.allowed, scores, -np.inf)
    scores[batch.queries.exclude.items] = -np.inf
    return Lists.best_of(scores[None], count)


@partial(jax.jit, static_argnames=("count", "in_slices"))
@in_full_precision
def best_for_many(
    scorer: Scorer, query: Query, count: int, filters: Filters, in_slices: bool
) -> tuple[Array, Array]:
    scores = scorer.scores(query, NEARLY_ZERO)
    return running_top(scores, count, filters) if in_slices else filters.top(scores(ALL), count)


def running_top(scores: Scores, count: int, filters: Filters) -> tuple[Array, Array]:
    batch, catalogue = filters.exclude.shape
    count = min(count, catalogue)
    if batch == 1:  # For one row, copying each slice would take longer than scoring it.
        return filters.top(scores(ALL), count)

    def merge(so_far: tuple[Array, Array], part: Slice) -> tuple[Array, Array]:
        places, best = filters.top(jnp.where(part.is_new, scores(part), -jnp.inf), count, part)
        found = jnp.where(places < 0, -1, part.start + places), best
        items, best = (
            jnp.hstack([old, new.astype(old.dtype)]) for old, new in zip(so_far, found, strict=True)
        )
        best, places = jax.lax.top_k(best, count)
        return jnp.take_along_axis(items, places, axis=1), best

    start = jnp.full((batch, count), -1), jnp.full((batch, count), -jnp.inf, float)
    return over_slices(merge, start, catalogue)
