"""The lean loops against Keras's own, on drawn arguments, inputs and callbacks."""

import os
import threading

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from zoo.models.network import Network

ROWS = 23
X = np.random.default_rng(0).normal(size=(ROWS, 3)).astype("float32")
Y = (X[:, 0] > 0).astype("int32")
KINDS = ["arrays", "dataset", "shuffled", "unknown size", "repeated", "generator", "PyDataset"]
DRAWS = int(os.environ.get("ZOO_DRAWS", 2 * len(KINDS)))  # set it higher to search further


class Slices(keras.utils.PyDataset):
    """It notes each call of its hooks."""

    def __init__(self, size, diary, **options):
        super().__init__(**options)
        self.size, self.diary = size, diary

    def __len__(self):
        return ROWS // self.size

    def __getitem__(self, index):
        rows = np.arange(self.size) + index * self.size
        return X[rows], Y[rows]

    def on_epoch_begin(self):
        self.diary.append("data begins")

    def on_epoch_end(self):
        self.diary.append("data ends")


class Unshaped(keras.metrics.Mean):
    def update_state(self, y, predictions, sample_weight=None):
        super().update_state(predictions)

    def result(self):
        return tf.numpy_function(np.float32, [super().result()], tf.float32)


def make_input(kind, size, diary):
    dataset = tf.data.Dataset.from_tensor_slices((X, Y))
    if kind == "generator":
        starts = [*range(0, ROWS - size, size)] * 3
        return ((X[start : start + size], Y[start : start + size]) for start in starts)
    return {
        "arrays": (X.astype("float64"), Y),
        "dataset": dataset.batch(size),
        "shuffled": dataset.shuffle(ROWS, seed=1).batch(size),
        "unknown size": dataset.batch(size).filter(lambda x, y: True),
        "repeated": dataset.batch(size).repeat(),
        "PyDataset": Slices(size, diary),
    }[kind]


def diarist(diary, edges):
    def hook(name):
        return lambda *arguments, **logs: diary.append([name, *arguments, logs.get("logs")])

    return keras.callbacks.LambdaCallback(**{name: hook(name) for name in edges})


def draw_callbacks(pick, model, diary):
    def freeze(*_):
        model.layers[1].trainable = False

    def stop(*_):
        model.stop_training = True

    Lambda = keras.callbacks.LambdaCallback
    epochs = ["on_epoch_begin", "on_epoch_end", "on_test_begin", "on_test_end", "on_train_end"]
    steps = [f"on_{phase}_batch_{edge}" for phase in ("train", "test") for edge in ("begin", "end")]
    return [
        diarist(diary, pick(epochs, epochs + steps)),
        pick(
            Lambda(on_train_begin=freeze),
            Lambda(on_epoch_begin=lambda epoch, _: epoch == 2 and stop()),
            Lambda(on_train_batch_end=lambda _, logs: model.optimizer.iterations >= 7 and stop()),
            keras.callbacks.EarlyStopping("loss", min_delta=1, restore_best_weights=True),
            keras.callbacks.LearningRateScheduler(lambda epoch, rate: 0.1 / (epoch + 1)),
            keras.callbacks.Callback(),
        ),
    ]


def outcome(seed, model_class):
    """All that a drawn program can see of `fit`, `evaluate` and `predict`."""
    rng, diary = np.random.default_rng(seed), []

    def pick(*options):
        return options[rng.integers(len(options))]

    keras.utils.set_random_seed(seed)
    inputs = keras.Input((3,))
    hidden = pick(keras.layers.Identity(), keras.layers.Dropout(0.3))(keras.layers.Dense(4)(inputs))
    model = model_class(inputs, keras.layers.Dense(2, "softmax")(hidden))
    model.compile(
        keras.optimizers.SGD(0.1, use_ema=pick(False, True)),
        "sparse_categorical_crossentropy",
        metrics=pick(None, ["accuracy"], [Unshaped(name="unshaped")]),
        steps_per_execution=pick(1, 1, 1, 2),
    )
    kind, size = KINDS[seed % len(KINDS)], pick(4, np.int64(8))
    call = dict(x=make_input(kind, size, diary), initial_epoch=pick(0, 0, 1))
    call["steps_per_epoch"] = pick(2, 5) if kind == "repeated" else pick(None, None, 2, 3, 5)
    if kind != "generator":
        call |= pick({}, {"class_weight": {0: 1.0, 1: 3.0}})
    if kind == "arrays":
        call["x"], call["y"] = call["x"]
        call["batch_size"] = size
        if "class_weight" not in call:
            call |= pick({}, {"sample_weight": Y + 0.5})
    held_out = pick(None, *(other for other in KINDS if other != "generator"))
    if held_out:
        call["validation_data"] = make_input(held_out, 6, diary)
        call["validation_steps"] = 3 if held_out == "repeated" else pick(None, 2, 9)
        call["validation_batch_size"] = pick(None, 5)
        call["validation_freq"] = pick(1, 1, 2, [1, 4])
    elif kind == "arrays":
        call["validation_split"] = 0.3
    callbacks = draw_callbacks(pick, model, diary)
    history = model.fit(epochs=4, shuffle=False, verbose=0, callbacks=callbacks, **call)
    scores = model.evaluate(X, Y, pick(None, 5), verbose=0, return_dict=True)
    x = pick(X, X.astype("float64"), tf.constant(X), [X])
    predictions = model.predict(x, pick(None, size), verbose=0, steps=pick(None, None, None, 1))
    return [diary, history.history, history.epoch, model.get_weights(), scores, predictions]


