import itertools
import logging
import re

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import jaxrec
from jaxrec.base.model import Cost
from jaxrec.base.scores import Whole
from jaxrec.side import SideFeatures

pytestmark = pytest.mark.optimised


def stopped_clock():
    return 0.0


@pytest.fixture(scope="module")
def fitted(split, as_if_large):
    with as_if_large():
        return jaxrec.fit(split[0], clock=stopped_clock)


def names(fitted):
    return {member.name for member in fitted.model.members}


def test_the_default_is_level_with_its_best_member_or_ahead(fitted, split):
    train, test = split
    tried = {attempt.setting.partition("(")[0] for attempt in fitted.training.attempts}
    assert fitted.name == "auto" and tried >= {"ials", "ease", "jova_hinge", "vae_hprior", "blend"}
    ours = fitted.evaluate_by_user(test)["ndcg@10"]
    for rival in ("ease", "ials", "svd"):
        gap = jaxrec.statistics.estimate(
            ours - jaxrec.fit(train, rival).evaluate_by_user(test)["ndcg@10"]
        )
        assert gap.mean > -gap.margin


@pytest.mark.slow
def test_on_small_data_it_tries_few_members_and_says_how_long_is_left(split, caplog):
    caplog.set_level(logging.INFO, "jaxrec")
    train, test = (part.likes for part in split)
    quick = jaxrec.fit(train, budget=70, clock=stopped_clock)
    assert names(quick) == {"ials", "ease", "item_knn"}
    assert (
        quick.evaluate(test)["ndcg@10"] > 2 * jaxrec.fit(train, "popular").evaluate(test)["ndcg@10"]
    )
    left = [int(seconds) for seconds in re.findall(r"About (\d+) s left", caplog.text)]
    assert len(left) == len(quick.training.attempts) and 70 >= left[0] > left[-1]


def test_it_answers_from_words_alone(fitted):
    assert fitted.recommend(text="Loved the space robots", k=5).item.str.contains("sci-fi").all()


@pytest.mark.slow
def test_the_recorded_plan_repeats_the_fit_exactly(fitted, split, as_if_large, tmp_path):
    fitted.save(tmp_path)
    with as_if_large():
        again = jaxrec.fit(split[0], plan=jaxrec.load(tmp_path).plan)
    assert_frame_equal(again.recommend(), fitted.recommend(), check_exact=True)


def test_the_command_takes_a_plan_or_its_folder(cli, reviews, tmp_path):
    reviews.to_csv(data := tmp_path / "a.csv", index=False)
    first, second = tmp_path / "first", tmp_path / "second"
    assert (
        "Chose ease(regularization=9) + item_knn."
        in cli("fit", data, f"--out={first}", "--plan=ease(regularization=9) + item_knn")[2]
    )
    cli("fit", data, f"--out={second}", f"--plan={first}")
    assert cli("recommend", first, "--all") == cli("recommend", second, "--all")


def test_the_report_is_a_picture_of_the_model_beside_popularity(fitted, tmp_path):
    fitted.save(tmp_path)
    assert (tmp_path / "report.png").read_bytes().startswith(b"\x89PNG")
    bands = fitted.training.bands
    assert len(bands) > 2 and all(band.model > band.popular for band in bands)
    assert all(a.longest < b.shortest for a, b in itertools.pairwise(bands))
    jaxrec.fit(fitted.histories.likes, "popular").save(tmp_path)
    assert not (tmp_path / "report.png").exists()


def test_seen_items_rank_high_when_they_are_allowed(fitted):
    lists = fitted.recommend(allow_seen=True)
    liked = fitted.histories.likes[
        fitted.user_ids.find(lists.user), fitted.item_ids.find(lists.item)
    ]
    assert liked.mean() > 0.3


def test_the_blend_learns_to_ignore_a_useless_member(split):
    train, test = split
    alone, blended, equal = (
        jaxrec.fit(train, plan=plan, validation=share).evaluate(test)["ndcg@10"]
        for plan, share in [("ease", 0.1), ("ease + random", 0.1), ("ease + random", 0)]
    )
    assert blended > 0.93 * alone and equal < 0.9 * blended


def test_it_skips_what_the_time_or_the_memory_cannot_hold(
    reviews, as_if_large, monkeypatch, caplog
):
    caplog.set_level(logging.INFO, "jaxrec")
    monkeypatch.setattr(jaxrec.MODELS["ials"], "cost", lambda *_: Cost(setup_seconds=10_000))
    monkeypatch.setattr("jaxrec.training.limits.device_memory", lambda: 4e6)
    with as_if_large():
        fitted = jaxrec.fit(reviews.drop(columns="review"), clock=stopped_clock)
    assert names(fitted) <= {"item_knn", "svd", "ease"}
    assert re.search(r"Skipped jova_hinge\(.*\): it needs more memory", caplog.text)
    assert "Skipped ials" in caplog.text and "larger budget" in caplog.text


def test_with_too_few_users_to_validate_it_still_blends_and_reads_text(reviews):
    fitted = jaxrec.fit(reviews[reviews.user.isin(reviews.user.unique()[:20])])
    assert names(fitted) == {"ials", "item_knn", "vae_hprior"} and not fitted.training.bands
    assert len(fitted.recommend(text="robots")) == 10


