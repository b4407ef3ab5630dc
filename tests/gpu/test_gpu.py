"""On a real GPU: `pytest -m gpu`. Devices are fixed once a process, so some start their own."""

import json
import time
from pathlib import Path

import keras
import numpy as np
import processes
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import zoo
from zoo.training import placement

pytestmark = pytest.mark.gpu
NAMES = ["stacked_lstm", "gru", "bidirectional", "attention_rnn"]
SHAPES = [(32, 60, 1, 50, 4), (128, 28, 28, 128, 1), (64, 336, 8, 128, 2), (256, 100, 256, 512, 2)]


@pytest.fixture(autouse=True)
def gpu():
    if not tf.config.list_physical_devices("GPU"):
        pytest.skip("TensorFlow sees no GPU")
    zoo.strategy("gpu")
    yield
    placement.demand_gpu(False)


@pytest.mark.parametrize("name", NAMES)
def test_cudnn_is_right_with_any_padding(name, tiny):
    model, x = tiny(name, mask_value=0.0, return_sequences=True)
    x[0, :2] = x[1, 3] = x[2] = 0
    assert {path.name for path in zoo.layers.paths(model).values()} == {"cudnn"}
    portable = tf.function(lambda x: model(x))
    assert_allclose(model.predict_on_batch(x), portable(x), atol=5e-3)  # TensorFloat-32
    model.compile("adam", "mse")
    losses = zoo.fit(model, x, x[..., :2], epochs=20, verbose=0).history["loss"]
    assert losses[-1] < losses[0]


@pytest.mark.parametrize("name", NAMES)
def test_exports_pass_and_leave_the_precision_as_it_was(name, tiny, tmp_path):
    model, x = tiny(name, units=128)
    model(x)
    zoo.export(model, tmp_path / "export")
    assert b"CudnnRNN" not in (tmp_path / "export" / "saved_model.pb").read_bytes()
    assert tf.config.experimental.tensor_float_32_execution_enabled()


def test_mnist_trains_scores_and_exports(real_data, tmp_path):
    recipe = Path(__file__).parents[2] / "recipes" / "mnist.py"
    done = processes.fresh(recipe, "--quick", "--out", tmp_path)
    assert done.returncode == 0, done.stderr[-3000:]
    assert (tmp_path / "scores.csv").exists() and (tmp_path / "saved_model").is_dir()


UNEVEN = """
import json, sys
import keras, numpy as np, tensorflow as tf, zoo
tf.config.experimental.enable_tensor_float_32_execution(False)
gpu, replicas = tf.config.list_physical_devices("GPU")[0], int(sys.argv[1])
tf.config.set_visible_devices(gpu, "GPU")
parts = [tf.config.LogicalDeviceConfiguration(1024)] * replicas
tf.config.set_logical_device_configuration(gpu, parts)
strategy = zoo.strategy("auto")
assert strategy.num_replicas_in_sync == replicas
keras.utils.set_random_seed(0)
x = np.random.default_rng(0).normal(size=(49, 5, 2))
x[::2, 3:] = 0
with strategy.scope():
    model = zoo.models.gru((5, 2), units=4, mask_value=0.0)
    model.compile("sgd", "mse")
zoo.fit(model, x, x[:, 0, 0], batch_size=16, epochs=2, verbose=0)
print(json.dumps(np.concatenate([w.ravel() for w in model.get_weights()]).tolist()))
"""


def test_auto_mirrors_over_logical_gpus_and_an_idle_one_changes_nothing(python):
    one, two = (json.loads(python(UNEVEN, replicas, fresh=True)) for replicas in (1, 2))
    assert_allclose(two, one, atol=1e-5)


def test_a_hidden_gpu_leaves_the_kernels_and_the_lean_fit(python):
    script = """
    import keras, numpy as np, zoo
    zoo.strategy("cpu")
    model = zoo.models.stacked_lstm((60, 1))
    model.compile("adam", "mse")
    keras.Model.fit = None
    model.fit(np.ones((32, 60, 1)), np.ones(32), verbose=0)
    print(*{path.name for path in zoo.layers.paths(model, training=True).values()})
    """
    assert python(script, fresh=True).split() == ["kernel"]


def seconds_an_epoch(model, x, rows):
    model.compile("adam", "mse")
    times = []
    for _ in range(4):
        started = time.perf_counter()
        model.fit(x, x[:, 0, 0], batch_size=rows, verbose=0)
        times.append(time.perf_counter() - started)
    return min(times)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_auto_is_never_slower_than_keras_on_the_gpu(shape, capsys):
    rows, steps, features, units, layers = shape
    zoo.strategy("auto")
    model = zoo.models.stacked_lstm((steps, features), units=units, num_layers=layers, dropout=0)
    x = np.random.default_rng(0).random((30 * rows, steps, features), "float32")
    ours = seconds_an_epoch(model, x, rows)
    assert ("run on the CPU kernels" in capsys.readouterr().err) == (shape == SHAPES[0])
    stock = zoo.convert(model, to="keras")
    assert type(stock.get_layer("rnn_0")) is keras.layers.LSTM
    assert ours < 1.1 * seconds_an_epoch(stock, x, rows)  # timings vary by about a tenth
