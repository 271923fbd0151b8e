"""Titles, filters, similar items and reasons, on a catalogue small enough to work by hand."""

import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import jaxrec

MOVIES = """movieId,title,genres
1,"Matrix, The (1999)",Action
2,Heat (1995),Crime
3,Heat (1972),Drama
4,=SUM(A1) $5 | x,Comedy
5,Up (2009),Family
"""
TITLES = ["Matrix, The (1999)", "Heat (1995)", "Heat (1972)", "=SUM(A1) $5 | x", "Up (2009)", ""]
LIKES = {"a": [1, 2], "b": [1, 2], "c": [1, 2, 3], "d": [4, 5], "e": [4, 5, 6], "f": [1, 5]}
TABLE = pd.DataFrame(
    [(u, i) for u, items in LIKES.items() for i in items], columns=["user", "item"]
)


@pytest.fixture
def fitted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "movies.csv").write_text(MOVIES)
    return jaxrec.fit(TABLE, "item_knn", titles="movies.csv", out="model")


@pytest.fixture
def table_of(cli, fitted):
    def run(*arguments):
        status, out, err = cli(*arguments)
        assert status == 0, err
        return pd.read_csv(io.StringIO(out), na_filter=False)

    return run


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("movies.csv", MOVIES),
        ("movies.dat", "".join(f"{n}::{title}::Drama\n" for n, title in enumerate(TITLES[:5], 1))),
        ("a.tsv", "Name\tid\n" + "".join(f"{title}\t{n}\n" for n, title in enumerate(TITLES, 1))),
        ("set.zip", MOVIES),
    ],
)
def test_files_of_titles_read_alike(tmp_path, name, content):
    if name.endswith("zip"):
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr("set/movies.csv", content)
            archive.writestr("set/ratings.csv", "user,item")
    else:
        (tmp_path / name).write_text(content)
    assert jaxrec.read_titles(tmp_path / name).to_dict() == dict(zip("12345", TITLES, strict=False))


@pytest.mark.parametrize("name", [1, "1", "Matrix, The (1999)", "the matrix", "The Matrix (1999)"])
def test_an_item_is_found_by_id_or_title(fitted, name):
    best = jaxrec.load("model").recommend(items=[name], k=1).iloc[0]
    assert (best["item"], best.title) == (2, "Heat (1995)")


def test_a_title_that_fits_two_items_is_not_guessed(fitted):
    with pytest.raises(jaxrec.InputError, match=r"2 for 'Heat \(1995\)'; 3 for 'Heat \(1972\)'"):
        fitted.recommend(items=["Heat"])
    with pytest.raises(jaxrec.InputError, match="No id among the titles"):
        fitted.with_titles({"x": "Heat"})


def test_an_unknown_id_is_not_taken_for_a_title(fitted):
    titles = fitted.with_titles({1: "1408 (2007)"}).titles
    assert titles.find([1408, "1408 (2007)"]).tolist() == [-1, 0]


def test_a_history_may_name_titles(fitted):
    by_title = fitted.recommend(
        history=pd.DataFrame({"user": "new", "title": ["Up", "The Matrix"]})
    )
    assert by_title.equals(fitted.recommend(items=[1, 5]))


def test_titles_with_commas_need_no_quotes_and_stay_text(table_of):
    lists = table_of("recommend", "model", "--items=Matrix, The (1999),Up", "--explain")
    assert list(lists) == ["user", "rank", "item", "score", "title", "because"]
    assert lists.set_index("item").loc[[2, 4, 6], ["title", "because"]].to_numpy().tolist() == [
        ["Heat (1995)", "Matrix, The (1999)"],
        ["'=SUM(A1) $5 | x", "Up (2009)"],
        ["", "Up (2009)"],
    ]


@pytest.mark.parametrize(
    ("flags", "items"),
    [
        ([], {3, 4, 5, 6}),
        (["--only=1,3,Up,99"], {3, 5}),
        (["--exclude=3", "--exclude=6"], {4, 5}),
        (["--only=1,3", "--allow_seen"], {1, 3}),
        (["--only_file=lines.txt"], {3, 5}),
        (["--only_file=column.csv"], {3, 4}),
        (["--only_file=empty.csv"], set()),
        (["--exclude_file=movies.csv"], {6}),
    ],
)
def test_filters(table_of, tmp_path, flags, items):
    (tmp_path / "lines.txt").write_text("3\n\nMatrix, The (1999)\nUp (2009)\n")
    (tmp_path / "column.csv").write_text("movieId\r\n3\r\n4\r\n")
    (tmp_path / "empty.csv").write_text("item,price\n")
    assert set(table_of("recommend", "model", "--user=a", *flags).item) == items


def test_similar_and_explain_on_the_command_line(table_of):
    assert (
        table_of("similar", "model", "--item=4", "--exclude=6", "--k=1").title.item() == "Up (2009)"
    )
    reasons = table_of("explain", "model", "--user=f", "--item=2")
    # Users a, b and c like both 1 and 2, which have four and three likes.
    assert reasons.item.tolist() == [1, 5]
    assert reasons.effect.tolist() == pytest.approx(
        [(1 / 2 + 1 / 2 + 1 / 3) / 12**0.5, 0], abs=1e-6
    )


def test_the_main_cause_is_found_in_a_long_history():
    likes = sparse.random_array((300, 400), density=0.05, rng=0).sign()
    fitted = jaxrec.fit(likes, "ease", regularization=10)
    lists = fitted.recommend(items=range(250), k=3, explain=True)
    strongest = np.asarray(fitted.state["weights"])[:250, lists.item].argmax(axis=0)
    assert lists.because.tolist() == list(map(str, strongest))
