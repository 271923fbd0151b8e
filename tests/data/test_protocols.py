import numpy as np
import pandas as pd
import pytest

import jaxrec


def pairs(data):
    return set(zip(data.user_ids.values[data.users], data.item_ids.values[data.items], strict=True))


@pytest.fixture(scope="module")
def dated(reviews):
    days = np.random.default_rng(0).integers(0, 400, len(reviews))
    return reviews.assign(date=pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"))


def test_interactions_go_80_10_10(reviews):
    data = jaxrec.read(reviews)
    train, validation, test, history = jaxrec.split(data)
    assert pairs(train) | pairs(test) == pairs(data) and not pairs(train) & pairs(test)
    held = [validation * train.liked.sum(), test.liked.sum()]
    assert np.array(held) / data.liked.sum() == pytest.approx([0.1, 0.1], abs=0.01)
    assert history is None


def test_users_go_80_10_10_and_give_up_a_fifth(reviews):
    train, validation, test, history = jaxrec.split(reviews, "users")
    groups = [set(part.user_ids.values) for part in (train, validation.history, history)]
    assert list(map(len, groups)) == [240, 30, 30] and len(set.union(*groups)) == 300
    asked, shown = (part.likes.sum(axis=1) for part in (test, history))
    assert (asked == (asked + shown) // 5).all()


def test_a_given_test_set_is_read_with_the_training_rule():
    train = pd.DataFrame({"user": [1, 1], "item": ["a", "b"], "rating": [10, 1]})
    assert not jaxrec.split(train, test=train.assign(rating=5)).test.liked.any()
    with pytest.raises(jaxrec.InputError, match="not both"):
        jaxrec.split(train, "time", test=train)


@pytest.mark.parametrize(
    "spell",
    [
        lambda date: date,
        lambda date: date.astype("int64"),
        lambda date: date.dt.strftime("%d/%m/%Y"),
        lambda date: date.dt.strftime("%m/%d/%Y"),
        lambda date: date.dt.strftime("%Y-%m-%d"),
    ],
)
def test_nothing_trained_on_is_as_late_as_anything_held_out(dated, spell):
    train, (earlier, later), test, _ = jaxrec.split(dated.assign(date=spell(dated.date)), "time")
    date_of = dated.set_index(["user", "item"]).date
    first, second, third = (date_of[list(pairs(part))] for part in (earlier, later, test))
    assert first.max() < second.min() and second.max() < third.min()
    assert pairs(train) == pairs(earlier) | pairs(later)
    assert np.array([len(second), len(third)]) / len(dated) == pytest.approx([0.1, 0.1], abs=0.01)


def test_a_later_return_or_rating_does_not_erase_an_earlier_like():
    table = pd.DataFrame({"user": 1, "item": [*"abca"], "time": [1, 2, 3, 4]})
    for feedback in ({"quantity": [1, 1, 1, -1]}, {"rating": [5, 5, 5, 1]}):
        data = jaxrec.read(table.assign(**feedback))
        rest, held = jaxrec.hold_out_latest(data, 0.5)
        assert data.liked.tolist() == [False, True, True]
        assert rest.liked.tolist() == [True, True] and pairs(held) == {(1, "c")}


def test_every_row_is_an_event_in_time_order_with_ties_as_in_the_file():
    table = pd.DataFrame(
        {"user": 1, "item": [*"cbaa"], "plays": [1, 2, 3, 4], "time": [7, 7, 9, 5]}
    )
    data = jaxrec.read(table)
    assert "".join(data.item_ids.values[data.events.items]) == "acba"
    assert data.events.weights.tolist() == [4, 1, 2, 3] and data.ratings.tolist() == [7, 2, 1]


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (None, "time_column"),
        (["2020-01-01", "", "2020-01-03"], "Row 2 has no time"),
        (["01/03/2020", "02/02/2020", "03/01/2020"], "day first or month first"),
        ([5, 5, 5], "too few different times"),
    ],
)
def test_times_that_cannot_split_are_explained(times, message):
    table = pd.DataFrame({"user": 1, "item": [*"abc"]} | ({"time": times} if times else {}))
    with pytest.raises(jaxrec.InputError, match=message):
        jaxrec.hold_out_latest(jaxrec.read(table), 0.3)


def test_fit_validates_on_a_split_by_time_of_its_own_data_only(dated):
    train, validation, *_ = jaxrec.split(dated, "time")
    fitted = jaxrec.fit(train, "mf", validation=validation, epochs=2)
    assert fitted.training.curve and fitted.histories.seen.nnz == len(train)
    with pytest.raises(jaxrec.InputError, match="the very data"):
        jaxrec.fit(dated, "mf", validation=validation)
