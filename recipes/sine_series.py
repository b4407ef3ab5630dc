"""Forecast noisy sums of two sine waves, one and ten steps ahead, as in Géron's book."""

import functools
from collections.abc import Callable

import common
import keras
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import zoo
from zoo.models import dense, gru, naive, simple_rnn, stacked_lstm

PAST, ANY = 50, (None, 1)
TRAIN, REPORTED, LAST = slice(7000), slice(7000, 9000), slice(9000, None)
WARM_UP = 20  # steps in which the waves cannot be told apart yet, and `best` has no loss


def at_every_step(series: np.ndarray) -> np.ndarray:
    """For each of the first PAST steps, the values that follow it."""
    return sliding_window_view(series[:, 1:, 0], series.shape[1] - PAST, axis=1)


def conv_gru(ahead: int) -> keras.Model:
    inputs = keras.Input(ANY)
    stack = gru((None, 20), ahead, units=20, num_layers=2, return_sequences=True)
    return zoo.models.Network(inputs, stack(keras.layers.Conv1D(20, 4, strides=2)(inputs)))


def experiment(run: common.Run, ahead: int, earlier: dict) -> dict[str, keras.Model]:
    series = zoo.datasets.sine_series(10_000, PAST + ahead)
    train = series[TRAIN][: 256 if run.args.quick else None]
    x, y, every = train[:, :PAST], train[:, PAST:, 0], at_every_step(train)
    deep: dict = {"units": 20, "num_layers": 2, "dropout": 0.0}
    models = {"naive": naive(ANY, ahead)}

    def classic(name: str, build: Callable, targets: np.ndarray, rate: float = 1e-3) -> None:
        label = f"{name}, {ahead} ahead"
        models[name] = run.train(label, build, x, targets, epochs=20, batch_size=32, rate=rate)

    classic("linear", lambda: dense((PAST, 1), ahead), y)
    if ahead == 1:
        classic("simple_rnn_1", lambda: simple_rnn(ANY, None, units=1), y, rate=5e-3)
    classic("deep_rnn", lambda: simple_rnn(ANY, ahead, **deep), y)
    if ahead > 1:
        for name, builder in (("seq2seq_rnn", simple_rnn), ("lstm", stacked_lstm), ("gru", gru)):
            build: Callable = functools.partial(builder, ANY, ahead, return_sequences=True, **deep)
            classic(name, build, every, rate=1e-2 if builder is simple_rnn else 1e-3)
        classic("conv_gru", lambda: conv_gru(ahead), every[:, 3::2])

    # Better: a loss at every step, a one-cycle rate, and each series also negated and reversed.
    # A tenth of the training series is held out to pick the epoch.
    held_out, rest = np.split(train, [len(train) // 10])
    rest = np.concatenate([rest, -rest, rest[:, ::-1], -rest[:, ::-1]])

    def wider() -> keras.Model:
        model = stacked_lstm(ANY, ahead, units=64, num_layers=2, dropout=0, return_sequences=True)
        return zoo.models.Network(model.input, model.output[:, WARM_UP:])

    for name, build, targets in (
        ("dense", lambda: dense((PAST, 1), ahead, units=(256, 256)), lambda s: s[:, PAST:, 0]),
        ("best", wider, lambda s: at_every_step(s)[:, WARM_UP:]),
    ):
        models[name] = run.train(
            f"{name}, {ahead} ahead",
            build,
            rest[:, :PAST],
            targets(rest),
            validation_data=(held_out[:, :PAST], targets(held_out)),
            callbacks=(keras.callbacks.EarlyStopping(patience=99, restore_best_weights=True),),
            epochs=14,
            batch_size=64,
            rate=1e-2,
            cycle=True,
        )
    last_step = models["best"].get_layer("head").output[:, -1]
    models["best"] = zoo.models.Network(models["best"].input, last_step)

    past, future = series[:, :PAST], series[:, PAST:, 0]
    guesses = {name: model.predict_on_batch(past) for name, model in models.items()}
    guesses = {name: guess[:, -1] if guess.ndim == 3 else guess for name, guess in guesses.items()}
    if earlier:  # feed the one-step network its own output
        line = past
        for _ in range(ahead):
            step = earlier["deep_rnn"].predict_on_batch(line[:, -PAST:])
            line = np.concatenate([line, step[:, None]], axis=1)
        guesses["iterated"] = line[:, PAST:, 0]
        for row, axes in enumerate(run.plot("forecasts", 2, 2, (11, 6)).ravel(), REPORTED.start):
            axes.plot(series[row], "k.-", label="real")
            for name in ("naive", "iterated", "lstm", "best"):
                axes.plot(range(PAST, PAST + ahead), guesses[name][row], label=name)
            axes.set(xlabel="step")
        axes.legend()
    for name, guess in guesses.items():
        errors = (guess - future) ** 2
        metrics = {
            f"mse_{ahead}": errors[REPORTED].mean(),
            f"last_mse_{ahead}": errors[LAST].mean(),
        }
        run.score(name, **metrics)
    return models


def main(run: common.Run) -> None:
    models = experiment(run, 10, earlier=experiment(run, 1, earlier={}))
    mse = {model: value for model, metric, value in run.scores if metric == "mse_10"}
    verb = "beats" if mse["best"] < min(mse["dense"], mse["naive"]) else "does not beat"
    run.finish(
        models["best"],
        f"Ten steps ahead, the network {verb} both baselines: MSE {mse['best']:.5f} against "
        f"{mse['dense']:.5f} (dense) and {mse['naive']:.3f} (naive); the noise alone is 0.00083.",
    )


if __name__ == "__main__":
    common.launch(main, __doc__)
