"""Vanishing and exploding gradients: which cells can add two numbers that lie 400 steps apart?"""

import functools
from typing import Any

import common
import keras
import numpy as np
import tensorflow as tf

import zoo

CELLS = {"SimpleRNN": "simple_rnn", "LSTM": "stacked_lstm", "GRU": "gru", "QRNN": "qrnn"}
UNITS, BATCH, BATCHES = 32, 32, 150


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


def plot_reach(axes: Any, model: keras.Model, x: np.ndarray, **style: Any) -> None:
    """The norm of the output's gradient with respect to each step, by distance from the end."""
    inputs = tf.constant(x)
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        outputs = model(inputs)
    norms = np.linalg.norm(np.array(tape.gradient(outputs, inputs), float), axis=2)
    axes.semilogy(np.maximum(np.median(norms, 0)[::-1], 1e-30), **style)
    axes.set(xlabel="steps from the end", ylabel="gradient norm", ylim=(1e-12, 1e6))
    axes.legend()


def main(run: common.Run) -> None:
    steps, rng = 20 if run.args.quick else run.args.steps, np.random.default_rng(run.args.seed)
    if steps < 2:
        raise ValueError("Expected --steps of at least 2.")
    x, y = adding_problem(BATCH * BATCHES * (1 if run.args.quick else 8), steps, rng)
    (x_test, y_test), held_out = adding_problem(5000, steps, rng), adding_problem(256, steps, rng)
    stock, fresh, *trained = run.plot("gradients", 2, 2, (11, 8)).ravel()

    keras.utils.set_random_seed(run.args.seed)
    for cell in CELLS:
        plot_reach(stock, network(cell, steps, long_memory=False), held_out[0], label=cell)
        plot_reach(fresh, network(cell, steps), held_out[0], label=cell)
    wild = network("SimpleRNN", steps)
    weights = wild.get_layer("rnn_0").cell.recurrent_kernel
    weights.assign(2 * weights)
    plot_reach(stock, wild, held_out[0], label="SimpleRNN, recurrent weights doubled", ls=":")
    stock.set_title("Untrained, as Keras starts them")
    fresh.set_title("Untrained, after zoo.models.long_memory")

    data = tf.data.Dataset.from_tensor_slices((x, y)).batch(BATCH).repeat()
    options: dict = {"epochs": 8, "steps_per_epoch": BATCHES, "validation_data": held_out}
    models = {
        "dense": run.train(
            "dense", lambda: zoo.models.dense((steps, 2), units=128), data, **options
        )
    }
    for axes, clip, suffix in zip(trained, (None, 0.5), ("", " clipped"), strict=True):
        axes.set_title(f"Trained {'with' if clip else 'without'} clipping")
        for cell in ["GRU"] if run.args.quick else CELLS:
            build = functools.partial(network, cell, steps)
            model = run.train(cell + suffix, build, data, rate=1e-2, clip=clip, **options)
            models[cell + suffix] = model
            plot_reach(axes, model, held_out[0], label=cell)

    errors = {"naive": np.mean((y_test - y.mean()) ** 2)}
    errors |= {n: np.mean((m.predict(x_test, verbose=0) - y_test) ** 2) for n, m in models.items()}
    best = min(list(models)[1:], key=lambda name: run.curves[name]["val_loss"][-1])
    for name, error in (errors | {"best": errors[best]}).items():
        run.score(name, mse=error)
    run.finish(
        models[best],
        f"Over {steps} steps the best on held-out data, {best}, has an error of "
        f"{errors[best]:.2g}; guessing has {errors['naive']:.3f}.",
    )


if __name__ == "__main__":
    common.launch(main, __doc__, steps={"type": int, "default": 400})
