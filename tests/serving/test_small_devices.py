"""8-bit exports, and Streams in TensorFlow Lite Micro."""

import json
from pathlib import Path

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

import zoo
from zoo.cli import main


@pytest.mark.parametrize(("format", "ending"), [("litert", "tflite"), ("onnx", "onnx")])
def test_int8_is_small_close_and_says_how_close(format, ending, tmp_path):
    keras.utils.set_random_seed(0)
    model = zoo.models.gru((6, 3), 2, units=128)
    model.save(tmp_path / "m.keras")
    path = tmp_path / f"m.{ending}"
    main(["export", str(tmp_path / "m.keras"), str(path), "--quantize", "int8"])
    card = json.loads(Path(f"{path}.json").read_text())["quantization"]
    assert card["bytes"] == path.stat().st_size < 0.4 * 4 * model.count_params()
    assert card["float_bytes"] > 4 * model.count_params()
    x = np.random.default_rng(1).normal(size=(1, 6, 3)).astype("float32")
    error = np.abs(getattr(zoo.serving, format).load(path)({"x": x})["output_0"] - model(x)).max()
    assert 1e-6 < error <= card["errors"]["output_0"]["absolute"] < 0.03


def test_int8_refusals(tmp_path):
    model = keras.Sequential([keras.Input((32,)), keras.layers.Dense(32), keras.layers.Dense(1)])
    for name, quantize, message in [("m", "int8", ".tflite"), ("m.onnx", "int4", "'int8' or None")]:
        with pytest.raises(ValueError, match=message):
            zoo.export(model, tmp_path / name, quantize=quantize)
    hidden, head = (layer.kernel for layer in model.layers)
    hidden.assign(np.where(np.arange(32) == 0, 1e4, hidden))  # rounds all the others to 0
    head.assign(np.arange(32.0)[:, None])
    with pytest.raises(ValueError, match="without quantize"):
        zoo.export(model, tmp_path / "m.tflite", quantize="int8")
    assert not list(tmp_path.iterdir())


MICRO = """
import json, sys
import numpy as np
sys.modules.update(zoo=None, tensorflow=None, keras=None)
from tflite_micro import runtime

for path in sys.argv[1:]:
    card, steps = json.load(open(f"{path}.json")), np.load(f"{path}.npy")
    micro = runtime.Interpreter.from_file(path)
    inputs, outputs = card["input_order"], card["output_order"]
    values = {name: np.zeros(**spec) for name, spec in card["inputs"].items()}
    for step in steps:
        values["x"] = step[None]
        for index, name in enumerate(inputs):
            micro.set_input(values[name], index)
        micro.invoke()
        for index, name in enumerate(outputs):
            values[name.removeprefix("next_")] = micro.get_output(index)
    print(json.dumps(values["y"].tolist()))
"""


def test_streams_run_in_tflite_micro(tiny, tmp_path, python):
    pytest.importorskip("tflite_micro")
    cases = [
        ("stacked_lstm", {"mask_value": np.nan}, None),
        ("gru", {"mask_value": 0.0, "units": 32, "num_layers": 1}, "int8"),
        ("simple_rnn", {"vocab_size": 7, "num_layers": 1}, None),
    ]
    paths, expected = [], []
    for name, options, quantize in cases:
        model, x = tiny(name, any_length=True, **options)
        x[0, [0, 3]] = options.get("mask_value", 0)
        paths.append(zoo.export(zoo.Stream(model), tmp_path / f"{name}.tflite", quantize=quantize))
        np.save(f"{paths[-1]}.npy", x[0])
        expected.append((model(x[:1]), 0.05 if quantize else 1e-5))
    lines = python(MICRO, *paths).splitlines()
    for line, (y, tolerance) in zip(lines, expected, strict=True):
        assert_allclose(json.loads(line), y, atol=tolerance)
