"""What can be checked of a GPU without one. tests/gpu has the same cases for a real one."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import zoo
from zoo.layers import probes
from zoo.training import placement

GPU = tf.config.PhysicalDevice("/physical_device:GPU:0", "GPU")


def pretend(monkeypatch, function, gpus):
    """Make a function of `tf.config` list these among its devices."""
    real = getattr(tf.config, function)

    def fake(kind=None):
        return gpus if kind == "GPU" else [*real(kind), *([] if kind else gpus)]

    monkeypatch.setattr(tf.config, function, fake)


@pytest.fixture
def one_gpu(monkeypatch):
    pretend(monkeypatch, "get_visible_devices", [GPU])
    pretend(monkeypatch, "list_logical_devices", [tf.config.LogicalDevice("/GPU:0", "GPU")])
    monkeypatch.setattr(tf.config, "get_logical_device_configuration", lambda gpu: None)
    monkeypatch.setattr(tf.config.experimental, "set_memory_growth", lambda *_: None)
    yield
    placement.demand_gpu(False)


@pytest.mark.parametrize(
    ("rows", "features", "units", "layers", "on_cpu"),
    [
        (32, 1, 50, 4, True),
        (512, 1, 50, 4, False),
        (128, 28, 128, 1, False),
        (64, 8, 128, 2, False),
    ],
)
def test_the_rule_agrees_with_the_measurements(rows, features, units, layers, on_cpu, one_gpu):
    model = zoo.models.stacked_lstm((None, features), units=units, num_layers=layers)
    assert placement.faster_on_cpu(model, rows) == on_cpu


def test_a_small_model_trains_and_predicts_on_the_kernels(tiny, request, capsys):
    def train():
        model, x = tiny("gru", num_layers=1)
        model.compile("sgd", "mse")
        model.fit(x, x[:, 0, :2], epochs=2, verbose=0)  # cuDNN's op would fail here
        return model, model.predict(x, verbose=0)

    expected = train()[1]
    request.getfixturevalue("one_gpu")
    zoo.strategy("auto")
    model, actual = train()
    assert_allclose(actual, expected, atol=1e-6)
    assert capsys.readouterr().err.count("run on the CPU kernels") == 1
    zoo.strategy("gpu")
    assert not placement.faster_on_cpu(model, 1)


def test_auto_mirrors_over_logical_gpus(monkeypatch):
    def refuse(*_):
        raise ValueError("Cannot set memory growth on device when virtual devices configured")

    logical = [tf.config.LogicalDevice(f"/GPU:{index}", "GPU") for index in range(2)]
    parts = [tf.config.LogicalDeviceConfiguration(1024)] * 2
    pretend(monkeypatch, "get_visible_devices", [GPU])
    pretend(monkeypatch, "list_logical_devices", logical)
    monkeypatch.setattr(tf.config, "get_logical_device_configuration", lambda gpu: parts)
    monkeypatch.setattr(tf.config.experimental, "set_memory_growth", refuse)

    class Mirrored(list):
        num_replicas_in_sync = property(len)

    monkeypatch.setattr(tf.distribute, "MirroredStrategy", Mirrored)
    assert zoo.strategy("auto") == logical


def test_a_hidden_gpu_does_not_turn_xla_on(tiny, monkeypatch):
    pretend(monkeypatch, "list_physical_devices", [GPU])
    stock = keras.Sequential([keras.Input((6, 3)), keras.layers.LSTM(2)])
    stock.compile("sgd", "mse")
    assert stock.jit_compile
    model, x = tiny("stacked_lstm", num_layers=1)
    model.compile("sgd", "mse")
    assert zoo.layers.paths(model, training=True)["rnn_0"].name == "kernel"
    monkeypatch.setattr(keras.Model, "fit", None)
    model.fit(x, np.ones((4, 2)), verbose=0)
    assert model.optimizer.iterations == 1


def test_exports_are_checked_in_full_precision(one_gpu, tmp_path):
    class Coarse(keras.Layer):
        """Off by as much as cuDNN is with TensorFloat-32, except in an export."""

        def call(self, x):
            coarse = tf.config.experimental.tensor_float_32_execution_enabled()
            return x * 1.001 if coarse and not probes.export_format.get() else x * 1

    model = keras.Sequential([keras.Input((4, 2)), zoo.layers.LSTM(2), Coarse()])
    assert zoo.export(model, tmp_path / "m").exists()
    assert tf.config.experimental.tensor_float_32_execution_enabled()
