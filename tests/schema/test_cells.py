"""One cell at a time: what it means as a number, a time, or yes or no."""

import datetime
import zoneinfo

import numpy as np
import pandas as pd
import pytest

import jaxrec
from jaxrec.schema.column import Column
from jaxrec.schema.schema import Schema

NAN = np.nan


def typed(cells, name="value"):
    table = pd.DataFrame({"item": range(len(cells)), name: cells})
    events = pd.DataFrame({"user": [1], "item": [0]})
    return jaxrec.read(events, item_table=table).item_table.columns[name]


@pytest.mark.parametrize(
    ("cells", "amounts"),
    [
        (["1.299,00 €", "4,5", "1 200", "\uff11\uff12"], [1299, 4.5, 1200, 12]),
        (["$1,299", "USD 5", "7.50 USD", "3"], [1299, 5, 7.5, 3]),
        (["0,125", "1,500"], [0.125, 1.5]),
        (["1,299", "15.00"], [1299, 15]),
        (["1,299", "999"], [1299, 999]),
        (["1.299", "4,5"], [1299, 4.5]),
        (["1.299", "2"], [1.299, 2]),
        (["1,299", "15.00", "4,5"], [NAN, 15, 4.5]),
        (["1,500", "2,250"], [NAN, NAN]),
        (["1'299.50", "1,00,000", "(5.00)", "\u22123", "1e3"], [1299.5, 1e5, -5, -3, 1000]),
        (
            ["500 g", "250 g", "100g", "1 kg", "80 g", "90 g", "2"],
            [500, 250, 100, NAN, 80, 90, NAN],
        ),
        (["5 USD", "6 USD", "7 USD", "8 EUR"], [5, 6, 7, NAN]),
        (["1", "NA", "n/a", "-", "NULL", "2"], [1, NAN, NAN, NAN, NAN, 2]),
    ],
)
def test_an_amount_is_its_true_value_or_nothing(cells, amounts):
    column = typed(cells)
    assert column.column.type == "number"
    np.testing.assert_array_equal(column.amounts, amounts)


FORMS = [
    "%Y-%m-%d %H:%M:%S",
    "%Y-%m-%dT%H:%M:%S.%fZ",
    "%Y-%m-%d %H:%M:%S UTC",
    "%Y/%m/%d %H:%M:%S",
    "%d/%m/%Y %H:%M:%S",
    "%d.%m.%y %H:%M:%S",
    "%m/%d/%Y %I:%M:%S %p",
    "%d-%b-%Y %H:%M:%S",
    "%B %d, %Y at %I:%M:%S%p",
    "%a, %d %b %Y %H:%M:%S GMT",
    "%a %b %d %H:%M:%S +0000 %Y",
    "%Y%m%d%H%M%S",
    "%Y%m%dT%H%M%SZ",
    "%Y年%m月%d日 %H:%M:%S",
]


@pytest.fixture(scope="module")
def seconds():
    return np.sort(np.random.default_rng(0).integers(1e9, 2e9, 300))


def times_of(cells):
    data = jaxrec.read(pd.DataFrame({"user": 1, "item": range(len(cells)), "time": cells}))
    assert not data.source.time_fault
    return data.events.times


@pytest.mark.parametrize("form", FORMS)
def test_a_written_time_is_the_moment_that_python_wrote(form, seconds):
    cells = [datetime.datetime.fromtimestamp(s, datetime.UTC).strftime(form) for s in seconds]
    np.testing.assert_array_equal(times_of(cells), seconds)


def test_forms_zones_and_units_may_change_from_row_to_row(seconds):
    zone = zoneinfo.ZoneInfo("America/New_York")
    spellings = [
        str,
        lambda s: f"{s}000",
        lambda s: f"{s}000000000",
        lambda s: repr(float(s) / 86_400 + 25_569),
        lambda s: datetime.datetime.fromtimestamp(s, zone).strftime("%Y-%m-%d %H:%M:%S %z"),
        lambda s: datetime.datetime.fromtimestamp(s, zone).strftime("%d %b %Y %H:%M:%S %Z"),
        lambda s: datetime.datetime.fromtimestamp(s, datetime.UTC).strftime(FORMS[0]),
    ]
    cells = [spellings[row % len(spellings)](s) for row, s in enumerate(seconds)]
    np.testing.assert_array_equal(times_of(cells), seconds)


