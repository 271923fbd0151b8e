import html
import io
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import jaxrec
from jaxrec.reporting import tables

MODELS = ["ials(latent=2)", "ials(latent=8)", "ease"]
OPTIONS = {"ials": {"regularization": 10, "sweeps": 2}}
MARKUP = "<script>alert(1)</script>"


@pytest.fixture(scope="module")
def parts(reviews):
    return jaxrec.split(reviews)


@pytest.fixture(scope="module")
def titles(reviews):
    return {item: MARKUP + item for item in reviews.item}


@pytest.fixture(scope="module")
def done(parts, titles, tmp_path_factory):
    out = tmp_path_factory.mktemp("comparison")
    return jaxrec.compare(parts, MODELS, options=OPTIONS, seeds=2, out=out, titles=titles), out


def test_settings_and_seeds_give_what_direct_fits_do(done, parts):
    def by_seed(latent):
        fits = (
            jaxrec.fit(parts.train, "ials", latent=latent, seed=s, **OPTIONS["ials"])
            for s in (0, 1)
        )
        return [fit.evaluate_by_user(parts.test) for fit in fits]

    comparison, narrow = done[0], by_seed(2)
    row, means = comparison.table.loc["ials(latent=2)"], sum(narrow) / 2
    assert [row.ndcg, row["map"], row.mrr] == pytest.approx(
        means[["ndcg@10", "map@10", "mrr@10"]].mean(), 1e-5
    )
    assert row.margin == pytest.approx(
        stats.t.ppf(0.975, len(means) - 1) * stats.sem(means["ndcg@10"]), 1e-4
    )
    assert row.seed_spread == pytest.approx(
        np.std([n["ndcg@10"].mean() for n in narrow], ddof=1), 1e-3
    )
    sizes = [int(re.search(r"(\d+) users", name)[1]) for name in comparison.by_length]
    assert np.average(comparison.by_length.loc["ials(latent=2)"], weights=sizes) == pytest.approx(
        row.ndcg
    )


def test_a_resumed_run_fits_only_what_is_lacking(done, parts, reviews, monkeypatch):
    comparison, out = done
    monkeypatch.delattr("jaxrec.selection.outcomes.fit_model")
    again = jaxrec.compare(parts, MODELS, options=OPTIONS, seeds=2, out=out, resume=True)
    assert str(again) == str(comparison)
    for data, settings in [(jaxrec.split(reviews[1:]), {"resume": True}), (parts, {})]:
        with pytest.raises(NameError):
            jaxrec.compare(data, MODELS, options=OPTIONS, seeds=2, out=out, **settings)


def test_the_files_agree_and_titles_stay_text(done):
    comparison, out = done
    figure = f"{comparison.table.ndcg['ease']:.4f}"
    assert pd.read_csv(out / "table.csv", index_col=0).ndcg["ease"] == pytest.approx(
        float(figure), abs=1e-4
    )
    assert f"| ease | {figure} ± " in (out / "table.md").read_text("utf-8")
    assert rf"ease & {figure} $\pm$ " in (out / "table.tex").read_text("utf-8")
    page = (out / "report.html").read_text("utf-8")
    assert html.escape(MARKUP) in page and "<script" not in page and figure in page


def test_a_label_stays_text_in_latex_and_markdown():
    table = pd.DataFrame({"a": ["5%"]}, [r"\input{x}|a_b <i>"])
    assert r"\textbackslash{}input\{x\}\textbar{}a\_b $<$i$>$ & 5\% \\" in tables.latex(table)
    assert r"| \\input{x}\|a_b \<i\> | 5% |" in tables.markdown(table)


def test_the_command_compares_an_outside_model_with_a_preset(reviews, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(jaxrec.MODELS, "entries", dict(jaxrec.MODELS.entries))
    reviews.to_csv(tmp_path / "r.csv")
    code = "import jaxrec\nclass Mine(jaxrec.MODELS['ease']): pass\njaxrec.register('mine', Mine)"
    (tmp_path / "mine.py").write_text(code)
    flags = (
        f"--module={tmp_path / 'mine.py'}",
        f"--out={tmp_path / 'out'}",
        "--preset=paper",
        "--format=csv",
    )
    _, out, err = cli("compare", tmp_path / "r.csv", "--models=ease,mine(damping=0.5)", *flags)
    options = pd.read_csv(io.StringIO(out), index_col=0).options
    assert (
        "'weight_power': 0" in options["ease"]
        and "weight_power" not in options["mine(damping=0.5)"]
    ), err


def test_the_report_of_a_fit(parts, titles, cli, tmp_path):
    fitted = jaxrec.fit(parts.train, plan="ease + item_knn", titles=titles)
    fitted.report(tmp_path / "a.html", parts.test)
    page = (tmp_path / "a.html").read_text("utf-8")
    for model in (fitted, jaxrec.fit(parts.train, "popular")):
        assert f"{model.evaluate(parts.test)['ndcg@10']:.4f} ±" in page
    assert html.escape(fitted.recommend(fitted.user_ids.listed[0]).title[0]) in page
    assert "<script" not in page and page.count("<img") == 2
    fitted.save(tmp_path / "model")
    assert cli("report", tmp_path / "model", f"--out={tmp_path / 'b.html'}")[0] == 0
