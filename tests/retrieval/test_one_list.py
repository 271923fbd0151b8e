import dataclasses
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics.pairwise import cosine_similarity

import jaxrec
from jaxrec.data.item_sets import ItemSets
from jaxrec.ranking import top_k
from jaxrec.retrieval.rules import top_places


@pytest.fixture(scope="module")
def ials(reviews):
    return jaxrec.fit(reviews, "ials", latent=8, regularization=10)


def test_the_cut_on_the_host_is_top_k_with_its_ties_and_gaps():
    rng = np.random.default_rng(0)
    for k in (1, 7, 40):
        scores, allowed = rng.choice([0, 1, 2, np.nan, -np.inf], 40), rng.random(40) < 0.8
        expected = np.asarray(top_k(scores, k, where=allowed)[0])
        places = top_places(np.where(allowed, scores, -np.inf), k)
        assert places.tolist() == list(expected[expected >= 0])


def test_no_request_compiles_or_builds_a_table_after_the_first(ials, compilations, monkeypatch):
    items = ials.item_ids.listed
    ials.recommend_one("u1", exclude=["no such film"])
    compilations.clear()
    for name in ("DataFrame", "Series", "Index"):
        monkeypatch.delattr(pd, name)
    for length in (0, 1, 65, len(items) - 5):
        listed = ials.recommend_one(items=[*items[:length], "?"], k=length + 1, exclude=items[-2:])
        assert len(listed) == min(length + 1, len(items) - 2 - length)
    assert not compilations


def test_a_long_history_is_not_cut_short():
    likes = sparse.random_array((40, 2500), density=0.05, rng=0).sign()
    fitted = jaxrec.fit(likes, "svd", latent=4)
    history = pd.DataFrame({"user": "a", "item": range(2300)})
    expected = fitted.recommend(history=pd.concat([history, history[:1].assign(user="b")]), k=5)[:5]
    np.testing.assert_allclose(
        fitted.recommend_one(items=range(2300), k=5), expected[["item", "score"]], 1e-3
    )


def test_threads_get_their_own_lists_from_a_copy_that_has_not_compiled(ials):
    users, copy = ials.user_ids.listed, pickle.loads(pickle.dumps(ials))
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(copy.recommend_one, users)) == list(map(ials.recommend_one, users))


@pytest.mark.parametrize("model", ["ials", "item_knn"])
def test_every_items_neighbours_are_each_ones(model, ials, reviews):
    fitted = ials if model == "ials" else jaxrec.fit(reviews, model)
    everything, item = fitted.similar(k=3), "The Last Heist (crime)"
    own = everything[everything.source == item].drop(columns="source").reset_index(drop=True)
    pd.testing.assert_frame_equal(own, fitted.similar(item, 3), rtol=1e-4)
    assert (everything.source != everything.item).all()
    assert everything.source.nunique() == reviews[reviews.rating > 3].item.nunique()


def test_similarity_is_the_shrunk_cosine_of_centred_embeddings(ials):
    vectors, lines = ials.item_vectors(), ials.similar(k=1)
    cosines = cosine_similarity(vectors - vectors[ials.histories.is_liked].mean(axis=0))
    pairs = ials.item_ids.find(lines.source), ials.item_ids.find(lines.item)
    likes = ials.histories.likes.sum(axis=0)[pairs[1]]
    np.testing.assert_allclose(lines.score, cosines[pairs] * likes / (likes + 5), atol=1e-5)


def test_a_model_that_has_answered_is_freed_without_the_garbage_collector(ials):
    copy = dataclasses.replace(ials)
    copy.recommend_one("u1")
    reference = weakref.ref(copy)
    del copy
    assert reference() is None


def test_a_set_holds_its_own_items_and_none_that_share_their_last_bits():
    sets = ItemSets(np.array([0, 2, 2, 3]), np.array([2**17 - 1, 5, 2**16 + 5]), 2**17)
    asked = np.tile([5, 2**16 + 5, 2**17 - 1, -1], (3, 1))
    assert np.argwhere(sets.holds(asked)).tolist() == [[0, 0], [0, 2], [2, 1]]