def test_with_no_time_at_all_it_gives_popularity_and_says_so(reviews, caplog):
    assert (
        names(jaxrec.fit(reviews, budget=1, clock=itertools.count(step=9).__next__)) == {"popular"}
        and "too small" in caplog.text
    )


def test_past_its_budget_a_member_stays_as_it_was_validated(reviews, caplog):
    data = jaxrec.read(reviews)
    late = jaxrec.fit(data, plan="ease", budget=1, clock=itertools.count(step=9).__next__)
    validated = jaxrec.fit(jaxrec.hold_out(data, 0.1).rest, "ease")
    assert np.array_equal(late.state["member_0"]["weights"], validated.state["weights"])
    assert "has not seen the validation likes" in caplog.text
    assert late.histories.seen.nnz == len(data)


@pytest.mark.slow
def test_held_out_users_validate_it_without_a_refit(reviews):
    parts = jaxrec.split(reviews, "users")
    fitted = jaxrec.fit(parts.train, plan="ease + item_knn", validation=parts.validation)
    ours, popular = (
        each.evaluate(parts.test, history=parts.history)["ndcg@10"]
        for each in (fitted, jaxrec.fit(parts.train, "popular"))
    )
    assert ours > 2 * popular


@pytest.mark.parametrize("model", ["auto", "ials", "mult_dae"])
def test_removing_the_main_cause_costs_more_than_removing_another_like(fitted, split, model):
    train, rng = split[0], np.random.default_rng(0)
    fitted = fitted if model == "auto" else jaxrec.fit(train, model)

    def score(item, history):
        return fitted.recommend(items=history, only=[item]).score.item()

    for row in range(8):
        likes = list(train.item_ids.values[train.likes[[row]].indices])
        line = fitted.recommend(items=likes, k=1, explain=True).iloc[0]
        other = rng.choice([like for like in likes if like != line.because])
        without_cause, without_other = (
            score(line["item"], [like for like in likes if like != removed])
            for removed in (line.because, other)
        )
        assert without_cause < min(without_other, line.score)
        main = fitted.explain(line["item"], items=likes).iloc[0]
        assert main["item"] == line.because
        assert main.effect == pytest.approx(line.score - without_cause, abs=1e-3)


def test_similar_items_share_a_genre(fitted):
    similar = fitted.similar("The Last Heist (crime)", 5)
    assert similar.item.str.contains("crime").all() and "The Last Heist (crime)" not in set(
        similar.item
    )
    assert similar.score.is_monotonic_decreasing and similar.score.between(0, 1).all()


def test_the_fit_ends_by_comparing_the_model_with_bestsellers(split, caplog):
    caplog.set_level(logging.INFO, "jaxrec")
    jaxrec.fit(split[0], plan="ease")
    rest, held = jaxrec.hold_out(split[0], 0.1)
    ours, popular = (
        jaxrec.fit(rest, n).evaluate(held, 100)["ndcg@100"] for n in ("ease", "popular")
    )
    (verdict,) = (line for line in caplog.messages if "bestsellers" in line)
    assert f"{ours / popular:.1f} times as well" in verdict
    assert f"{ours:.4f} against {popular:.4f}" in verdict
    assert caplog.messages[caplog.messages.index(verdict) + 1].startswith("Fitting ease")


def test_a_short_budget_goes_to_the_cheapest_personal_member(split):
    quick = jaxrec.fit(split[0].likes, budget=3, clock=stopped_clock)
    assert names(quick) == {"item_knn"}


@pytest.mark.parametrize("has_table", [False, True])
def test_it_gives_bestsellers_if_nothing_beats_them_and_its_plan_repeats_that(
    has_table, monkeypatch, caplog
):
    for name in ("ials", "ease", "item_knn", "feature_ridge"):
        monkeypatch.setattr(jaxrec.MODELS[name], "item_scorer", worst_first, raising=False)
    # The table says nothing of taste, but is taken to.
    with_attributes = SideFeatures.with_attributes
    monkeypatch.setattr(
        SideFeatures,
        "with_attributes",
        lambda self, data, *_: with_attributes(self, data, bool(data.item_table)),
    )
    rng = np.random.default_rng(0)
    likes = rng.random((400, 300)) < 0.6 / np.arange(1, 301)
    events = pd.DataFrame(dict(zip(("user", "item"), likes.nonzero(), strict=True)))
    table = pd.DataFrame({"item": range(300), "shelf": [f"shelf {n // 30}" for n in range(300)]})
    data = jaxrec.read(events, item_table=table if has_table else None)
    jax.clear_caches()
    fitted = jaxrec.fit(data, clock=stopped_clock)
    again = jaxrec.fit(data, plan=fitted.plan)
    liked = events["item"].unique()
    lists = [
        each.recommend(only=liked)["item"] for each in (fitted, again, jaxrec.fit(data, "popular"))
    ]
    jax.clear_caches()
    assert fitted.plan.startswith("popular") and ("feature_ridge" in fitted.plan) == has_table
    assert "no usable history" not in caplog.text
    assert lists[0].equals(lists[2]) and lists[1].equals(lists[2])


def worst_first(model, state, query, key):
    return Whole(jnp.broadcast_to(jnp.arange(1.0, query.history.shape[1] + 1), query.history.shape))
