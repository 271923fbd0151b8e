"""Cutoffs, held-out users and Yelp's files."""

import json

import pandas as pd
import pytest

import jaxrec

ENGLISH = "We came for lunch and the soup was the best that we have had in this town in many years."
FRENCH = "Nous sommes venus déjeuner et la soupe était la meilleure que nous ayons mangée depuis."


def pairs(data):
    return set(zip(data.user_ids.values[data.users], data.item_ids.values[data.items], strict=True))


def test_cutoffs_are_applied_until_both_hold():
    # Dropping z leaves c with one like, and dropping c leaves w with one.
    table = pd.DataFrame({"user": [*"aabbbcc"], "item": [*"xyxywwz"]})
    assert pairs(jaxrec.core(jaxrec.read(table), 2, 2)) == {(u, i) for u in "ab" for i in "xy"}
    with pytest.raises(jaxrec.InputError, match="Lower the cutoffs"):
        jaxrec.core(jaxrec.read(table), 3, 3)


def test_held_out_users_give_up_a_fifth_of_their_likes(reviews):
    data = jaxrec.read(reviews)
    train, (history, targets) = jaxrec.hold_out_users(data, 40)
    assert (len(train.user_ids), len(history.user_ids)) == (260, 40)
    assert not set(train.user_ids.values) & set(history.user_ids.values)
    assert len(train) + len(history) + len(targets) == len(data)
    assert pairs(train) | pairs(history) | pairs(targets) == pairs(data)
    assert targets.liked.all()
    assert (targets.likes.sum(1) == (targets.likes + history.likes).sum(1) // 5).all()


@pytest.fixture
def yelp(tmp_path):
    categories = {
        "r": "Thai, Restaurants",
        "s": "Restaurants",
        "t": "Restaurant Supplies",
        "n": None,
    }
    businesses = [{"business_id": key, "categories": value} for key, value in categories.items()]
    businesses[0]["categories"] = businesses[0]["categories"].split(",")  # Yelp has used both.
    rows = [
        ("english", "r", 4, ENGLISH, "2020"),
        ("short", "r", 5, "Très bon", "2020"),
        ("french", "r", 5, FRENCH, "2020"),
        ("three stars", "r", 3, ENGLISH, "2020"),
        ("soured", "r", 1, ENGLISH, "2021"),
        ("soured", "r", 5, ENGLISH, "2020"),
        *(("english", business, 5, ENGLISH, "2020") for business in "stn"),
        *(("short", business, 5, ENGLISH, "2020") for business in "tn"),
    ]
    keys = "user_id", "business_id", "stars", "text", "date"
    files = tmp_path / "reviews.json", tmp_path / "businesses.json"
    reviews = [dict(zip(keys, row, strict=True)) for row in rows]
    for file, records in zip(files, [reviews, businesses], strict=True):
        file.write_text("".join(json.dumps(record) + "\n" for record in records))
    return files


def test_yelp_keeps_liked_english_restaurant_reviews(yelp):
    table = jaxrec.yelp_restaurants(*yelp, user_likes=1, item_likes=2)
    assert table[["user_id", "business_id", "text"]].to_numpy().tolist() == [
        ["english", "r", ENGLISH],
        ["short", "r", "Très bon"],
    ]


def test_swapped_yelp_files_are_explained(yelp):
    with pytest.raises(
        jaxrec.InputError, match="line 1 is not a JSON object with business_id, cat"
    ):
        jaxrec.yelp_restaurants(*yelp[::-1])


def test_yelp_stars_that_are_not_a_number_are_reported_with_their_line(yelp):
    yelp[0].write_text(yelp[0].read_text().replace('"stars": 3', '"stars": "n/a"'))
    with pytest.raises(jaxrec.InputError, match="line 4 has stars that are not a number"):
        jaxrec.yelp_restaurants(*yelp)
