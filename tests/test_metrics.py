import jax
import numpy as np
import pytest
import pytrec_eval
from numpy.testing import assert_allclose
from scipy import stats

from jaxrec import metrics
from jaxrec.ranking import top_k

RNG = np.random.default_rng(0)
SCORES = RNG.normal(size=(40, 30)).astype(np.float32)
TARGETS = (RNG.random((40, 30)) < RNG.random((40, 1)) ** 2) | np.eye(40, 30, dtype=bool)[:, ::-1]
TARGETS[30:, 0] = True
RELEVANT = TARGETS.sum(axis=1)


def trec_reciprocal_rank(k):
    """trec_eval has no cutoff for it, so it is given lists of k."""
    truth = {str(u): {str(i): 1 for i in np.flatnonzero(row)} for u, row in enumerate(TARGETS)}
    run = {
        str(u): {str(i): float(row[i]) for i in np.argsort(-row)[:k]}
        for u, row in enumerate(SCORES)
    }
    result = pytrec_eval.RelevanceEvaluator(truth, {"recip_rank"}).evaluate(run)
    return [result[user]["recip_rank"] for user in run]


def trec_eval(measure, k, targets=TARGETS):
    truth = {str(u): {str(i): 1 for i in np.flatnonzero(row)} for u, row in enumerate(targets)}
    run = {str(u): {str(i): float(s) for i, s in enumerate(row)} for u, row in enumerate(SCORES)}
    result = pytrec_eval.RelevanceEvaluator(truth, {f"{measure}.{k}"}).evaluate(run)
    return np.array([result[user][f"{measure}_{k}"] for user in run])


@pytest.mark.parametrize("k", [1, 5, 10, 50])
def test_metrics_match_trec_eval(k):
    hits = metrics.hits_at(top_k(SCORES, k)[0], TARGETS)
    precision, recall = trec_eval("P", k), trec_eval("recall", k)
    # With k more targets that are never ranked, trec_eval's ideal list is k long.
    padded = np.hstack([TARGETS, np.ones((40, k))])
    for actual, expected in [
        (metrics.precision(hits, k), precision),
        (metrics.recall(hits, RELEVANT, k), recall),
        (metrics.capped_recall(hits, RELEVANT, k), np.maximum(precision, recall)),
        (metrics.ndcg(hits, RELEVANT, k), trec_eval("ndcg_cut", k)),
        (metrics.ndcg_full_ideal(hits, k), trec_eval("ndcg_cut", k, padded)),
        (metrics.average_precision(hits, RELEVANT, k), trec_eval("map_cut", k)),
        (metrics.hit_rate(hits, k), trec_eval("success", k)),
        (metrics.reciprocal_rank(hits, k), trec_reciprocal_rank(k)),
        (metrics.f1(hits, RELEVANT, k), stats.hmean([precision, recall])),
        (metrics.f1_of_means(hits, RELEVANT, k), stats.hmean([precision.mean(), recall.mean()])),
    ]:
        assert_allclose(actual, expected, atol=1e-6)


@pytest.mark.parametrize(
    "metric", [metrics.recall, metrics.capped_recall, metrics.f1, metrics.ndcg]
)
def test_transforms_and_a_user_with_no_targets(metric):
    hits, relevant = np.array([[0.0, 1, 1], [0, 0, 0]]), np.array([4, 0])
    values = jax.jit(jax.vmap(lambda h, r: metric(h, r, 2)))(hits, relevant)
    assert_allclose(values, metric(hits, relevant, 2))
    assert values[0] > 0 and values[1] == 0
    assert np.isfinite(jax.grad(lambda h: metric(h, relevant, 2).sum())(hits)).all()


def test_top_k_skips_nan_and_breaks_ties_by_index():
    items, _ = top_k(np.array([1, np.nan, 1, 2, 9]), 9, where=np.arange(5) < 4)
    assert items.tolist() == [3, 0, 2, -1, -1]
