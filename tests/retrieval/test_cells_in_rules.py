"""Rules on cells as shops write them: the items that are meant, or a refusal that names a cell."""

import io
import operator
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxrec
from jaxrec.schema.column import Column

CASES = Path(__file__).parents[1] / "data" / "cases"
ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@pytest.fixture(scope="module")
def base():
    return jaxrec.fit(CASES / "base.csv", "popular")


def listed(rec, **rules):
    return " ".join(sorted(item for item, _ in rec.recommend_one(k=99, **rules)))


def with_cells(rec, cells):
    return rec.with_item_table(
        pd.DataFrame({"item": [f"p{n + 1}" for n in range(len(cells))], "x": cells})
    )


@pytest.mark.parametrize(
    ("file", "flag", "expected"),
    [
        ("long_seller_ids.csv", "--where=seller=1450000000000000001", "p1 p4"),
        ("category_paths.csv", "--where=category=Home > Lamps", "p1 p2 p3"),
        ("category_paths.csv", "--where=category=sale", "p3 p6"),
        ("stock_t_f.csv", "--where=in_stock=true", "p1 p3 p4"),
        ("only_stock_status.csv", "--where=stock_status=true", "p1 p3 p5"),
        ("only_stock_status.csv", f"--only_file={CASES / 'only_stock_status.csv'}", "p1 p3 p5"),
        ("stock_t_f.csv", f"--only_file={CASES / 'stock_t_f.csv'}", "p1 p3 p4"),
        ("feed_prices.csv", "--where=price<10", "p1 p3 p6"),
    ],
)
def test_files_on_the_command_line(base, file, flag, expected, cli, tmp_path):
    base.save(tmp_path)
    _, out, _ = cli("recommend", tmp_path, "--items=", f"--item_table={CASES / file}", flag)
    assert " ".join(sorted(pd.read_csv(io.StringIO(out)).item)) == expected


@pytest.mark.parametrize(
    ("cells", "condition", "expected"),
    [
        (["1.10", "1.1"], "1.10", "p1"),
        (["007", "7"], 7, "p2"),
        (["5", "5.00", "6"], 5, "p1 p2"),
        (["NA", "EU"] * 3, {"!=": "NA"}, "p2 p4 p6"),
        (["none", "nuts"], "none", "p1"),
        (["N/A", "EU", "", "null"], ["n/a", "null"], "p1 p4"),
        (["N/A", "EU"] * 3, {"!=": "N/A"}, "p2 p4 p6"),
        (["3", "none", "4"], "none", "p2"),
        (["NO", "SE", "DK"], "no", "p1"),
        (["Home / Lamps", "Home » Lamps » Desk", "Home -> Rugs"], "Home > Lamps", "p1 p2"),
        (["AC/DC", "DC"], "DC", "p2"),
        (['{sale,"new in"}', "{sale}", "{}"], "new in", "p1"),
        (["{a,b}", "{c}"] * 3, {"!=": "a"}, "p2 p4 p6"),
        (["in_stock", "out_of_stock", "preorder", "In Stock"], "in stock", "p1 p4"),
        (["TRUE", "FALSE"], 1, "p1"),
        (["2019-05-01", "2024-06-01"], {">=": "2024-01-01"}, "p2"),
        (["0,125", "1,500"], {"<": 1}, "p1"),
        (["500 g", "250 g"], {"<": 300}, "p2"),
        (["101,205", "205", "101"] * 2, {"!=": 205}, "p3 p6"),
        (["8", "10", "12", "14", "XL"], ["10.0", "xl"], "p2 p5"),
        (["01/02/2024", "03/04/2024"], "03/04/2024", "p2"),
    ],
)
def test_a_cell_means_what_it_says(base, cells, condition, expected):
    assert listed(with_cells(base, cells), where={"x": condition}) == expected


@pytest.mark.parametrize(
    ("cells", "condition", "named"),
    [
        (["2019-05-01", "2024-06-01"], {">=": 2024}, "2019-05-01"),
        (["2019", "2024"], {"<": "2020-01-01"}, "2019"),
        (["1,299", "15.00", "4,5"], {"<": 20}, "1,299"),
        (["101,205", "205", "300"], {"!=": 205}, "101,205"),
        (["10+", "0", "3"], {">": 0}, r"10\+"),
        (["5 USD", "6 USD", "7 USD", "8 EUR"], {"<": 7}, "8 EUR"),
        (["in stock", "out of stock", "in stock", "preorder"], True, "preorder"),
        (["red", "blue"], True, "red"),
        (["01/02/2024", "03/04/2024"], {"<": "2024-03-01"}, "01/02/2024"),
    ],
)
def test_a_rule_that_cannot_be_decided_names_a_cell(base, cells, condition, named):
    with pytest.raises(jaxrec.InputError, match=rf"item 'p\d' has '{named}'"):
        listed(with_cells(base, cells), where={"x": condition})


