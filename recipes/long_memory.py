"""Vanishing and exploding gradients: which cells can add two numbers that lie 400 steps apart?"""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import common
import keras
import numpy as np
import tensorflow as tf
from matplotlib.axes import Axes

import zoo

CELLS = {
    "SimpleRNN": "simple_rnn",
    "LSTM": "stacked_lstm",
    "GRU": "gru",
    "QRNN": "qrnn",
    "MinGRU": "min_gru",
}
UNITS, BATCH, BATCHES = 32, 32, 150
MEAN_SUM = 1.0  # of two uniform numbers: the best guess without reading
PLOTTED_ROWS = 32


def adding_problem(count: int, steps: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Uniform numbers beside marks, one in each half. The target is the two marked ones' sum."""
    x = np.zeros((count, steps, 2), "float32")
    x[..., 0] = rng.random((count, steps))
    for half in (0, steps // 2):
        x[np.arange(count), half + rng.integers(steps // 2, size=count), 1] = 1
    return x, x.prod(2).sum(1, keepdims=True)


def network(cell: str, steps: int, long_memory: bool = True) -> keras.Model:
    model = zoo.models.build(CELLS[cell], (None, 2), units=UNITS, num_layers=1, dropout=0)
    return zoo.models.long_memory(model, steps) if long_memory and cell != "SimpleRNN" else model


def plot_reach(axes: Axes, model: keras.Model, x: np.ndarray, **style: Any) -> None:
    """The norm of the output's gradient with respect to each step, by distance from the end."""
    inputs = tf.constant(x[:PLOTTED_ROWS])
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        outputs = model(inputs)
    norms = np.linalg.norm(np.array(tape.gradient(outputs, inputs), float), axis=2)
    axes.semilogy(np.maximum(np.median(norms, 0)[::-1], 1e-30), **style)
    axes.set(xlabel="steps from the end", ylabel="gradient norm", ylim=(1e-12, 1e6))
    axes.legend()


def fresh_batches(steps: int, rng: np.random.Generator) -> tf.data.Dataset:
    """No batch comes twice, and none is stored: at 4,000 steps they would fill a gigabyte."""
    shapes = (tf.TensorSpec((BATCH, steps, 2)), tf.TensorSpec((BATCH, 1)))
    return tf.data.Dataset.from_generator(
        lambda: (adding_problem(BATCH, steps, rng) for _ in itertools.count()),
        output_signature=shapes,
    )


def main(run: common.Run) -> None:
    steps = 20 if run.args.quick else run.args.steps
    if steps < 2:
        raise ValueError("Expected --steps of at least 2.")
    cells = run.args.cells or (["GRU"] if run.args.quick else list(CELLS))
    test_rng = np.random.default_rng([run.args.seed, 1])
    x_test, y_test = adding_problem(5000, steps, test_rng)
    held_out = adding_problem(256, steps, test_rng)
    stock, fresh, *trained = run.plot("gradients", 2, 2, (11, 8)).ravel()

    keras.utils.set_random_seed(run.args.seed)
    for cell in cells:
        plot_reach(stock, network(cell, steps, long_memory=False), held_out[0], label=cell)
        plot_reach(fresh, network(cell, steps), held_out[0], label=cell)
    wild = network("SimpleRNN", steps)
    weights = wild.get_layer("rnn_0").cell.recurrent_kernel
    weights.assign(2 * weights)
    plot_reach(stock, wild, held_out[0], label="SimpleRNN, recurrent weights doubled", ls=":")
    stock.set_title("Untrained, as Keras starts them")
    fresh.set_title("Untrained, after zoo.models.long_memory")

    def train(name: str, build: Callable[[], keras.Model], **options: Any) -> keras.Model:
        data = fresh_batches(steps, np.random.default_rng(run.args.seed))
        options |= {"epochs": 8, "steps_per_epoch": BATCHES, "validation_data": held_out}
        return run.train(name, build, data, **options)

    models = {"dense": train("dense", lambda: zoo.models.dense((steps, 2), units=128))}
    for axes, clip, suffix in zip(trained, (None, 0.5), ("", " clipped"), strict=True):
        axes.set_title(f"Trained {'with' if clip else 'without'} clipping")
        for cell in cells:
            build = functools.partial(network, cell, steps)
            models[cell + suffix] = train(cell + suffix, build, rate=1e-2, clip=clip)
            plot_reach(axes, models[cell + suffix], held_out[0], label=cell)

    errors = {"naive": np.mean((y_test - MEAN_SUM) ** 2)}
    for name, model in models.items():
        errors[name] = np.mean((model.predict(x_test, verbose=0) - y_test) ** 2)
    best = min(list(models)[1:], key=lambda name: run.curves[name]["val_loss"][-1])
    for name, error in (errors | {"best": errors[best]}).items():
        run.score(name, mse=error)
    run.finish(
        models[best],
        f"Over {steps} steps the best on held-out data, {best}, has an error of "
        f"{errors[best]:.2g}; guessing has {errors['naive']:.3f}.",
    )


if __name__ == "__main__":
    common.launch(
        main,
        __doc__,
        steps={"type": int, "default": 400},
        cells={"nargs": "+", "choices": list(CELLS), "help": "by default, all of them"},
    )
