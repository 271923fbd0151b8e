"""The models that read order, time and weights, against their definitions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import jaxrec
from jaxrec.models.linear.inverse import positive_solve


def table(rows, *more):
    return pd.DataFrame(rows, columns=["user", "item", "time", *more])


# Ten events, so that each is a tenth of the log and has a whole number as its age.
EVENTS = table(
    [
        (u, i, t)
        for t, (u, i) in enumerate(["1a", "2a", "1b", "2c", "3b", "1c", "3c", "1a", "2b", "3d"])
    ]
)


def test_trending_halves_each_like_with_the_events_since():
    scores = jaxrec.fit(EVENTS, "trending", half_life=2).scores("1")[0]
    assert_allclose(
        scores,
        [sum(0.5 ** (age / 2) for age in ages) for ages in [(9, 8), (7, 5, 1), (6, 4, 3), (0,)]],
        rtol=1e-5,
    )


def test_buy_again_counts_a_users_events_and_halves_them_since_the_last():
    scores = jaxrec.fit(EVENTS, "buy_again", half_life=2, trend_weight=0.01).scores("1")[0]
    assert_allclose(scores, [2 * 0.5, 0.5**3.5, 0.5**2, 0.01], atol=1e-4)


def test_next_item_is_a_ridge_regression_on_decayed_histories():
    rows, targets, weights, seen = [], [], [], EVENTS.drop_duplicates(["user", "item"])
    for _, likes in seen.groupby("user"):
        hot, ages = (
            np.eye(4)[["abcd".index(item) for item in likes["item"]]],
            9 - likes.time.to_numpy(),
        )
        for cut in range(1, len(hot)):
            rows.append(0.5 ** (np.arange(cut)[::-1] / 2) @ hot[:cut])
            targets.append(0.5 * 0.5 ** np.arange(len(hot) - cut) @ hot[cut:])
            weights.append(0.5 ** (ages[cut] / 4))
    x, y, w = np.array(rows), np.array(targets), np.array(weights) * len(seen) / sum(weights)
    expected = np.linalg.solve(x.T * w @ x + 3 * np.eye(4), x.T * w @ y)
    options = {
        "regularization": 3,
        "memory": 2,
        "reach": 1,
        "half_life": 4,
        "popularity_penalty": 0,
    }
    fitted = jaxrec.fit(EVENTS, "next_item", **options)
    assert_allclose(fitted.state["weights"], expected, atol=1e-5)
    lists = fitted.recommend(items=["c", "a"], allow_seen=True).sort_values("item")
    assert_allclose(lists.score, expected[0] + 0.5**0.5 * expected[2], atol=1e-5)


@pytest.mark.parametrize("name", ["ease", "ials", "item_knn"])
def test_a_purchase_counts_for_more_than_a_view(name):
    rows = [(user, item, 0, "purchase") for user in range(20) for item in ["ab", "cd"][user % 2]]
    rows += [
        (20, "a", 0, "view"),
        (20, "c", 0, "purchase"),
        (21, "a", 0, "purchase"),
        (21, "c", 0, "view"),
    ]
    options = {"latent": 4, "regularization": 1} if name == "ials" else {}
    fitted = jaxrec.fit(table(rows, "event"), name, **options)
    assert fitted.recommend([20, 21], k=1).item.tolist() == ["d", "b"]
    newcomers = table([(user + 9, *rest) for user, *rest in rows[-4:]], "event")
    assert fitted.recommend(history=newcomers, k=1).item.tolist() == ["d", "b"]


@pytest.mark.parametrize("name", ["ease", "ials", "item_knn"])
def test_with_a_half_life_last_week_counts_for_more_than_last_year(name):
    rows = [(user, item, user) for user in range(30) for item in ["ab", "ac"][user >= 20]]
    options = {"latent": 3, "regularization": 5} if name == "ials" else {}
    firsts = [
        jaxrec.fit(table(rows), name, half_life=life, **options).recommend(items=["a"], k=1).item[0]
        for life in (0, 1)
    ]
    assert firsts == ["b", "c"]


@pytest.fixture(scope="module", params=[False, True], ids=["decay", "attention"])
def sequence_vae(request, log):
    options = {
        "latent": 32,
        "window": 8,
        "layers": 1,
        "learning_rate": 0.02,
        "reach": 1,
        "dropout": 0.1,
        "trend_boost": 0,
    }
    return jaxrec.fit(log, "sequence_vae", steps=150, attention=request.param, **options)


def test_sequence_vae_follows_the_order_of_a_visitors_items(sequence_vae):
    items = ["series 1.3", "series 1.4", "series 1.11", "series 1.12"]
    for given, expected in [(items, "series 1.13"), (items[2:] + items[:2], "series 1.5")]:
        listed = sequence_vae.recommend(items=given, k=5).item
        assert listed[listed.str.startswith("series")].iloc[0] == expected


def test_sequence_vae_leaves_fashion_to_the_trend(sequence_vae):
    listed = sequence_vae.recommend(items=["series 2.3"], k=200).item
    assert listed[listed.str.startswith("craze")].iloc[0] == "craze 7"


def test_a_known_users_old_rows_in_a_history_change_nothing(sequence_vae, log):
    assert_frame_equal(
        sequence_vae.recommend(history=log[log.user == 7]), sequence_vae.recommend(7), rtol=1e-2
    )


def test_sequence_vae_learns_whether_people_return_to_their_latest_item_or_their_oldest():
    for returns_to in (0, 2):
        rng, rows = np.random.default_rng(0), []
        for user in range(400):
            own, start = rng.choice(40, 3, replace=False), rng.uniform(0, 30)
            rows += [(user, item, start + 20 * n) for n, item in enumerate(own)]
            rows.append((user, own[returns_to], start + 60))
        rec = jaxrec.fit(table(rows), "sequence_vae", latent=4, window=4, steps=1)
        later = table([("x", item, 30 + 20 * n) for n, item in enumerate([5, 6, 7])])
        assert rec.recommend(history=later, allow_seen=True, k=1).item[0] == 5 + returns_to


def test_sequence_vae_remembers_what_its_window_cannot_hold():
    """Each user's first likes show which of two kinds their last are of. Those between do not."""
    rng, rows = np.random.default_rng(0), []
    for user in range(400):
        for part, name in enumerate([f"early {user % 2}", "middle", f"late {user % 2}"]):
            rows += [(user, f"{name} {n}", part) for n in rng.choice(10, 8, replace=False)]
    options = {"latent": 8, "window": 4, "learning_rate": 0.02, "reach": 1, "smoothing": 0}
    rec = jaxrec.fit(table(rows), "sequence_vae", steps=300, protocol="last", **options)
    late = [f"late {kind} {n}" for kind in (0, 1) for n in range(10)]
    for kind in (0, 1):
        items = [f"{name} {n}" for name in (f"early {kind}", "middle") for n in range(8)]
        listed = rec.recommend(items=items, only=late, k=5).item
        assert listed.str.startswith(f"late {kind}").all()