def test_max_per_counts_each_tag_but_not_a_brands_suffix(base):
    genres = with_cells(base, ["horror", "horror|crime", "crime|horror"])
    assert len(genres.recommend_one(only=["p1", "p2", "p3"], max_per={"x": 1})) == 1
    brands = with_cells(base, ["Acme, Inc.", "Bolt, Inc.", "Acme, Inc."])
    assert listed(brands, only=["p1", "p2", "p3"], max_per={"x": 1}) == "p1 p2"


def test_a_value_that_no_item_has_is_said_so(base, caplog):
    assert listed(with_cells(base, ["Bag", "Hat"]), where={"x": ["BAGS", "hat"]}) == "p2"
    assert "No item has x=BAGS" in caplog.text


def test_a_value_that_is_repeated_is_read_once(base, monkeypatch):
    rec, read, values = with_cells(base, ["a", "b"]), Column.read_values, []
    monkeypatch.setattr(
        Column, "read_values", lambda c, texts: values.extend(texts) or read(c, texts)
    )
    assert listed(rec, where={"x" + "_" * n: ["a"] * 1000 for n in range(8)}) == "p1"
    assert values == ["a"]


def test_one_list_and_similar_take_the_filters_that_recommend_does():
    rec, banned = jaxrec.fit(CASES / "base.csv", "item_knn"), pd.DataFrame({"item": ["p1", "p5"]})
    for exclude in (banned, banned.assign(user="u1"), {"u1": ["p1"], " u1": ["p5"]}):
        assert rec.recommend("u1", exclude=exclude).item.tolist() == ["p6"]
        assert listed(rec, user="u1", exclude=exclude) == "p6"
    assert not {"p1", "p5"} & set(rec.similar("p2", exclude=banned).item)
    for ask in (rec.recommend, rec.recommend_one):
        with pytest.raises(jaxrec.InputError, match="Unknown user 'U1'"):
            ask("u1", only={"U1": ["p1"]})


@pytest.fixture(scope="module")
def catalogue():
    return jaxrec.fit(pd.DataFrame({"user": range(820), "item": np.tril_indices(40)[0]}), "popular")


@pytest.mark.parametrize("seed", range(12))
def test_rules_equal_pandas_on_the_true_values(catalogue, seed, tmp_path):
    """The values are drawn first and then written down, so the oracle parses nothing."""
    rng, size = np.random.default_rng(seed), 40

    def some(values):
        return pd.Series([values[n] for n in rng.integers(len(values), size=size)]).where(
            rng.random(size) > 0.1
        )

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    true = pd.DataFrame(
        {
            "price": some([0.5, 4.25, 20, 999, 1299, 1500.75]),
            "added": some(list(pd.to_datetime(["2019-05-01", "2024-06-03", "2024-12-25"]))),
            "ok": some([True, False]),
            "seller": some([str(1450000000000000000 + n) for n in range(3)]),
            "region": some(["NA", "EU", "none"]),
            "tags": some([("a b",), ("a b", "c"), ("c", "d"), ("d",)]),
        }
    )
    euros, (yes, no) = (
        str.maketrans(",.", ".,"),
        pick(("t", "f"), ("Yes", "No"), ("3", "0"), ("in stock", "sold out")),
    )
    writers = {
        "price": pick(
            str, "${:,.2f}".format, "{:.2f} USD".format, lambda p: f"{p:,.2f} €".translate(euros)
        ),
        "added": operator.methodcaller(
            "strftime", pick("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y")
        ),
        "ok": lambda ok: yes if ok else no,
        "tags": pick("|", ", ", ";").join,
    }
    table = true.assign(**{n: true[n].map(write, "ignore") for n, write in writers.items()})
    table.to_csv(path := tmp_path / "a.csv", sep=pick(",", ";", "\t"), index_label="item")
    catalogue.with_item_table(path).save(tmp_path / "model")
    rec = jaxrec.load(tmp_path / "model")
    for _ in range(20):
        where, meets = {}, pd.Series(True, true.index)
        for name in rng.choice(list(true), 2, replace=False):
            value = pick(*true[name].dropna())
            value = value[0] if name == "tags" else value
            test = pick("=", "!=", *(ORDERS if name in ("price", "added") else ()))
            where[name] = {test: str(value.date()) if name == "added" else value}
            if test in ORDERS:
                meets &= ORDERS[test](true[name], value)
            else:
                has = true[name].map(lambda c, v=value: v in c if isinstance(c, tuple) else c == v)
                meets &= has == (test == "=")
        expected, used = [], Counter()
        for item in true.index[meets][::-1]:  # The higher an item's number, the more it is liked.
            own = true.tags[item] if isinstance(true.tags[item], tuple) else ()
            if all(used[tag] < 4 for tag in own):
                expected.append(item)
                used.update(own)
        found = rec.recommend_one(k=size, where=where, max_per={"tags": 4})
        assert [item for item, _ in found] == expected, where
