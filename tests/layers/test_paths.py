"""Which path a layer takes where. These fail when a probe of Keras's insides goes stale."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose
from tensorflow.core.protobuf import saved_model_pb2

import zoo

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
