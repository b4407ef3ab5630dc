import os
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import zoo
from zoo.serving.servable import Servable
from zoo.tasks.forecasting import pretrained
from zoo.tasks.forecasting.pretrained import QUANTILES, PatchNetwork, encoding, zero_shot
from zoo.tasks.forecasting.pretrained.patches import read_network
from zoo.training.driver import copy_of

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


def padded(*rows):
    steps = max(map(len, rows))
    return np.array(
        [
            np.pad(np.array(row, float), (steps - len(row), 0), constant_values=np.nan)
            for row in rows
        ]
    )


def noise(steps, seed=0):
    return np.random.default_rng(seed).normal(size=steps)


@pytest.mark.parametrize(
    ("season", "seconds", "longest", "expected"),
    [
        (12, 0, 144, ((12, 1), 512)),
        (52, 7 * 86_400, 30, ((52, 1), 1024)),
        (7, 86_400, 90, ((7, 364), 2048)),
        (7, 3600, 900, ((7, 1), 2048)),
        (24, 0, 900, ((24, 168), 2048)),
        (24, 60, 900, ((24, 1), 2048)),
        (96, 900, 9000, ((96, 672), 2048)),
        (288, 300, 9000, ((12, 288), 2048)),
        (288, 0, 9000, ((12, 288), 2048)),
        (1440, 60, 9000, ((60, 1440), 2048)),
        (8640, 10, 200, ((6, 1), 2048)),
        (8640, 10, 9000, ((360, 1), 2048)),
        (8760, 3600, 90_000, ((24, 168), 2048)),
        (5000, 0, 90_000, ((1, 1), 512)),
    ],
)
def test_reading(season, seconds, longest, expected):
    assert pretrained.reading_for(season, seconds * 10**6, longest) == expected


@pytest.mark.parametrize("thorough", [False, True])
def test_a_row_depends_on_neither_padding_nor_neighbours(tiny, thorough):
    rows = [10 + noise(steps, steps).cumsum() for steps in (1, 3, 7, 40, 77, 600)]
    rows[4][[5, 30, 31, 76]] = np.nan
    history = np.pad(padded(*rows, []), [(0, 0), (11, 0)], constant_values=np.nan)
    together = pretrained.quantiles(tiny, history, (12, 60), 9, thorough).numpy()
    alone = [pretrained.forecast(tiny, row[None], (12, 60), 9, thorough)[0] for row in rows]
    np.testing.assert_allclose(together[:-1], alone, rtol=1e-3, atol=1e-3)
    assert np.isnan(together[-1]).all() and (np.diff(together[:-1]) >= 0).all()


def test_any_scale_and_offset(network):
    wave = np.sin(np.arange(72) * np.pi / 6) + noise(72) / 10
    history = padded(wave, wave * 1e20, wave * 1e-20, wave + 1e9, [0.1] * 30, [0] * 9)
    plain, large, small, far, constant, zero = pretrained.forecast(network, history, (12, 1), 12)
    np.testing.assert_allclose([large / 1e20, small * 1e20], [plain, plain], atol=1e-4)
    for forecast in (plain, far - 1e9):
        np.testing.assert_allclose(forecast[:, MEDIAN], np.sin(np.arange(12) * np.pi / 6), atol=0.2)
    assert (constant == 0.1).all() and (zero == 0).all()


def test_a_line_goes_on(network):
    forecast = pretrained.forecast(network, np.arange(200)[None], (1, 1), 5)
    np.testing.assert_allclose(forecast[0, :, MEDIAN], range(200, 205), atol=0.5)


def test_intervals_of_short_rising_series(network):
    rng, months = np.random.default_rng(0), np.arange(48)
    series = 50 + months / 2 + 8 * np.sin(months * np.pi / 6 + rng.uniform(0, 7, (100, 1)))
    history, future = np.split(series + rng.normal(0, 2, series.shape), [36], axis=1)
    forecast = pretrained.forecast(network, history, (12, 1), 12)
    lower, upper = (forecast[:, :, QUANTILES.index(share)] for share in (0.1, 0.9))
    assert 0.75 < np.mean((lower < future) & (future < upper)) < 0.92
    assert (
        np.abs(forecast[:, :, MEDIAN] - future).mean()
        < np.abs(history[:, -12:] - future).mean() / 2
    )


def test_far_past_the_trained_horizon(network):
    wave = np.sin(np.arange(4000) * np.pi / 12)
    history = padded(wave[:1000] + noise(1000) / 10, noise(1000).cumsum())
    waves, walk = pretrained.forecast(network, history, (24, 168), 3000)
    assert np.abs(waves[-500:, MEDIAN] - wave[-500:]).mean() < 0.2
    widths = walk[:, QUANTILES.index(0.9)] - walk[:, QUANTILES.index(0.1)]
    assert 1.5 < widths[2999] / widths[719] < 3  # a random walk's would double


def test_a_typing_error_is_read_as_missing(network):
    history = np.tile(15 + noise(120), (2, 1))
    history[:, -21] = [9999, np.nan]
    mistyped, missing = pretrained.forecast(network, history, (7, 364), 7)
    np.testing.assert_allclose(mistyped, missing, rtol=1e-5)


