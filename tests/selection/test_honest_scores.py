"""A score says what it measures, is up to date, and has been earned."""

import numpy as np
import pandas as pd
import pytest

import jaxrec
from jaxrec.data.checksums import checksum_of


@pytest.fixture(scope="module")
def shop():
    return jaxrec.synthetic_shop()


def test_evaluate_and_compare_each_say_what_becomes_of_repeats(log, caplog):
    past, later = log[log.time < 270], log[log.time >= 270]
    with caplog.at_level("INFO", "jaxrec"):
        seen = jaxrec.fit(past, "popular").evaluate(later)["seen_targets"]
    counted = f"Repeats count as misses: {seen} targets"
    assert seen and counted in caplog.text
    assert counted in str(jaxrec.compare(jaxrec.split(past, test=later), ["popular"]))
    assert "Repeats are left out" in str(jaxrec.compare(jaxrec.split(log, "time"), ["popular"]))


def test_events_that_the_model_has_learned_are_no_test(shop, tmp_path):
    fitted = jaxrec.fit(shop["orders"], "popular").update(shop["tonight"])
    with pytest.raises(jaxrec.InputError, match="already seen with that user"):
        fitted.report(tmp_path / "a.html", shop["tonight"])
    assert not list(tmp_path.iterdir())


@pytest.mark.filterwarnings("error::FutureWarning")
def test_a_report_warns_of_nothing(shop, tmp_path):
    jaxrec.fit(shop["orders"], "popular").report(tmp_path / "a.html", shop["tonight"])


def test_only_a_model_that_ranks_new_items_is_scored_on_them(shop):
    def new_item_scores(products):
        data = jaxrec.read(shop["orders"], item_table=products)
        table = jaxrec.compare(jaxrec.split(data, test=shop["tonight"]), ["ease"]).table
        return table.filter(["new_items"]).dropna(how="all")

    assert list(new_item_scores(shop["products"]).index) == ["feature_ridge"]
    is_old = shop["products"].sku.isin(shop["orders"].sku)
    assert new_item_scores(shop["products"][is_old | (shop["products"].sku == "p10")]).empty
    with pytest.raises(jaxrec.InputError, match="To rank new items"):
        jaxrec.fit(shop["orders"], "ease", item_table=shop["products"]).evaluate(
            shop["tonight"], new_items=True
        )


def test_a_resumed_comparison_notices_other_dates_and_a_pinned_option(log, tmp_path):
    def runs_after(table, **settings):
        parts = jaxrec.split(table.drop_duplicates(["user", "item"]), "interactions")
        jaxrec.compare(parts, ["item_knn"], out=tmp_path, resume=True, **settings)
        return len(list((tmp_path / "runs").iterdir()))

    first = runs_after(log)
    assert runs_after(log) == first
    assert runs_after(log.assign(time=-log.time)) == 2 * first
    pinned = {"item_knn": {"neighbours": jaxrec.configure("item_knn", {}).neighbours}}
    assert runs_after(log, options=pinned) == 3 * first


def test_events_that_swap_their_dates_are_other_data():
    rows = pd.DataFrame({"user": 1, "item": ["a", "b"], "time": [1, 2]})
    assert checksum_of(jaxrec.read(rows)) != checksum_of(jaxrec.read(rows.assign(time=[2, 1])))


def test_a_stray_date_has_no_say_in_a_backtest(shop, caplog):
    stray = shop["orders"][:1].assign(date=pd.Timestamp("2099-01-01"))
    (clean,), (dirty,) = (
        jaxrec.backtests(rows, horizon="7d")
        for rows in (shop["orders"], pd.concat([shop["orders"], stray]))
    )
    assert np.array_equal(dirty.test.events.times, clean.test.events.times)
    assert caplog.text.count("2099-01-01") == 1


def test_a_plan_that_ignores_the_table_is_told_what_to_add(shop, caplog):
    jaxrec.fit(shop["orders"], plan="item_knn", validation=0, item_table=shop["products"])
    assert "Add '+ feature_ridge' to the plan" in caplog.text and "Try auto" not in caplog.text
