import os
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import zoo
from zoo.serving.servable import Servable
from zoo.tasks.forecasting import pretrained
from zoo.tasks.forecasting.pretrained import QUANTILES, PatchNetwork, encoding

PROTOTYPE = Path(os.environ.get("ZOO_DATA", "data")).parent / "pretraining"
MEDIAN = QUANTILES.index(0.5)


@pytest.fixture(scope="module")
def network():
    return pretrained.load_network()


@pytest.fixture(scope="module")
def tiny():
    model, rng = PatchNetwork(8, 1), np.random.default_rng(0)
    model.set_weights([rng.normal(0, 0.2, weight.shape) for weight in model.weights])
    return model


def from_pytorch(named):
    """The prototype's weights in Keras's order. PyTorch's gates are r, z, n; Keras's z, r, h."""

    def layer(*names):
        return [named[f"{name}.{part}"].T for name in names for part in ("weight", "bias")]

    def gates(name):
        reset, update, candidate = np.split(named[name], 3)
        return np.concatenate([update, reset, candidate]).T

    weights = layer("embed", "up", "down")
    for block in (f"blocks.{index}" for index in range(4)):
        weights += layer(f"{block}.before")
        weights += [gates(f"{block}.rnn.weight_{side}_l0") for side in ("ih", "hh")]
        weights += [np.stack([gates(f"{block}.rnn.bias_{side}_l0") for side in ("ih", "hh")])]
        weights += layer(*(f"{block}.{name}" for name in ("out", "between", "up", "down")))
    return weights + layer("norm", "head")


@pytest.mark.skipif(not PROTOTYPE.exists(), reason="needs the PyTorch prototype beside ZOO_DATA")
def test_matches_the_pytorch_prototype(monkeypatch):
    """The prototype reads every step, padding too, and trusts the seasons that it is given."""
    monkeypatch.setattr(encoding, "_CYCLES_TO_TRUST", 0)
    model, reference = PatchNetwork(), np.load(PROTOTYPE / "reference.npz")
    model.set_weights(from_pytorch(np.load(PROTOTYPE / "weights.npz")))
    assert model.count_params() == 3_243_704
    for batch in range(4):
        expected, seasons = reference[f"quantiles_{batch}"], reference[f"seasons_{batch}"].tolist()
        history = tf.constant(reference[f"history_{batch}"], "float64")
        encoded = encoding.encode(history, seasons, expected.shape[1], recent=2048)
        outputs = model(encoded.inputs | {"begun": tf.ones_like(encoded.inputs["begun"])})
        centre, scale = encoded.centre.numpy()[..., None], encoded.scale.numpy()[..., None]
        actual = centre + scale * np.sinh(outputs[:, : expected.shape[1]])
        assert np.all(np.abs(actual - expected) <= 1e-3 * scale + 1e-4 * np.abs(expected))


@pytest.mark.parametrize("format", ["saved_model", "onnx", "litert"])
def test_exports_with_one_window_equal_forecast(tiny, format, tmp_path):
    dtype, seasons = "float32" if format == "litert" else "float64", (4, 12)

    def example(rng, batch, steps):
        history = 10 + rng.normal(size=(batch, 44)).cumsum(axis=1)
        history[:, :steps] = np.nan
        history[:, -9] = 9999
        return [history.astype(dtype)]

    class Task:
        def servable(self, format):
            return Servable(
                lambda history: pretrained.quantiles(tiny, history, seasons, 5, thorough=True),
                [tf.TensorSpec((None, 44), dtype, "history")],
                example,
                lambda history: pretrained.forecast(tiny, history, seasons, 5, thorough=True),
                [tiny],
            )

    assert zoo.export(Task(), tmp_path / "export", format).exists()  # which compares the two
