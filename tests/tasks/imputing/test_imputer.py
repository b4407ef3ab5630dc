from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import zoo
from zoo.cli import main
from zoo.tasks.imputing import guessing
from zoo.tasks.imputing.hiding import Gaps, gap_lengths

SAVED = Path(__file__).parents[2] / "saved"
COLUMNS = ["sensor_0", "sensor_1"]


@pytest.fixture(scope="module")
def imputer():
    """The sample of format 2, with recurrent layers, fitted on the first 1,500 rows of `truth`."""
    return zoo.load(SAVED / "imputer-2")


@pytest.fixture(scope="module")
def truth():
    return zoo.datasets.machine(3000, 2, season=20, seed=5)[1500:]


@pytest.fixture(scope="module")
def shown(truth):
    hidden = Gaps(8, 0.15).over(np.random.default_rng(0), len(truth), 2)
    hidden[:3] = hidden[-2:] = True
    return truth.assign(**truth[COLUMNS].mask(hidden), note="kept")


def test_format_2(imputer):
    table = pd.read_csv(SAVED / "imputer-2.csv", parse_dates=["time"])
    filled = imputer.predict(table[["time", *COLUMNS]])
    np.testing.assert_allclose(filled["sensor_0"], table["filled"], rtol=1e-5)
    np.testing.assert_allclose(filled["sensor_0_upper_95"], table["upper"], rtol=1e-5)


def test_known_values_stay_and_gaps_are_marked_and_covered(imputer, truth, shown):
    before, filled = shown.copy(), imputer.predict(shown)
    pd.testing.assert_frame_equal(shown, before)
    pd.testing.assert_frame_equal(filled[shown.columns], imputer.transform(shown))
    pd.testing.assert_frame_equal(filled[shown.columns].where(shown.notna()), shown)
    for name in COLUMNS:
        gaps = shown[name].isna()
        assert filled[f"{name}_filled"].equals(gaps) and filled[name].notna().all()
        assert filled[f"{name}_lower_80"].notna().equals(gaps)
        line = shown[name].interpolate(limit_direction="both")
        assert (filled[name] - truth[name]).abs().sum() < (line - truth[name]).abs().sum() / 2
        for level in (80, 95):
            inside = truth[name].between(
                *(filled[f"{name}_{e}_{level}"] for e in ("lower", "upper"))
            )
            assert inside[gaps].mean() == pytest.approx(level / 100, abs=0.08)
    assert (imputer.scores_["network"] < imputer.scores_["linear"] / 2).all()


def test_order_and_chunks_do_not_matter(imputer, shown, monkeypatch):
    whole = imputer.transform(shown)
    shuffled = shown.sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(imputer.transform(shuffled), whole.loc[shuffled.index])
    monkeypatch.setattr(guessing, "_CHUNK", 500)
    pd.testing.assert_frame_equal(imputer.transform(shown), whole, rtol=2e-3)


def test_absent_rows_are_added_on_request(imputer, shown):
    blank = shown.copy()
    blank.loc[1600:1604, COLUMNS] = np.nan
    expected, fewer = imputer.transform(blank), shown.drop(range(1600, 1605))
    pd.testing.assert_frame_equal(imputer.transform(fewer), expected.loc[fewer.index])
    added = imputer.predict(fewer.set_index("time"), add_rows=True)
    pd.testing.assert_frame_equal(
        added[["time", *COLUMNS]], expected[["time", *COLUMNS]].reset_index(drop=True)
    )


def test_a_dead_column_is_filled_and_cautioned(imputer, truth, shown):
    dead = truth.assign(sensor_1=np.nan)
    assert np.corrcoef(imputer.transform(dead)["sensor_1"], truth["sensor_1"])[0, 1] > 0.9
    assert "1,500 steps" in imputer.cautions(dead)[0] and not imputer.cautions(truth)


def test_arrays_in_a_pipeline():
    wave = np.sin(np.arange(200.0) / 3)
    x = np.column_stack([1e9 + wave, wave.clip(0), np.full(200, 7.0)])
    shown = np.where(np.random.default_rng(0).random(x.shape) < 0.1, np.nan, x)
    imputer = zoo.Imputer(gap=3, units=2, budget=0.1, verbose=False)
    pipeline = make_pipeline(imputer, StandardScaler(with_mean=False, with_std=False))
    filled = pipeline.fit_transform(shown)
    np.testing.assert_allclose(filled, x, atol=0.35, rtol=0)
    assert filled[:, 1].min() == 0 and list(pipeline.get_feature_names_out()) == ["x0", "x1", "x2"]


