import json

import numpy as np
import pandas as pd
import pytest

from zoo.series.calendar import Calendar
from zoo.series.frequency import infer_calendar


def dates(*texts):
    return pd.to_datetime(list(texts), format="ISO8601")


def following(times, count):
    calendar = infer_calendar(times)
    return calendar.times(calendar.positions(times).max() + 1 + np.arange(count))


@pytest.mark.parametrize(
    ("past", "future", "name"),
    [
        ("2023-11-30 2023-12-31 2024-01-31", "2024-02-29 2024-03-31", "monthly"),
        ("2023-11-30 2023-12-30 2024-01-30", "2024-02-29 2024-03-30", "monthly"),
        ("2023-06-30 2023-09-30", "2023-12-31 2024-03-31", "quarterly"),
        ("1749-01-15 1749-02-15 1749-04-15", "1749-05-15 1749-06-15", "monthly"),
        ("2021-01-01 2022-01-01 2023-01-01", "2024-01-01 2025-01-01", "yearly"),
        ("2024-03-29 2024-04-30 2024-05-31", "2024-06-28 2024-07-31", "monthly"),
        ("2024-05-01 2024-06-03 2024-07-01", "2024-08-01 2024-09-02", "monthly"),
        ("2023-02-01 2023-03-01 2023-03-29", "2023-04-26 2023-05-24", "every 4 weeks"),
        ("2024-12-15 2024-12-22", "2024-12-29 2025-01-05", "weekly"),
    ],
)
def test_future_dates_follow_the_rule(past, future, name):
    times = dates(*past.split())
    assert list(following(times, 2)) == list(dates(*future.split()))
    assert infer_calendar(times).name == name


FREQUENCIES = ["250ms", "15min", "h", "6h", "D", "3D", "B", "W-WED", "MS", "ME", "BMS", "BME"]


@pytest.mark.parametrize("zone", [None, "America/New_York"])
@pytest.mark.parametrize("freq", [*FREQUENCIES, "QS-FEB", "QE", "BQE", "YS", "YE-JUN"])
def test_agrees_with_pandas_on_shuffled_stamps_with_gaps(freq, zone):
    rng = np.random.default_rng(0)
    for _ in range(3):
        start = pd.Timestamp("1960-01-01") + pd.Timedelta(days=int(rng.integers(20_000)))
        full = pd.date_range(start, periods=90, freq=freq, tz=zone, unit="ns")
        kept = rng.permutation(60)[:54]
        saved = json.dumps(infer_calendar(full[kept]).to_dict())
        calendar = Calendar.from_dict(json.loads(saved))
        first = calendar.positions(full[:1])[0]
        assert (calendar.positions(full[kept]) - first == kept).all()
        pd.testing.assert_index_equal(calendar.times(first + np.arange(90)), full[np.arange(90)])


def test_trading_days_skip_weekends_and_keep_holidays_as_gaps():
    days = pd.bdate_range("2024-07-01", "2024-07-19").drop("2024-07-04")
    calendar = infer_calendar(days)
    assert (calendar.name, calendar.seasons) == ("weekdays", (5,))
    assert np.diff(calendar.positions(days))[:4].tolist() == [1, 1, 2, 1]
    assert list(following(days, 2)) == list(dates("2024-07-22", "2024-07-23"))
    with pytest.raises(ValueError, match="2024-07-06"):
        calendar.positions(dates("2024-07-06"))


def test_shut_on_sunday_but_one_absent_day_is_only_a_gap():
    days = pd.date_range("2024-07-01", "2024-07-27")
    assert infer_calendar(days[days.day_of_week < 6]).name == "daily except Sunday"
    assert infer_calendar(days[:10].delete(6)).name == "daily"


def test_month_end_moved_by_a_holiday():
    ends = dates("2024-01-31", "2024-02-29", "2024-03-28", "2024-04-30", "2024-05-31", "2024-06-28")
    assert list(following(ends, 2)) == list(dates("2024-07-31", "2024-08-30"))


@pytest.mark.parametrize("freq", ["h", "D"])
def test_both_clock_changes(freq):
    times = pd.date_range("2024-03-01", "2024-11-15", freq=freq, tz="Europe/Berlin")
    calendar = infer_calendar(times[:10])
    positions = calendar.positions(times.tz_convert("UTC"))
    day = calendar.seasons[0] if freq == "h" else 1
    assert ((positions - times.hour) % day == positions[0] % day).all()
    every = np.arange(positions[0], positions[-1] + 1)
    assert every[calendar.exists(every)].tolist() == np.unique(positions).tolist()
    assert calendar.times(positions).tz_localize(None).equals(times.tz_localize(None))


