"""The Forecaster on series whose future is known."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

import zoo


def forecaster(horizon, **options):
    return zoo.Forecaster(horizon, verbose=False, **options)


def daily(values, **columns):
    return pd.DataFrame(
        {"day": pd.date_range("2020-01-01", periods=len(values)), "y": values, **columns}
    )


def shops(names, days=150, seed=0):
    """Weekly sales that a promotion, known in advance, lifts by half."""
    rng, parts = np.random.default_rng(seed), []
    for name in names:
        promo, size = rng.random(days) < 0.2, rng.uniform(10, 100)
        sales = size * (
            2 + np.sin(np.arange(days) * 2 * np.pi / 7) + promo + rng.normal(0, 0.05, days)
        )
        extra = {"promo": np.where(promo, "on", "off"), "visits": rng.random(days), "size": size}
        parts.append(daily(sales, returns=0.1 * sales - 5, shop=name, **extra))
    return pd.concat(parts, ignore_index=True)


def hidden(table, steps):
    """The table with its last steps' targets emptied, and those rows in full."""
    late = table["day"] > table["day"].max() - pd.Timedelta(days=steps)
    return table.assign(y=table["y"].mask(late), returns=table["returns"].mask(late)), table[late]


ROLES = {
    "target": ["y", "returns"],
    "id": "shop",
    "past": "visits",
    "future": "promo",
    "static": "size",
}


@pytest.fixture(scope="module")
def fitted():
    table, truth = hidden(shops([f"s{index}" for index in range(12)]), 7)
    return forecaster(7).fit(table.sample(frac=1, random_state=0), **ROLES), table, truth


def test_covariates_and_several_targets(fitted):
    model, _, truth = fitted
    forecast = model.predict()
    ends = ["lower_95", "lower_80", "forecast", "upper_80", "upper_95"]
    assert list(forecast) == [
        "shop",
        "day",
        "target",
        "forecast",
        "lower_80",
        "upper_80",
        "lower_95",
        "upper_95",
    ]
    assert (np.diff(forecast[ends]) >= 0).all()
    both = forecast.query("target == 'y'").merge(truth)
    assert len(both) == 12 * 7
    assert ((both["forecast"] - both["y"]).abs() / both["size"]).mean() < 0.1  # 0.24 without promo
    assert forecast.query("target == 'returns'")["forecast"].min() < 0


def test_new_short_and_gappy_series(fitted):
    table, _ = hidden(shops(["new", "short"], seed=1), 7)
    table = table.drop(index=[*range(100, 110), *range(150, 290)])
    forecast = fitted[0].predict(table)
    assert forecast.groupby("shop").size().to_dict() == {"new": 14, "short": 14}
    assert forecast.notna().all(axis=None)


def test_known_future_rows_are_asked_for(fitted):
    model, table, truth = fitted
    history = table.dropna()
    with pytest.raises(ValueError, match=r"'promo'.*future_frame"):
        model.predict(history)
    needed = model.future_frame(history)
    with pytest.raises(ValueError, match="future_frame"):
        model.predict(pd.concat([history, needed]))  # not filled in
    assert len(needed.drop(columns="promo").merge(truth)) == len(needed) == len(truth)


def test_saved_and_loaded_in_a_new_process(fitted, tmp_path, python):
    model = fitted[0]
    model.save(tmp_path / "saved")
    script = "import sys, zoo; print(zoo.load(sys.argv[1]).predict().to_csv(), end='')"
    assert python(script, tmp_path / "saved") == model.predict().to_csv()
    with pytest.raises(ValueError, match="not a saved task"):
        model.save(tmp_path)
    (tmp_path / "saved" / "arrays.npz").write_bytes(b"PK\x03\x04")
    with pytest.raises(ValueError, match="damaged"):
        zoo.load(tmp_path / "saved")


@pytest.mark.parametrize("format", ["saved_model", "onnx", "litert"])
def test_exports_equal_predict(fitted, format, tmp_path):
    model, table, _ = fitted
    table = table.query("shop == 's3'")[60:]
    path = zoo.export(model, tmp_path / "export", format)
    dtype = "float32" if format == "litert" else "float64"
    run = getattr(zoo.serving, format).load(path)
    outputs = run({name: x.astype(dtype) for name, x in model.export_inputs(table).items()})
    for name, expected in model.predict(table).iloc[:, 3:].items():
        assert_allclose(
            np.array(outputs[name])[0].T.ravel(),
            expected,
            rtol=1e-3 if format == "litert" else 1e-5,
            atol=1e-4,
        )


def test_refit_false_refuses_trained_periods(fitted):
    with pytest.raises(ValueError, match="was trained on"):
        zoo.backtest(fitted[0], fitted[1], folds=1, refit=False)


