"""One step serves `predict`, streams and exports."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import zoo
from zoo.cli import main
from zoo.tasks.detecting.running import Trace
from zoo.tasks.detecting.step import CORRECTION

SAVED = Path(__file__).parents[2] / "saved"


@pytest.fixture(scope="module")
def detector():
    """The sample of format 2: two channels of `machine(..., season=20, seed=5)`."""
    return zoo.load(SAVED / "detector-2")


@pytest.fixture(scope="module")
def table():
    return pd.read_csv(SAVED / "detector-2.csv", parse_dates=["time"])


@pytest.fixture(scope="module")
def x(table):
    return table[["sensor_0", "sensor_1"]].to_numpy()


def test_format_2(detector, table):
    found = detector.predict(table)
    np.testing.assert_allclose(found["score"], table["score"], atol=1e-4)
    assert found["alarm"].any()


def test_the_step_runs_the_gru_as_keras_does(detector, x):
    learned, model = detector._learned_, detector.models_["network"]
    clean, gains = [x[:90]], np.zeros((1, 2))
    linear = Trace.of(learned, [], clean, gains)
    outputs = np.asarray(model(linear.features.reshape(1, 90, -1).astype("float32")))[0]
    expected = (linear.error - CORRECTION * outputs[:, ::2]) / np.exp(
        1.5 * np.tanh(outputs[:, 1::2])
    )
    assert np.abs(outputs).max() > 0.1
    found = Trace.of(learned, model.get_weights(), clean, gains).error
    np.testing.assert_allclose(found[32:34], expected[32:34], atol=1e-4)
    np.testing.assert_allclose(found[32:], expected[32:], atol=1e-3)


def test_steps_chunks_and_batches_equal_predict(detector, table, x):
    stream, found = zoo.Stream(detector), detector.predict(table)
    state, steps = stream.initial_state(2), []
    for row in x:
        details, state = stream.step([row, row[::-1]], state, details=True)
        steps.append([details[name][0, 0] for name in ("y", "channel", "reason", "expected")])
    scores, channels, reasons, expected = zip(*steps, strict=True)
    np.testing.assert_array_equal(scores, found["score"])
    np.testing.assert_array_equal(expected, found["expected_sensor_0"])
    assert [stream.channels[channel] for channel in channels] == found["channel"].tolist()
    assert [detector.REASONS[reason] for reason in reasons] == found["reason"].tolist()

    _, state = stream.run(np.stack([x[:100], x[:100]]))
    before = state["state"].copy()
    chunk, _ = stream.run(np.stack([x[100:], x[:-100]]), stream.reset(state, [1]))
    np.testing.assert_array_equal(chunk[..., 0], [scores[100:], scores[:-100]])
    assert stream.step(x[[100, 100]], state)[0].tolist() == [[scores[100]]] * 2
    np.testing.assert_array_equal(state["state"], before)


def test_a_noisy_spell_is_forgotten(detector):
    """The stream's noise level must come back down, whatever the network made of the spell."""
    table = zoo.datasets.machine(16_000, 2, season=20, seed=5)
    values = (
        zoo.datasets.with_fault(table, "spike", "sensor_0", 15_900).iloc[:, 1:].to_numpy(copy=True)
    )
    values[500:2500] += np.random.default_rng(0).normal(0, 10, (2000, 2))
    values[15_900, 0] += 0.5 * (values[15_900, 0] - table["sensor_0"][15_900])
    scores, _ = zoo.Stream(detector).run(values[None])
    assert scores[0, 15_900, 0] > 1


def test_wrong_shapes_are_named(detector, x):
    stream = zoo.Stream(detector)
    with pytest.raises(ValueError, match="sensor_0"):
        stream.step(x[0], stream.initial_state())
    with pytest.raises(ValueError, match="chunk"):
        stream.run(x)
    with pytest.raises(ValueError, match=r"initial_state\(2\)"):
        stream.step(x[:2], stream.initial_state())


MICRO = """
import json, sys
import numpy as np
from tflite_micro import runtime

card, micro = json.load(open(f"{sys.argv[1]}.json")), runtime.Interpreter.from_file(sys.argv[1])
values = {name: np.zeros(**spec) for name, spec in card["inputs"].items()}
for step in np.load(sys.argv[2]):
    values["x"] = step[None]
    for index, name in enumerate(card["input_order"]):
        micro.set_input(values[name], index)
    micro.invoke()
    for index, name in enumerate(card["output_order"]):
        values[name.removeprefix("next_")] = micro.get_output(index)
    print(json.dumps([values["y"].item(), values["alarm"].item(), values["channel"].item()]))
"""


def test_the_export_runs_in_tflite_micro(detector, table, x, tmp_path, python):
    pytest.importorskip("tflite_micro")
    path = zoo.export(zoo.Stream(detector), tmp_path / "detector.tflite")
    np.save(tmp_path / "x.npy", x.astype("float32"))
    lines = python(MICRO, path, tmp_path / "x.npy", fresh=True).splitlines()
    scores, alarms, channels = map(np.array, zip(*map(json.loads, lines), strict=True))
    found = detector.predict(table)
    np.testing.assert_allclose(scores, found["score"], atol=5e-3)
    assert alarms.tolist() == found["alarm"].tolist() and np.isnan(x).any()
    assert [f"sensor_{c}" for c in channels[alarms]] == found["channel"][alarms].tolist()


def test_the_command(tmp_path, capsys):
    table = zoo.datasets.machine(1500, 2, season=30, seed=6).rename(columns={"sensor_1": "=<b>"})
    table = zoo.datasets.with_fault(table, "stuck", "=<b>", 1200).assign(unit="007", spare=1.5)
    file, out = str(tmp_path / "log.csv"), tmp_path / "out"
    table.to_csv(file, index=False)
    columns = ["--target", "sensor_0", "=<b>", "--time", "time", "--id", "unit"]
    settings = ["--learn", "0.6", "--alarm-rate", "1e-5", "--season", "30", "--budget", "0.1"]
    main(["detect", file, *columns, *settings, "--out", str(out)])
    assert "in 1,500 rows, 0 of them in the 900" in capsys.readouterr().out
    first = pd.read_csv(out / "alarms.csv", dtype=str).iloc[0]
    assert (first["unit"], first["channel"]) == ("007", "'=<b>")
    assert 0 <= (pd.Timestamp(first["time"]) - table["time"][1200]).seconds < 300
    assert len(pd.read_csv(out / "readings.csv")) == 1500
    report = (out / "report.html").read_text()
    assert "=&lt;b&gt;" in report and "=<b>" not in report

    main(["predict", str(out), file, "--alarms-only"])
    assert capsys.readouterr().out == (out / "alarms.csv").read_text()
    for words in (["detect", file, "--learn", "2"], ["predict", str(out), file, "--every", "h"]):
        with pytest.raises(SystemExit):
            main(words)
        assert words[-2] in capsys.readouterr().err


def test_the_recipe(real_data, tmp_path):
    main(["recipe", "detect", "--quick", "--out", str(tmp_path)])
    scores = pd.read_csv(tmp_path / "scores.csv").set_index(["model", "metric"])["value"]
    assert min(scores["best", "nab"], scores["linear", "nab"]) > 50
    assert scores["best", "stuck"] == 1 and (tmp_path / "benchmark.png").exists()
