"""Seeded random cases for ids, splits, sampling and top-k."""

import io

import jax
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import jaxrec
from jaxrec.data.events import stable_order
from jaxrec.ranking import top_k
from jaxrec.sampling import sample_negatives

PIECES = [
    "0",
    "00",
    "7",
    "1e3",
    ".0",
    "-",
    "NA",
    "null",
    "nan",
    "True",
    ",",
    ";",
    '"',
    "é",
    "名",
    "a b",
    "#",
    "9007199254740993",
]


@pytest.fixture(params=range(12))
def rng(request):
    return np.random.default_rng(request.param)


@pytest.mark.parametrize("ending", ["csv", "tsv", "jsonl", "parquet", "xlsx"])
def test_ids_come_back_as_they_went_in(rng, ending, tmp_path):
    ids = ["".join(rng.choice(PIECES, rng.integers(1, 4))) for _ in range(40)]
    table, path = pd.DataFrame({"user": ids[:20], "item": ids[20:]}), tmp_path / f"a.{ending}"
    {
        "csv": lambda: table.to_csv(path, index=False),
        "tsv": lambda: table.to_csv(path, index=False, sep="\t"),
        "jsonl": lambda: table.to_json(path, orient="records", lines=True),
        "parquet": lambda: table.to_parquet(path),
        "xlsx": lambda: table.to_excel(path, index=False),
    }[ending]()
    data = jaxrec.read(path)
    read = zip(data.user_ids.values[data.users], data.item_ids.values[data.items], strict=True)
    assert set(read) == set(table.itertuples(index=False))


def test_ids_that_are_no_formula_join_back_from_our_csv(rng, cli, tmp_path):
    items = {"".join(rng.choice([*"-_aZ09"], 6)) for _ in range(20)} | {"007", "7", "NA", "-1"}
    table = pd.DataFrame({"user": [*["a"] * len(items), "b"], "item": [*items, "own"]})
    jaxrec.fit(table, "popular").save(tmp_path)
    out = cli("recommend", tmp_path, "--user=b", "--k=99")[1]
    assert set(pd.read_csv(io.StringIO(out), dtype=str, na_filter=False).item) == items


@pytest.mark.parametrize("protocol", ["interactions", "users", "time"])
def test_a_split_shares_no_pair_and_invents_none(rng, protocol):
    columns = {"user": 40, "item": 60, "rating": 6, "time": 50}
    table = pd.DataFrame({name: rng.integers(0, high, 2000) for name, high in columns.items()})
    parts = jaxrec.split(table, protocol, seed=rng.integers(99))
    held = [parts.history, *parts.validation] if protocol == "users" else []
    pairs = [
        pair
        for data in (parts.train, parts.test, *held)
        for pair in zip(
            data.user_ids.values[data.users], data.item_ids.values[data.items], strict=True
        )
    ]
    assert sorted(pairs) == sorted(set(zip(table.user, table.item, strict=True)))
    assert len(parts.test)


def test_a_negative_is_allowed_and_never_a_positive(rng):
    positives, allowed = rng.random((2, 30, 6)) < rng.random((2, 30, 1))
    items, valid = sample_negatives(jax.random.key(rng.integers(99)), positives, 200, where=allowed)
    for drawn, real, free in zip(items.tolist(), valid, allowed & ~positives, strict=True):
        assert set(drawn) == (set(np.flatnonzero(free)) or {-1}) and real.all() == free.any()


def test_top_k_equals_a_stable_sort(rng):
    scores = rng.choice([-np.inf, np.nan, -1.0, -0.0, 0.0, 0.5, 2.0], (20, 9))
    allowed, k = rng.random((20, 9)) < 0.7, rng.choice([1, 4, 30])
    for row, where, items in zip(scores, allowed, top_k(scores, k, where=allowed)[0], strict=True):
        ranked = sorted(np.flatnonzero(where & (row > -np.inf)), key=lambda item: -row[item])
        assert items.tolist() == (ranked + [-1] * 9)[: min(k, 9)]


def test_lists_equal_a_sort_of_the_unseen_across_batches(rng):
    likes = sparse.csr_array(rng.random((600, 12)) < rng.random(12), dtype=float)
    lists, counts = jaxrec.fit(likes, "popular").recommend(k=4), likes.sum(axis=0)
    expected = [
        [user, item]
        for user, row in enumerate(likes.toarray())
        for item in sorted(np.flatnonzero(row == 0), key=lambda item: -counts[item])[:4]
    ]
    assert lists[["user", "item"]].to_numpy().tolist() == expected


@pytest.mark.parametrize("feedback", ["rating", "quantity"])
def test_no_change_after_a_cut_alters_the_part_before_it(rng, feedback):
    def log(rows, times, ids):
        values = rng.integers(1, 6, rows) if feedback == "rating" else rng.integers(-3, 4, rows)
        users, items, words = rng.integers(0, ids, (3, rows))
        columns = {"user": users, "item": items, feedback: values, "review": words.astype(str)}
        return pd.DataFrame(columns | {"time": rng.integers(*times, rows)})

    def contents(data):
        ids = data.user_ids.values.tolist(), data.item_ids.values.tolist()
        return ids, vars(data.events), tuple(data.pairs), data.likes.toarray(), data.seen.toarray()

    past = log(360, (0, 50), 12)
    for ids in (12, 30):
        # The later rows return, rate again and add ids, and lie anywhere in the file.
        future = log(40, (50, 99), ids).set_axis(rng.uniform(0, 360, 40))
        train = jaxrec.split(pd.concat([past, future]).sort_index(), "time").train
        np.testing.assert_equal(contents(train), contents(jaxrec.read(past)))


def test_the_quick_order_is_numpys_stable_one(rng):
    close, far = rng.integers(50, size=20_000) * 1e-6, rng.choice([0, 1e9, 1e18], 20_000)
    for keys in (close, close + far, rng.integers(2**62, size=20_000) // 2 ** rng.integers(60)):
        assert np.array_equal(stable_order(keys), np.argsort(keys, kind="stable"))
