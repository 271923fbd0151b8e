"""The experiment binaries, end to end on small data."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import jaxrec

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]


@pytest.fixture
def run(reviews, tmp_path):
    reviews.to_csv(tmp_path / "reviews.csv", index=False)

    def run(binary, *flags, status=0):
        places = f"--data={tmp_path / 'reviews.csv'}", f"--out={tmp_path}"
        command = [sys.executable, "-m", f"experiments.{binary}", *flags, *places]
        result = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
        assert result.returncode == status, result.stderr
        return result

    return run


def cells(report, title, row):
    table = report.split(f"### {title}")[1]
    return re.search(rf"^\| `?{row}`? \| (.*) \|$", table, re.M)[1].split(" | ")


def is_png(path):
    return path.read_bytes().startswith(b"\x89PNG")


def test_jova_quick_mode_writes_everything_and_carries_on(run, reviews, tmp_path):
    flags = "--flagfile=experiments/flags/jova-yelp.cfg", "--test=", "--quick"
    assert "Fitting ease" in run("jova", *flags, "--rows=popular,ease").stderr
    second = run("jova", *flags, "--rows=popular,ease,paper_jova,paper_jova_hinge")
    assert "Fitting ease" not in second.stderr and "Fitting jova" in second.stderr

    report = (tmp_path / "tables.md").read_text()
    assert report == second.stdout and "The hinge helps" in report and "item VAE alone" in report
    assert cells(report, "Table 2", "paper_jova_hinge")[-1].endswith("[.0581]")
    parts = jaxrec.split(reviews)
    direct = jaxrec.fit(parts.train, "ease").evaluate(parts.test)
    ours = [float(cell.split()[0]) for cell in cells(report, "Table 2", "ease")]
    assert ours[2::3] == pytest.approx([direct["f1_of_means@10"], direct["ndcg@10"]], abs=1e-4)
    assert is_png(tmp_path / "figure2.png") and is_png(tmp_path / "figure3.png")
    (record,) = json.loads((tmp_path / "results.json").read_text())["paper_jova_hinge"]
    assert record.keys() >= {"seed", "versions", "data_sha256", "device", "seconds"}
    assert record["settings"]["hinge_weight"] == 0.001

    reviews[1:].to_csv(tmp_path / "reviews.csv", index=False)
    assert "No row has a result" in run("jova", *flags, "--rows=", status=2).stderr


def test_hprior_quick_mode(run, tmp_path):
    pytest.importorskip("gensim")
    flags = "--flagfile=experiments/flags/hprior-imdb.cfg", "--min_rating=4", "--quick"
    report = run("hprior", *flags, "--rows=random,text_knn,vae_rp,paper_hprior_word2vec").stdout
    assert cells(report, "Tables 2 and 3", "random")[0].endswith("[.006]")
    assert cells(report, "Tables 2 and 3", "text_knn")[-1] == "1 [3]"
    assert "Text priors beat random ones" in report and is_png(tmp_path / "ndcg.png")


def test_text_quick_mode(run):
    report = run("text", "--quick", "--rows=mult_vae,ours_tfidf,ours_tfidf_shuffled").stdout
    whole, cut, text_alone, *_ = cells(report, "Mult-VAE", "ours_tfidf")
    assert "(" in whole and "(" in cut and float(text_alone.split()[0]) > 0
    assert cells(report, "Mult-VAE", "mult_vae")[2:] == [""] * 3


def test_the_benchmark_scores_lists_as_the_evaluator_does(run, reviews, tmp_path):
    reviews = reviews[reviews.rating >= 4]  # The peers cannot be told of dislikes.
    reviews.to_csv(tmp_path / "reviews.csv", index=False)
    report = run("benchmark", "--parts=ease", "--rounds=1").stdout
    parts = jaxrec.split(reviews)
    direct = jaxrec.fit(parts.train, "ease", regularization=300).evaluate(parts.test)["ndcg@10"]
    (measured,) = cells(report, "Beside the peers", "ease` and Cornac: NDCG@10")
    assert float(measured) == pytest.approx(direct, abs=1e-3)


def test_flag_files_name_known_data_sets():
    texts = [path.read_text() for path in (ROOT / "experiments" / "flags").glob("*.cfg")]
    names = re.findall(r"^--(?:data|test)=(.*)", "".join(texts), re.M)
    assert len(names) == 6 and set(names) <= jaxrec.DATASETS.keys()


def test_the_experiments_over_time_report_what_a_direct_fit_gives(log, tmp_path):
    def report(binary, data, *flags):
        command = [
            sys.executable,
            "-m",
            f"experiments.{binary}",
            f"--data={data}",
            f"--out={tmp_path}",
            *flags,
        ]
        return subprocess.run(command, capture_output=True, text=True, cwd=ROOT, check=True).stdout

    (tmp_path / "ml1m-timed").mkdir()
    log.to_parquet(tmp_path / "ml1m-timed" / "events.parquet")
    parts = jaxrec.split(log, "time")
    direct = jaxrec.fit(parts.train, "trending").evaluate(parts.test)["ndcg@10"]
    row = cells(report("future", tmp_path, "--cases=ml1m", "--models=trending"), "NDCG@10", "ml1m")
    assert row[1].startswith(f"{direct:.4f}"[1:])
    log.assign(event=["view", "purchase"] * (len(log) // 2)).to_csv(tmp_path / "log.csv")
    weights = report("event_weights", tmp_path / "log.csv", "--models=item_knn", "--windows=1")
    _, _, plain, weighted, _ = cells(weights, "NDCG@10", "All items")
    assert plain != weighted


@pytest.mark.slow
def test_the_wide_benchmark_times_each_stage_and_the_accelerators_needs_one(tmp_path):
    def binary(name, *flags):
        command = [sys.executable, "-m", f"experiments.{name}", f"--out={tmp_path}", *flags]
        env = os.environ | {"JAX_PLATFORMS": "cpu"}
        return subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)

    report = binary("wide", "--sizes=300x1000x9000", "--models=item_knn,nothing", "--nocold").stdout
    *seconds, ndcg, _ = map(float, cells(report, "Seconds for 300 users", "item_knn"))
    assert len(seconds) == 7 and min(seconds) > 0 and ndcg > 0.01
    assert "`nothing` did not run" in report
    assert "no GPU or TPU" in binary("accelerator").stderr


def test_the_reading_benchmark_gives_a_ratio_for_each_log(tmp_path):
    command = [sys.executable, "-m", "experiments.reading", f"--out={tmp_path}", "--events=2000"]
    report = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    for row in ("Integer ids", "Text ids, dates in order"):
        assert float(cells(report, "Seconds to read 2,000", row)[-1].replace(",", "")) > 0