def test_an_untrained_sequence_vae_leans_on_the_trend_and_keeps_that_choice(log):
    rec = jaxrec.fit(
        log[log.item.str.startswith("craze") | (log.time < 200)],
        "sequence_vae",
        latent=4,
        window=4,
        epochs=1,
    )
    assert rec.model.trend_boost >= 1
    assert rec.recommend(items=["series 2.3"], k=1).item[0] == "craze 7"


def test_plays_weigh_a_like_but_a_quantity_does_not():
    rows = [(1, "a", 0, 12), (1, "b", 1, 1), (1, "b", 2, 1), (1, "c", 3, 1)]
    for column, expected in [("quantity", [1, 1, 1]), ("plays", [6, 1, 0.5])]:
        fitted = jaxrec.fit(table(rows, column), "trending", half_life=1e9, weight_power=1)
        assert_allclose(fitted.scores(1)[0], expected, rtol=1e-5)


@pytest.mark.parametrize("density", [0.01, 0.5])
def test_a_sparse_or_a_dense_right_side_gives_the_solution(density):
    rng = np.random.default_rng(0)
    factor, right = rng.normal(size=(2, 150, 150))
    gram, right = factor @ factor.T + 50 * np.eye(150), right * (rng.random(right.shape) < density)
    solved = positive_solve(*(np.array(each, "f4", order="F") for each in (np.tril(gram), right)))
    np.testing.assert_allclose(solved, np.linalg.solve(gram, right), atol=1e-6)
