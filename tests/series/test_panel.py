import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from zoo.series.panel import Panel, Schema
from zoo.tables import read_table


def build(table, absent="missing", **names):
    return Panel.from_table(pd.DataFrame(table), absent=absent, **names)


def january(*days):
    return pd.to_datetime([f"2024-01-{day:02}" for day in days])


SHOPS = {
    "shop": list("bbbbaaa"),
    "day": january(1, 2, 4, 5, 1, 2, 3),
    "sales": [1, 2, 4, nan, nan, 20, 30],
    "sky": ["sun", "rain", None, "sun", "sun", "sun", "rain"],
    "area": [9, 9, nan, 9, 5, 5, 5],
}


def test_layout():
    panel = build(SHOPS, target="sales")
    assert panel.keys["shop"].tolist() == ["a", "b"]
    assert (panel.offsets.tolist(), panel.lengths.tolist()) == ([0, 2, 7], [2, 5])
    assert_array_equal(panel.y[:, 0], [20, 30, 1, 2, nan, 4, nan])
    ahead = panel.index_frame([0, 1], panel.starts + panel.lengths)
    assert ahead.to_dict("list") == {"shop": ["a", "b"], "day": list(january(4, 6))}
    assert panel.to_long().to_numpy()[1:3].tolist() == [
        ["a", "2024-01-03", 30],
        ["b", "2024-01-01", 1],
    ]
    assert "1 of 2 series ended early" in panel.notes[-1]


def test_absent_zero_leaves_empty_cells_missing():
    panel = build(SHOPS, "zero", target="sales")
    assert_array_equal(panel.y[:, 0], [20, 30, 0, 0, 1, 2, 0, 4, nan])


def test_covariates_and_known_future():
    panel = build(SHOPS, target="sales", future="sky", static=["area", "shop"])
    assert panel.lengths.tolist() == [2, 4]
    assert panel.schema.names("future") == ["sky=rain", "sky=sun"]
    assert_array_equal(panel.future[:, 1], [1, 0, 1, 0, nan, nan, 1])
    assert_array_equal(panel.static, [[5, 1, 0], [9, 0, 1]])


def test_cut_hides_all_but_the_known_future():
    panel = build(SHOPS, target="sales", past="area", future="sky")
    cut = panel.cut([1, 2])
    assert_array_equal(cut.y[:, 0], [20, nan, 1, 2, nan, nan, nan])
    assert_array_equal(cut.past[:, 0], [5, nan, 9, 9, nan, nan, nan])
    assert_array_equal(cut.future, panel.future)
    assert panel.y[1, 0] == 30


def test_new_data_under_a_saved_schema():
    fitted = build(SHOPS, target="sales", past="sky").schema
    schema = Schema.from_dict(json.loads(json.dumps(fitted.to_dict())))
    assert schema == fitted
    new = pd.DataFrame({"shop": ["z"], "day": ["2030-01-20"], "sales": [7], "sky": ["fog"]})
    panel = Panel.with_schema(new, schema)
    assert (panel.y.tolist(), panel.past.tolist()) == ([[7]], [[0, 0]])
    with pytest.raises(ValueError, match="'sky'"):
        Panel.with_schema(new.drop(columns="sky"), schema)


def test_row_order_is_time_and_several_targets():
    panel = build({"a": [3, 1], "b": [nan, 5]}, target=["a", "b"])
    assert panel.to_long().to_numpy().tolist() == [["a", 0, 3], ["a", 1, 1], ["b", 1, 5]]
    assert panel.index_frame([0], [2]).to_dict("list") == {"step": [2]}


def test_a_series_with_no_value_is_dropped():
    panel = build(SHOPS | {"sales": [1, 2, 3, 4, nan, nan, nan]}, target="sales")
    assert panel.keys["shop"].tolist() == ["b"]
    assert any("no observed value" in note for note in panel.notes)


@pytest.mark.parametrize("seed", range(5))
def test_order_and_exact_repeats_are_irrelevant(seed):
    rng = np.random.default_rng(seed)
    months = pd.date_range("2020-01-31", periods=30, freq="ME")
    index = pd.MultiIndex.from_product([[3, 1, 2], months], names=["shop", "month"])
    frame = pd.Series(rng.normal(size=90), index, name="y").sample(75, random_state=rng)
    frame = frame.reset_index()
    panel = build(pd.concat([frame, frame[:7]]).sample(frac=1, random_state=rng))
    expected = frame.sort_values(["shop", "month"])
    assert panel.to_long()["value"].tolist() == expected["y"].tolist()
    assert panel.to_long()["time"].tolist() == expected["month"].astype(str).tolist()
    assert "Dropped 7 exact repeats of a row." in panel.notes


def test_clock_changes_with_and_without_a_zone():
    hours = pd.date_range("2024-03-30", "2024-10-28", freq="h", tz="Europe/Berlin")
    values = np.arange(len(hours), dtype=float)
    long = build({"time": hours, "y": values}).to_long()
    assert long["value"].tolist() == values.tolist()
    assert long["time"].tolist() == [hour.isoformat() for hour in hours]
    naive = build({"time": hours.tz_localize(None), "y": values})
    assert np.flatnonzero(np.isnan(naive.y)).tolist() == [26]
    assert (naive.y[-23, 0] + 0.5, naive.y[-1, 0]) == (values[-23], values[-1])
    assert any("clocks went back" in note for note in naive.notes)