def test_excels_days_are_dates_but_a_counter_is_only_an_order():
    assert times_of([45658, 45659.5]).tolist() == [1735689600, 1735819200]
    assert times_of([0, 7, 45658, 90000]).tolist() == [0, 7, 45658, 90000]
    assert typed([45658, 45659], "added_date").amounts[0] == 1735689600
    assert typed([45658, 45659], "price").amounts[0] == 45658


@pytest.mark.parametrize("cell", ["2025-02-30", "soon", "12", "May", "2025-01-01 25:00", "1.2.3"])
def test_what_is_no_date_is_not_made_into_one(cell):
    assert Column("time").read_values([cell]).misfits.all()


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["t", "f", "T"], "flag"),
        (["In stock", "out_of_stock", "https://schema.org/InStock"], "flag"),
        (["NA", "EU", "NO"], "tags"),
        (["007", "12"], "code"),
        (["1.10", "1.1"], "code"),
        (["1450000000000000001", "3"], "code"),
        (["101,205", "205", "101"], "tags"),
        (["1,2,3", "2", "3", "4", "5"], "tags"),
        (["4,5", "4", "5"], "number"),
        (["13 Jan 2024", "2024-02-01"], "time"),
        ([None, "NULL"], "undecided"),
    ],
)
def test_a_columns_type(cells, kind):
    assert typed(cells).column.type == kind


def test_a_row_reads_the_same_in_any_batch_and_after_a_save():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "user": rng.choice(["a", "b", "NULL", " c "], 60),
            "item": rng.choice(["007", "7"], 60),
            "plays": rng.choice(["1.200", "4,5", "", "n/a"], 60),
            "date": rng.choice(["01/02/2025", "25/02/2025", "1735689600"], 60),
        }
    )
    schema = jaxrec.read(table).source.schema
    saved, whole = Schema.from_json(schema.to_json()), schema.apply(table)
    assert saved == schema
    for row in range(len(table)):
        for name, one in saved.apply(table[row : row + 1]).items():
            assert one.texts[0] == whole[name].texts[row]
            np.testing.assert_equal(one.amounts[0], whole[name].amounts[row])
    assert set(whole["plays"].amounts[whole["plays"].is_filled]) == {1200, 4.5}


def test_among_semicolons_a_point_is_decimal_only_if_a_cell_shows_it(tmp_path):
    def saved(*plays):
        rows = [f"u{n};{n};{cell}" for n, cell in enumerate(plays)]
        (path := tmp_path / "log.csv").write_text("\n".join(["user;item;plays", *rows]))
        return path

    with pytest.raises(jaxrec.InputError, match=r"Line 3 has '1\.200'.*two numbers"):
        jaxrec.read(saved("2", "1.200"))
    as_table = jaxrec.read(pd.DataFrame({"user": [1], "item": [0]}), item_table=saved("2", "1.200"))
    np.testing.assert_array_equal(as_table.item_table.columns["plays"].amounts, [2, NAN])
    assert jaxrec.read(saved("2,5", "1.200")).events.weights.tolist() == [2.5, 1200]
    fitted = jaxrec.fit(saved("2.5", "1.200"), "popular")
    assert fitted.update(saved("1.125")).log.events.weights.tolist() == [2.5, 1.2, 1.125]


def test_a_tables_serial_days_are_dates_only_under_a_name_that_says_so():
    assert typed(["45658", "45659"], "added").amounts.tolist() == [1735689600, 1735776000]
    assert typed(["45658", "45659"], "mileage").amounts.tolist() == [45658, 45659]


def test_dates_with_two_readings_give_an_order_but_no_cutoff(caplog):
    months = [f"01/0{month}/2025" for month in (1, 2, 3, 4)]
    table = pd.DataFrame({"user": [1, 2, 1, 2], "item": [1, 2, 2, 1], "date": months})
    with pytest.raises(jaxrec.InputError, match="day_first"):
        jaxrec.backtests(table, cutoff="2025-01-03")
    assert "only their order is used" in caplog.text
    (window,) = jaxrec.backtests(jaxrec.read(table, day_first=True), cutoff="2025-02-03")
    assert len(window.test) == 2
