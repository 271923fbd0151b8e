"""`auto` on data with times."""

import itertools

import jax
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import jaxrec
from jaxrec.ensemble import features
from jaxrec.ensemble.cross_validation import RerankerData

pytestmark = pytest.mark.optimised
PLAN = (
    "next_item(regularization=20) + ease(regularization=50 half_life=1) + "
    "sequence_vae(latent=8 window=8 steps=20)"
)


@pytest.fixture(scope="module")
def fitted(log):
    return jaxrec.fit(earlier(log), plan=PLAN)


def earlier(log):
    return log[log.time <= log.time.quantile(0.9)]


def test_one_fit_beats_the_simple_lists_with_and_without_repeats(fitted, log):
    for allow_seen, rival in [(False, "trending"), (True, "buy_again")]:
        test = jaxrec.split(log, "time", allow_seen=allow_seen).test
        ours, theirs = (
            each.evaluate(test, allow_seen=allow_seen)["ndcg@10"]
            for each in (fitted, jaxrec.fit(earlier(log), rival))
        )
        assert ours > 1.15 * theirs


def test_a_stranger_gets_what_is_trending(fitted):
    assert fitted.recommend(items=["no such item"], k=1).item[0] == "craze 6"


@pytest.mark.parametrize(
    "changed",
    [
        lambda days: days * 1000 + 12345,
        lambda days: pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"),
    ],
)
def test_the_zero_and_the_unit_of_time_change_no_list(fitted, log, changed):
    other = jaxrec.fit(earlier(log).assign(time=lambda table: changed(table.time)), plan=PLAN)
    assert_frame_equal(other.recommend(), fitted.recommend(), check_exact=True)


@pytest.mark.slow
def test_nothing_after_the_validation_cut_reaches_a_member_or_a_feature(log, monkeypatch):
    seen, gather = [], RerankerData.gather

    def watched(members, task, tables, seed):
        seen.append(([each.state for each in members], tables))
        return gather(members, task, tables, seed)

    monkeypatch.setattr(RerankerData, "gather", watched)
    table = earlier(log)
    later = table.time > jaxrec.hold_out_latest(jaxrec.read(table), 0.1).rest.events.times[-1]
    shuffled = table.assign(
        item=table.item.mask(later, table.item[later][::-1].set_axis(table.index[later]))
    )
    first, second = (jaxrec.fit(each, plan=PLAN) for each in (table, shuffled))
    np.testing.assert_equal(*jax.tree.map(np.asarray, (seen[:2], seen[2:])))
    assert not first.recommend().equals(second.recommend())  # The refit does use them.


def test_nothing_after_a_backtests_cutoff_reaches_a_choice(log):
    changed = log.assign(item=log.item.mask(log.time >= 250, "staple 1"))
    first, second = (jaxrec.backtests(each, cutoff=250)[0] for each in (log, changed))
    fits = [
        jaxrec.fit(each.train, "buy_again", validation=each.validation) for each in (first, second)
    ]
    assert fits[0].model == fits[1].model and np.array_equal(fits[0].scores(), fits[1].scores())


def test_it_is_saved_and_explained(fitted, log, tmp_path):
    fitted.save(tmp_path)
    for request in ({}, {"items": ["series 0.1", "staple 3"], "explain": True}):
        assert_frame_equal(jaxrec.load(tmp_path).recommend(**request), fitted.recommend(**request))


@pytest.mark.parametrize(
    ("times", "protocol", "said"),
    [
        (lambda log: log.time, None, "Validating by time"),
        (lambda log: log.time, "interactions", "a random split"),
        (lambda log: log.time, "last", "each user's last like"),
        (lambda log: 5, None, "a random split"),
        (lambda log: log.time.where(log.time > 297, 0), None, "a random split"),
        (lambda log: log.index, None, "a random split"),
    ],
)
def test_it_says_how_it_validates(log, caplog, times, protocol, said):
    with caplog.at_level("INFO", "jaxrec"):
        jaxrec.fit(log.assign(time=times(log)), plan="popular", protocol=protocol)
    assert [
        said in line.split(". ")[0] for line in caplog.messages if line.startswith("Validating")
    ] == [True]


def test_likes_that_were_held_out_at_random_are_validated_so(log, caplog):
    with caplog.at_level("INFO", "jaxrec"):
        jaxrec.fit(jaxrec.hold_out(jaxrec.read(log), 0.2).rest, plan="popular")
    assert "Validating on a random split" in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize("protocol", ["time", "last"])
def test_the_search_beats_its_rivals(log, protocol):
    table = jaxrec.compare(
        jaxrec.split(log, protocol), ["auto", "ease"], epochs=30, clock=lambda: 0.0
    ).table
    assert table.index[0] == "auto" and table.p_value.iloc[1:].max() < 0.05


def test_a_members_own_score_is_what_the_blend_learns_from(log):
    class Knowing(jaxrec.MODELS["ease"]):
        def score(self, state, query, key):
            return super().score(state, query, key)

    class Blind(jaxrec.MODELS["ease"]):
        def score(self, state, query, key):
            return 0 * super().score(state, query, key)

    plain, knowing, blind = (
        jaxrec.fit(earlier(log), plan=[model, "trending(half_life=0.1)"])
        .training.attempts[-1]
        .score
        for model in ("ease", Knowing(), Blind())
    )
    assert knowing == pytest.approx(plain, rel=0.02) and blind < 0.9 * plain


@pytest.mark.slow
def test_a_new_feature_is_one_class_and_changes_no_saved_model(fitted, log, tmp_path, monkeypatch):
    class Oddness(features.Feature):
        name = "oddness"

        def fit(self, data):
            return {"oddness": np.arange(data.shape[1]) % 2}

        def compute(self, state, query, candidates):
            return [candidates(state["oddness"], 0)]

    fitted.save(tmp_path)
    monkeypatch.setattr(features, "FEATURES", (Oddness(), *features.FEATURES))
    jax.clear_caches()
    assert_frame_equal(jaxrec.load(tmp_path).recommend(), fitted.recommend())
    newer = jaxrec.fit(earlier(log), plan=PLAN)
    assert len(newer.state["blend"]["linear"]) == len(fitted.state["blend"]["linear"]) + 1
    assert len(newer.update(log.tail(20)).recommend(items=["staple 3"])) == 10


def test_with_no_time_it_still_lists_what_is_trending_and_what_users_come_back_to(log):
    hurried = jaxrec.fit(earlier(log), budget=1, clock=itertools.count(step=9).__next__)
    for allow_seen, rival in [(False, "trending"), (True, "buy_again")]:
        test = jaxrec.split(log, "time", allow_seen=allow_seen).test
        ours, theirs = (
            each.evaluate(test, allow_seen=allow_seen)["ndcg@10"]
            for each in (hurried, jaxrec.fit(earlier(log), rival))
        )
        assert ours >= theirs > 0
