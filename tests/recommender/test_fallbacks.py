"""What a list holds when the model knows nothing, and what it never holds."""

import pandas as pd
import pytest

import jaxrec

RATINGS = [(user, item, 5) for user in range(6) for item in "abcd"[user % 2 : 2 + user % 3]]
TABLE = pd.DataFrame(
    [*RATINGS, (0, "unloved", 1), (9, "lonely", 5)], columns=["user", "item", "rating"]
)


@pytest.mark.parametrize(
    ("model", "item"),
    [("ease", "unloved"), ("ease", "lonely"), ("item_knn", "lonely"), ("ials", "unloved")],
)
def test_an_item_that_says_nothing_gets_popular_items_and_a_note(model, item, caplog):
    rec = jaxrec.fit(TABLE, model)
    assert [item for item, _ in rec.recommend_one(items=[item], k=3)] == ["b", "c", "a"]
    history = pd.DataFrame({"user": ["x", "y"], "item": [item, "a"], "rating": 5})
    assert rec.recommend(history=history, k=3).item.tolist()[:3] == ["b", "c", "a"]
    assert caplog.text.count("popular items") == 2
    assert "popular items: 1, such as 'x'" in caplog.text


@pytest.mark.parametrize(
    "feedback",
    [
        {"quantity": [1, 2, -2, None]},
        {"rating": [5, 5, 1, None]},
        {"event": ["purchase", "purchase", "return", "impression"]},
    ],
)
def test_allow_seen_never_lists_what_was_rejected(feedback, tmp_path):
    rows = pd.DataFrame({"user": 1, "item": ["kept", "back", "back", "shown"]} | feedback)
    jaxrec.fit(rows, "popular").save(tmp_path)
    rec = jaxrec.load(tmp_path)
    assert [item for item, _ in rec.recommend_one(1, allow_seen=True)] == ["kept", "shown"]
    for whom in ({"users": [1]}, {"history": rows.assign(user=2)}, {"history": rows[:1]}):
        assert rec.recommend(**whom, allow_seen=True).item.tolist() == ["kept", "shown"]
