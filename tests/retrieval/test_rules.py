import io
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import jaxrec


@pytest.fixture(scope="module")
def table(reviews):
    rng, items = np.random.default_rng(0), np.unique(reviews.item)
    return pd.DataFrame(
        {
            "item": items,
            "Tags": rng.choice(["Toys|Sale", "toys", "Books", None], len(items)),
            "brand": rng.choice(["a", "a", "a", "b", "c", "d", None], len(items)),
            "price": rng.integers(1, 40, len(items)) / 2,
            "stock": rng.integers(3, size=len(items)),
            "added": pd.date_range("2024-01-01", periods=len(items)),
        }
    )


@pytest.fixture(scope="module")
def shop(reviews, table):
    return jaxrec.fit(reviews, "ease").with_item_table(table)


@pytest.fixture(scope="module")
def order(shop, table):
    """The table's rows in the order of u17's unfiltered list."""
    return shop.recommend("u17", k=1000).merge(table)


@pytest.mark.parametrize(
    ("where", "query"),
    [
        ({"tags": "TOYS"}, "Tags in ['Toys|Sale', 'toys']"),
        ({"tags": ["sale", "books"]}, "Tags in ['Toys|Sale', 'Books']"),
        ({"brand": {"!=": "a"}}, "brand != 'a'"),
        ({"price": {">": 2, "<=": "9.5"}, "stock": True}, "2 < price <= 9.5 and stock > 0"),
        ({"price": "3.0", "stock": [0, 2]}, "price == 3 and stock != 1"),
        ({"added": {">=": "2024-08-01"}}, "added >= '2024-08-01'"),
        ({"tags": "none such"}, "price < 0"),
    ],
)
def test_where_applies_before_the_cut(shop, order, where, query):
    expected = order.query(query)["item"].head(10).tolist()
    assert [item for item, _ in shop.recommend_one("u17", where=where)] == expected
    assert (
        shop.recommend(["u17", "u3"], where=where).query("user == 'u17'").item.tolist() == expected
    )


@pytest.mark.parametrize("k", [3, 10, 300])
def test_max_per_is_the_greedy_choice(shop, order, k):
    expected, used = [], Counter()
    for item, brand, stock in order[["item", "brand", "stock"]].itertuples(index=False):
        if (pd.isna(brand) or used[brand] < 2) and used[stock] < 4:
            expected.append(item)
            used.update([brand, stock])
    lists = shop.recommend(["u17", "u3"], k=k, max_per={"brand": 2, "stock": 4})
    assert lists.query("user == 'u17'").item.tolist() == expected[:k]


def test_new_stock_replaces_the_old_and_keeps_the_other_columns(shop, order):
    kept = order.query("brand == 'b'")["item"][1:3].tolist()
    restocked = shop.with_item_table(pd.DataFrame({"item": [*kept, "other"], "Stock": 5}))
    listed = restocked.recommend_one("u17", where={"stock": True, "brand": "b"})
    assert [item for item, _ in listed] == kept


def test_the_command_line_takes_the_same_rules(shop, table, cli, tmp_path):
    shop.save(tmp_path / "model")
    table[["item"]].assign(ok=["yes", "no"] * (len(table) // 2) + ["no"] * (len(table) % 2)).to_csv(
        tmp_path / "ok.csv"
    )
    flags = (
        "--where=price<=9",
        "--where=brand=a",
        "--where=brand=b",
        "--where=ok=true",
        "--max_per=brand=2",
    )
    _, out, _ = cli(
        "recommend", tmp_path / "model", "--user=u17", *flags, f"--item_table={tmp_path / 'ok.csv'}"
    )
    where = {"price": {"<=": 9}, "brand": ["a", "b"]}
    expected = shop.recommend("u17", where=where, max_per={"brand": 2}, only=table.item[:-1:2])
    assert (
        pd.read_csv(io.StringIO(out)).item.tolist() == expected.item.tolist() and len(expected) == 4
    )


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"where": {"brnd": "a"}}, "The nearest is 'brand'"),
        ({"where": {"price": {"~": 1}}}, "Unknown comparison"),
        ({"where": {"brand": {"<": 1}}}, "needs numbers or dates"),
        ({"where": "price<1"}, "must give a value for each"),
        ({"max_per": {"brand": 0}}, "at least 1"),
    ],
)
def test_a_bad_rule_is_explained(shop, rule, message):
    with pytest.raises(jaxrec.InputError, match=message):
        shop.recommend_one("u17", **rule)
