"""The exports that shops have, with made-up rows."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import jaxrec

CASES = Path(__file__).parents[1] / "data" / "cases"
ORDERS = """\
Name,Email,Financial Status,Paid at,Fulfillment Status,Accepts Marketing,Total,Created at,\
Lineitem quantity,Lineitem name,Lineitem price,Lineitem sku,Lineitem requires shipping,\
Lineitem fulfillment status,Billing Name,Notes,Cancelled at,Refunded Amount,Id
#4,b@example.com,pending,,unfulfilled,no,5,2025-01-04 10:00:00 -0500,1,Hat,5,H1,true,pending,B,,\
2025-01-05 10:00:00 -0500,0,14
#3,a@example.com,refunded,2025-01-03 10:00:00 -0500,fulfilled,yes,9,2025-01-03 10:00:00 -0500,1,\
Mug,5,M1,true,fulfilled,A,,,9,13
#3,a@example.com,,,,,,2025-01-03 10:00:00 -0500,1,Pen,4,P1,false,fulfilled,,,,,
#2,,paid,2025-01-02 10:00:00 -0500,fulfilled,no,5,2025-01-02 10:00:00 -0500,1,Mug,5,M1,true,\
fulfilled,Guest,,,0,12
#1,a@example.com,paid,2025-01-01 10:00:00 -0500,fulfilled,yes,19,2025-01-01 10:00:00 -0500,1,Mug,\
5,M1,true,fulfilled,A,,,0,11
#1,,,,,,,,2,Cap,7,C1,true,fulfilled,,,,,
"""
PRODUCTS = """\
Handle,Title,Vendor,Type,Tags,Option1 Name,Option1 Value,Variant SKU,Variant Price,Image Src
mug,Big Mug,Acme,Cups,"gift, home",Size,Small,M1,5.00,a.png
mug,,,,,,Large,M2,8.00,b.png
mug,,,,,,,,,c.png
cap,Blue Cap,Bolt,Hats,gift,Size,One,C1,7.00,d.png
"""
FEED = """<?xml version="1.0"?><rss xmlns:g="http://base.google.com/ns/1.0"><channel><title>A</title>
<item><g:id>p1</g:id><title>Lamp</title><g:price>4.50 USD</g:price>
<g:availability>in_stock</g:availability><g:product_type>Home &gt; Lamps</g:product_type></item>
<item><g:id>p2</g:id><title>Rug</title><g:price>9.00 USD</g:price>
<g:availability>out_of_stock</g:availability><g:product_type>Home</g:product_type></item>
</channel></rss>"""


def likes(data):
    users, items = data.likes.nonzero()
    pairs = zip(data.user_ids.values[users], data.item_ids.values[items], strict=True)
    return {f"{user} {item}" for user, item in pairs}


def last_item(data):
    assert not data.source.time_fault
    return data.item_ids.values[data.events.items[-1]]


@pytest.fixture
def file(tmp_path):
    def write(name, content):
        lines = content if isinstance(content, str) else "\n".join(map(json.dumps, content))
        (tmp_path / name).write_text(lines)
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "guest",
    [
        *["NA", "NULL", r"\N", "0", "(not set)", "-1", "guest", "None", "000000", "99999999", "--"],
        *[
            "?",
            "<null>",
            "N.A.",
            "Guest Customer",
            "anonymous_user",
            "Walk-in",
            "guest@example.com",
        ],
    ],
)
def test_guests_are_nobody(guest, file):
    text = (CASES / "anonymous_na.csv").read_text().replace("NA,", f"{guest},")
    data = jaxrec.read(path := file("a.csv", text))
    assert (*data.shape, data.source.rows_without_id) == (20, 20, 60)
    assert jaxrec.read(pd.read_csv(path, dtype=object, na_filter=False)).shape == (20, 20)
    assert guest in jaxrec.read(path, guest_ids="").user_ids.values


def test_an_ordinary_user_may_be_called_0_or_na():
    by_activity = np.repeat(np.arange(30), 3000 // np.arange(1, 31) ** 2 + 1)
    padded, named = [f"{n:03}" for n in by_activity], [f"u{n}" for n in range(30)]
    usual, busy = (
        ["NA", "guest_user", "?", *named] * 12,
        ["guesthouse"] * 99 + ["nia@example.com"] * 99,
    )
    for users in (by_activity, padded, np.arange(100) % 20, usual, busy + named):
        data = jaxrec.read(pd.DataFrame({"user": users, "item": np.arange(len(users))}))
        assert not data.source.rows_without_id


def test_guests_among_integers_leave_the_other_ids_exact():
    users = [0] * 30 + [2**60 + 1, 2**60 + 2]
    data = jaxrec.read(pd.DataFrame({"user": users, "item": 1}))
    assert data.user_ids.listed == users[-2:]


def test_shopifys_orders_give_what_was_bought_and_kept(file):
    orders = file("orders.csv", ORDERS)
    data = jaxrec.read(orders)
    assert likes(data) == {"a@example.com M1", "a@example.com C1"}
    assert data.source.rows_without_id == 1 and last_item(data) == "H1"
    assert jaxrec.read_titles(orders).to_dict() == {
        "H1": "Hat",
        "M1": "Mug",
        "P1": "Pen",
        "C1": "Cap",
    }
    assert len(likes(jaxrec.read(orders, status_column="", rating_column=""))) == 3


def test_shopifys_products_describe_each_variant_or_each_product(file):
    products = file("products.csv", PRODUCTS)
    by_sku = jaxrec.fit(file("orders.csv", ORDERS), "popular", item_table=products)
    lists = by_sku.recommend(items=[], where={"vendor": "acme", "tags": "home"})
    assert dict(zip(lists.item, lists.title, strict=True)) == {"M1": "Big Mug", "M2": "Big Mug"}
    events = pd.DataFrame({"user": 1, "item": ["mug", "cap"]})
    by_handle = jaxrec.fit(events, "popular", item_table=products)
    for where in [{"Variant Price": {">": 7.5}}, {"Option1 Value": "large"}]:
        assert by_handle.recommend(items=[], where=where).title.tolist() == ["Big Mug"]


def test_each_product_has_its_first_rows_title():
    rec = jaxrec.fit(CASES / "base.csv", "popular", item_table=CASES / "variant_rows.csv")
    assert rec.titles.values.tolist() == [f"Top {n}" for n in range(6)]
    rows = pd.DataFrame({"StockCode": ["p1", "p1", "p2"], "Description": ["Mug", "damaged", None]})
    assert jaxrec.read_titles(rows).to_dict() == {"p1": "Mug"}


@pytest.mark.parametrize("form", ["a.jsonl", "a.parquet"])
def test_ga4s_events_have_a_row_for_each_of_their_items(form, file, tmp_path):
    def event(second, name, visitor, *items):
        return {
            "event_date": "20250101",
            "event_timestamp": (1735725600 + second) * 10**6,
            "event_previous_timestamp": (1735725000 + second) * 10**6,
            "event_name": name,
            "event_params": [{"key": "page", "value": {"string_value": "/", "int_value": 1}}],
            "user_id": None,
            "user_pseudo_id": visitor,
            "device": {"category": "mobile"},
            "items": [{"item_id": i, "item_name": f"The {i}", "quantity": 1} for i in items],
        }

    events = [
        event(0, "session_start", "1.10"),
        event(9, "purchase", "1.10", "p1", "p2"),
        event(1, "view_item_list", "1.1", "p1", "p3"),
        event(2, "select_item", "1.1", "p3"),
        event(3, "view_promotion", "1.1", "(not set)"),
    ]
    path = file("a.jsonl", events)
    parquet.write_table(pa.Table.from_pylist(events), tmp_path / "a.parquet")
    data = jaxrec.read(path.with_name(form))
    assert likes(data) == {"1.10 p1", "1.10 p2", "1.1 p3"} and last_item(data) == "p2"
    assert jaxrec.read_titles(path.with_name(form))["p3"] == "The p3"


def test_segment_names_one_product_or_an_orders_products(file):
    def track(day, user, event, **properties):
        call = {"type": "track", "anonymousId": "x", "event": event, "properties": properties}
        return (
            call | {"timestamp": f"2025-01-0{day}T00:00:00Z"} | ({"userId": user} if user else {})
        )

    bought = [{"product_id": "p2", "quantity": 2, "name": "Cap"}, {"product_id": "p3"}]
    events = [
        track(1, "a", "Product Viewed", product_id="p1", name="Mug", price=3),
        track(2, "b", "Order Completed", order_id=7, products=bought),
        track(3, "b", "Order Refunded", order_id=7, products=bought[1:]),
        track(4, None, "Product Viewed", product_id="p1"),
    ]
    assert likes(jaxrec.read(path := file("a.jsonl", events))) == {"a p1", "b p2"}
    assert jaxrec.read_titles(path).to_dict() == {"p1": "Mug", "p2": "Cap"}
    rec = jaxrec.fit(file("first.jsonl", events[:2]), "popular")
    for number, event in enumerate(events[2:]):  # Each lacks fields that the fit had.
        rec = rec.update(file(f"{number}.jsonl", [event]))
    assert rec.user_ids.listed == ["a", "b"] and rec.histories.likes.nnz == 2


def test_a_merchant_feed_is_a_table_and_a_filter(file):
    feed = file("feed.xml", FEED)
    rec = jaxrec.fit(CASES / "base.csv", "popular", item_table=feed)
    where = {"price": {"<": 10}, "availability": "in stock", "product_type": "home"}
    assert rec.recommend(items=[], where=where).title.tolist() == ["Lamp"]
    assert jaxrec.read_items(feed) == ["p1"]


def test_a_void_order_takes_back_only_itself():
    stories = {
        "a": "1:paid 2:failed",
        "b": "3:paid 3:refunded",
        "c": "4:failed 4:paid",
        "d": "5:void",
    }
    rows = [(1, item, *row.split(":")) for item, story in stories.items() for row in story.split()]
    table = pd.DataFrame(rows, columns=["user", "item", "order_id", "status"])
    assert likes(jaxrec.read(table)) == {"1 a", "1 c"}


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("result", ["success", "failed"]),
        ("fulfillment_status", ["fulfilled", "restocked"]),
        ("refund_date", ["", "2025-01-02"]),
        ("deleted_at", ["NULL", "2025-01-02 10:00:00"]),
    ],
)
def test_other_columns_that_void_an_order(name, cells):
    data = jaxrec.read(pd.DataFrame({"order_id": 9, "user": 1, "item": [6, 5], name: cells[::-1]}))
    assert likes(data) == {"1 5"} and data.events.times is None


def test_a_result_that_is_not_an_orders_voids_nothing():
    table = pd.DataFrame({"user": 1, "item": [5, 6, 7], "result": ["won", "lost", "cancelled"]})
    assert len(likes(jaxrec.read(table))) == 3


def test_a_status_that_is_not_known_is_asked_about():
    with pytest.raises(jaxrec.InputError, match="Fertig:1,Storniert:0"):
        jaxrec.read(pd.DataFrame({"user": 1, "item": [5, 6], "status": ["Fertig", "Storniert"]}))
    table = pd.DataFrame({"order_id": [1, 2], "user": 1, "item": [5, 6], "status": ["ok?", "weg"]})
    with pytest.raises(jaxrec.InputError, match=r"'status' has values with no weight.*status_col"):
        jaxrec.read(table)
    assert likes(jaxrec.read(table, event_weights={"ok?": 1, "weg": 0})) == {"1 5"}


def test_an_id_for_each_order_is_not_taken_for_the_person():
    table = pd.read_csv(CASES / "unique_customer.csv").rename(
        columns={"customer_unique_id": "email"}
    )
    with pytest.raises(jaxrec.InputError, match="'customer_id' and 'email'"):
        jaxrec.read(table)


@pytest.mark.parametrize("name", ["time_spent.csv", "mixed_units.csv", "day_and_offset.csv"])
def test_the_last_item_is_last(name):
    data = jaxrec.read(CASES / name)
    assert last_item(data) == "last" and data.item_ids.values[data.events.items[0]] == "first"


def test_a_flag_joins_any_offset_to_its_day():
    table = pd.read_csv(CASES / "day_and_offset.csv").rename(columns={"timeframe": "elapsed"})
    with pytest.raises(jaxrec.InputError, match="clock_column"):
        jaxrec.read(table)
    assert last_item(jaxrec.read(table, clock_column="elapsed")) == "last"


def test_a_cell_of_several_ids_is_a_list():
    data = jaxrec.read(CASES / "impression_log.tsv", user_column=2, item_column=4)
    assert (*data.shape, data.liked.sum()) == (3, 4, 7)
    with pytest.raises(jaxrec.InputError, match="list"):
        jaxrec.read(CASES / "impression_log.tsv", user_column=2, item_column=5, rating_column="")


def test_polars_categories_and_wide_integers_are_read():
    polars = pytest.importorskip("polars")
    kind = getattr(polars, "Int128", polars.Int64)
    users = polars.Series([2**62, 2**100 if kind != polars.Int64 else 5], dtype=kind)
    frame = polars.DataFrame(
        {"user": users, "item": polars.Series(["a", "b"], dtype=polars.Categorical)}
    )
    assert likes(jaxrec.read(frame)) == {f"{users[0]} a", f"{users[1]} b"}


def test_inspect_prints_the_schemas(cli):
    arguments = "inspect", CASES / "anonymous_na.csv", f"--item_table={CASES / 'feed_prices.csv'}"
    assert "user: id, missing if NA" in (out := cli(*arguments)[1]) and "number, in USD" in out
    facts = json.loads(cli(*arguments, "--json")[1])
    assert facts["schema"]["user_id"] == {"type": "id", "role": "user", "missing": ["NA"]}
    assert facts["item_table_schema"]["price"]["unit"] == "USD"


def test_a_date_called_created_is_the_time():
    dates = {"time": ["00:05:10", "00:01:00"], "created": ["2025-01-02", "2025-01-01"]}
    assert last_item(jaxrec.read(pd.DataFrame({"user": 1, "item": ["b", "a"], **dates}))) == "b"
