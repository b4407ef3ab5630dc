"""Which path a layer takes where. These fail when a probe of Keras's insides goes stale."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose
from tensorflow.core.protobuf import saved_model_pb2

import zoo
from zoo._compat import custom_ops
from zoo._compat.capability import CompatibilityWarning
from zoo.layers import acceleration

KERNEL, CUDNN = "ZooRecurrence", "CudnnRNNV3"


def ops_in(graph):
    nodes = [*graph.node, *(node for f in graph.library.function for node in f.node_def)]
    return {node.op for node in nodes}


def ops_of(function, *arguments):
    return ops_in(function.get_concrete_function(*arguments).graph.as_graph_def())


def saved_ops(folder):
    saved = saved_model_pb2.SavedModel.FromString((folder / "saved_model.pb").read_bytes())
    return ops_in(saved.meta_graphs[0].graph_def)


@pytest.fixture
def believe_in_a_gpu(monkeypatch):
    real = tf.config.list_logical_devices
    fake = [tf.config.LogicalDevice("/device:GPU:0", "GPU")]
    monkeypatch.setattr(
        tf.config, "list_logical_devices", lambda kind=None: fake if kind == "GPU" else real(kind)
    )


def test_keras_own_steps_take_the_kernel(monkeypatch):
    monkeypatch.setattr(zoo.layers.Recurrent, "portable_loop", None)
    model = keras.Sequential([keras.Input((5, 2)), zoo.layers.LSTM(3)])
    x, y = np.ones((8, 5, 2)), np.ones((8, 3))
    for steps in (1, 2):
        model.compile("adam", "mse", steps_per_execution=steps)
        loss = model.fit(x, y, 2, validation_data=(x, y), verbose=0).history["val_loss"][0]
        assert loss == pytest.approx(np.mean((model.predict(x, 2, verbose=0) - y) ** 2), 1e-5)


def test_other_graphs_are_portable(tiny):
    model, x = tiny("gru")
    assert KERNEL in ops_of(tf.function(lambda x: model(x, training=True)), x)
    assert KERNEL in ops_of(zoo.layers.step_function(model.call), x)
    assert KERNEL not in ops_of(tf.function(lambda x: model(x)), x)
    compiled = tf.function(lambda x: model(x, training=True), jit_compile=True)
    assert_allclose(compiled(x), model(x), atol=1e-5)


def test_a_layer_says_why():
    assert zoo.layers.GRU(2, use_cudnn=True).path() == ("portable", "use_cudnn=True demands a GPU")
    model = zoo.models.gru((5, 1))
    model.compile(loss="mse", jit_compile=True)
    assert "XLA" in zoo.layers.paths(model)["rnn_0"].reason


def test_a_training_function_is_refused_when_saved(tmp_path):
    module = tf.Module()
    module.layer = layer = zoo.layers.GRU(2)
    layer.build((None, 3, 1))
    module.run = tf.function(lambda x: layer(x, training=True))
    module.run(tf.ones((1, 3, 1)))
    tf.saved_model.save(module, tmp_path / "traced_again")
    assert KERNEL not in saved_ops(tmp_path / "traced_again")
    module.traced = module.run.get_concrete_function(tf.TensorSpec((None, 3, 1)))
    with pytest.raises(ValueError, match=r"zoo\.export.*training=False"):
        tf.saved_model.save(module, tmp_path / "refused")


def test_tracing_a_cell_leaves_later_layers_in_training():
    model = zoo.models.gru((3, 1), None, units=50, dropout=0.5)
    assert 10 < np.sum(model(np.ones((1, 3, 1)), training=True) == 0) < 40


def test_numbas_switch_is_followed(monkeypatch):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    monkeypatch.setattr(acceleration, "run", None)
    layer = zoo.layers.GRU(2)
    assert layer(np.ones((1, 2, 1))).shape == (1, 2)
    assert layer.path() == ("portable", "NUMBA_DISABLE_JIT is set")


@pytest.mark.parametrize("fault", ["wrong", "missing"])
def test_faulty_kernels_give_way_with_one_warning(fault, monkeypatch):
    x = np.ones((2, 3, 1), "float32")
    model = zoo.models.gru((3, 1), units=2)
    expected = model(x)
    if fault == "wrong":
        apply = custom_ops.apply
        monkeypatch.setattr(custom_ops, "apply", lambda *given: [1.01 * y for y in apply(*given)])
    else:
        monkeypatch.delattr(tf.__internal__, "record_gradient")
    monkeypatch.setattr(acceleration.KERNELS, "checked", False)
    monkeypatch.setattr(acceleration.KERNELS, "reason", None)
    with pytest.warns(CompatibilityWarning, match="portable path") as warnings:
        assert_allclose([model(x), model(x)], [expected] * 2, atol=1e-6)
    assert len(warnings) == 1
    path = zoo.layers.paths(model)["rnn_0"]
    assert path.name == "portable"
    assert ("agree" if fault == "wrong" else "record_gradient") in path.reason


@pytest.mark.parametrize("masked", [False, True])
def test_no_empty_batch_reaches_cudnn(masked, believe_in_a_gpu, monkeypatch):
    def like_cudnn(layer, sequences, states, mask, training):
        with tf.control_dependencies([tf.debugging.assert_positive(tf.shape(sequences)[0])]):
            return layer.portable_loop(tf.identity(sequences), states, mask, training)

    monkeypatch.setattr(zoo.layers.GRU, "backend_loop", like_cudnn)
    layer = zoo.layers.GRU(2, return_sequences=True)
    layer.build((None, 3, 1))
    assert layer.path().name == "cudnn"

    @tf.function(input_signature=[tf.TensorSpec((None, 3, 1))], autograph=False)
    def step(x):
        with tf.GradientTape() as tape:
            y = layer(x, mask=x[..., 0] > 0 if masked else None)
        return y, tape.gradient(y, layer.cell.kernel)

    x = tf.ones((2, 3, 1))
    y, gradient = step(x[:0])
    assert y.shape == (0, 3, 2) and not np.any(gradient)
    assert_allclose(step(x)[0], layer.portable_loop(x, [tf.zeros((2, 2))], None, False)[1], 1e-5)


def test_no_kernel_in_the_users_own_exports(tiny, tmp_path):
    onnx = pytest.importorskip("onnx")
    model, x = tiny("stacked_lstm")
    model.compile("adam", "mse")
    model.fit(x, model.predict(x, verbose=0), verbose=0)
    model.export(tmp_path / "keras", verbose=False)
    tf.saved_model.save(model, tmp_path / "tensorflow")
    assert KERNEL not in saved_ops(tmp_path / "keras") | saved_ops(tmp_path / "tensorflow")
    model.export(tmp_path / "model.onnx", "onnx", verbose=False)
    assert KERNEL not in str(onnx.load(tmp_path / "model.onnx"))


@pytest.mark.parametrize("name", ["stacked_lstm", "gru", "bidirectional"])
def test_a_gpu_trains_on_cudnn_and_exports_without_it(name, tiny, tmp_path, believe_in_a_gpu):
    model, x = tiny(name, mask_value=0.0)
    model.compile("adam", "mse")
    assert {path.name for path in zoo.layers.paths(model, training=True).values()} == {"cudnn"}
    training = ops_of(tf.function(model.train_step), (x, np.ones((4, 2), "float32")))
    assert CUDNN in training and KERNEL not in training
    model.export(tmp_path / "keras", verbose=False)
    zoo.export(model, tmp_path / "zoo")
    assert not {CUDNN, KERNEL} & (saved_ops(tmp_path / "keras") | saved_ops(tmp_path / "zoo"))
