"""Lists from retrieved candidates, beside those from every item's score."""

import logging

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import jaxrec

pytestmark = [pytest.mark.optimised, pytest.mark.slow]
ITEMS, TASTES = 4000, 40
PLAN = "sequence_vae(latent=16 window=8 learning_rate=0.02 steps=150) + item_knn(neighbours=50)"


@pytest.fixture(scope="module", autouse=True)
def large_from_a_thousand_items():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("jaxrec.retrieval.indexing._USERS", 256)
        patch.setattr("jaxrec.training.validation._MOST_CELLS", 0)
        patch.setattr("jaxrec.training.validation._FEWEST_OF_MANY", 256)
        patch.setattr("jaxrec.ensemble.blending._NETWORKS_ON_SMALL_DATA", 1)
        for module in ("base.items", "retrieval.ranker"):
            patch.setattr(f"jaxrec.{module}.SLICE", 500)
        patch.setattr("jaxrec.retrieval.ranker.CELLS_PER_BATCH", 500 * 128)
        yield
    jax.clear_caches()


@pytest.fixture(scope="module")
def events():
    """Each user picks mostly from one group of items. An item's group is its id modulo `TASTES`."""
    rng, count = np.random.default_rng(0), 40_000
    users = rng.integers(1500, size=count)
    own = users % TASTES + TASTES * (ITEMS // TASTES * rng.random(count) ** 2).astype(int)
    items = np.where(rng.random(count) < 0.85, own, (ITEMS * rng.random(count) ** 3).astype(int))
    items[:ITEMS] = np.arange(ITEMS)
    return pd.DataFrame({"user": users, "item": items, "time": np.arange(count)})


@pytest.fixture(scope="module")
def fits(events):
    pytest.importorskip("faiss")
    options = {
        "auto": {"plan": PLAN},
        "ials": {"latent": 32, "regularization": 10},
        "mult_vae": {"hidden": (), "latent": 32, "learning_rate": 0.02, "steps": 60},
        "jova": {"hidden": (), "latent": 32, "learning_rate": 0.02, "steps": 40},
    }
    return {name: jaxrec.fit(events, name, **each) for name, each in options.items()}


def best_by_scores(fitted, users, k, only=None):
    """An oracle that shares nothing with the road to a list but the scores of whole rows."""
    scores = fitted.scores(users).copy()
    scores[fitted.histories.seen[fitted.user_ids.find(users)].toarray() > 0] = -np.inf
    if only is not None:
        scores[:, ~fitted.item_ids.values.isin(only)] = -np.inf
    return fitted.item_ids.values.to_numpy()[np.argsort(-scores, kind="stable")[:, :k]]


def recall(fitted, k, only=None):
    users = fitted.user_ids.listed[:200]
    lists = fitted.recommend(users, k=k, only=only)["item"].to_numpy().reshape(len(users), k)
    exact = best_by_scores(fitted, users, k, only)
    return np.mean([np.isin(*pair).mean() for pair in zip(exact, lists, strict=True)])


@pytest.mark.parametrize("name", ["auto", "ials", "mult_vae", "jova"])
def test_a_large_catalogue_gets_an_index_whose_recall_holds(fits, name):
    fitted = fits[name]
    assert fitted.index_recall > 0.93 and fitted.index.probes[0] < 30
    one_tenth, far_group = range(3, ITEMS, 11), range(7, ITEMS, TASTES)
    for k, only in [(10, None), (100, None), (400, None), (10, one_tenth), (10, far_group)]:
        assert recall(fitted, k, only) > 0.93, (k, only)


def test_an_index_gives_exact_scores_or_for_a_softmax_nearly(fits):
    for name, tolerance in [("ials", 1e-4), ("jova", 1e-4), ("mult_vae", 0.3)]:
        lists = fits[name].recommend(7)
        exact = fits[name].scores(7)[0, fits[name].item_ids.find(lists["item"])]
        assert_allclose(lists.score, exact, rtol=tolerance)


@pytest.mark.parametrize("name", ["auto", "ials"])
def test_a_list_is_full_whenever_enough_items_qualify(fits, name):
    brands = pd.DataFrame({"item": range(ITEMS), "brand": "big"})
    brands.loc[ITEMS - 6 :, "brand"] = list("abcdef")
    fitted = fits[name].with_item_table(brands)
    worst = best_by_scores(fitted, [7], ITEMS - 100)[0, -12:]
    assert len(fitted.recommend_one(7, only=worst)) == 10
    assert len(fitted.recommend([7, 8], only={7: worst[:3]})) == 13
    assert len(fitted.recommend([7, 8], max_per={"brand": 1})) == 14
    unseen = ITEMS - fitted.histories.seen[fitted.user_ids.find([7])].nnz
    assert len(fitted.recommend_one(7, k=ITEMS)) == unseen


def test_one_list_is_that_of_a_batch_and_survives_saving(fits, tmp_path):
    fitted = fits["auto"]
    fitted.save(tmp_path)
    lists, loaded = fitted.recommend(range(40)), jaxrec.load(tmp_path)
    assert_frame_equal(loaded.recommend(range(40)), lists, check_exact=True)
    assert loaded.index_recall == fitted.index_recall
    for user in range(5):
        assert_allclose(
            fitted.recommend_one(user), lists[lists.user == user][["item", "score"]], 1e-3
        )
    stranger, exact = (each.recommend_one(items=["?"]) for each in (fitted, fitted.with_index(1)))
    assert stranger == exact and fitted.with_index(1).index_recall is None


def test_each_user_s_own_items_are_ranked_without_the_rest(fits, monkeypatch):
    fitted, own = fits["ials"], {7: range(5, 900, 9), 8: [], 9: [1, 2]}
    expected = fitted.with_index(1).recommend([7, 8, 9], only=own)
    monkeypatch.delattr("jaxrec.retrieval.ranker.best_for_many")
    assert_frame_equal(fitted.recommend([7, 8, 9], only=own), expected, rtol=1e-4)


def test_tables_keep_the_index_and_rank_new_items_and_new_users(events):
    pytest.importorskip("faiss")
    tables = {
        f"{role}_table": pd.DataFrame({role: ids, "kind": [f"k{n % TASTES}" for n in ids]})
        for role, ids in [("item", range(ITEMS + 2 * TASTES)), ("user", range(1500))]
    }
    fitted = jaxrec.fit(events, plan=f"{PLAN} + feature_ridge(spread=0)", **tables)
    new = range(ITEMS, ITEMS + 2 * TASTES)
    assert fitted.index_recall > 0.93 and recall(fitted, 10) > 0.93
    assert recall(fitted, 2, new) == 1
    assert {item % TASTES for item, _ in fitted.recommend_one(7, k=2, only=new)} == {7}
    listed, exact = (
        [item for item, _ in each.recommend_one(profile={"kind": "k3"})]
        for each in (fitted, fitted.with_index(1))
    )
    assert listed == exact and np.median(np.array(listed) % TASTES) == 3


def test_an_update_keeps_an_index_that_knows_its_new_items(fits):
    night = pd.DataFrame({"user": range(0, 1200, TASTES), "item": ITEMS, "time": 10**6})
    updated = fits["ials"].update(night)
    assert updated.index_recall > 0.93
    assert ITEMS in dict(updated.recommend_one(1200))


def test_an_update_gives_an_index_to_a_catalogue_that_has_become_large(events):
    pytest.importorskip("faiss")
    early = events.item % TASTES < 9
    small = jaxrec.fit(events[early], "ials", latent=32, regularization=10)
    assert small.index_recall is None and small.update(events[~early]).index_recall > 0.93


def test_without_faiss_the_vectors_are_read_in_slices(fits, events, tmp_path, monkeypatch, caplog):
    fits["auto"].save(tmp_path)
    monkeypatch.setattr("jaxrec.retrieval.index.find_spec", lambda _: None)
    loaded = jaxrec.load(tmp_path)
    assert loaded.index_recall is None and recall(loaded, 10) > 0.95
    with caplog.at_level(logging.INFO, "jaxrec"):
        assert recall(jaxrec.fit(events, "svd", latent=8), 10) == 1
    assert "jaxrec[index]" in caplog.text
    with pytest.raises(jaxrec.InputError, match="needs faiss"):
        loaded.with_index()


def test_a_walk_of_neighbours_finds_the_best_and_needs_no_index(events):
    fitted = jaxrec.fit(events, "item_knn", neighbours=50)
    lists = fitted.recommend(range(100))
    best = fitted.item_ids.find(best_by_scores(fitted, range(100), 10).ravel()).reshape(100, 10)
    expected = np.take_along_axis(fitted.scores(range(100)), best, axis=1)
    assert_allclose(lists.score, expected.ravel(), rtol=1e-5)
    with pytest.raises(jaxrec.InputError, match="dot products"):
        fitted.with_index()


@pytest.mark.parametrize("protocol", ["time", "interactions"])
def test_the_search_of_a_large_catalogue_tries_a_vae_and_beats_its_cheapest_member(
    events, as_if_large, protocol
):
    parts = jaxrec.split(events, protocol)
    with as_if_large():
        fitted = jaxrec.fit(parts.train, epochs=4, clock=lambda: 0.0)
    tried = " ".join(attempt.setting for attempt in fitted.training.attempts)
    assert ("sequence_vae" if protocol == "time" else "jova_hinge") in tried
    ours, knn = (
        each.evaluate(parts.test)["ndcg@10"]
        for each in (fitted, jaxrec.fit(parts.train, "item_knn"))
    )
    assert ours > knn


@pytest.mark.parametrize("name", ["graph_filter", "bpr", "cdae"])
def test_any_model_with_vectors_can_be_given_an_index(reviews, name):
    pytest.importorskip("faiss")
    fitted = jaxrec.fit(reviews, name, epochs=5)
    indexed = fitted.with_index(0.9)
    both = fitted.recommend().merge(indexed.recommend(), on=["user", "item"])
    assert indexed.index_recall > 0.87 and len(both) > 0.87 * 10 * len(fitted.user_ids)


def test_an_ensemble_that_searches_no_vectors_needs_no_index(reviews):
    fitted = jaxrec.fit(
        reviews, plan="item_knn + ials(latent=4)", protocol="interactions", validation=0
    )
    assert fitted.with_index().index_recall is None
