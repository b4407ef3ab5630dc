"""Overloads, codes and dead sensors: each is noticed, and none hides what follows."""

import numpy as np
import pandas as pd
import pytest

import zoo


@pytest.fixture(scope="module")
def plant():
    rng, steps = np.random.default_rng(1), np.arange(3000)
    load = np.sin(2 * np.pi * steps / 96)
    return pd.DataFrame(
        {
            "temp": 60 + 5 * load + rng.normal(0, 0.3, 3000),
            "flow": 20 + 3 * load + rng.normal(0, 0.2, 3000),
            "valve": 1.0 * (steps % 96 < 40),
        }
    )


@pytest.fixture(scope="module")
def detector(plant):
    return zoo.Detector(units=0).fit(plant[:2000], target=list(plant), missing=[-77.7, "off"])


@pytest.fixture
def later(plant):
    return plant[2000:].reset_index(drop=True)


def alarms(detector, table):
    return np.flatnonzero(zoo.Stream(detector).run(table.to_numpy()[None])[0] > 1).tolist()


@pytest.mark.parametrize("steps", [1, 3])
@pytest.mark.parametrize("glitch", [-999, 1e30, 9.9e37, -np.inf])
def test_a_glitch_alarms_once_and_hides_no_later_spike(detector, later, glitch, steps):
    later.loc[200 : 199 + steps, "temp"] = glitch
    later.loc[260, "temp"] += 8
    assert alarms(detector, later) == [200, 260]


def test_a_glitch_leaves_the_records_as_they_were(detector, later):
    later.loc[600:, "temp"] += np.linspace(0, 12, 400)
    expected = detector.predict(later)["score"][600:]
    later.loc[200, "temp"] = -999
    np.testing.assert_allclose(detector.predict(later)["score"][600:], expected, atol=0.05)


@pytest.mark.parametrize("row", [0, 5])
def test_an_overload_in_the_warm_up_does_no_harm(detector, later, row):
    later.loc[row, "temp"] = np.inf
    later.loc[300, "temp"] += 8
    assert alarms(detector, later) == [300]


def test_streams_and_exports_know_codes_and_overloads(detector, later, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    later.loc[[150, 160], "temp"] = [-77.7, 9.9e37]
    x, expected = later[:170].to_numpy("float32", copy=True), detector.predict(later[:170])
    x[160, 0] = np.inf
    assert np.flatnonzero(expected["alarm"]).tolist() == [160]
    stream = zoo.Stream(detector)
    np.testing.assert_allclose(stream.run(x[None])[0].ravel(), expected["score"], atol=1e-3)

    session = runtime.InferenceSession(str(zoo.export(detector, tmp_path / "plant.onnx")))
    state = stream.initial_state()["state"].astype("float32")
    for row, score in zip(x, expected["score"], strict=True):
        y, state = session.run(["y", "next_state"], {"x": row[None], "state": state})
        assert y.item() == pytest.approx(score, rel=1e-2, abs=1e-2)


def test_a_stuck_channel_brings_no_blame_on_its_partner(detector, later):
    later.loc[400:450, "flow"] = later["flow"][400]
    found = detector.predict(later).query("alarm")
    assert found["reason"].iloc[0] == "stuck" and set(found["channel"]) == {"flow"}


def test_a_seasonal_alarm_expects_what_earlier_seasons_had(detector, later):
    later.loc[500:, "valve"] = 0
    found = detector.predict(later).query("alarm and reason == 'season'")
    assert found[["value", "expected"]].iloc[0].tolist() == pytest.approx([0, 1])


def test_what_goes_unwatched_is_named(detector, later, capsys):
    assert detector.cautions(later) == []
    assert "warm-up" in detector.cautions(later[:20])[0]
    later.loc[300:799, "flow"] = np.nan
    detector.predict(later)
    assert "'flow' has no reading for 500 steps" in capsys.readouterr().err
