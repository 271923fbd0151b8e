import io
import json
import os
import re
import subprocess
import sys

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import jaxrec
from jaxrec.cli.main import run


@pytest.fixture(scope="module")
def folder(reviews, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cli")
    reviews.to_csv(folder / "data.csv", index=False)
    small = [
        "--model=jova_hinge",
        "--set=hidden=16,8",
        "--set",
        "latent=4",
        "--epochs=3",
        "--validation=0",
    ]
    assert run(["fit", str(folder / "data.csv"), f"--out={folder / 'model'}", *small]) == 0
    return folder


@pytest.fixture(autouse=True)
def in_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)


@pytest.mark.slow
def test_demo_says_it_is_synthetic_and_beats_popularity(cli):
    status, out, _ = cli("demo")
    scores = dict(re.findall(r"(\w+) +(0\.\d+)", out))
    assert status == 0 and "synthetic" in out and "1. The " in out
    assert float(scores["jova_hinge"]) > 2 * float(scores["popular"])


def test_models_lists_defaults_that_can_be_set(cli):
    sections = cli("models")[1].strip().split("\n\n")
    for section, (name, model) in zip(sections, jaxrec.MODELS.items(), strict=True):
        options = dict(re.findall(r"^    (\w+)=(\S*)", section, re.M))
        assert section.startswith(name) and options.keys() == model().options.keys()
        assert jaxrec.configure(name, options) == model()


def test_inspect_counts(cli, tmp_path):
    (tmp_path / "a.csv").write_text("user,item,rating\na,x,5\na,x,5\na,y,1\n,z,5\nb,x,4\n")
    facts = json.loads(cli("inspect", tmp_path / "a.csv", "--json")[1])
    assert (
        facts.items() >= {"rows": 5, "users": 2, "items": 2, "interactions": 3, "liked": 2}.items()
    )
    fates = "rows_without_id", "repeated_rows", "liked", "not_liked", "unrated"
    assert [facts[fate] for fate in fates] == [1, 1, 2, 1, 0]


def test_fit_takes_options_and_prints_the_rule(cli):
    loaded = jaxrec.load("model")
    assert (loaded.name, loaded.model.hidden, loaded.model.latent) == ("jova_hinge", (16, 8), 4)
    status, out, err = cli("fit", "data.csv", "--out=popular", "--model=popular")
    assert (status, out) == (0, "") and "4 and up" in err


def test_recommend_writes_what_python_returns(cli, monkeypatch):
    expected = jaxrec.load("model").recommend(k=3)
    monkeypatch.setattr("jaxrec.recommender.listing._ROWS_PER_PART", 1)
    assert len(list(jaxrec.load("model").recommend_in_parts(k=3))) == 2
    out = cli("recommend", "model", "--all", "--k=3")[1]
    assert out.startswith("user,rank,item,score\n")
    assert_frame_equal(pd.read_csv(io.StringIO(out)), expected, check_dtype=False)
    readers = {
        "a.csv": pd.read_csv,
        "a.parquet": pd.read_parquet,
        "a.jsonl": lambda path: pd.read_json(path, lines=True),
    }
    for name, read in readers.items():
        assert cli("recommend", "model", "--all", "--k=3", f"--out={name}")[:2] == (0, "")
        assert_frame_equal(read(name), expected, check_dtype=False)


def test_items_and_history_give_a_new_user_the_same_list(cli, reviews):
    items = reviews.item[:3]
    pd.DataFrame({"user": "new", "item": items}).to_csv("history.csv", index=False)
    by_items = cli("recommend", "model", f"--items={','.join(items)}")[1]
    assert by_items.count("\nnew,") == 10
    assert cli("recommend", "model", "--history=history.csv")[1] == by_items


def test_evaluate_gives_full_marks_to_the_models_own_lists(cli):
    jaxrec.load("model").recommend(k=5)[["user", "item"]].to_csv("test.csv", index=False)
    scores = json.loads(cli("evaluate", "model", "test.csv", "--json")[1])
    assert [scores[key] for key in ("ndcg@10", "precision@10")] == pytest.approx([1, 0.5])


def test_text_stays_text(cli, monkeypatch):
    items = ["=1+1", "-2+3", "-aB_9-x", "\x1b[2Jx"]
    jaxrec.fit(pd.DataFrame({"user": [*"aaaab"], "item": [*items, "z"]}), "popular").save("odd")
    written = pd.read_csv(io.StringIO(cli("recommend", "odd", "--user=b")[1])).item
    assert set(written) == {"'=1+1", "'-2+3", "-aB_9-x", r"\x1b[2Jx"}
    cli("recommend", "odd", "--user=b", "--out=odd.jsonl")
    assert set(pd.read_json("odd.jsonl", lines=True).item) == set(items)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    shown = cli("recommend", "odd", "--user=b")[1]
    assert r"\x1b[2Jx" in shown and "\x1b" not in shown


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("recomend", "nearest is 'recommend'"),
        ("fit data.csv", "--out=DIR"),
        ("fit data.csv --out=.", "not a model folder"),
        ("fit data.csv --out=data.csv", "not a folder"),
        ("fit dta.csv --out=x", "nearest is 'data.csv'"),
        ("fit data.csv --out=x --model=jova-hinge", "nearest is 'jova_hinge'"),
        ("fit data.csv --out=x --model=jova --set=latnt=3", "nearest is 'latent'"),
        ("fit data.csv --out=x --set=latent=3", "name a model"),
        ("fit data.csv --out=x --plan=ials+eas", "nearest is 'ease'"),
        ("fit data.csv --out=x --plan=model", "Only auto has a plan"),
        ("fit data.csv --out=x --processes=2", "all of --coordinator"),
        ("fit data.csv --out=x --devices=99", "sees only"),
        ("similar model", "--item=ID"),
        ("recommend model --all --out=model/model.json", "would replace"),
        ("fit data.csv --out=x --set=latent", "OPTION=VALUE"),
        ("fit data.csv --out=x --epoch=3", "nearest is '--epochs'"),
        ("fit data.csv --out=x --epochs=many", "--epochs=many"),
        ("fit data.csv --out=x --validation=1", "below 1"),
        ("inspect data.csv --item_column=itme", "nearest is 'item'"),
        ("recommend model --user=U17", "nearest is 'u17'"),
        ("recommend model", "exactly one"),
        ("recommend model --all --out=a.xlsx", "'.csv'"),
        ("recommend model --history=data.csv --out=data.csv", "would replace"),
        ("recommend nowhere --all", "not a model folder"),
        ("evaluate model", "DIR TEST"),
    ],
)
def test_a_mistake_gets_one_line_and_status_2(cli, command, message):
    status, out, err = cli(*command.split())
    assert (status, out, err.count("\n")) == (2, "", 1) and message in err


def test_a_terminal_without_unicode_gets_escapes(tmp_path):
    (tmp_path / "a.csv").write_text("user,café\n1,2\n", encoding="utf-8")
    command = [sys.executable, "-m", "jaxrec", "inspect", tmp_path / "a.csv", "--item_column=2"]
    result = subprocess.run(
        command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"}
    )
    assert result.returncode == 0 and rb"item=caf\xe9" in result.stdout


@pytest.mark.parametrize("command", ["--help", "fit --help", "inspect data.csv"])
def test_light_commands_do_not_load_jax(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "jaxrec", *command.split()]
    result = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert result.stdout and "absl" in result.stderr and "jaxlib" not in result.stderr
