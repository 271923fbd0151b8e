"""An update gives the events that one reading of all the rows would, or else it is refused."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import jaxrec

CASES = Path(__file__).parents[1] / "data" / "cases"
START = 1_736_000_000  # In 2025.
TIMES = {
    "seconds": lambda t: t.astype("int64") // 10**6,
    "millis": lambda t: t.astype("int64") // 10**3,
    "serial": lambda t: t.astype("int64") / 86_400e6 + 25_569,
    "iso": lambda t: t.dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
    "zoned": lambda t: t.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo").dt.strftime("%F %T %z"),
    "day first": lambda t: t.dt.strftime("%d/%m/%Y %H:%M:%S"),
    "wordy": lambda t: t.dt.strftime("%b %d, %Y %I:%M:%S %p"),
}
FEEDBACK = {
    "none": {},
    "stars": {"rating": ["1", "2", "3", "4", "4.5", "5", "", "-1"]},
    "zeros": {"rating": ["0"] * 9 + ["3", "7", "10"]},
    "stars and plays": {"rating": ["1", "4", "5", ""], "plays": ["1", "20", ""]},
    "quantities": {"quantity": ["1", "2", "-1", ""]},
    "kinds": {"event": "view click impression cart like purchase dislike return".split()},
    "kinds and quantities": {"event": ["view", "purchase"], "quantity": ["1", "-1", ""]},
    "statuses": {"status": ["paid", "shipped", "refunded", "failed"], "quantity": ["1", "3"]},
    "orders": {"status": ["paid", "cancelled"], "order_id": ["1", "2"]},
}


def events_of(source):
    """Every field of every event, in their order, with ids in place of numbers."""
    events = source.events if isinstance(source, jaxrec.Interactions) else source.log.events
    table = pd.DataFrame({n: part for n, part in vars(events).items() if part is not None})
    return table.assign(
        users=source.user_ids.values[events.users].astype(str),
        items=source.item_ids.values[events.items].astype(str),
    )


def varied_log(rng, feedback, size=240):
    """Few users, items and moments, so that pairs come back and times tie. Some rows are late."""
    step = rng.choice([1, 3600, 86_400])
    moments = np.sort(rng.integers(40, size=size)) * step + rng.integers(2, size=size) * 12 * 86_400
    columns = {
        "user": rng.choice([*(f"u{n}" for n in range(8)), "", "NULL"], size),
        "item": rng.choice([*(f"{n:03}" for n in range(6)), ""], size),
        "time": pd.to_datetime(START + moments, unit="s").as_unit("us"),
    }
    return pd.DataFrame(columns | {n: rng.choice(v, size) for n, v in FEEDBACK[feedback].items()})


def exported(rng, rows, form, path):
    rows = rows.assign(time=TIMES[form](rows.time).astype(object).where(rows.time.notna(), ""))
    if (ending := rng.choice([".csv", ".tsv", ".jsonl", ".parquet"])) == ".jsonl":
        rows.to_json(path.with_suffix(ending), orient="records", lines=True, double_precision=15)
    elif ending == ".parquet":
        rows.astype(str).to_parquet(path.with_suffix(ending))
    else:
        rows.to_csv(path.with_suffix(ending), sep="," if ending == ".csv" else "\t", index=False)
    return path.with_suffix(ending)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("feedback", FEEDBACK)
def test_a_fit_and_its_nights_have_the_events_of_one_read(feedback, seed, tmp_path):
    rng = np.random.default_rng([seed, len(feedback)])
    log = varied_log(rng, feedback)
    log = log.assign(time=log.time.mask(rng.random(len(log)) < rng.choice([0, 0.02])))
    # Of two equal rows on either side of a cut, nobody could tell that one is not a repeat.
    same = log.replace({"status": {"shipped": "paid", "failed": "refunded"}})
    if "quantity" in log and feedback != "quantities":
        same = same.assign(quantity=same.quantity == "-1")
    log = log[~same.replace({"rating": {"-1": ""}}).duplicated()]
    ends = [*np.sort(rng.integers(130, len(log), 4)), len(log)]
    starts = [0, *(end - rng.choice([0, 1, 30, end]) for end in ends[:-1])]
    first, *later = forms = rng.choice(list(TIMES), len(ends))
    forms = [first, *(f if f != "day first" or first == f else "iso" for f in later)]
    files = [
        exported(rng, log[start:end], form, tmp_path / str(number))
        for number, (start, end, form) in enumerate(zip(starts, ends, forms, strict=True))
    ]
    rec = jaxrec.fit(files[0], "popular")
    for night in [*files[1:], rng.choice(files)]:
        rec.save(tmp_path / "model")
        rec = jaxrec.load(tmp_path / "model").update(night)
    whole = jaxrec.read(exported(rng, log, "iso", tmp_path / "whole"))
    assert_frame_equal(events_of(rec), events_of(whole))
    assert_frame_equal(events_of(jaxrec.read(files)), events_of(whole))
    assert rec.histories.likes.nnz == whole.likes.nnz


@pytest.fixture(autouse=True)
def no_pictures(monkeypatch):
    monkeypatch.setattr("jaxrec.reporting.figures.of_fit", lambda *_: None)


@pytest.fixture(scope="module")
def base():
    return jaxrec.fit(CASES / "base.csv", "ease")


@pytest.fixture(scope="module")
def shop():
    return jaxrec.synthetic_shop()


def night(users="u1", items="p1", date="2025-04-01", **more):
    columns = {"user_id": users, "item_id": items, "date": date} | more
    return pd.DataFrame(columns, range(max(map(np.size, columns.values()))))


@pytest.mark.parametrize(
    "content",
    [
        (CASES / "quiet_night.csv").read_text(),
        "",
        "user_id,item_id,date\n,p1,2025-04-01\nNA,p2,2025-04-01\n\\N,p2,2025-04-01\n",
    ],
)
def test_a_quiet_night_succeeds_and_its_table_is_taken(base, content, cli, tmp_path):
    base.save(folder := tmp_path / "model")
    (tmp_path / "night.csv").write_text(content)
    table = f"--item_table={CASES / 'feed_prices.csv'}"
    assert cli("update", folder, tmp_path / "night.csv", table)[0] == 0
    updated = jaxrec.load(folder)
    assert_frame_equal(events_of(updated), events_of(base))
    assert len(updated.recommend_one(where={"price": {"<": 10}})) == 3


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (night(date=["2025-04-01", "253402300799"]), "Row 2 has '253402300799'"),
        (night(date=["2025-04-01", "17"]), "Row 2 has '17'"),
        (night(date=[20179, 20180]), "Row 1 has '20179'"),  # Days since 1970.
        (night(date=["1743465600000", "1.74347E+12"]), r"Row 2 has '1.74347E\+12'"),
        (night(date=["2025-04-01", "1,74347E+12"]), r"Row 2 has '1,74347E\+12'"),
        (night(date=["2025-04-01", "03/04/2025"]), "Row 2 .* day first or month first"),
        (night(items=["P1", "P2"]), "Row 1 has the item 'P1', which looks like the model's 'p1'"),
        (night(users=[f"{n}@example.com" for n in range(9)]), "Row 1 has the user '0@example.com'"),
        (night(users=["p1", "p2"], items=["u1", "u2"]), "swapped. Row 1"),
        (night(users=["0"] * 12, date=[f"2025-04-{d + 1:02}" for d in range(12)]), "--guest_ids=0"),
        (night(rating=[1, 5]), "The new events have ratings"),
        (night(status=["paid", "refunded"]), "The new events have"),
        (night().drop(columns="date"), "have times"),
    ],
    ids=range(13),
)
def test_a_night_that_does_not_fit_is_refused(base, rows, message):
    with pytest.raises(jaxrec.InputError, match=message):
        base.update(rows)


@pytest.mark.parametrize(
    "date", [1743465600, 1743465600000, "1.7434656e9", 45748, "1 April 2025", "20250401"]
)
def test_a_night_in_another_form_of_time_has_the_right_dates(base, date):
    assert base.update(night(date=date)).log.events.times[-1] == 1743465600


def test_what_a_night_is_told_of_guests_and_kinds_holds_for_the_next(base):
    told = base.update(night(users=["0"] * 12 + ["u1"]), guest_ids="0")
    assert len(told.update(night(users="0", date="2025-04-02")).user_ids) == 12
    kinds = jaxrec.fit(night(event=["view", "purchase"]), "popular")
    kinds = kinds.update(night(event="wink"), event_weights={"wink": 2})
    assert kinds.update(night(items="p2", event="wink")).histories.likes.nnz == 2


def test_ids_that_lost_or_gained_their_zeros_are_refused():
    for fitted, later in [("00158", "158"), ("158", "00158")]:
        rec = jaxrec.fit(night(items=[fitted, "12345"]), "popular")
        with pytest.raises(jaxrec.InputError, match=f"Row 2 has the item '{later}'"):
            rec.update(night(items=["12345", later]))
        with pytest.raises(jaxrec.InputError, match=f"Row 1 has the item '{later}'"):
            rec.update(item_table=pd.DataFrame({"item_id": [later], "tag": "a"}))


def test_barcodes_are_not_taken_for_new_skus():
    rec = jaxrec.fit(night(items=np.arange(100, 140)), "popular")
    assert len(rec.update(night(items=np.arange(40) + 90_000)).item_ids) == 80
    with pytest.raises(jaxrec.InputError, match="Row 1 has the item '4006381333900'"):
        rec.update(night(items=np.arange(40) + 4_006_381_333_900))


def test_customers_are_not_taken_for_products(shop):
    rec = jaxrec.fit(shop["orders"], "popular")
    for table in (shop["customers"], shop["customers"].rename(columns={"customer": "id"})):
        with pytest.raises(jaxrec.InputError, match="holds users"):
            rec.update(item_table=table)


def test_a_night_on_another_scale_has_the_likes_of_its_own_min_rating():
    rec = jaxrec.fit(night(items=["a", "b"], rating=[5, 1]), "popular")
    other = night(users="u2", items=[*"abcd"], rating=[2, 4, 5, 9])
    with pytest.raises(jaxrec.InputError, match=r"Row 4 has 9.*min_rating"):
        rec.update(other)
    updated = rec.update(other, min_rating=8).update(other, min_rating=8)
    assert updated.histories.likes[[1]].indices.tolist() == [3] and len(updated.log.events) == 6


def test_zero_keeps_the_meaning_that_it_had_in_the_fit():
    rows = night(items=[f"p{n}" for n in range(40)], rating=[0] * 30 + [5, 4, 3, 5, 5] * 2)
    later = night(items=["p30", "p0"], date="2025-04-02", rating=[0, 4])
    updated = jaxrec.fit(rows, "popular").update(later).update(rows[:30])
    assert_frame_equal(events_of(updated), events_of(jaxrec.read(pd.concat([rows, later]))))
    with pytest.raises(jaxrec.InputError, match="Row 1 has the rating 0"):
        jaxrec.fit(rows[30:], "popular").update(rows)


def test_an_undated_row_costs_the_model_none_of_its_times(log):
    rows = log.astype({"time": float})
    blank = rows[:1].assign(time=np.nan)
    for first, later in [(pd.concat([blank, rows[:-9]]), rows[-9:]), (rows, blank)]:
        rec = jaxrec.fit(first, "trending").update(later).update(later)
        assert len(rec.log.events) == len(log) + 1
    assert rec.recommend_one(k=1)[0][0] == "craze 7"


def test_a_dislike_is_no_repeat_of_that_days_impression():
    rec = jaxrec.fit(night(event=["impression", "view"]), "popular")
    assert rec.update(night(event="dislike")).histories.likes.nnz == 0


def test_an_order_that_is_sent_again_counts_once_and_may_be_refunded():
    rec = jaxrec.fit(night(items=["a", "b"], order_id=[1, 2], status="paid"), "popular")
    rec = rec.update(night(items=["a", "b"], order_id=[1, 2], status=["shipped", "refunded"]))
    assert len(rec.log.events) == 3 and rec.histories.likes.indices.tolist() == [0]


def test_replace_corrects_a_row(cli, tmp_path):
    jaxrec.fit(night(items=["a", "b"], quantity=[10, 2]), "popular", out=tmp_path / "model")
    night(items="a", quantity=1).to_csv(tmp_path / "night.csv", index=False)
    for _ in range(2):
        assert cli("update", tmp_path / "model", tmp_path / "night.csv", "--replace")[0] == 0
    assert jaxrec.load(tmp_path / "model").log.events.weights.tolist() == [2, 1]


def test_dates_that_the_fit_left_open_are_not_guessed_at():
    rows, later = night(date=["01/03/2025", "02/03/2025"]), night(date="25/03/2025")
    with pytest.raises(jaxrec.InputError, match="--day_first"):
        jaxrec.fit(rows, "popular").update(later)
    updated = jaxrec.fit(rows, "popular", day_first=True).update(later)
    assert_frame_equal(events_of(updated), events_of(jaxrec.read(pd.concat([rows, later]))))


def test_a_column_that_the_fit_ignored_stays_ignored():
    rows = night(users=[f"u{n}" for n in range(30)], items=["a", "b"] * 15, shelf=[1, 2] * 15)
    rec = jaxrec.fit(rows, "popular").update(
        night(items=["a", "b"], date="2025-04-02", shelf=[1, 2])
    )
    assert len(rec.log.events) == 32


def test_an_update_is_refused_while_a_fit_would_erase_it(base, cli, tmp_path):
    base.save(folder := tmp_path / "model")
    night().to_csv(file := tmp_path / "night.csv", index=False)
    answers = []

    def update(*_):
        answers.append(cli("update", folder, file))
        with pytest.raises(jaxrec.InputError, match="would erase this update"):
            jaxrec.load(folder).update(file).save(folder)

    jaxrec.fit(CASES / "base.csv", "mf", steps=1, latent=2, callback=update, out=folder)
    assert [status for status, *_ in answers] == [2]
    assert cli("update", folder, file)[0] == 0 and not list(folder.glob(".fit*"))


def test_a_table_for_rules_changes_nothing_that_an_update_learns(shop):
    rec = jaxrec.fit(shop["orders"], "feature_ridge", item_table=shop["products"])
    stocked = rec.with_item_table(shop["products"][:5].assign(stock=1))
    plain, updated = (each.update(shop["tonight"]) for each in (rec, stocked))
    np.testing.assert_array_equal(updated.scores(), plain.scores())
    later = updated.update(item_table=shop["products"][5:6].assign(stock=1))
    assert len(later.recommend_one(where={"stock": True})) == 6


def test_a_later_table_must_fit_the_first_ones_schema(shop):
    rec = jaxrec.fit(shop["orders"], "popular", item_table=shop["products"])
    with pytest.raises(jaxrec.InputError, match="Row 2 has 'soon' in the column 'price'"):
        rec.update(item_table=pd.DataFrame({"sku": ["p1", "p2"], "price": ["3", "soon"]}))


def test_titles_that_were_given_outlast_a_table_and_the_tables_own_follow_it(shop):
    products, renamed = shop["products"], shop["products"][1:3].assign(title="Renamed")
    given = jaxrec.fit(shop["orders"], "popular", item_table=products, titles={"p1": "Mine"})
    own = jaxrec.fit(shop["orders"], "popular", item_table=products)
    for rec, expected in [(given, "Mine"), (own, "Renamed")]:
        updated = rec.update(shop["tonight"], renamed, titles={"p2": "Tonight's"})
        titles = dict(zip(updated.item_ids.listed, updated.titles.values, strict=True))
        assert (titles["p1"], titles["p2"]) == (expected, "Tonight's")


@pytest.mark.parametrize("out", ["a.csv", "a.parquet", "a.jsonl"])
def test_integer_ids_stay_integers_beside_a_new_one_that_is_text(out, cli, tmp_path):
    rec = jaxrec.fit(night(users=[1, 2], items=[5, 6]), "popular")
    rec.update(night(users=3, items="=GIFT")).save(tmp_path / "model")
    assert jaxrec.load(tmp_path / "model").item_ids.listed == [5, 6, "=GIFT"]
    assert cli("recommend", tmp_path / "model", "--all", f"--out={tmp_path / out}")[0] == 0
    assert out != "a.csv" or "'=GIFT" in (tmp_path / out).read_text()


def test_only_the_user_columns_that_the_model_reads_are_kept(shop, tmp_path):
    people = shop["customers"].assign(email=lambda t: t.customer + "@example.com")
    people.loc[1, "email"] = people.email[0]  # Two who share an address.
    for model, kept in [("feature_ridge", ["newsletter"]), ("ease", [])]:
        rec = jaxrec.fit(shop["orders"], model, user_table=people)
        rec.update(shop["tonight"], user_table=people).save(tmp_path)
        stored = jaxrec.load(tmp_path).table("user")
        assert (list(stored.cells) if stored else []) == kept
        assert "example" not in (tmp_path / "model.json").read_text()


def test_events_that_were_read_apart_lose_what_the_model_takes_for_missing():
    rows = night(users=["0"] * 30 + ["u1", "u2"] * 5, items=[*map(str, range(40))])
    updated = jaxrec.fit(rows, "popular").update(jaxrec.read(night(users=["0", "u3"])))
    assert updated.user_ids.listed == ["u1", "u2", "u3"]
    assert len(updated.update(night(users="0")).user_ids) == 3


def test_a_counter_that_jumps_to_another_unit_is_refused(log):
    with pytest.raises(jaxrec.InputError, match=r"Row 1 has the time 1.7e\+09"):
        jaxrec.fit(log, "popular").update(log[:1].assign(time=1_700_000_000))
