"""Checkpoints that earlier releases wrote, and what tells one run from another."""

import shutil
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

import zoo
from zoo.training.optimizers import Adam
from zoo.training.schedules import Cycles

SAVED = Path(__file__).parents[1] / "saved"


def fit_builders(folder, dropout=0.2):
    keras.utils.set_random_seed(0)
    options = dict(units=2, dropout=dropout, mask_value=0.0)
    names = ["bidirectional", "attention_rnn", "simple_rnn", "jordan", "qrnn"]
    inputs = keras.Input((3, 1))
    outputs = [zoo.models.build(name, (3, 1), 1, **options)(inputs) for name in names]
    model = keras.Model(inputs, keras.layers.Add()(outputs))
    model.compile(Adam(Cycles([0.1], [8])), "mse")
    x = np.arange(12, dtype="float32").reshape(4, 3, 1) / 12
    data = tf.data.Dataset.from_tensor_slices((x, x[:, 0])).batch(2)
    return zoo.fit(model, data, epochs=3, verbose=0, checkpoint=folder).history["loss"]


def test_format_1_goes_on_as_release_0_2_did(tmp_path):
    shutil.copytree(SAVED / "checkpoint-1-builders", tmp_path, dirs_exist_ok=True)
    if keras.__version__.startswith("3.16."):  # under another, only shapes can be compared
        with pytest.raises(ValueError, match="another model"):
            fit_builders(tmp_path, dropout=0.3)
    with pytest.warns(UserWarning, match="finished at epoch 2"):
        assert fit_builders(tmp_path) == pytest.approx([0.078552, 0.507048, 0.371729], abs=1e-5)


def fit_small(folder, epochs, head=keras.layers.Dense, **options):
    model = keras.Sequential([keras.Input((1,)), head(1, kernel_initializer="zeros", **options)])
    model.compile(keras.optimizers.SGD(0.125), "mse")
    data = np.ones((2, 1)), np.ones(2)
    return zoo.fit(model, *data, epochs=epochs, verbose=0, checkpoint=folder).history["loss"]


def test_format_2_survives_a_moved_class_and_a_new_setting(tmp_path):
    class Dense(keras.layers.Dense):
        def get_config(self):
            return {"added_later": True, **super().get_config()}

    shutil.copytree(SAVED / "checkpoint-2", tmp_path, dirs_exist_ok=True)
    with pytest.raises(ValueError, match="another model"):
        fit_small(tmp_path, 3, activation="relu")
    with pytest.warns(UserWarning, match="finished at epoch 2"):
        assert fit_small(tmp_path, 3, Dense) == [1, 1 / 4, 1 / 16]


def test_a_run_that_stopped_early_stays_stopped(tmp_path):
    def fit():
        model = keras.Sequential([keras.layers.Dense(1)])  # not built until it is restored
        model.compile(keras.optimizers.SGD(0.0), "mse")
        stop = keras.callbacks.EarlyStopping("loss", patience=2)
        options = dict(epochs=9, callbacks=[stop], verbose=0, checkpoint=tmp_path)
        return zoo.fit(model, np.ones((4, 2)), np.ones(4), **options).epoch, model.optimizer

    assert fit()[0] == [0, 1, 2]
    with pytest.warns(UserWarning, match="loading its result"):
        epochs, optimizer = fit()
    assert epochs == [0, 1, 2] and optimizer.iterations == 3