@pytest.mark.parametrize(
    "written",
    [
        lambda days: days.strftime("%Y%m%d").astype(int),
        lambda days: days.tz_localize("America/New_York").astype(str),
        lambda days: days.astype("timestamp[us][pyarrow]"),
        lambda days: pd.array(days.date, "date32[pyarrow]"),
        lambda days: days.date,
    ],
)
def test_dates_in_other_forms(written):
    panel = build({"date": written(pd.bdate_range("2024-02-26", "2024-03-22")), "y": 1.0})
    assert (panel.schema.calendar.name, panel.lengths.tolist()) == ("weekdays", [20])
    assert panel.to_long()["time"].iloc[[0, -1]].tolist() == ["2024-02-26", "2024-03-22"]


@pytest.mark.parametrize("freq", ["min", "D", "B", "MS"])
@pytest.mark.parametrize("year", [1924, 2052])
def test_a_mistyped_year_is_named(freq, year):
    times = list(pd.date_range("2024-01-01", periods=60, freq=freq))
    times[2] = times[2].replace(year=year)
    with pytest.raises(ValueError, match=f"stamp {year}-"):
        build({"time": times, "y": 1.0})


def test_a_hollow_grid_is_refused():
    steps = np.arange(2000)
    with pytest.raises(ValueError, match="past the limit"):
        build({"step": steps // 4 * 10_000 + steps % 4, "y": 1.0})


@pytest.mark.parametrize(
    ("change", "names", "message"),
    [
        ({"day": january(1, 2, 2, 5, 1, 2, 3)}, {}, "2024-01-02 .* series b .* rows 2 and 3"),
        ({"sales": ["1,200", "2", "oops", *"4567"]}, {}, "'sales', data row 3, holds 'oops'"),
        ({"sales": [1, np.inf, 3, 4, 5, 6, 7]}, {}, "data row 2, holds 'inf'"),
        ({"sales": nan}, {}, "no values"),
        ({"shop": [None, *"bbbaaa"]}, {}, "'shop', data row 1, is empty"),
        ({"day": [*january(1, 2, 3, 4, 5, 6).astype(str), "sum"]}, {}, "row 7, holds 'sum'"),
        ({"area": [*"123456", "oops"]}, {"past": "area"}, "'area', data row 7"),
        ({}, {"static": "sky"}, "'sky' changes in series a"),
    ],
)
def test_refusals(change, names, message):
    with pytest.raises(ValueError, match=message):
        build(SHOPS | change, target="sales", id="shop", **names)


@pytest.mark.skipif("ZOO_DATA" not in os.environ, reason="ZOO_DATA is not set")
@pytest.mark.parametrize(
    ("path", "target", "name", "series", "values", "missing"),
    [
        ("air_passengers/AirPassengers.csv", None, "monthly", 1, 144, 0),
        ("sunspots/monthly-sunspots.csv", None, "monthly", 1, 2820, 0),
        ("daily_min_temperatures/daily-min-temperatures.csv", None, "daily", 1, 3650, 2),
        ("google_stock/Google_Stock_Price_Test.csv", "Open", "weekdays", 1, 20, 1),
        ("google_stock/Google_Stock_Price_Train.csv", "Close", "weekdays", 1, 1258, 46),
        ("ett/ETTh1.csv", "OT", "hourly", 1, 17420, 0),
        ("bike_sharing/hour.csv", "cnt", "hourly", 1, 17379, 165),
        ("beijing_pm25/pollution.csv", "pm2.5", "hourly", 1, 41757, 2043),
        ("exports/cta_ridership_daily.csv", "bus", "daily", 1, 7639, 0),
        ("exports/yahoo_gdaxi.csv", "Close", "weekdays", 1, 8789, 285),
        ("exports/nasdaq_aapl.csv", "Close/Last", "weekdays", 1, 2518, 92),
        ("exports/investing_bitcoin.csv", "Price", "daily", 1, 1588, 0),
        ("exports/fred_dcoilwtico.csv", None, "weekdays", 1, 8521, 297),
        (
            "exports/smard_load_daily.csv",
            "Residuallast [MWh] Berechnete Auflösungen",
            *("daily", 1, 2556, 0),
        ),
        ("m3_monthly/train.csv.gz", None, "numbered steps", 1428, 141858, 0),
        ("tourism_monthly/train.csv.gz", None, "numbered steps", 366, 100496, 0),
    ],
)
def test_real_tables(path, target, name, series, values, missing):
    panel = build(read_table(Path(os.environ["ZOO_DATA"], path)), target=target)
    assert (panel.schema.calendar.name, len(panel.keys)) == (name, series)
    assert (len(panel.to_long()), np.isnan(panel.y).sum()) == (values, missing)
