"""What a `tf.data` pipeline or a batch callback costs `fit`, against plain arrays.

python recipes/benchmarks/inputs.py [--cpu-time]
"""

import argparse
import statistics
import time

import keras
import numpy as np
import tensorflow as tf

import zoo

# Batch, steps, features, units, layers.
SHAPES = [(40, 70, 5, 56, 2), (32, 60, 1, 50, 4), (32, 50, 1, 20, 2), (4, 10, 1, 64, 1)]
BATCHES = 100
ROUNDS = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that is busy")
    clock = time.process_time if parser.parse_args().cpu_time else time.perf_counter
    print("shape; input; ms a step; against arrays")
    for rows, steps, features, units, layers in SHAPES:
        model = zoo.models.stacked_lstm(
            (steps, features), units=units, num_layers=layers, dropout=0
        )
        model.compile("adam", "mse")
        x = np.random.default_rng(0).random((BATCHES * rows, steps, features), "float32")
        y = x[:, 0, :1]
        arrays = {"x": x, "y": y, "batch_size": rows}
        watcher = keras.callbacks.LambdaCallback(on_train_batch_end=lambda batch, logs: None)
        calls = {
            "arrays": arrays,
            "tf.data": {"x": tf.data.Dataset.from_tensor_slices((x, y)).batch(rows)},
            "batch callback": arrays | {"callbacks": [watcher]},
        }
        seconds: dict[str, list[float]] = {name: [] for name in calls}
        for _ in range(1 + ROUNDS):  # the first one traces
            for name, arguments in calls.items():
                started = clock()
                model.fit(verbose=0, **arguments)
                seconds[name].append(clock() - started)
        medians = {name: statistics.median(times[1:]) for name, times in seconds.items()}
        for name, median in medians.items():
            print(
                f"{rows},{steps},{features},{units},{layers}; {name}; "
                f"{1000 * median / BATCHES:.2f}; {median / medians['arrays']:.2f}"
            )


if __name__ == "__main__":
    main()
