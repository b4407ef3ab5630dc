"""Start-up, memory and serving latency. Each measurement has a process of its own."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

import keras
import numpy as np
import pandas as pd
import psutil
import tensorflow as tf
from timing import race

import zoo


def megabytes() -> int:
    return psutil.Process().memory_info().rss >> 20


def peak() -> str:
    return f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MB"


def start_up() -> str:
    started = time.perf_counter()
    zoo.layers.LSTM(2)(np.ones((1, 2, 1), "float32"))
    return f"first call of a layer {time.perf_counter() - started:.2f} s"


def training(to: str = "zoo") -> str:
    model = zoo.convert(zoo.models.stacked_lstm((336, 8), units=128, num_layers=2), to=to)
    model.compile("adam", "mse")
    model.fit(np.ones((320, 336, 8), "float32"), np.ones(320), batch_size=64, verbose=0)
    return peak()


def keras_training() -> str:
    return training("keras")


def varying_lengths() -> str:
    rng, seen = np.random.default_rng(0), []

    def batches() -> Iterator[tuple]:
        while True:
            yield np.ones((16, rng.integers(5, 100), 4), "float32"), np.ones(16, "float32")

    model = zoo.models.gru((None, 4), units=32)
    model.compile("adam", "mse")
    note = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: seen.append(megabytes()))
    model.fit(batches(), steps_per_epoch=1000, epochs=10, callbacks=[note], verbose=0)
    return f"{seen[0]} MB after 1,000 steps, {seen[-1]} MB after 10,000"


def long_stream() -> str:
    stream, marks = zoo.Stream(zoo.models.stacked_lstm((None, 1))), []
    x, state = np.ones((1, 1), "float32"), stream.initial_state(1)
    stream.step(x, state)
    for _ in range(10):
        started = time.perf_counter()
        for _ in range(100_000):
            _, state = stream.step(x, state)
        marks.append(f"{(time.perf_counter() - started) * 10:.0f} us a step at {megabytes()} MB")
    return f"first tenth {marks[0]}; last tenth {marks[-1]}"


def serving() -> str:
    import onnxruntime

    model, x = zoo.models.stacked_lstm((60, 1)), np.ones((1, 60, 1), "float32")
    with tempfile.TemporaryDirectory() as folder:
        session = onnxruntime.InferenceSession(zoo.export(model, f"{folder}/m.onnx", "onnx"))
        zoo.convert(model, to="keras").export(f"{folder}/stock", verbose=False)
        stock, tensor = tf.saved_model.load(f"{folder}/stock"), tf.constant(x)
    jobs = {"ONNX": lambda: session.run(None, {"x": x}), "stock": lambda: stock.serve(tensor)}
    return ", ".join(f"{name} {np.median(ms):.2f} ms" for name, ms in race(jobs, 5, 50).items())


def large_panel() -> str:
    values = np.random.default_rng(0).normal(size=(10_000, 1000)).cumsum(axis=1)
    ids, steps = np.indices(values.shape).reshape(2, -1)
    table, started = pd.DataFrame({"id": ids, "step": steps, "y": values.ravel()}), time.time()
    zoo.Forecaster(12, verbose=False).fit(table).predict()
    return f"{time.time() - started:.0f} s, {peak()}"


JOBS = [start_up, training, keras_training, varying_lengths, long_stream, serving, large_panel]

if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(f"{sys.argv[1]}: {globals()[sys.argv[1]]()}", flush=True)
    else:
        with tempfile.TemporaryDirectory() as cache:  # empty, so the first start-up compiles
            env = os.environ | {"NUMBA_CACHE_DIR": cache}
            for job in [start_up, *JOBS]:
                subprocess.run([sys.executable, __file__, job.__name__], env=env, check=True)
