import itertools
import json
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import jaxrec
from jaxrec.statistics import estimate, holm


@pytest.fixture(autouse=True)
def in_folder(reviews, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    reviews.drop(columns="review").to_csv("data.csv", index=False)


def test_estimate_agrees_with_scipy():
    a, b = np.random.default_rng(0).random((2, 40))
    test, (mean, margin, p_value) = stats.ttest_rel(a, b), estimate(a - b)
    assert [mean - margin, mean + margin] == pytest.approx(test.confidence_interval())
    assert p_value == pytest.approx(test.pvalue)
    assert estimate([0, 0]) == (0, 0, 1) and estimate([0.5]) == (0.5, np.inf, 1)


def test_holm_worked_example():
    assert holm([0.01, 0.04, 0.03, 0.005, 0.9]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])


@pytest.mark.parametrize("protocol", ["interactions", "users"])
def test_compare_reports_what_fitting_each_model_gives(reviews, protocol):
    parts = jaxrec.split(reviews, protocol)
    table = jaxrec.compare(parts, ["random", "ease", "popular"], k=5).table
    assert table.index[0] == "ease" and table.ndcg.is_monotonic_decreasing
    fitted = {name: jaxrec.fit(parts.train, name) for name in table.index}
    best, second, third = (
        each.evaluate_by_user(parts.test, 5, history=parts.history)["ndcg@5"]
        for each in fitted.values()
    )
    np.testing.assert_allclose(table.ndcg, [best.mean(), second.mean(), third.mean()], rtol=1e-5)
    raw = [stats.ttest_rel(*p).pvalue for p in [(best, second), (best, third), (second, third)]]
    np.testing.assert_allclose(table.p_value[1:], holm(raw)[:2], rtol=1e-3)
    lists = fitted["popular"].recommend(k=5, history=parts.history)
    listed = lists.item[lists.user.isin(best.index)].nunique()
    assert table.coverage["popular"] == pytest.approx(listed / parts.train.shape[1])


def test_compare_command_gives_a_table_and_a_new_plot(cli, tmp_path):
    (tmp_path / "compare.png").write_text("mine")
    status, out, _ = cli("compare", "data.csv", "--models=popular,ease,text_knn")
    assert status == 0 and out.index("ease") < out.index("popular") and "±" in out
    assert "text_knn was left out. Review text is needed" in out
    assert (tmp_path / "compare.png").read_text() == "mine"
    assert (tmp_path / "compare-2.png").read_bytes().startswith(b"\x89PNG")


def test_compare_sets_options_and_tunes_the_rest(cli):
    flags = "--models=ease,ials", "--set=ials.latent=4", "--trials=2", "--json", "--plot=a.svg"
    rows = json.loads(cli("compare", "data.csv", *flags)[1])["models"]
    options = {row["model"]: row["options"] for row in rows}
    assert options["ials"]["latent"] == 4 and options["ease"].keys() == {"regularization"}


def test_tune_starts_from_the_defaults_and_scores_on_validation(reviews):
    data = jaxrec.read(reviews)
    rest, held = validation = jaxrec.hold_out(data, 0.2)
    tuning = jaxrec.tune(data, "ease", trials=6, validation=validation)
    assert jaxrec.configure("ease", tuning.trials[0].options) == jaxrec.configure("ease", {})
    assert len({trial.options["regularization"] for trial in tuning.trials}) == 6
    assert tuning.best.score == max(trial.score for trial in tuning.trials) > tuning.trials[0].score
    refit = jaxrec.fit(rest, "ease", **tuning.best.options)
    assert refit.evaluate(held, 100)["ndcg@100"] == pytest.approx(tuning.best.score)
    assert tuning == jaxrec.tune(data, "ease", trials=6, validation=validation)


def test_a_spent_budget_still_tries_the_defaults_in_full(reviews):
    (trial,) = jaxrec.tune(reviews, "mf", budget=1, clock=itertools.count().__next__).trials
    assert trial.steps == jaxrec.fit(reviews, "mf").training.steps


def test_a_model_with_nothing_to_search_is_tried_once(reviews):
    assert len(jaxrec.tune(reviews, "popular").trials) == 1


def test_what_tune_prints_is_a_flag_file_for_fit(cli, tmp_path):
    flags = "--model=ials", "--trials=3", "--set=latent=4", "--min_rating=3"
    out = cli("tune", "data.csv", *flags)[1]
    (tmp_path / "best.cfg").write_text(out)
    assert cli("fit", "data.csv", "--flagfile=best.cfg", "--out=model")[0] == 0
    loaded, data = jaxrec.load("model"), jaxrec.read("data.csv", min_rating=3)
    best = jaxrec.tune(data, "ials", trials=3, latent=4).best
    assert loaded.model == jaxrec.configure("ials", best.options) and loaded.model.latent == 4
    assert loaded.conventions.rule.threshold == 3


def test_tuning_without_optuna_names_the_extra(reviews, monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    with pytest.raises(jaxrec.InputError, match=r"jaxrec\[tune\]"):
        jaxrec.tune(reviews, "ease")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("compare data.csv --models=ease,ial", "nearest is 'ials'"),
        ("compare data.csv --models=", "at least one"),
        ("compare data.csv --set=latent=3", "MODEL.latent=3"),
        ("compare data.csv --models=ease --set=bpr.latent=3", "for this comparison"),
        ("compare data.csv --protocol=user", "nearest is 'users'"),
        ("compare data.csv --protocol=time", "time_column"),
        ("compare data.csv --plot=data.csv", "'.png'"),
        ("compare data.csv --budget=0", "above 0"),
        ("tune data.csv --model=ease --validation=0", "likes to validate on"),
        ("tune data.csv --model=ease --trials=0", "at least 1"),
    ],
)
def test_a_mistake_is_named(cli, command, message):
    status, out, err = cli(*command.split())
    assert (status, out) == (2, "") and message in err.splitlines()[-1]


def test_a_test_file_with_no_known_user_fails_before_any_fit(reviews, caplog):
    parts = jaxrec.split(reviews, test=pd.DataFrame({"user": ["x"], "item": ["y"]}))
    with caplog.at_level("INFO"), pytest.raises(jaxrec.InputError, match="No user"):
        jaxrec.compare(parts, ["popular"])
    assert "Fitting" not in caplog.text