def test_gap_lengths():
    missing = np.array([[1, 1, 0, 1], [1, 0, 0, 0]], bool).T
    assert gap_lengths(missing).tolist() == [2, 1, 1]


@pytest.mark.parametrize(
    ("use", "complaint"),
    [
        (lambda i, t: zoo.Imputer(levels=(0.8,)).fit(t), "percent"),
        (lambda i, t: zoo.Imputer(gap=10**4).fit(t), "gap of at most"),
        (lambda i, t: zoo.Imputer(units=-1).fit(t), "units"),
        (lambda i, t: zoo.Imputer().fit(t[:20]), "needs 30"),
        (lambda i, t: zoo.Imputer().fit(np.ones((9, 300))), "256 columns"),
        (lambda i, t: i.transform(t.drop(columns="sensor_1")), "sensor_1"),
        (lambda i, t: i.transform(t[:0]), "no rows"),
        (lambda i, t: i.fit(t, target="sensor_0", warm_start=True), "fitted columns"),
    ],
)
def test_bad_input_is_named(use, complaint, imputer, truth):
    with pytest.raises(ValueError, match=complaint):
        use(imputer, truth)


def test_the_command(truth, tmp_path, capsys):
    table = truth[:200].rename(columns={"sensor_1": "<b>"}).assign(unit="007").drop(1550)
    table.loc[1520, "<b>"] = -999
    file, out = str(tmp_path / "log.csv"), tmp_path / "out"
    pd.concat([table, table[-1:].assign(sensor_0=1.0)]).to_csv(file, index=False)
    reading = ["--id", "unit", "--missing", "-999", "--repeats", "last", "--zone", "Asia/Tokyo"]
    settings = ["--levels", "50", "--gap", "4", "--season", "20", "--budget", "0.05"]
    main(["fill", file, *reading, *settings, "--add-rows", "--out", str(out)])
    assert "Filled 3 values. On hidden blocks of up to 4 steps" in capsys.readouterr().out
    filled = pd.read_csv(out / "filled.csv", dtype={"unit": str})
    assert len(filled) == 201 and set(filled["unit"]) == {"007"}
    assert filled["time"].str.len().nunique() == 1 and filled["time"].is_monotonic_increasing
    assert np.flatnonzero(filled["<b>_lower_50"].notna()).tolist() == [20, 50]
    assert filled["<b>"][20] == pytest.approx(truth["sensor_1"][1520], rel=0.1)
    scores = pd.read_csv(out / "scores.csv").pivot(index="column", columns="model", values="value")
    assert set(pd.read_csv(out / "scores.csv")["metric"]) == {"mae_in_std"}
    saved = zoo.load(out).scores_
    np.testing.assert_allclose(scores.loc[saved.index], saved[["linear", "network"]], rtol=1e-3)
    assert "&lt;b&gt;" in (out / "report.html").read_text()
    main(["predict", str(out), file, "--add-rows"])
    assert capsys.readouterr().out == (out / "filled.csv").read_text()


def test_counts_and_switches_are_filled_with_whole_numbers(imputer, truth):
    table = truth[:100].assign(
        sensor_0=truth["sensor_0"].round().astype("Int64"),
        sensor_1=1.0 * (truth.index[:100] % 20 < 9),
    )
    table.loc[1545:1552, COLUMNS] = np.nan
    filled = imputer.predict(table)
    assert filled["sensor_0"].dtype == "Int64" and filled["sensor_0"].notna().all()
    assert set(filled["sensor_1"]) == {0, 1}
    gap = filled[filled["sensor_0_filled"]]
    assert gap["sensor_0"].between(gap["sensor_0_lower_80"], gap["sensor_0_upper_80"]).all()


def test_an_export_fills_the_codes_for_missing(imputer, truth):
    x = truth[COLUMNS][:60].to_numpy("float32", copy=True)[None]
    x[0, 30, 0] = -999
    function = imputer._filler_.servable({}, np.array([-999.0])).function
    assert float(function(x)["filled"][0, 30, 0]) == pytest.approx(truth["sensor_0"][1530], rel=0.1)
