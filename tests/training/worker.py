"""A training program for the tests to launch: worker.py STRATEGY FOLDER SCENARIO..."""

import os
import signal
import sys

import keras
import numpy as np
import pandas as pd
import tensorflow as tf

import zoo

name, folder, *scenarios = sys.argv[1:]
if name == "mirrored":
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
if name == "cpu":  # a pool this small would show any deadlock of the single-threaded executor
    tf.config.threading.set_inter_op_parallelism_threads(1)
strategy = zoo.strategy(name)
chief = zoo.training.strategies.is_chief(strategy)

rng = np.random.default_rng(0)
x, y = rng.normal(size=(33, 5, 2)).astype("float32"), rng.normal(size=(33, 5, 1)).astype("float32")
x[np.arange(5) >= rng.integers(1, 6, (33, 1))] = 0
weights = rng.random((33, 5)).astype("float32")


def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)


def die_writing(epoch, logs):
    if epoch == 2:
        np.savez = lambda path, **_: (path.write_bytes(b"half"), die())


def forecast():
    """The replicas draw other dropout masks than one device, so this one only comes close."""
    wave = pd.Series(10 * np.sin(np.arange(120) * np.pi / 3) + rng.normal(0, 0.1, 120))
    model = zoo.Forecaster(3, model="gru", budget=0.1, strategy=strategy, verbose=False).fit(wave)
    if chief:
        saved = zoo.load(model.save(f"{folder}/{name}-task", history=True))
        np.savez(f"{folder}/{name}-forecaster.npz", y=saved.predict()["forecast"])


def refuse_empty(batch):
    """What cuDNN does."""
    with tf.control_dependencies([tf.debugging.assert_positive(tf.shape(batch)[0])]):
        return tf.identity(batch)


def idle_replica():
    """The last batch of 49 rows has one, so a replica has none. The layers are Keras's own."""
    rows = np.arange(49) % len(x)
    with strategy.scope():
        guard = keras.layers.Lambda(refuse_empty, output_shape=lambda shape: shape)
        stack = [guard, keras.layers.Masking(), keras.layers.GRU(2), keras.layers.Dense(1)]
        model = keras.Sequential([keras.Input((5, 2)), *stack])
        model.compile(keras.optimizers.SGD(0.1), "mse", metrics=["mae"])
    history = zoo.fit(model, x[rows], y[rows, 0], batch_size=16, epochs=2, verbose=0).history
    if chief:
        np.savez(f"{folder}/{name}-idle.npz", *model.get_weights(), **history)


for scenario in scenarios:
    if scenario == "forecaster":
        forecast()
        continue
    keras.utils.set_random_seed(1)
    if scenario == "idle":
        idle_replica()
        continue
    data = dict(x=x, y=y, batch_size=32, sample_weight=weights, validation_data=(x[:7], y[:7]))
    optimizer, callbacks, dropout = {}, [], 0.0
    if scenario == "clipped":
        optimizer = dict(global_clipnorm=0.05, gradient_accumulation_steps=2, use_ema=True)
        data["batch_size"] = 7
    elif scenario == "dataset":
        data = dict(x=tf.data.Dataset.from_tensor_slices((x, y)).shuffle(33, seed=1).batch(9))
        logs = f"{folder}/logs-{name}-{chief}"
        callbacks = [
            keras.callbacks.TensorBoard(logs),
            keras.callbacks.ModelCheckpoint(f"{logs}.keras"),
        ]
    elif scenario == "resumable":
        dropout, data["checkpoint"] = 0.3, os.environ["CHECKPOINT"]
        callbacks = [keras.callbacks.ReduceLROnPlateau(patience=2, min_delta=1, factor=0.5)]
        if os.environ.get("DIE") and chief:
            callbacks.append(keras.callbacks.LambdaCallback(on_epoch_end=die_writing))
    with strategy.scope():
        options = dict(units=4, mask_value=0.0, return_sequences=True, dropout=dropout)
        model = zoo.models.gru((5, 2), **options)
        model.compile(keras.optimizers.SGD(0.1, 0.5, **optimizer), "mse", metrics=["mae"])
        history = zoo.fit(model, epochs=5, callbacks=callbacks, verbose=0, **data).history
    if chief:
        flat = np.concatenate([weight.ravel() for weight in model.get_weights()])
        np.savez(f"{folder}/{name}-{scenario}.npz", weights=flat, y=model.predict(x), **history)
        if scenario == "plain":
            zoo.export(model, f"{folder}/{name}-export")
