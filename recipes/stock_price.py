"""Predict tomorrow's share price. Does the classic stacked LSTM beat yesterday's price?"""

from collections.abc import Callable
from typing import Any

import common
import keras
import numpy as np
import pandas as pd
from keras import ops

import zoo
from zoo.series.columns import find_columns
from zoo.series.panel import Panel

WINDOW, TEST_DAYS, FEWEST_WINDOWS = 60, 20, 20


def dated_prices(table: pd.DataFrame, column: str) -> pd.Series:
    panel = Panel.from_frame(table, find_columns(table, target=column, id=()))
    dates = panel.schema.calendar.times(panel.starts[0] + np.arange(len(panel.y)))
    return pd.Series(panel.y[:, 0], dates).dropna()


def load(args: Any) -> tuple[pd.Series, pd.Series]:
    def read(path: str) -> pd.Series:
        table = zoo.read_table(path, date_order=args.date_order, decimal=args.decimal)
        try:
            return dated_prices(table, args.target)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None

    if args.test and not args.train:
        raise ValueError("--test needs --train, the prices that come before it.")
    train = (
        read(args.train) if args.train else dated_prices(zoo.datasets.google_prices(), args.target)
    )
    train, test = (
        (train, read(args.test)) if args.test else (train[:-TEST_DAYS], train[-TEST_DAYS:])
    )
    if len(train) < WINDOW + FEWEST_WINDOWS:
        raise ValueError(
            f"There are {len(train)} prices to train on, and a window of {WINDOW} needs at least "
            f"{WINDOW + FEWEST_WINDOWS}. Supply a longer history."
        )
    dated = all(isinstance(part.index, pd.DatetimeIndex) for part in (train, test))
    if dated and test.index[0] <= train.index[-1]:
        raise ValueError(
            "The test prices must all come after the training prices. Check the files."
        )
    return train, test


def on_changes(network: keras.Model, unit: float) -> keras.Model:
    """Prices in, price out; the network sees daily changes, in units of their recent size."""
    prices = keras.Input((WINDOW, 1))
    changes = prices[:, 1:] - prices[:, :-1]
    size = ops.mean(ops.abs(changes), axis=1) + 1e-3 * unit
    head = network.get_layer("head")
    head.kernel.assign(ops.zeros_like(head.kernel))  # start from "no change"
    return zoo.models.Network(prices, prices[:, -1] + size * network(changes / size[:, None]))


def main(run: common.Run) -> None:
    train, test = load(run.args)
    x, y = zoo.windows(np.concatenate([train, test]), WINDOW)
    x, x_test, y = x[: -len(test)], x[-len(test) :], y[: -len(test)]
    guesses = {"naive": zoo.models.naive((WINDOW, 1)).predict_on_batch(x_test)}

    # The classic: price levels, scaled to [0, 1] by the training rows.
    low, span = train.min(), np.ptp(train) or 1.0
    classic = run.train(
        "classic",
        lambda: zoo.models.stacked_lstm((WINDOW, 1)),
        (x - low) / span,
        (y - low) / span,
        epochs=100,
        batch_size=32,
    )
    guesses["classic"] = classic.predict_on_batch((x_test - low) / span) * span + low

    # Better: predict the change, and let the last fifth of the training days choose the model.
    unit, cut = float(train.diff().abs().mean()) or 1.0, len(x) * 4 // 5

    def fit(label: str, builder: Callable[..., keras.Model], **options: Any) -> keras.Model:
        return run.train(
            label,
            lambda: on_changes(builder((WINDOW - 1, 1), **options), unit),
            x[:cut],
            y[:cut],
            validation_data=(x[cut:], y[cut:]),
            callbacks=(keras.callbacks.EarlyStopping(patience=5, restore_best_weights=True),),
            epochs=30,
            batch_size=64,
            rate=3e-4,
        )

    guesses["dense"] = fit("dense", zoo.models.dense, units=16).predict_on_batch(x_test)
    candidates = {
        "gru": fit("gru", zoo.models.gru, units=16),
        "lstm": fit("lstm", zoo.models.stacked_lstm, units=16, num_layers=2),
    }
    best = candidates[min(candidates, key=lambda name: min(run.curves[name]["val_loss"]))]
    guesses["best"] = best.predict_on_batch(x_test)

    axes, errors = run.plot("prediction"), {}
    axes.plot(test, "k.-", linewidth=2, label="real")
    for name, guess in guesses.items():
        errors[name] = (guess[:, 0] - test.to_numpy()) ** 2
        run.score(name, rmse=np.sqrt(errors[name].mean()))
        axes.plot(test.index, guess[:, 0], "--" if name in ("dense", "best") else "-", label=name)
    axes.set(
        title="One day ahead: a good-looking curve may only lag",
        ylabel=run.args.target.replace("$", r"\$"),
    )
    axes.tick_params("x", rotation=30)
    axes.legend()

    gain = errors["naive"] - errors["best"]
    clear = gain.mean() > 2 * gain.std() / np.sqrt(len(gain)) and len(gain) > 1
    rmse = {name: f"{np.sqrt(errors[name].mean()):.4g}" for name in ("best", "naive")}
    verdict = "beats" if clear else "does not beat"
    luck = ", a gap that chance explains" if gain.mean() > 0 and not clear else ""
    run.finish(
        best,
        f"The best network {verdict} yesterday's price ({run.args.target}): "
        f"RMSE {rmse['best']} against {rmse['naive']}{luck}.",
    )


if __name__ == "__main__":
    common.launch(
        main,
        __doc__,
        train={"metavar": "FILE", "help": "a table of prices; default: Google, 2004 to 2008"},
        test={"metavar": "FILE", "help": f"later prices; default: the last {TEST_DAYS} rows"},
        target={"default": "Open", "metavar": "COLUMN"},
        date_order={"choices": ["dmy", "mdy", "ymd"]},
        decimal={"choices": [".", ","]},
    )
