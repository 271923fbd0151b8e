from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import jaxrec


@pytest.fixture(scope="module")
def halves(log):
    return log[log.time < 270], log[log.time >= 270]


@pytest.mark.parametrize("model", ["ease", "next_item", "trending", "buy_again"])
def test_an_updated_closed_form_is_the_refitted_one(model, log, halves):
    earlier = jaxrec.fit(halves[0], model)
    updated, refitted = earlier.update(halves[1]), jaxrec.fit(log, earlier.model)
    users, items = updated.user_ids.values, updated.item_ids.values
    np.testing.assert_allclose(updated.scores(), refitted.scores(users, items), atol=1e-4)
    assert items[: len(earlier.item_ids)].equals(earlier.item_ids.values)


def test_timed_events_count_once_but_a_repeated_row_counts_twice(log, halves):
    later = pd.concat([halves[1], halves[1][-1:]])
    once = jaxrec.fit(halves[0], "buy_again").update(later)
    assert len(once.log.events) == len(log) + 1
    for again in (later, log):
        assert_frame_equal(once.update(again).recommend(), once.recommend())
        assert len(once.update(again).log.events) == len(log) + 1


def test_auto_follows_the_new_trend_with_only_the_active_rows_solved(halves, monkeypatch):
    earlier = jaxrec.fit(
        halves[0][halves[0].time < 230], plan="ease(neighbours=20) + next_item(neighbours=20)"
    )
    later = pd.concat([halves[0][halves[0].time >= 230], halves[1][halves[1].time < 275]])
    assert "craze 7" not in earlier.item_ids.values
    monkeypatch.setattr("jaxrec.models.linear.active_rows._MOST_WORK", 1)
    updated = earlier.update(later)
    assert updated.recommend(items=[], k=1).item[0] in ("craze 6", "craze 7")
    assert updated.recommend(k=3).item.isin(["craze 6", "craze 7"]).mean() > 0.1


def test_it_says_when_a_refit_is_due(log, caplog):
    first = jaxrec.fit(log[log.time < 200], "popular").update(log[log.time < 220])
    assert not first.refit_is_due and "refit" not in caplog.text
    assert first.update(log).refit_is_due and "A refit is due" in caplog.text


def test_dates_are_read_in_the_order_that_the_fit_found():
    rows = pd.DataFrame(
        {"user": 1, "item": list("abc"), "date": ["1/2/2024", "25/2/2024", "3/4/2024"]}
    )
    updated = jaxrec.fit(rows[:2], "popular").update(rows[2:])
    assert pd.Timestamp(updated.log.events.times[-1], unit="s") == pd.Timestamp("2024-04-03")
    with pytest.raises(jaxrec.InputError, match="day first or month first"):
        jaxrec.fit(rows[:2].assign(date=["2024-02-01", "2024-02-25"]), "popular").update(rows[2:])


def test_a_look_does_not_undo_a_rejection_from_before_the_update():
    kinds = ["purchase", "dislike", "view"]
    rows = pd.DataFrame({"user": 1, "item": list("abb"), "event": kinds, "time": [1, 2, 3]})
    assert jaxrec.fit(rows[:2], "popular").update(rows[2:]).histories.likes.nnz == 1


def test_numbers_and_text_join_as_ids():
    rec = jaxrec.fit(pd.DataFrame({"user": [1, 2], "item": [5, 6]}), "popular")
    updated = rec.update(pd.DataFrame({"user": ["2", "3"], "item": ["5", "x"]}))
    assert updated.user_ids.values.tolist() == [1, 2, 3]
    assert updated.item_ids.values.tolist() == [5, 6, "x"]


def test_the_command_saves_in_place_and_a_failure_leaves_the_model(halves, cli, tmp_path):
    folder, new, bad = tmp_path / "model", tmp_path / "new.csv", tmp_path / "bad.csv"
    jaxrec.fit(halves[0], "trending").save(folder)
    halves[1].to_csv(new, index=False)
    halves[1].drop(columns="time").to_csv(bad, index=False)
    before = (folder / "model.json").read_bytes()
    status, _, err = cli("update", folder, bad)
    assert status == 2 and "have times" in err
    assert cli("update", folder, new, f"--out={tmp_path / 'copy'}")[0] == 0
    assert (folder / "model.json").read_bytes() == before
    assert cli("update", folder, new)[0] == 0
    assert len(jaxrec.load(folder).log.events) == sum(map(len, halves))


def test_what_cannot_be_updated_says_why(reviews):
    with pytest.raises(jaxrec.InputError, match="Fit it once more"):
        jaxrec.load(Path(__file__).parents[1] / "saved/1/ease").update(reviews)
    priors = jaxrec.Priors(["u1"], [[1.0]])
    with pytest.raises(jaxrec.InputError, match="priors that its folder does not keep"):
        jaxrec.fit(reviews, "jova", latent=2, hidden=(), steps=1, user_priors=priors).update(
            reviews
        )


def test_a_night_on_which_each_customer_has_one_order_keeps_its_time_column():
    def orders(day, users):
        rows = [(u, i, f"2024-01-{day:02} {u:02}:00") for u in users for i in range(u, u + 5)]
        return pd.DataFrame(rows, columns=["CustomerID", "StockCode", "InvoiceDate"])

    earlier = jaxrec.fit(pd.concat([orders(day, range(6)) for day in (1, 2, 3)]), "popular")
    assert len(earlier.update(orders(4, range(8))).log.events) == 130


@pytest.mark.slow
@pytest.mark.parametrize("name", ["auto", "jova_hinge"])
def test_a_saved_model_of_format_5_can_be_updated(name):
    saved = jaxrec.load(Path(__file__).parents[1] / "saved" / "5" / name)
    night = pd.DataFrame(
        {"customer": ["new"], "sku": saved.item_ids.listed[0], "date": "2025-03-01"}
    )
    table = pd.DataFrame({"sku": ["fresh"], "genre": "crime"})
    listed = saved.update(night, table).recommend_one("new", k=100, where={"genre": "crime"})
    assert "fresh" in dict(listed) and saved.item_ids.listed[0] not in dict(listed)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "feedback"),
    [
        ("auto", {"status": ["paid", "refunded", "paid"], "order_id": [1, 2, 3]}),
        ("jova_hinge", {"event": ["wink", "dislike", "wink"]}),
    ],
)
def test_a_saved_model_of_format_6_reads_a_night_by_its_schema(name, feedback):
    saved = jaxrec.load(Path(__file__).parents[1] / "saved" / "6" / name)
    night = {"customer": ["new", "new", "0"], "sku": saved.item_ids.listed[:3], "date": "02/03/25"}
    updated = saved.update(pd.DataFrame(night | feedback))
    assert updated.user_ids.listed == [*saved.user_ids.listed, "new"]
    assert updated.histories.likes[[-1]].indices.tolist() == [0]
    assert updated.log.events.times[-1] == pd.Timestamp("2025-03-02").timestamp()
    if name == "auto":
        assert len(updated.recommend_one(where={"availability": True, "price": {">": 1}})) == 5