def test_warm_start_fine_tunes(fitted, tmp_path):
    model = zoo.load(fitted[0].save(tmp_path / "saved")).set_params(budget=0.1)
    table, truth = hidden(shops(["a", "b"], seed=2), 7)
    both = model.fit(table, warm_start=True).predict().query("target == 'y'").merge(truth)
    assert ((both["forecast"] - both["y"]).abs() / both["size"]).mean() < 0.12
    before, after = (f.models_["gru_0"].get_weights()[0] for f in (fitted[0], model))
    assert 0 < np.abs(before - after).max() < 0.2


def test_a_random_walk_is_not_said_to_be_beaten():
    walk = daily(100 + np.random.default_rng(0).normal(size=900).cumsum())
    result = zoo.backtest(forecaster(10), walk, folds=12, refit=False)
    assert "does not beat naive" in result.verdict
    assert result.table.loc["auto", "mae"] <= 1.02 * result.table.loc["naive", "mae"]
    assert list(result.table.index) == ["auto", "network", "dense", "naive", "seasonal_naive"]


def test_test_values_reach_nothing():
    table = daily(10 + np.sin(np.arange(120.0)))
    scaled = table.assign(y=table["y"] * np.where(table.index >= 115, 1000, 1))
    model = forecaster(5, model="dense", budget=0.1)
    one, other = (zoo.backtest(model, data, folds=1).forecasts for data in (table, scaled))
    pd.testing.assert_frame_equal(one.drop(columns="actual"), other.drop(columns="actual"))


def test_a_line_goes_on():
    forecast = forecaster(5).fit(daily(np.arange(200.0))).predict()
    assert_allclose(forecast["forecast"], np.arange(200, 205), atol=0.2)
    assert forecast["day"][0] == pd.Timestamp("2020-01-01") + pd.Timedelta(days=200)


@pytest.fixture(scope="module")
def waves():
    wave = np.sin(np.arange(300) * 2 * np.pi / 7) + np.random.default_rng(0).normal(0, 0.05, 300)
    model = forecaster(7, model=lambda shape, outputs: zoo.models.qrnn(shape, outputs))
    return model.fit(daily(wave)), wave


@pytest.mark.parametrize(("size", "offset"), [(1e20, 1e21), (1, 1e9), (1e-20, 1e-19)])
def test_extreme_scales(waves, size, offset):
    model, wave = waves
    forecast = (model.predict(daily(wave * size + offset))["forecast"] - offset) / size
    assert_allclose(forecast, np.sin(np.arange(300, 307) * 2 * np.pi / 7), atol=0.15)


def test_missing_values_are_not_zeros(waves):
    values = waves[1] + 50
    values[[250, 280, 281, 297, 298, 299]] = np.nan
    forecast = waves[0].predict(daily(values))["forecast"]
    assert_allclose(forecast, 50 + np.sin(np.arange(300, 307) * 2 * np.pi / 7), atol=0.4)
    values[100:] = np.nan
    assert_allclose(waves[0].predict(daily(values))["forecast"], values[99], rtol=0.05)


@pytest.mark.parametrize("value", [0.0, 7.5])
def test_constants(waves, value):
    assert_array_equal(forecaster(3).fit(daily(np.full(50, value))).predict().iloc[:, 1:], value)
    assert_array_equal(waves[0].predict(daily(np.full(50, value))).iloc[:, 1:], value)


def test_mostly_zeros_add_up_and_intervals_cover():
    rng = np.random.default_rng(0)
    values = (rng.random((60, 160)) < 0.3) * rng.gamma(4, 1, (60, 160)) * rng.uniform(1, 9, (60, 1))
    table = pd.concat([daily(row, id=index) for index, row in enumerate(values)])
    result = zoo.backtest(forecaster(14, point="mean", budget=0.5), table, folds=2, refit=False)
    totals = result.forecasts[["forecast", "actual"]].sum()
    assert totals["forecast"] == pytest.approx(totals["actual"], rel=0.1)
    assert np.isfinite(result.scores["value"]).all() and result.forecasts["lower_95"].min() == 0
    assert result.table.loc["auto", "coverage_95"] == pytest.approx(0.95, abs=0.03)


def test_scores_by_hand():
    table = pd.DataFrame({"step": range(8), "y": [1.0, 3, 2, 6, 3, 7, 4, 9]})
    scores = zoo.backtest(forecaster(2, model="naive", season=2), table, folds=1).table
    assert scores.loc["naive", ["mae", "bias", "mase"]].tolist() == pytest.approx(
        [2.5, 0.5, 2.5 / 1.5]
    )
    assert scores.loc["seasonal_naive", "rmse"] == pytest.approx(2.5**0.5)
    assert scores.loc["seasonal_naive", "smape"] == pytest.approx(100 * (1 / 7 + 2 / 16))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": 0}, "horizon"),
        ({"horizon": 10**6}, "at most"),
        ({"levels": (0.8,)}, "percent"),
        ({"point": "mode"}, "median"),
        ({"model": "prophet"}, "stacked_lstm"),
    ],
)
def test_bad_settings(options, message):
    with pytest.raises(ValueError, match=message):
        forecaster(3).set_params(**options).fit(daily(np.arange(30.0)))
    with pytest.raises(NotFittedError):
        forecaster(3).predict()
