import dataclasses
import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import jaxrec
from jaxrec.attributes.encoder import attributes_of

PLAN = "ials(latent=8 regularization=15) + feature_ridge"
SMALL = {"latent": 8, "learning_rate": 0.02, "steps": 150}


def genre(films):
    return pd.Series(films).str.extract(r"\((.*)\)")[0].to_numpy()


@pytest.fixture(scope="module")
def films(reviews):
    ids = np.unique(reviews.item)
    return pd.DataFrame({"item": ids, "genre": genre(ids), "word": [i.split()[1] for i in ids]})


@pytest.fixture(scope="module")
def people(reviews):
    liked = reviews[reviews.rating > 3]
    clubs = pd.Series(genre(liked.item)).groupby(liked.user.to_numpy()).agg(lambda g: g.mode()[0])
    return pd.DataFrame({"user": clubs.index, "club": clubs.to_numpy()})


@pytest.fixture(scope="module")
def old(reviews, films, people):
    """The events without a fifth of the films and a tenth of the people."""
    is_new = reviews.item.isin(films.item[::5]) | reviews.user.isin(people.user[::10])
    return reviews[~is_new].drop(columns="review")


@pytest.fixture(scope="module")
def auto(old, films, people):
    return jaxrec.fit(old, plan=PLAN, item_table=films, user_table=people)


def test_plain_ridge_is_scikit_learns(old, films):
    data = jaxrec.read(old, item_table=films)
    rec = jaxrec.fit(data, "feature_ridge", spread=0, evenness=0, regularization=2)
    rows, liked = attributes_of(data, "item").rows.toarray(), data.likes.sum(axis=0) > 0
    oracle = Ridge(2, fit_intercept=False).fit(rows[liked], data.likes[[3]].toarray()[0, liked])
    ours, theirs = rec.scores(data.user_ids.values[3])[0, ~liked], oracle.predict(rows[~liked])
    np.testing.assert_allclose(ours / ours.max(), theirs / theirs.max(), atol=1e-3)


def test_auto_lists_new_and_old_items_together(auto, reviews, films, people):
    lists = auto.recommend(people.user[1::10])
    new = lists[lists.item.isin(films.item[::5])]
    assert 0.02 < len(new) / len(lists) < 0.6
    assert np.mean(genre(new.item) == people.set_index("user").club[new.user]) > 0.9
    scores = auto.evaluate(reviews, new_items=True)
    assert scores["ndcg@10"] > 0.4 and scores["unknown_targets"] == 0


def test_a_new_item_is_explained(auto, films):
    new, others = films.item[0], films[films.index % 5 > 0].groupby("genre").item.first()
    assert genre(auto.explain(new, items=others, k=1).item) == genre([new])


@pytest.mark.parametrize("model", ["auto", "jova_hinge", "vae_hprior", "sequence_vae"])
def test_a_user_is_served_from_a_profile_alone(model, auto, old, people, tmp_path):
    rec = auto if model == "auto" else jaxrec.fit(old, model, user_table=people, **SMALL)
    rec.save(tmp_path)
    rec, (user, club) = jaxrec.load(tmp_path), people.iloc[0]
    listed, visitor = rec.recommend(user, k=5), rec.recommend(profile={"Club": club}, k=5)
    assert (genre(listed.item) == club).all() and listed.item.equals(visitor.item)
    with pytest.raises(jaxrec.InputError, match="Unknown column 'clb'"):
        rec.recommend(profile={"clb": club})


def test_a_useless_table_changes_nothing(reviews, films, caplog):
    rng = np.random.default_rng(0)
    table = films[["item"]].assign(colour=rng.choice(list("abc"), len(films)))
    many = jaxrec.synthetic_reviews(users=1500).drop(columns="review")
    given, plain = (
        jaxrec.fit(many, "jova", latent=4, hidden=(), steps=2, item_table=t) for t in (table, None)
    )
    np.testing.assert_array_equal(given.scores("u1"), plain.scores("u1"))
    assert "No column of the item table says anything" in caplog.text


def test_no_held_out_event_reaches_a_feature(log):
    items = np.unique(log.item)
    table = pd.DataFrame(
        {"item": items, "kind": [i[:8] for i in items], "part": [i[:10] for i in items]}
    )
    scrambled = log.assign(item=log.item.where(log.time < 280, log.item.to_numpy()[::-1]))
    first, second = (
        attributes_of(jaxrec.split(jaxrec.read(each, item_table=table), "time").train, "item")
        for each in (log, scrambled)
    )
    assert first.encoder.columns == second.encoder.columns
    np.testing.assert_array_equal(first.dense, second.dense)
    # The check can fail: the events do set the columns' weights.
    whole = attributes_of(jaxrec.read(scrambled, item_table=table), "item")
    assert whole.encoder.columns != first.encoder.columns


def test_compare_scores_new_users_and_items_apart(old, reviews, films, people):
    train = jaxrec.read(old, item_table=films, user_table=people)
    test = reviews.drop(old.index)
    table = jaxrec.compare(jaxrec.split(train, test=test), ["popular"]).table
    by_chance = jaxrec.fit(train, "popular").evaluate(test, new_items=True)["ndcg@10"]
    assert table.new_users["feature_ridge"] > 2 * table.new_users["popular"]
    assert table.new_items["feature_ridge"] > 2 * by_chance