@pytest.mark.parametrize(
    ("base", "places", "value", "wild"),
    [
        (15 + noise(120), [50, 62], 9999, True),
        (15 + noise(120), [119], -9999, True),
        (np.full(30, 15.0), [3], 9999, True),
        (15 + noise(120), [50], 40, False),
        (15 + noise(120), [118, 119], 9999, False),  # a new level
        (15 + noise(24), [10, 22], 9999, False),  # a yearly peak
        (np.arange(60.0) % 5 // 4, [30], 40, False),  # a large order among rare ones
        (np.zeros(60), [30], 9999, False),
    ],
)
def test_wild_values(base, places, value, wild):
    history = base.copy()
    history[places] = value
    found = np.flatnonzero(pretrained.wild_values(history[None], (12, 1)))
    assert found.tolist() == (places if wild else [])


def test_many_batches_switch_to_a_graph_that_follows_the_weights(tiny, monkeypatch):
    model, history = copy_of(tiny), noise((40, 30))
    expected = pretrained.forecast(model, history, (4, 1), 3)
    monkeypatch.setattr(zero_shot, "_PATCHES_A_BATCH", 10)
    np.testing.assert_allclose(pretrained.forecast(model, history, (4, 1), 3), expected, atol=1e-4)
    model.head.bias.assign_add(np.ones(model.head.bias.shape, "float32"))
    assert not np.allclose(pretrained.forecast(model, history, (4, 1), 3), expected)


def test_training_example_and_loss():
    history, future = padded([1, 3, 1, 3], [5, 5]), np.array([[3, np.nan, 3 + 2**0.5], [6, 7, 8]])
    inputs, targets, weights = pretrained.training_example(history, future, (1, 1))
    # The centre is 3, the spread 1 and the jitter 2, so the scale is the root of 2.
    np.testing.assert_allclose(targets[0, :3], [0, 0, np.arcsinh(1)], atol=1e-6)
    assert np.flatnonzero(weights).tolist() == [0, 2] and inputs["anchors"].shape == (2, 8, 10)
    from_tensors = pretrained.training_example(tf.constant(history), tf.constant(future), (1, 1))
    for ours, theirs in zip(
        *map(tf.nest.flatten, [(inputs, targets, weights), from_tensors]),
        strict=True,
    ):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)
    shares = np.array(QUANTILES)
    too_low = pretrained.loss(np.ones((1, 1), "float32"), np.zeros((1, 1, 13), "float32"))
    assert float(too_low[0, 0]) == pytest.approx(np.mean(0.5 * np.sqrt(shares / (1 - shares))))


def test_saving(tiny, tmp_path):
    history = noise((2, 20))
    tiny.save(tmp_path / "tiny.keras")
    tiny.write_weights(tmp_path / "tiny.npz")
    expected = pretrained.forecast(tiny, history, (4, 1), 3)
    for model, tolerance in (
        (zoo.load(tmp_path / "tiny.keras"), 1e-6),
        (read_network(tmp_path / "tiny.npz"), 0.02),
    ):
        actual = pretrained.forecast(model, history, (4, 1), 3)
        np.testing.assert_allclose(actual, expected, tolerance, tolerance)


@pytest.mark.parametrize(("format", "dtype"), [("onnx", "float64"), ("litert", "float32")])
def test_an_export_with_one_window_equals_forecast(tiny, format, dtype, tmp_path):
    """The pretraining recipe, below, exports a SavedModel."""

    def example(rng, batch, steps):
        history = 10 + rng.normal(size=(batch, 44)).cumsum(axis=1)
        history[:, :steps] = np.nan
        history[:, -9] = 9999
        return [history.astype(dtype)]

    class Task:
        def servable(self, format):
            return Servable(
                lambda history: pretrained.quantiles(tiny, history, (4, 1), 5),
                [tf.TensorSpec((None, 44), dtype, "history")],
                example,
                lambda history: pretrained.forecast(tiny, history, (4, 1), 5),
                [tiny],
            )

    assert zoo.export(Task(), tmp_path / "export", format).exists()  # which compares the two


@pytest.fixture
def recipes(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[3] / "recipes")


def test_generated_series(recipes):
    import synthetic

    made = [synthetic.batch(4, 0, number) for number in range(60)]
    assert all(np.isfinite(batch.future).all() for batch in made)
    assert {(1, 1), (12, 1), (7, 364), (24, 168)} <= {batch.seasons for batch in made}
    np.testing.assert_array_equal(made[7].history, synthetic.batch(4, 0, 7).history)


def test_pretraining_from_nothing(recipes, tmp_path, monkeypatch):
    sizes = ["--width", "8", "--depth", "1", "--rows", "4", "--workers", "1"]
    flags = ["--quick", "--start", "new", "--rate", "0.01", *sizes]
    folders = ["--out", str(tmp_path), "--checkpoint", str(tmp_path / "checkpoint")]
    monkeypatch.setattr(sys, "argv", ["pretrain.py", *flags, *folders])
    runpy.run_module("pretrain", run_name="__main__")
    losses = pd.read_csv(tmp_path / "scores.csv", index_col="model")["value"]
    assert losses["best"] < losses["start"]
    assert read_network(tmp_path / "weights.npz").width == 8
    assert any((tmp_path / "checkpoint").iterdir()) and (tmp_path / "saved_model").exists()
