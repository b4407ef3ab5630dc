"""The lean `fit` and `predict` against Keras's own, and `zoo.convert`."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import zoo

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(37, 6, 3)), RNG.integers(2, size=37)


def flat(model):
    return np.concatenate([weight.ravel() for weight in model.get_weights()])


class Diary(keras.callbacks.Callback):
    def on_train_begin(self, logs=None):
        self.seen = []

    def on_train_batch_end(self, batch, logs=None):
        self.seen.append((batch, logs["loss"]))


def dataset():
    return tf.data.Dataset.from_tensor_slices((X.astype("float32"), Y)).batch(8)


CALLS = {
    "arrays": lambda: dict(x=X, y=Y, batch_size=8, validation_split=0.2, sample_weight=Y + 0.5),
    "class weights": lambda: dict(x=X, y=Y, batch_size=8, class_weight={0: 1, 1: 3}),
    "dataset": lambda: dict(x=dataset(), validation_data=dataset(), validation_freq=2),
    "unknown size": lambda: dict(x=dataset().filter(lambda x, y: True)),
    "repeated": lambda: dict(x=dataset().repeat(), steps_per_epoch=3, initial_epoch=1),
    "batch callback": lambda: dict(x=X, y=Y, batch_size=8, callbacks=[Diary()]),
}


@pytest.mark.parametrize("call", CALLS)
def test_fit_equals_keras_fit(call, tiny):
    outcomes = []
    for fit in (zoo.models.Network.fit, keras.Model.fit):
        model, arguments = tiny("gru", activation="softmax", num_layers=1)[0], CALLS[call]()
        model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
        history = fit(model, epochs=3, shuffle=False, verbose=0, **arguments).history
        seen = [callback.seen for callback in arguments.get("callbacks", ())]
        outcomes.append([flat(model), history, seen])
    keras.tree.map_structure(lambda a, b: assert_allclose(a, b, atol=1e-5), *outcomes)


def test_a_seeded_run_repeats_exactly(tiny):
    weights = []
    for _ in range(2):
        model = tiny("stacked_lstm", units=40)[0]
        model.compile("adam", "mse")
        model.fit(np.tile(X, (9, 1, 1)), np.ones((333, 2)), batch_size=128, epochs=2, verbose=0)
        weights.append(flat(model))
    np.testing.assert_array_equal(*weights)


def test_predict_equals_keras_predict_and_traces_once(tiny, monkeypatch):
    model = tiny("stacked_lstm", any_length=True)[0]
    assert_allclose(model.predict(X, 5, verbose=0), keras.Model.predict(model, X), atol=1e-6)
    with pytest.raises(ValueError, match="incompatible"):
        tiny("gru")[0].predict(X[..., :2], verbose=0)
    monkeypatch.setattr(zoo.layers.LSTM, "inner_loop", None)  # a new trace would fail
    for steps in range(1, 7):
        assert model.predict(X[:steps, :steps], verbose=0).shape == (steps, 2)


def test_convert_there_and_back():
    shared, scale = keras.layers.GRU(3, return_sequences=True), keras.layers.Normalization()
    scale.adapt(X * 3 + 1)
    inner = keras.Sequential(
        [
            keras.Input((None, 3)),
            keras.layers.Bidirectional(keras.layers.LSTM(4, return_sequences=True)),
            keras.layers.TimeDistributed(keras.layers.Dense(2)),
            keras.layers.SimpleRNN(3),
        ]
    )
    inputs = keras.Input((None, 3))
    model = keras.Model(inputs, inner(shared(shared(scale(inputs)))))
    fast = zoo.convert(model)
    back = zoo.convert(fast, to="keras")
    assert [path.name for path in zoo.layers.paths(fast).values()] == ["kernel"] * 4
    assert "zoo>" not in back.to_json()
    assert_allclose(fast.predict(X, verbose=0), model(X), atol=1e-5)
    assert_allclose(back(X), model(X), atol=1e-5)


def test_fitting_many_lengths_stops_tracing(tiny, monkeypatch):
    model = tiny("gru", any_length=True, num_layers=1)[0]
    model.compile("adam", "mse")
    for steps in range(1, 7):
        model.fit(X[:32, :steps], X[:32, 0, :2], verbose=0)
        if steps == 2:
            monkeypatch.setattr(zoo.layers.GRU, "inner_loop", None)  # a new trace would fail
    assert model.optimizer.iterations == 6
