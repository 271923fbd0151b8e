import numpy as np
import pandas as pd
import pytest

import jaxrec
from jaxrec.attributes.columns import fit_columns
from jaxrec.attributes.encoder import attributes_of

EVENTS = pd.DataFrame({"user": [1, 1, 2], "sku": [7, 8, 8]})
TABLE = pd.DataFrame(
    {
        "sku": [7, 8, 3, 4],
        "tags": [["red", "wool"], ["red"], ["wool"], None],
        "price": [1.5, 20, None, 3],
        "vector": [[1.0, 0.0], [0.5, 0.5], None, [0.0, 1.0]],
    }
)


def features(table):
    data = jaxrec.read(EVENTS, item_table=table)
    assert data.item_ids.values.tolist() == [7, 8, 3, 4]
    rows = attributes_of(data, "item").rows
    return (rows @ rows.T).toarray()


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.csv", lambda t, p: t.to_csv(p)),
        ("a.tsv", lambda t, p: t[::-1].to_csv(p, sep="\t", index=False)),
        ("a.parquet", pd.DataFrame.to_parquet),
        ("a.jsonl", lambda t, p: t.to_json(p, orient="records", lines=True)),
        ("b.csv", lambda t, p: pd.concat([t, t]).to_csv(p, sep=";", decimal=",", index=False)),
        ("d.csv", lambda t, p: p.write_text(t.to_csv(index=False) + "Total,,24.5,\n")),
        ("c.csv", lambda t, p: t.rename(columns={"sku": "nr"}).to_csv(p, index=False)),
    ],
)
def test_every_form_of_a_table_gives_the_same_features(name, write, tmp_path):
    write(TABLE, tmp_path / name)
    np.testing.assert_allclose(features(tmp_path / name), features(TABLE), atol=1e-6)


def test_each_column_is_read_as_what_it_is():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "item": range(60),
            "name": [" ".join(rng.choice(list("abcdefghij"), 5)) for _ in range(60)],
            "genres": rng.choice(["Film Noir|Drama", "Drama", "Science Fiction"], 60),
            "shop_id": rng.integers(3, size=60),
            "price": [f"${n},000.50" for n in range(1, 61)],
            "added": pd.date_range("2020-01-01", periods=60),
            "empty": None,
            **{f"v{n}": rng.random(60) for n in range(8)},
        }
    )
    typed = jaxrec.read(EVENTS, item_table=table).item_table.columns
    columns = fit_columns(typed)
    assert [c.kind for c in columns] == ["title", "tags", "tags", "number", "number", "vector"]
    assert set(columns[1].terms) == {"film noir", "drama", "science fiction"}
    assert columns[3].values[0] == 1000.5
    assert not columns[1].encode({"Genres": typed["genres"].column.read_values(["Opera"])}, 1).nnz


def test_ambiguous_dates_are_no_feature():
    table = pd.DataFrame({"sku": [7, 8], "added": ["01/02/2024", "03/04/2024"]})
    with pytest.raises(jaxrec.InputError, match="day first or month first"):
        attributes_of(jaxrec.read(EVENTS, item_table=table), "item")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.DataFrame({"sku": [7, 7], "tag": ["a", "b"]}), "'7' has two rows that differ"),
        (pd.DataFrame({"sku": ["x7"], "tag": ["a"]}), "No id in item_table is in the events"),
        (pd.DataFrame({"sku": [7, None], "tag": ["a", "b"]}), "Row 2 has no id"),
        (pd.DataFrame({"sku": [7, 8], "v": [[1.0], [1.0, 2.0]]}), "not of one length"),
        (pd.DataFrame({"sku": [7]}), "needs an id column and"),
        ({7: "a"}, "must be a path or a table"),
    ],
)
def test_a_bad_table_is_explained(table, message):
    with pytest.raises(jaxrec.InputError, match=message):
        jaxrec.read(EVENTS, item_table=table)