def test_periods_and_whole_numbers():
    quarters = pd.period_range("2023Q3", periods=3, freq="Q")
    assert following(quarters, 1)[0] == pd.Period("2024Q2")
    assert following([1993, 1998, 2008], 2).tolist() == [2013, 2018]
    assert following(np.array([126, 127], np.int8), 1).tolist() == [128]


def test_wall_seconds():
    calendar = infer_calendar(pd.date_range("2022-01-01", periods=3, freq="h", tz="Asia/Tokyo"))
    morning = dates("1970-01-02 06:00").tz_localize("Asia/Tokyo")
    assert calendar.wall_seconds(calendar.positions(morning)).tolist() == [30 * 3600]
    assert calendar.seasons == (24, 168)


def test_a_stamp_off_the_grid_is_named():
    hours = pd.date_range("2024-01-01", periods=20, freq="h")
    times = hours.append(dates("2024-01-01 10:30"))
    with pytest.raises(ValueError, match="2024-01-01 10:30"):
        infer_calendar(times).positions(times)


def test_irregular_stamps():
    seconds = np.random.default_rng(0).integers(10**6, size=50)
    with pytest.raises(ValueError, match=r"irregular.*Resample"):
        infer_calendar(pd.to_datetime(seconds, unit="s"))


def retail_periods(weeks, first_day=False):
    """The 4-5-4 calendar of US retailers, whose year 2023 had 53 weeks."""
    year = pd.offsets.FY5253(weekday=5, startingMonth=1, variation="nearest")
    ends = pd.date_range("2021-01-01", periods=9, freq=year)
    inner = pd.to_timedelta(7 * np.cumsum([0, *weeks[:-1]]) + first_day, unit="D")
    return pd.DatetimeIndex([end + step for end in ends for step in inner])


def hours_where(is_open, freq="h"):
    hours = pd.date_range("2024-01-01", periods=2000, freq=freq)
    return hours[is_open(hours)]


@pytest.mark.parametrize(
    ("full", "seasons"),
    [
        (pd.date_range("2024-01-01", periods=90, freq="SMS"), (2, 24)),
        (pd.date_range("2024-01-01", periods=90, freq="SME"), (2, 24)),
        (hours_where(lambda t: t.day.isin([1, 11, 21]), "D"), (3, 36)),
        (pd.Timestamp("2019-01-05") + pd.to_timedelta(np.cumsum([28, 28, 35] * 20), "D"), (12,)),
        (retail_periods([4, 5, 4] * 4), (12,)),
        (retail_periods([4, 4, 5] * 4, first_day=True), (12,)),
        (retail_periods([4] * 13), (13,)),
        (retail_periods([13] * 4), (4,)),
        (pd.date_range("2024-01-01 09:00", periods=200, freq="bh"), (8, 40)),
        (hours_where(lambda t: t.hour > 5, "30min"), (36, 252)),
        (hours_where(lambda t: t.hour.isin([8, 12, 18])), (3, 21)),
        (hours_where(lambda t: t.day_of_week < 5), (24, 120)),
        (hours_where(lambda t: (t.hour > 8) & (t.hour < 17 - 4 * (t.day_of_week > 4))), (48,)),
        (hours_where(lambda t: t.day_of_week.isin([0, 3]), "D"), (2,)),
        (pd.Index(np.arange(200) / 50), ()),
        (pd.Index(5 + np.arange(200) / 128), ()),
    ],
)
def test_uneven_calendars_continue_by_their_rule(full, seasons):
    past = full[: 2 * len(full) // 3].delete(7)
    calendar = Calendar.from_dict(json.loads(json.dumps(infer_calendar(past).to_dict())))
    stamps = calendar.times(calendar.positions(full[:1]) + np.arange(len(full)))
    assert stamps.tolist() == full.tolist()
    assert calendar.seasons == seasons


def test_rounded_fractions_keep_their_step():
    calendar = infer_calendar((np.arange(600) / 60).round(3))
    assert calendar.times([660])[0] == pytest.approx(11, abs=1e-3)


@pytest.mark.parametrize(("freq", "count"), [("D", 60), ("h", 100), ("h", 600), ("5min", 6500)])
def test_rows_absent_by_chance_close_no_hours(freq, count):
    rng = np.random.default_rng(0)
    stamps = pd.date_range("2024-01-01", periods=count, freq=freq)
    for share in (0.95, 0.95, 0.8, 0.8, 0.6):
        assert infer_calendar(stamps[rng.random(count) < share]).slots == ()


def test_month_starts_beside_month_ends_are_not_one_calendar():
    starts, ends = (pd.date_range("2020", periods=24, freq=freq) for freq in ("MS", "ME"))
    with pytest.raises(ValueError, match="--every"):
        infer_calendar(starts.append(ends), np.arange(48) // 24)
