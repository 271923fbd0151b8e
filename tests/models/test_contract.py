"""What every model promises. Registering a model is enough to put it through these."""

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import jaxrec

# Without a plan, what `auto` chooses would depend on the machine's speed.
OPTIONS = {"auto": {"plan": "ials(regularization=15) + item_knn + svd(latent=8) + mult_dae"}}


def fit(data, name, **settings):
    return jaxrec.fit(data, name, **OPTIONS.get(name, {}), **settings)


@pytest.fixture(scope="module", params=jaxrec.MODELS)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def fitted(name, split):
    return fit(split[0], name)


def test_learns_planted_structure_if_personal(fitted, split):
    train, test = split
    gain = fitted.evaluate(test)["ndcg@10"] / jaxrec.fit(train, "popular").evaluate(test)["ndcg@10"]
    assert gain > 2 if fitted.model.personal else gain <= 1


def test_serves_a_new_user(fitted, reviews):
    westerns = reviews.item[reviews.item.str.contains("western")].value_counts().index
    items = fitted.recommend(items=westerns[:8], k=5).item
    assert len(items) == 5 and not items.isin(westerns[:8]).any()
    assert items.isin(westerns).all() == fitted.model.personal


def test_new_users_are_served_about_as_well_as_known_ones(fitted, split):
    train, test = split
    known, new = (fitted.evaluate(test, history=h)["ndcg@10"] for h in (None, train))
    assert new > 0.85 * known or not fitted.model.personal


def test_the_search_space_holds_the_defaults_and_valid_values(name):
    model = jaxrec.MODELS[name]()
    for option, values in model.search_space.items():
        default = getattr(model, option)
        assert default in values if isinstance(values, list) else values[0] <= default <= values[1]
        for value in values:
            assert getattr(jaxrec.configure(name, {option: value}), option) == value


def test_k_above_the_catalogue_gives_each_unseen_item_once(fitted, split):
    train = split[0]
    lists = fitted.recommend(k=10**9)
    listed = np.zeros(train.shape)
    np.add.at(listed, (train.user_ids.find(lists.user), train.item_ids.find(lists.item)), 1)
    assert (listed == 1 - train.seen.toarray()).all()
    assert (lists["rank"] == lists.groupby("user").cumcount() + 1).all()
    assert np.isfinite(lists.score).all() and lists.groupby("user").score.diff().max() <= 0


def test_a_list_does_not_depend_on_the_others_asked_for(fitted, reviews):
    few = reviews[reviews.user.isin(["u16", "u17"])]
    for among_others, alone in [
        (fitted.recommend(), fitted.recommend("u17")),
        (fitted.recommend(history=few), fitted.recommend(history=few[few.user == "u17"])),
    ]:
        expected = among_others[among_others.user == "u17"].reset_index(drop=True)
        assert_frame_equal(alone, expected, rtol=1e-4)


def test_filters_pick_from_the_unfiltered_order(fitted):
    everything = fitted.recommend("u17", k=1000, allow_seen=True)
    unseen = fitted.recommend("u17", k=1000).item
    assert len(everything) == len(fitted.item_ids) > len(unseen)
    assert everything.item[everything.item.isin(unseen)].tolist() == unseen.tolist()
    chosen = fitted.recommend("u17", k=1000, only=unseen[::2], exclude=unseen[:3])
    assert chosen.item.tolist() == unseen[4::2].tolist()


def test_a_user_with_no_usable_history_gets_popular_items(fitted, split, caplog):
    lists, counts = fitted.recommend(items=["no such film"]), split[0].likes.sum(axis=0)
    assert counts[fitted.item_ids.find(lists.item)].tolist() == sorted(counts)[:-11:-1]
    assert "get popular items" in caplog.text


def test_same_lists_after_save_and_load(fitted, reviews, tmp_path):
    fitted.save(tmp_path)
    loaded = jaxrec.load(tmp_path)
    for query in ({}, {"history": reviews.head(50)}):
        assert_frame_equal(loaded.recommend(**query), fitted.recommend(**query), check_exact=True)
    assert (loaded.model, loaded.training) == (fitted.model, fitted.training)


def test_a_seed_fixes_the_result(name, fitted, split):
    first, again, other = (
        fit(split[0], name, seed=seed, epochs=2).recommend() for seed in (1, 1, 2)
    )
    assert_frame_equal(first, again, check_exact=True)
    assert first.equals(other) == fitted.model.deterministic
