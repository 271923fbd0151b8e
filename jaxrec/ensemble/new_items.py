"""Putting the items that have no like on the same scale as the reranker's candidates.

A new item's logit is a rising line in its `feature_ridge` score. The line is fitted on validation,
in one softmax with the candidates. Over time, the items are those that were new at the cut.
Otherwise every item is held out in turn, as the ridge scores none by its own likes.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrec.base.items import SLICE, Candidates, Items
from jaxrec.base.model import Fit, Params, State
from jaxrec.base.query import Query
from jaxrec.base.scores import Formula, Scanned, Scores
from jaxrec.ensemble import reranker
from jaxrec.ensemble.cross_validation import RerankerData
from jaxrec.evaluation.tasks import Task
from jaxrec.models.linear.feature_ridge import standardized_scores
from jaxrec.retrieval.batches import Batch, in_batches
from jaxrec.retrieval.exact import Filters, running_top
from jaxrec.retrieval.scorer import Scorer
from jaxrec.training.validation import validation_users

USUAL_LINE = 1.5, -4.0
"""The slope and the intercept, when there is nothing to validate on."""
_BEST_ITEMS, _FEWEST_NEW_LIKES = 50, 100
_LEAST_SLOPE = 0.1


def with_new_items_placed(scores: Scores, by_features: Scores, state: State) -> Scores:
    (slope, intercept), is_new = state["blend"]["new_items"], state["is_new"]
    fits = standardized_scores(len(is_new), by_features)

    def logits(items: Items) -> Array:
        return jnp.where(items(is_new, 0), slope * fits(items) + intercept, -jnp.inf)

    return Formula(
        lambda items: jnp.where(items(is_new, 0), logits(items), scores(items)),
        [scores, Scanned(logits, is_new)],
    )


def fit_line(
    ridge: Fit, data: RerankerData, blend: Params, task: Task, is_new: np.ndarray
) -> Array:
    """The slope and the intercept. The users of `task` are the first of `data`."""
    from scipy import optimize, special  # Slow to import, and ranking needs neither.

    count = min(validation_users(len(is_new)), len(task.queries))
    task, users = task[np.arange(count)], slice(count)
    are_enough = task.targets[:, np.flatnonzero(is_new)].nnz >= _FEWEST_NEW_LIKES
    pool = jnp.asarray(is_new if are_enough and data.items is not None else ~is_new)
    score = Scorer(ridge.model, ridge.state, jax.random.key(0))

    def best(batch: Batch) -> tuple[Array, Array]:
        return _best_by_features(score, batch.query, Filters(batch.exclude, pool))

    items, fits = in_batches(best, task.queries, min(len(is_new), 2 * SLICE))
    is_listed, fits = items >= 0, np.where(items >= 0, fits, 0)
    new_hits = (task.targets[np.arange(count)[:, None], items.clip(0)].toarray() != 0) & is_listed
    logits = reranker.logits(blend, data.features[users], jnp.ones(len(data.owners)))
    logits = Candidates(jnp.where(data.valid[-1, users], 0, -1)).centred(logits)
    old = special.logsumexp(np.where(data.valid[0, users], logits, -1e9), axis=1, keepdims=True)
    hits = new_hits.sum(axis=1) + np.asarray(data.hits[0, users].sum(axis=1))
    weights = 1 / np.sqrt(hits.clip(1, 10))  # As the reranker weighs a user's hits.

    def loss(line: np.ndarray) -> float:
        new = np.where(is_listed, line[0] * fits.astype(float) + line[1], -1e9)
        total = special.logsumexp(np.hstack([old, new]), axis=1)
        nll = weights @ (hits * total - np.sum(new * new_hits, axis=1))
        return nll + 0.05 * np.sum((line - USUAL_LINE) ** 2)

    line = optimize.minimize(loss, USUAL_LINE, bounds=[(_LEAST_SLOPE, None), (None, None)]).x
    return jnp.asarray(line, jnp.float32)


@jax.jit
def _best_by_features(ridge: Scorer, query: Query, filters: Filters) -> tuple[Array, Array]:
    fits = standardized_scores(query.history.shape[1], ridge.scores(query))
    return running_top(Scanned(fits), _BEST_ITEMS, filters)
