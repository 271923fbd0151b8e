import json

import numpy as np
import pandas as pd
import pytest

import jaxrec


@pytest.fixture
def dated(log):
    return log.assign(time=pd.Timestamp("2020-01-01") + pd.to_timedelta(log.time, "D"))


def days(data):
    first, last = (data.events.times[[0, -1]] - pd.Timestamp("2020-01-01").timestamp()) / 86400
    return first, last


@pytest.mark.parametrize(
    ("settings", "windows"),
    [
        ({"cutoff": "2020-09-01", "horizon": "14d", "windows": 2}, [(244, 257), (258, 271)]),
        ({"horizon": "1w", "windows": 2}, [(286, 292), (293, 299)]),
        ({"cutoff": "2020-10-01"}, [(274, 299)]),
    ],
)
def test_each_window_trains_on_everything_before_it(dated, settings, windows):
    splits = jaxrec.backtests(dated, allow_seen=True, **settings)
    assert [days(each.test) for each in splits] == windows
    assert [days(each.train) for each in splits] == [(0, first - 1) for first, _ in windows]


def test_the_last_protocol_holds_out_each_users_last_new_item(log):
    train, _, test, _ = jaxrec.split(log, "last")
    expected = log.drop_duplicates(["user", "item"]).groupby("user").tail(1)
    assert test.item_ids.values[test.items].tolist() == expected.item.tolist()
    assert len(train.events) == np.sum(log.time < log.user.map(expected.set_index("user").time))


def test_a_backtest_has_the_simple_lists_and_a_score_for_each_window(dated, cli, tmp_path):
    dated.to_csv(path := tmp_path / "a.csv", index=False)
    flags = (
        "--models=item_knn",
        "--horizon=20d",
        "--windows=2",
        "--allow_seen",
        f"--plot={tmp_path / 'a.png'}",
    )
    rows = {
        row["model"]: row for row in json.loads(cli("compare", path, *flags, "--json")[1])["models"]
    }
    assert (
        rows.keys() == {"item_knn", "popular", "trending", "buy_again"}
        and rows["buy_again"]["margin"] > 0
    )
    expected = [
        jaxrec.fit(each.train, "item_knn").evaluate(each.test, allow_seen=True)["ndcg@10"]
        for each in jaxrec.backtests(dated, horizon="20d", windows=2, allow_seen=True)
    ]
    assert rows["item_knn"]["windows"] == pytest.approx(expected)
    assert "window 2" in cli("compare", path, *flags)[1]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cutoff": "01/02/2020"}, "a date such as"),
        ({"cutoff": "2021-01-01"}, "runs from 2020-01-01 to 2020-10-26"),
        ({"horizon": "3m"}, "a length such as"),
    ],
)
def test_a_window_that_cannot_be_is_explained(dated, settings, message):
    with pytest.raises(jaxrec.InputError, match=message):
        jaxrec.backtests(dated, **settings)