def assert_same(ours, theirs):
    keras.tree.assert_same_structure(ours, theirs)
    for one, other in zip(keras.tree.flatten(ours), keras.tree.flatten(theirs), strict=True):
        if one is None or isinstance(one, str):
            assert one == other
        else:
            assert_allclose(one, other, atol=1e-5)


@pytest.mark.filterwarnings("ignore:.*ran out of data")
@pytest.mark.parametrize("seed", range(DRAWS))
def test_a_drawn_program_cannot_tell(seed, monkeypatch):
    ends_unannounced = KINDS[seed % len(KINDS)] in ("unknown size", "generator")
    if ends_unannounced and keras.__version__.startswith("3.13."):
        pytest.skip("this Keras counts a step, and draws a dropout mask, when the data has run out")
    theirs = outcome(seed, keras.Model)
    monkeypatch.setattr(keras.Model, "fit", None)  # so that the lean loop is what runs
    assert_same(outcome(seed, Network), theirs)


def small(model_class=Network, rate=0.1):
    keras.utils.set_random_seed(0)
    inputs = keras.Input((3,))
    model = model_class(inputs, keras.layers.Dense(1)(inputs))
    model.compile(keras.optimizers.SGD(rate), "mse")
    return model


def test_validation_starts_again_each_epoch():
    data = make_input("unknown size", 4, [])
    options = dict(validation_data=data, validation_steps=4, epochs=3, verbose=0)
    model = small(rate=0.0)
    expected = np.mean((model(X[:16])[:, 0] - Y[:16]) ** 2)
    assert_allclose(model.fit(X, Y, **options).history["val_loss"], [expected] * 3, rtol=1e-5)


def test_training_goes_on_after_the_data_runs_out():
    model = small()
    with pytest.warns(UserWarning, match="ran out of data"):
        model.fit(make_input("unknown size", 8, []), steps_per_epoch=2, epochs=4, verbose=0)
    assert model.optimizer.iterations == 2 + 1 + 2 + 1


def test_workers_end_with_the_run():
    model = small()
    stop = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda _, logs: setattr(model, "stop_training", True)
    )
    before = set(threading.enumerate())
    model.fit(Slices(2, [], workers=2, max_queue_size=1), callbacks=[stop], verbose=0)
    for thread in set(threading.enumerate()) - before:
        if not thread.name.startswith("Dummy"):  # TensorFlow's own, which have called Python
            thread.join(5)
            assert not thread.is_alive()


def test_overridden_methods_are_called():
    class Own(Network):
        def predict_step(self, data):
            return super().predict_step(data) + 100

        def evaluate(self, *args, **kwargs):
            return {"own": 7.0}

    model = small(Own)
    assert_allclose(model.predict(X, verbose=0), model(X) + 100, rtol=1e-6)
    assert model.fit(X, Y, validation_data=(X, Y), verbose=0).history["val_own"] == [7]


def test_the_limits_for_debugging_hold():
    model = small()
    keras.config.set_max_epochs(2)
    keras.config.set_max_steps_per_epoch(3)
    try:
        with pytest.warns(UserWarning, match="Limiting"):
            model.fit(X, Y, batch_size=2, epochs=5, verbose=0)
            assert len(model.predict(X, batch_size=2, verbose=0)) == 6
    finally:
        keras.config.set_max_epochs(None)
        keras.config.set_max_steps_per_epoch(None)
    assert model.optimizer.iterations == 6


def test_sparse_batches_and_several_outputs():
    outcomes = []
    for model_class in (Network, keras.Model):
        keras.utils.set_random_seed(0)
        inputs = keras.Input((3,))
        model = model_class(inputs, [keras.layers.Dense(1, name=name)(inputs) for name in "ab"])
        model.compile("sgd", ["mse", "mae"], weighted_metrics=["mae", "mse"])
        options = dict(shuffle=False, verbose=0)
        weighted = model.fit(X, [Y, Y], sample_weight=Y + 0.5, **options).history
        sparse = tf.data.Dataset.from_tensors((tf.sparse.from_dense(X), (Y, Y)))
        outcomes.append([weighted, model.fit(sparse, **options).history, model.get_weights()])
    assert_same(*outcomes)
