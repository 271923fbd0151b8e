"""What each column means: the reader is sure, or it asks."""

import gzip
import json
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet
from scipy import sparse

import jaxrec

USERS, ITEMS = np.repeat(np.arange(20), 5), np.tile(np.arange(10), 10)
STARS = np.arange(100) * 7 % 11 % 5 + 1
BASE = pd.DataFrame({"user": USERS, "item": ITEMS})


def likes(data):
    users, items = data.likes.nonzero()
    return {
        (str(u), str(i))
        for u, i in zip(data.user_ids.values[users], data.item_ids.values[items], strict=True)
    }


def those(mask):
    return {(str(user), str(item)) for user, item in zip(USERS[mask], ITEMS[mask], strict=True)}


@pytest.fixture
def read_text(tmp_path):
    def read(content, name="a.csv", **options):
        (tmp_path / name).write_text(content)
        return jaxrec.read(tmp_path / name, **options)

    return read


@pytest.mark.parametrize(
    "columns",
    [
        {"Book-Rating": 2 * STARS - 1},
        {"user_score": STARS, "avg_rating": ITEMS / 2, "movie_rating": ITEMS % 5 + 1},
        {"thumbs": np.where(STARS > 3, "up", "down")},
        {"voted_up": STARS > 3, "hours": STARS * 1.5, "helpful": STARS},
        {"is_click": 1 * (STARS > 3), "weekday": STARS},
        {"overall": STARS, "service_rating": 6 - STARS},
        {"type": np.where(STARS > 3, "Add to cart", "Dislike")},
        {"rating": np.where(STARS > 3, 2 * STARS, -1)},
    ],
    ids="+".join,
)
def test_feedback_is_found_under_many_names(columns):
    assert likes(jaxrec.read(BASE.assign(**columns))) == those(STARS > 3)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (BASE.assign(mark=STARS), "'mark' looks like feedback"),
        (BASE.assign(vote=np.sign(STARS - 3.5), page=1), "'vote' looks like feedback"),
        (BASE.assign(felt=np.where(STARS > 3, "good", "bad")), "'felt' looks like feedback"),
        (BASE.assign(watch_ratio=STARS / 7, page=1), "'watch_ratio' looks like feedback"),
        (pd.DataFrame(np.c_[USERS, ITEMS, 5 * ITEMS + 10]), "such as prices"),
        (pd.DataFrame([[0, 1, 2, 3], [1, 4, 5, 6], [2, 7, 8, 9]]), "place in a list"),
        (BASE.assign(views=STARS, purchases=STARS // 5), "--rating_column=views"),
        (BASE.assign(rating=STARS, stars=6 - STARS), "'rating' and 'stars'"),
        (BASE.assign(disliked=STARS < 3), "seems to mark dislikes"),
        (BASE.assign(customer_id=ITEMS), "--user_column=customer_id"),
        (
            pd.DataFrame({"user": USERS, "artist_id": ITEMS // 5, "track": ITEMS}),
            "'artist_id' and 'track'",
        ),
        (pd.DataFrame({"user": USERS, "title": STARS, "gym_id": ITEMS}), "'title' and 'gym_id'"),
        (BASE.assign(behavior_type=STARS), "--event_weights=1:1,"),
        (BASE.assign(event="view", rating=STARS), "event_column or rating_column"),
        (BASE.assign(rating=np.append(STARS[1:], 45)), "row 100 has 45"),
        (BASE.assign(rating=np.append(STARS[1:], -3)), "row 100 has -3"),
        (BASE.assign(rating=np.where(STARS == 1, 99, STARS)), "has 99"),
        (BASE.assign(liked=np.append(STARS[1:] > 3, 2)), "row 100 has 2"),
        (BASE.assign(user=USERS + 1e17), "rounded"),
        (BASE.assign(item="1.2346E+15"), "rounded"),
        (pd.DataFrame(STARS.reshape(20, 5)), "looks like a matrix"),
    ],
)
def test_two_plausible_readings_are_asked_about(table, message):
    with pytest.raises(jaxrec.InputError, match=message):
        jaxrec.read(table)


def test_a_common_zero_means_not_rated():
    data = jaxrec.read(BASE.assign(rating=np.where(STARS > 3, 2 * STARS, 0)))
    assert data.unrated == np.sum(STARS <= 3) and data.rule.threshold == 6


@pytest.mark.parametrize(
    ("columns", "first"),
    [
        (
            {"InvoiceDate": ["2020-02-01", "2020-01-01"], "ShipDate": ["2020-03-01", "2020-04-01"]},
            "b",
        ),
        ({"t_dat": ["2020-02-01", "2020-01-01"]}, "b"),
        ({"ts": [1600000000001, 1600000000000], "watch_time": [3, 9]}, "b"),
        ({"time": ["09:00", "08:00"], "date": ["2020-01-01", "2020-01-02"]}, "a"),
        ({"time": ["09:00", "08:00"], "date": ["2020-01-01", "2020-01-01"]}, "b"),
    ],
)
def test_times_are_found_by_name_and_values(columns, first):
    data = jaxrec.read(pd.DataFrame({"user": 1, "item": ["a", "b"]} | columns))
    assert data.item_ids.values[data.events.items[0]] == first and not data.source.time_fault


def test_kinds_of_event_have_weights_and_a_rejection_stands_until_more_than_a_look():
    stories = {
        "a": "view",
        "b": "view dislike view",
        "c": "purchase return",
        "d": "return purchase",
        "e": "impression",
    }
    log = pd.DataFrame(
        [(1, i, kind) for i, story in stories.items() for kind in story.split()],
        columns=["user", "item", "event"],
    )
    data = jaxrec.read(log)
    assert likes(data) == {("1", "a"), ("1", "d")} and data.seen.nnz == 5
    assert data.events.weights.tolist() == [1, 1, 0, 1, 5, 0, 0, 5, 0]
    weights = "view:0,purchase:2,dislike:0,return:0,impression:0"
    assert likes(jaxrec.read(log, event_weights=weights)) == {("1", "d")}
    with pytest.raises(jaxrec.InputError, match=r"no weight: \['dislike'.*dislike:0"):
        jaxrec.read(log, event_weights={"view": 1})


def test_a_models_event_weights_apply_to_its_later_files(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_text("user,item,how\n1,a,good\n2,b,good\n2,a,meh\n3,c,good\n")
    Path("b.csv").write_text("user,item,how\n1,b,good\n1,c,meh\n")
    cli(
        "fit",
        "a.csv",
        "--out=m",
        "--model=popular",
        "--event_column=how",
        "--event_weights=good:2,meh:0",
    )
    assert json.loads(cli("evaluate", "m", "b.csv", "--json")[1])["targets"] == 1


def test_other_kinds_of_table_read_alike(tmp_path):
    table = BASE.assign(rating=STARS)
    arrow = pa.Table.from_pandas(table)
    parquet.write_to_dataset(arrow, tmp_path / "parts", partition_cols=["rating"])
    (tmp_path / "parts" / "_SUCCESS").touch()
    lists = table.groupby("user").agg(list).rename(columns={"item": "items"})
    lists.to_parquet(tmp_path / "lists.parquet")
    lists.to_csv(tmp_path / "lists.csv")
    liked = table[STARS > 3]
    sparse.save_npz(
        tmp_path / "a.npz", sparse.coo_array((liked.rating / 3, (liked.user, liked["item"])))
    )
    frame = pytest.importorskip("polars").from_arrow(arrow)
    for source in [arrow, frame, frame.lazy(), *tmp_path.iterdir(), tmp_path / "parts/*/*.parquet"]:
        assert likes(jaxrec.read(source)) == those(STARS > 3), source


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("2 7 8\n1 9\n2 7 9\n", {"07", "08", "19", "27", "29"}),
        ("user,items\n1,7|8\n2,9\n", {"17", "18", "29"}),
        ("0123456789,A1KLRMWW2FWPL4,5.0,1400000000\n", {"A1KLRMWW2FWPL40123456789"}),
        ("1,7,1400000000\n1,8,1400000009\n", {"17", "18"}),
        ('user\titem\n1\t"a\n2\tb"\n', {'1"a', '2b"'}),
        ("user,item\n1,a b\n1,a\u00a0b\n", {"1a b"}),
        ("1,7,55,buy,1400000000\n1,8,56,dislike,1400000009\n", {"17"}),
        ("a\t7,8\nb\t9,7\n", {"a7", "a8", "b9", "b7"}),
        ("user,item\n7,a\n7.0,b\n", {"7a", "7b"}),
        ("user,item\n\u00e9,a\ne\u0301,b\n", {"\u00e9a", "\u00e9b"}),
    ],
)
def test_text_of_other_shapes(read_text, content, expected):
    assert set(map("".join, likes(read_text(content)))) == expected


@pytest.mark.parametrize("rows", ['1,"a\n2,b\n3,c" d\n4,"e, f"\n', '1,"a\n2,b"\n'])
def test_a_stray_quote_in_csv_is_named(read_text, rows):
    with pytest.raises(jaxrec.InputError, match="quote on line 2"):
        read_text("user,item\n" + rows)


@pytest.mark.parametrize("users", [["17850.0", "12347.0"], ["007", "012"]])
def test_one_id_is_one_id_from_a_file_or_a_dataframe(tmp_path, users):
    pd.DataFrame({"user": users, "item": ["a", "b"]}).to_csv(
        path := tmp_path / "a.csv", index=False
    )
    frame = pd.read_csv(path)
    assert jaxrec.fit(path, "popular").recommend(frame.user).user.tolist() == users
    assert jaxrec.read(path).user_ids.find(jaxrec.read(frame).user_ids).min() == 0


def test_binary_ids_become_hexadecimal():
    assert likes(jaxrec.read(pd.DataFrame({"user": [b"\xff\x00"], "item": [b"a"]}))) == {
        ("ff00", "a")
    }


def test_a_file_that_unpacks_past_the_limit_is_not_held(tmp_path, monkeypatch):
    monkeypatch.setattr("jaxrec.io.unpacking.MOST_BYTES", 1 << 25)
    monkeypatch.setattr("jaxrec.io.unpacking._PIECE", 1 << 16)
    (path := tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"1,2\n" * (1 << 24), 1))
    tracemalloc.start()
    with pytest.raises(jaxrec.InputError, match="the most that is read"):
        jaxrec.read(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1 << 24
