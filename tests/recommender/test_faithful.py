"""Filters, histories and test data are used as they were meant, or else refused."""

import io
import itertools
import os
import shutil
import signal
import stat
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import jaxrec
from jaxrec.errors import unknown
from jaxrec.retrieval.scorer import Scorer

LIKES = {1: [10, 11], 2: [10, 12], 3: [10, 11, 13], 4: [14]}
TABLE = pd.DataFrame(
    [(u, i, 5) for u, items in LIKES.items() for i in items], columns=["user", "item", "rating"]
)


@pytest.fixture
def popular(tmp_path, monkeypatch):
    """Ranks 10, 11, 12, 13, 14."""
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("train.csv", index=False)
    return jaxrec.fit("train.csv", "popular", out="model")


def lists(table):
    return {int(user): [*map(int, items)] for user, items in table.groupby("user")["item"]}


def test_each_user_may_have_their_own_filters(popular):
    assert lists(popular.recommend([1, 2], exclude={1: [12], 2: 14, 3: [11]})) == {
        1: [13, 14],
        2: [11, 13],
    }
    assert lists(popular.recommend([1, 2, 4], only={1: [14, 10], 4: []}, exclude=[11])) == {
        1: [14],
        2: [13, 14],
    }
    assert lists(popular.recommend(1, allow_seen=True, k=1, exclude=TABLE.head(1))) == {1: [11]}
    with pytest.raises(jaxrec.InputError, match="Unknown user '12'"):
        popular.recommend(1, exclude={12: [1]})


@pytest.mark.parametrize(
    ("flag", "content", "expected"),
    [
        ("exclude_file", "user,item\n1,12\n2,14\n", {1: [13, 14], 2: [11, 13]}),
        ("only_file", "item,in_stock\n13,0\n14,1\n", {1: [14], 2: [14]}),
        ("exclude_file", "id,title\n13,Heat\n14,Up\n", {1: [12], 2: [11]}),
        ("exclude_file", "item,banned\n13,0\n14,1\n", None),
    ],
)
def test_a_filter_file_is_understood_or_refused(popular, cli, flag, content, expected):
    Path("a.csv").write_text(content)
    status, out, _ = cli("recommend", "model", "--user=1", "--user=2", f"--{flag}=a.csv")
    assert lists(pd.read_csv(io.StringIO(out))) == expected if expected else status == 2


def test_a_known_users_new_rows_add_to_their_past():
    fitted = jaxrec.fit(TABLE, "item_knn")
    history = pd.DataFrame({"user": [1, 1, 9], "item": [12, 11, 12], "rating": [5, 1, 5]})
    found = fitted.recommend(history=history).set_index(["user", "item"]).score
    expected = fitted.recommend(items=[10, 12], exclude=[11]).set_index("item").score
    assert found[1].to_dict() == expected.to_dict() and len(found[9]) == 4


def test_targets_that_no_list_can_hold_are_counted(popular):
    scores = popular.evaluate(pd.DataFrame({"user": 1, "item": ["12.0", "10.0", "99.0"]}))
    assert [scores[key] for key in ("targets", "unknown_targets", "seen_targets")] == [3, 1, 1]
    assert scores["recall@10"] == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("test", "message"),
    [
        (
            pd.DataFrame({"user": [1], "item": ["i12"]}),
            "like 'i12', and the model has ids like '10'",
        ),
        (TABLE.rename(columns={"user": "item", "item": "user"}), "No user"),
        (TABLE.assign(rating=[4, 9] * 4), "run from 4 to 9"),
        (TABLE.rename(columns={"rating": "plays"}), "not the scale"),
    ],
)
def test_test_data_that_does_not_match_is_refused(popular, test, message):
    with pytest.raises(jaxrec.InputError, match=message):
        popular.evaluate(test)


def test_a_transposed_matrix_and_stars_for_a_model_of_counts_are_refused():
    matrix = sparse.csr_array(2.0 * np.eye(15, 20))
    fitted = jaxrec.fit(matrix, "popular")
    with pytest.raises(jaxrec.InputError, match="Transpose it"):
        fitted.evaluate(matrix.T)
    with pytest.raises(jaxrec.InputError, match="not the scale"):
        fitted.recommend(history=TABLE.assign(rating=[1, 5] * 4))


def test_compare_and_evaluate_agree_when_some_users_have_no_likes(reviews):
    blank = reviews.user.isin(reviews.user.unique()[:50])
    train, test = reviews.assign(rating=reviews.rating.mask(blank, 1))[::2], reviews[1::2]
    table = jaxrec.compare(jaxrec.split(train, test=test), ["svd"]).table
    assert table.ndcg["svd"] == pytest.approx(jaxrec.fit(train, "svd").evaluate(test)["ndcg@10"])


def test_fit_takes_the_options_of_read():
    fitted = jaxrec.fit(TABLE.assign(rating=[3, 2] * 4), "popular", min_rating=3)
    assert fitted.histories.likes.nnz == 4


@pytest.mark.parametrize(
    "flags", [["--all", "--out=train.csv"], ["--history=new*.csv", "--out=new2.csv"]]
)
def test_an_input_is_never_overwritten(popular, cli, flags):
    for name in ("new1.csv", "new2.csv"):
        shutil.copy("train.csv", name)
    status, _, message = cli("recommend", "model", *flags)
    assert status == 2 and "would replace" in message
    assert (
        Path("train.csv").read_text()
        == Path("new2.csv").read_text()
        == Path("new1.csv").read_text()
    )


def test_modes_are_kept_and_links_and_pipes_are_written_through(popular, cli):
    Path("real.csv").touch(0o600)
    Path("link.csv").symlink_to("real.csv")
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    for out in ("link.csv", "pipe"):
        assert cli("recommend", "model", "--all", f"--out={out}")[0] == 0
    assert (
        Path("link.csv").is_symlink()
        and os.read(reader, 9999) == Path("real.csv").read_bytes() != b""
    )
    os.close(reader)
    for path in Path("model").iterdir():
        path.chmod(0o600)
    jaxrec.fit(TABLE, "item_knn", out="model")
    assert {
        stat.S_IMODE(p.stat().st_mode) for p in [Path("real.csv"), *Path("model").glob("[!.]*")]
    } == {0o600}


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_is_told_to_spawn(popular):
    if not (child := os.fork()):
        try:
            signal.alarm(20)
            popular.recommend(1)
        except jaxrec.InputError as error:
            os._exit(7 if "spawn" in str(error) else 1)
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7


def test_an_unknown_id_among_very_many_starts_no_search(monkeypatch):
    monkeypatch.delattr("difflib.get_close_matches")
    assert str(unknown("item", "x", itertools.count())) == "Unknown item 'x'."


def test_one_huge_history_costs_no_more_than_its_length(monkeypatch):
    likes = sparse.vstack(
        [sparse.eye_array(50, 4000) + sparse.eye_array(50, 4000, k=1), np.arange(4000)[None] > 0]
    )
    model = jaxrec.configure("item_knn", {})
    light, heavy = (
        model.cost(jaxrec.TrainingData(jaxrec.read(m))) for m in (likes.tocsr()[:50], likes)
    )
    assert heavy.host_work < 1.1 * light.host_work
    fitted, rows, call = jaxrec.fit(likes, model), [], Scorer.__call__
    monkeypatch.setattr(Scorer, "__call__", lambda self, query: rows.append(1) or call(self, query))
    assert fitted.explain(0, user=50, k=1)["item"].item() == 1 and sum(rows) < 500
