"""Forecast noisy sums of two sine waves, one and ten steps ahead, as in Géron's book."""

import functools
from collections.abc import Callable

import common
import keras
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import zoo
from zoo._types import Array
from zoo.evaluation.verdicts import compare
from zoo.models import dense, gru, naive, simple_rnn, stacked_lstm

PAST = 50
ANY_LENGTH = (None, 1)
TRAINING_SERIES = 7000
QUICK_SERIES = 256
REPORTED = 2000  # the book's figures are on this many series after the training ones
WARM_UP = 20  # steps in which the waves cannot be told apart yet, and `best` has no loss

Models = dict[str, keras.Model]


def at_every_step(series: Array) -> Array:
    """For each of the first PAST steps, the values that follow it."""
    return sliding_window_view(series[:, 1:, 0], series.shape[1] - PAST, axis=1)


def conv_gru(ahead: int) -> keras.Model:
    inputs = keras.Input(ANY_LENGTH)
    stack = gru((None, 20), ahead, units=20, num_layers=2, return_sequences=True)
    return zoo.models.Network(inputs, stack(keras.layers.Conv1D(20, 4, strides=2)(inputs)))


def train_classics(run: common.Run, train: Array, ahead: int) -> Models:
    """The book's networks, as it trains them."""
    x, y, y_at_every_step = train[:, :PAST], train[:, PAST:, 0], at_every_step(train)
    models = {}

    def fit(
        name: str, build: Callable[[], keras.Model], targets: Array, rate: float = 1e-3
    ) -> None:
        label = f"{name}, {ahead} ahead"
        models[name] = run.train(label, build, x, targets, epochs=20, batch_size=32, rate=rate)

    def deep(builder: Callable[..., keras.Model], sequences: bool) -> Callable[[], keras.Model]:
        return functools.partial(
            builder,
            ANY_LENGTH,
            ahead,
            units=20,
            num_layers=2,
            dropout=0,
            return_sequences=sequences,
        )

    fit("linear", lambda: dense((PAST, 1), ahead), y)
    if ahead == 1:
        fit("simple_rnn_1", lambda: simple_rnn(ANY_LENGTH, None, units=1), y, rate=5e-3)
    fit("deep_rnn", deep(simple_rnn, sequences=False), y)
    if ahead > 1:
        fit("seq2seq_rnn", deep(simple_rnn, sequences=True), y_at_every_step, rate=1e-2)
        fit("lstm", deep(stacked_lstm, sequences=True), y_at_every_step)
        fit("gru", deep(gru, sequences=True), y_at_every_step)
        fit("conv_gru", lambda: conv_gru(ahead), y_at_every_step[:, 3::2])
    return models


def train_better(run: common.Run, train: Array, ahead: int) -> Models:
    """A loss at every step, a one-cycle rate, and each series also negated and reversed.

    A tenth of the training series is held out to pick the epoch.
    """
    held_out, rest = np.split(train, [len(train) // 10])
    rest = np.concatenate([rest, -rest, rest[:, ::-1], -rest[:, ::-1]])

    def fit(
        name: str, build: Callable[[], keras.Model], targets: Callable[[Array], Array]
    ) -> keras.Model:
        return run.train(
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

    def wide_dense() -> keras.Model:
        return dense((PAST, 1), ahead, units=(256, 256))

    def wide_lstm() -> keras.Model:
        model = stacked_lstm(
            ANY_LENGTH, ahead, units=64, num_layers=2, dropout=0, return_sequences=True
        )
        return zoo.models.Network(model.input, model.output[:, WARM_UP:])

    baseline = fit("dense", wide_dense, lambda series: series[:, PAST:, 0])
    best = fit("best", wide_lstm, lambda series: at_every_step(series)[:, WARM_UP:])
    last_step = best.get_layer("head").output[:, -1]
    return {"dense": baseline, "best": zoo.models.Network(best.input, last_step)}


def iterated(one_step: keras.Model, past: Array, ahead: int) -> Array:
    """Feed a one-step network its own output."""
    line = past
    for _ in range(ahead):
        step = one_step.predict_on_batch(line[:, -PAST:])
        line = np.concatenate([line, step[:, None]], axis=1)
    return line[:, PAST:, 0]


def plot_forecasts(run: common.Run, series: Array, guesses: dict[str, Array]) -> None:
    for row, axes in enumerate(run.plot("forecasts", 2, 2, (11, 6)).ravel()):
        axes.plot(series[row], "k.-", label="real")
        for name in ("naive", "iterated", "lstm", "best"):
            axes.plot(range(PAST, series.shape[1]), guesses[name][row], label=name)
        axes.set(xlabel="step")
    axes.legend()


def experiment(
    run: common.Run, ahead: int, one_step: keras.Model | None = None
) -> tuple[Models, dict[str, Array]]:
    """The trained models, and each one's squared error on each reported series."""
    train, test = np.split(zoo.datasets.sine_series(10_000, PAST + ahead), [TRAINING_SERIES])
    if run.args.quick:
        train = train[:QUICK_SERIES]
    models = {"naive": naive(ANY_LENGTH, ahead)}
    models |= train_classics(run, train, ahead)
    models |= train_better(run, train, ahead)

    past, future = test[:, :PAST], test[:, PAST:, 0]
    guesses = {}
    for name, model in models.items():
        guess = model.predict_on_batch(past)
        guesses[name] = guess[:, -1] if guess.ndim == 3 else guess
    if one_step is not None:
        guesses["iterated"] = iterated(one_step, past, ahead)
        plot_forecasts(run, test, guesses)
    errors = {}
    for name, guess in guesses.items():
        errors[name], last = np.split(np.mean((guess - future) ** 2, axis=1), [REPORTED])
        run.score(name, **{f"mse_{ahead}": errors[name].mean(), f"last_mse_{ahead}": last.mean()})
    return models, errors


def main(run: common.Run) -> None:
    one_step_models, _ = experiment(run, ahead=1)
    models, errors = experiment(run, ahead=10, one_step=one_step_models["deep_rnn"])
    mse = {name: squares.mean() for name, squares in errors.items()}
    rival = min(("dense", "naive"), key=mse.__getitem__)
    run.finish(
        models["best"],
        f"Ten steps ahead, the network {compare(errors['best'], errors[rival]).verb} the better "
        f"baseline: MSE {mse['best']:.5f} against {mse['dense']:.5f} (dense) and "
        f"{mse['naive']:.3f} (naive); the noise alone is 0.00083.",
    )


if __name__ == "__main__":
    common.launch(main, __doc__)
