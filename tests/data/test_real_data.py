"""Checks on public data sets. They run when JAXREC_DATA names the folder that holds them."""

import pytest

import jaxrec
from experiments import logs

pytestmark = pytest.mark.optimised


@pytest.mark.parametrize(
    ("name", "users", "items", "rows"),
    [
        ("jova-yelp/train.csv", 12704, 9244, 262339),
        ("jova-ml1m/train.csv", 6027, 3062, 462846),
        ("gowalla/train.parquet", 29858, 40981, 810128),
        ("imdb-reviews.parquet", 8080, 1125, 137651),
        ("amazon-instruments.csv.gz", 1429, 900, 10261),
        ("amazon-magazines.json.gz", 348, 157, 2375),
        ("ml-latest-small.zip", 610, 9724, 100836),
        ("filmtrust-ratings.txt", 1508, 2071, 35497),
        ("lastfm-user_artists.dat", 1892, 17632, 92834),
    ],
)
def test_files_are_read_as_they_lie(real_data, name, users, items, rows):
    data = jaxrec.read(real_data / name)
    assert (*data.shape, data.source.rows) == (users, items, rows)


@pytest.mark.parametrize(
    ("name", "ndcg", "f1"), [("jova-yelp", 0.0163, 0.0107), ("jova-ml1m", 0.1504, 0.1010)]
)
def test_popularity_matches_an_independent_evaluation(real_data, name, ndcg, f1):
    fitted = jaxrec.fit(real_data / name / "train.csv", "popular")
    scores = fitted.evaluate(real_data / name / "test.csv")
    assert [scores["ndcg@10"], scores["f1_of_means@10"]] == pytest.approx([ndcg, f1], abs=1e-4)


@pytest.mark.parametrize("model", ["jova_hinge", "mult_vae"])
@pytest.mark.slow
def test_defaults_beat_popularity_on_imdb(real_data, model):
    train, test = jaxrec.hold_out(jaxrec.read(real_data / "imdb-reviews.parquet"), 0.2)
    baseline = jaxrec.fit(train, "popular").evaluate(test)["ndcg@10"]
    assert (
        jaxrec.fit(train, model, epochs=10, validation=0).evaluate(test)["ndcg@10"] > 2 * baseline
    )


@pytest.mark.parametrize(
    ("name", "likes", "columns"),
    [
        ("online-retail.csv.gz", 265220, {"CustomerID", "StockCode", "Quantity", "InvoiceDate"}),
        ("retailrocket-events.csv.gz", 77230, {"visitorid", "itemid", "event", "timestamp"}),
    ],
)
def test_a_shops_export_needs_no_flag(real_data, name, likes, columns):
    data = jaxrec.read(real_data / name)
    assert data.likes.nnz == likes and set(data.source.columns.values()) == columns


@pytest.mark.slow
def test_auto_keeps_its_score_on_imdbs_later_ratings(real_data):
    """It scores about .08, where `trending` scores .062."""
    parts = jaxrec.split(jaxrec.read(logs.imdb(real_data)), "time")
    fitted = jaxrec.fit(parts.train, clock=lambda: 0.0)
    assert fitted.evaluate(parts.test)["ndcg@10"] > 0.072
