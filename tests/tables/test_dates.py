"""`parse_dates`: the spellings of a date, and the order of day and month."""

import datetime

import pandas as pd
import pytest

from zoo.tables import parse_dates


def parse(*cells, name="date", order=None):
    dates = parse_dates(pd.Series(cells, name=name), order)
    return None if dates is None else dates.tolist()


@pytest.mark.parametrize(
    ("expected", "spellings"),
    [
        ("2024-01-31", ["2024-01-31", "2024/1/31", "31/01/2024", "1/31/2024", "31.01.2024"]),
        ("2024-01-31", ["31 Jan 2024", "January 31st, 2024", "Wed, 31 Jan 2024", "31JAN2024"]),
        ("2024-01-31", ["31-Jan-24", "31/01/24", "1/31/24", "31. Januar 2024", "2024年1月31日"]),
        ("2024-01-31", ["20240131", 20240131, 45322, datetime.date(2024, 1, 31)]),
        ("2024-03-01", ["2024-03", "03/2024", "Mar 2024", "Mar-24", "2024M03", "März 2024"]),
        ("2024-03-01", [202403, "2024 March", "03.2024", "2024.03"]),
        ("2020-04-01", ["2020-Q2", "Q2 2020", "2020Q2", "2Q2020", "Q2-20"]),
        ("2019-12-30", ["2020-W01"]),
        ("2024-01-31 13:05", ["2024-01-31T13:05:00", "1/31/2024 1:05 PM", "31.01.2024, 13:05"]),
        ("2024-02-01", ["2024-02-01 12:00 AM", "2024-01-31 24:00"]),
        ("2024-01-31 13:05:01.25", ["2024-01-31 13:05:01.250", "31/01/2024 13:05:01,25"]),
        ("2024-01-31 00:00Z", ["2024-01-31T00:00:00Z", "2024-01-31 00:00 UTC", 1706659200]),
    ],
)
def test_spellings(expected, spellings):
    for spelling in spellings:
        assert parse(spelling) == [pd.Timestamp(expected)], spelling


@pytest.mark.parametrize(
    "cells",
    [
        ["a", "b"],
        [2019, 2020],
        [1.5, 2.5],
        ["May", "June"],
        ["12:30", "13:30"],
        ["Jan-20", "Jan-21", "Jan-22", "Feb-01"],
        ["2009-10", "2010-11"],
        ["2024-01-01", "soon"],
        ["2024-01-01", "2024-02"],
        ["2023-02-28", "2023-02-29"],
        ["13/01/2024", "01/14/2024"],
        ["2024-01-01 25:00"],
        ["2024-01-01 01:00+01:00", "2024-01-01 02:00"],
        [None, None],
    ],
)
def test_not_dates(cells):
    assert parse(*cells) is None


def test_bare_numbers_need_a_date_name():
    assert parse(20240131, name="sales") is None
    assert parse(45322, name="updates") is None


def test_index_name_and_missing_values_are_kept():
    dates = parse_dates(pd.Series(["13/01/2024", None, " "], index=[7, 7, 3], name="when"))
    assert (dates.name, dates.index.tolist()) == ("when", [7, 7, 3])
    assert dates.isna().tolist() == [False, True, True]


def test_a_late_row_decides_the_order_for_all():
    assert parse("01/02/2024", "13/02/2024")[0] == pd.Timestamp("2024-02-01")
    assert parse("01/02/2024", "02/13/2024")[0] == pd.Timestamp("2024-01-02")


@pytest.mark.parametrize("layout", ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%y-%m-%d"])
@pytest.mark.parametrize(("step", "count"), [("MS", 13), ("QS", 9), ("D", 60)])
def test_regular_spacing_decides_the_order(layout, step, count):
    dates = pd.date_range("2020-01-01", periods=count, freq=step)
    assert parse(*dates.strftime(layout)) == dates.tolist()


def test_an_undecidable_order_names_the_option():
    cells = [f"01/{number:02}/2020" for number in range(1, 13)]
    with pytest.raises(ValueError, match=r"'01/02/2020'.*date_order=.*--date-order"):
        parse(*cells)
    assert parse(*cells, order="dmy")[-1] == pd.Timestamp("2020-12-01")
    assert parse(*cells, order="mdy")[-1] == pd.Timestamp("2020-01-12")


def test_an_order_against_the_data_is_refused():
    with pytest.raises(ValueError, match="'13/02/2024', which is not month/day/year"):
        parse("01/02/2024", "13/02/2024", order="mdy")
    assert parse("2024/01/02", order="dmy") == [pd.Timestamp("2024-01-02")]


def test_two_digit_years_stay_together():
    assert [date.year for date in parse("Dec-68", "Jan-69")] == [1968, 1969]
    assert [date.year for date in parse("Dec-99", "Jan-00")] == [1999, 2000]


def test_offsets():
    (fixed,) = parse("2024-03-31T01:00:00-05:30")
    assert (fixed.hour, fixed.utcoffset()) == (1, datetime.timedelta(hours=-5.5))
    mixed = parse("2024-03-31 01:00+01:00", "2024-03-31 03:00+02:00")
    assert list(map(str, mixed)) == ["2024-03-31 00:00:00+00:00", "2024-03-31 01:00:00+00:00"]
