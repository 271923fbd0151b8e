"""Putting the items that have no like on the same scale as the reranker's candidates.

A new item's logit is a rising line in how well its features fit, by `feature_ridge` and by any
member's item priors. The line is fitted on validation, in one softmax with the candidates. Over
time, the items are those that were new at the cut. Otherwise every item is held out in turn, as no
item's fit rests on its validation likes.

Many of a table's items with no like may be dead stock, which lowers that line. One that an update
brings is a launch, so it is raised to the level of those that did find buyers.
"""

from collections.abc import Iterable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrec.base.items import SLICE, Candidates, Items
from jaxrec.base.model import Fit, MatchesContent, Model, Params, State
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
LIFT, LAUNCHED = "lift_of_a_launch", "is_launched"
_BEST_ITEMS, _FEWEST_NEW_LIKES = 50, 100
_LEAST_SLOPE = 0.1


def content_matches(members: Iterable[tuple[Model, State]], query: Query) -> list[Scores]:
    readers = ((model, state) for model, state in members if isinstance(model, MatchesContent))
    return [match for model, state in readers if (match := model.content_match(state, query))]


def with_new_items_placed(scores: Scores, by_features: Sequence[Scores], state: State) -> Scores:
    (slope, intercept), is_new = state["blend"]["new_items"], state["is_new"]
    fits = standardized_scores(len(is_new), *by_features)

    def logits(items: Items) -> Array:
        lift = items(state[LAUNCHED], 0) * state["blend"][LIFT] if LAUNCHED in state else 0
        return jnp.where(items(is_new, 0), slope * fits(items) + intercept + lift, -jnp.inf)

    return Formula(
        lambda items: jnp.where(items(is_new, 0), logits(items), scores(items)),
        [scores, Scanned(logits, is_new)],
    )


def launches(earlier: State, is_new: Array) -> State:
    """What an update adds to the state: the items that updates brought, while they have no like."""
    if LIFT not in earlier["blend"]:
        return {}
    before = np.asarray(earlier.get(LAUNCHED, np.zeros_like(earlier["is_new"])))
    return {LAUNCHED: is_new * np.pad(before, (0, len(is_new) - len(before)), constant_values=1)}


def fit_line(
    ridge: Fit,
    fits: Sequence[Fit],
    data: RerankerData,
    blend: Params,
    task: Task,
    is_new: np.ndarray,
) -> Params:
    """What to add to `blend`. The users of `task` are the first of `data`."""
    from scipy import optimize, special  # Slow to import, and ranking needs neither.

    buyers = task.targets[:, is_new].sum(axis=0)
    count = min(validation_users(len(is_new)), len(task.queries))
    task, users = task[np.arange(count)], slice(count)
    were_new = task.targets[:, is_new].nnz >= _FEWEST_NEW_LIKES and data.items is not None
    pool, members = jnp.asarray(is_new if were_new else ~is_new), [each[:2] for each in fits]
    score = Scorer(ridge.model, ridge.state, jax.random.key(0))

    def best(batch: Batch) -> tuple[Array, Array]:
        return _best_by_features(score, members, batch.query, Filters(batch.exclude, pool))

    items, by_fit = in_batches(best, task.queries, min(len(is_new), 2 * SLICE))
    is_listed, by_fit = items >= 0, np.where(items >= 0, by_fit, 0)
    new_hits = (task.targets[np.arange(count)[:, None], items.clip(0)].toarray() != 0) & is_listed
    logits = reranker.logits(blend, data.features[users], jnp.ones(len(data.owners)))
    logits = Candidates(jnp.where(data.valid[-1, users], 0, -1)).centred(logits)
    old = special.logsumexp(np.where(data.valid[0, users], logits, -1e9), axis=1, keepdims=True)
    hits = new_hits.sum(axis=1) + np.asarray(data.hits[0, users].sum(axis=1))
    weights = 1 / np.sqrt(hits.clip(1, 10))  # As the reranker weighs a user's hits.

    def loss(line: np.ndarray) -> float:
        new = np.where(is_listed, line[0] * by_fit.astype(float) + line[1], -1e9)
        total = special.logsumexp(np.hstack([old, new]), axis=1)
        nll = weights @ (hits * total - np.sum(new * new_hits, axis=1))
        return nll + 0.05 * np.sum((line - USUAL_LINE) ** 2)

    line = optimize.minimize(loss, USUAL_LINE, bounds=[(_LEAST_SLOPE, None), (None, None)]).x
    lift = -np.log(np.mean(buyers > 0)) if were_new else 0
    return {"new_items": jnp.asarray(line, jnp.float32), LIFT: jnp.asarray(lift, jnp.float32)}


@jax.jit
def _best_by_features(
    ridge: Scorer, members: Sequence[tuple[Model, State]], query: Query, filters: Filters
) -> tuple[Array, Array]:
    fits = standardized_scores(
        query.history.shape[1], ridge.scores(query), *content_matches(members, query)
    )
    return running_top(Scanned(fits), _BEST_ITEMS, filters)