def test_an_update_ranks_an_item_that_only_a_table_brings(auto, films, people):
    table = pd.DataFrame({"item": ["a", "b"], "genre": ["horror", "western"], "word": ["?", None]})
    updated = auto.update(item_table=table)
    for club, item in [("horror", "a"), ("western", "b")]:
        user = people[(people.club == club) & (people.index % 10 > 0)].user.iloc[0]
        assert updated.recommend(user, only=["a", "b"], k=1).item[0] == item
    assert dataclasses.astuple(auto.training) == dataclasses.astuple(updated.training)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("jova_hinge", {"hidden": 16}),
        ("jova_hinge", {"sampled_items": 16}),
        ("vae_hprior", {"sampled_items": 16}),
        ("sequence_vae", {"window": 12}),
    ],
)
def test_item_priors_rank_new_items_among_old_ones(model, options, old, films, people, tmp_path):
    jaxrec.fit(old, model, item_table=films, **SMALL | options).save(tmp_path)
    rec, users = jaxrec.load(tmp_path), people.user[1::10]
    added = pd.DataFrame({"item": ["a", "b"], "genre": ["horror", "western"], "word": None})
    clubs = people.set_index("user").club
    best = rec.recommend(users, only=films.item[::5], k=3)
    assert np.mean(genre(best.item) == clubs[best.user]) > 0.9
    assert 0.01 < rec.recommend(users, k=30).item.isin(films.item[::5]).mean() < 0.6
    fans = users[clubs[users].isin(added.genre).to_numpy()]
    best = rec.update(item_table=added).recommend(fans, only=added.item, k=1)
    assert (added.set_index("item").genre[best.item].to_numpy() == clubs[fans]).all()


def test_a_new_item_is_its_prior_until_events_move_it(old, films):
    table = pd.concat([films, films.iloc[[0, 0]].assign(item=["a", "b"])])
    rec = jaxrec.fit(old, "vae_hprior", item_table=table, **SMALL)
    vectors = rec.item_vectors()[pd.Index(rec.item_ids.values).get_indexer(["a", "b"])]
    np.testing.assert_allclose(*vectors, atol=1e-6)
    # The twins are crime films, but fans of westerns take to one of them.
    fans = old[(genre(old.item) == "western") & (old.rating > 3)].user.value_counts().index[:40]
    events = pd.concat([old, pd.DataFrame({"user": fans[::2], "item": "b", "rating": 5})])
    rec = jaxrec.fit(events, "vae_hprior", item_table=table, **SMALL)
    lists = rec.recommend(fans[1::2], only=["a", "b"]).pivot(index="user", columns="item").score
    assert (lists.b > lists.a).mean() > 0.9


def test_reviews_give_items_priors_that_an_update_keeps(reviews):
    is_late = reviews.index % 20 == 0
    rec = jaxrec.fit(reviews[~is_late], "vae_hprior", item_reviews=True, **SMALL | {"steps": 20})
    assert "item_prior" in rec.update(reviews[is_late].assign(item="another")).state
    with pytest.raises(jaxrec.InputError, match="item_reviews needs"):
        jaxrec.fit(reviews, "jova", item_reviews=True)


def test_keywords_count_as_wholes_more_than_their_words_do(old, films):
    """Each genre's keyword has the same words, in another order."""
    orders = map("-".join, itertools.permutations(["deep", "graph", "model", "search"]))
    keywords = films.genre.map(dict(zip(films.genre.unique(), orders, strict=False)))
    table = films[["item"]].assign(description=keywords + " open_access " + films.word)
    rec = jaxrec.fit(old, "feature_ridge", item_table=table)
    liked = films.item[1]
    assert (
        genre(rec.recommend(items=[liked], only=films.item[::5], k=2).item) == genre([liked])
    ).all()


def test_a_jova_with_a_ridge_inside_opens_as_two_models_and_can_be_updated():
    rec = jaxrec.load(Path(__file__).parents[1] / "saved" / "5" / "jova_hinge")
    assert rec.name == "jova_ridge" and "feature_weight=0" in rec.model.jova
    twin = jaxrec.synthetic_shop()["products"].iloc[:1].copy()
    twin.iloc[0, 0] = "twin"
    assert rec.update(item_table=twin).recommend("u2", only=["twin"]).item.tolist() == ["twin"]


@pytest.mark.slow
def test_a_launch_is_not_held_down_by_the_dead_stock_in_a_table(log):
    """Half of one series came out after the validation's cut, and most of the table never sold."""
    log = pd.concat([log, log.assign(user=log.user + 300)], ignore_index=True)
    is_late = log.item.str.fullmatch(r"series \d.1\d")
    events = log[~is_late | (log.time > 275)]
    names = [*np.unique(log.item), *(f"series {n % 4}.{100 + n}" for n in range(400))]
    table = pd.DataFrame({"item": names, "kind": [name.split(".")[0] for name in names]})
    rec = jaxrec.fit(events, plan="ease + feature_ridge", item_table=table)
    rec = rec.update(item_table=pd.DataFrame({"item": ["launch"], "kind": ["series 1"]}))
    again = rec.update(item_table=pd.DataFrame({"item": ["other"], "kind": ["series 2"]}))
    for each in (rec, again):
        assert each.recommend(1, only=["series 1.101", "launch"]).score.diff().iloc[1] < -1
        assert "launch" in each.recommend(1, k=20).item.tolist()
