"""Predict the next days' share prices. Does the classic stacked LSTM beat yesterday's price?"""

import argparse
from collections.abc import Callable

import common
import keras
import numpy as np
import pandas as pd
from keras import ops
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.lib.stride_tricks import sliding_window_view

import zoo
from zoo._types import Array
from zoo.evaluation.verdicts import compare
from zoo.series.frequency import infer_calendar
from zoo.series.panel import Panel

WINDOW = 60
TEST_DAYS = 20
FEWEST_WINDOWS = 20
USUAL_HORIZON = 5
LEVELS = (80, 95)
LEAST_SIZE = 1e-3  # of the usual daily change: a window of constant prices is not divided by 0
WORTHWHILE_GAIN = 0.05  # in validation error; choosing an epoch gains a little by luck alone

Model = Callable[[Array], Array]  # from (windows, WINDOW, columns) to (windows, 1) next prices


def dated(table: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """The days that have a price, in order. The price is the first of `columns`."""
    panel = Panel.from_table(table, target=columns, id=())
    dates = panel.schema.calendar.times(panel.starts[0] + np.arange(len(panel.y)))
    return pd.DataFrame(panel.y, dates, columns).dropna(subset=columns[0])


def load(args: argparse.Namespace) -> tuple[pd.DataFrame, int]:
    """All the days, and how many of the last ones are the test."""
    columns = [args.target, *args.features]
    if len(set(columns)) < len(columns):
        raise ValueError("--features repeats a column, or the target. Name each once.")

    def read(path: str) -> pd.DataFrame:
        table = zoo.read_table(path, date_order=args.date_order, decimal=args.decimal)
        try:
            return dated(table, columns)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None

    if args.test and not args.train:
        raise ValueError("--test needs --train, the prices that come before it.")
    train = read(args.train) if args.train else dated(zoo.datasets.google_prices(), columns)
    if args.test:
        test = read(args.test)
    else:
        train, test = train.iloc[:-TEST_DAYS], train.iloc[-TEST_DAYS:]
    train = train.ffill().dropna()  # a missing feature keeps its last value
    if len(train) < WINDOW + FEWEST_WINDOWS:
        raise ValueError(
            f"There are {len(train)} prices to train on, and a window of {WINDOW} needs at least "
            f"{WINDOW + FEWEST_WINDOWS}. Supply a longer history."
        )
    has_dates = all(isinstance(part.index, pd.DatetimeIndex) for part in (train, test))
    if has_dates and test.index[0] <= train.index[-1]:
        raise ValueError(
            "The test prices must all come after the training prices. Check the files."
        )
    return pd.concat([train, test], ignore_index=not has_dates).ffill(), len(test)


def on_changes(network: keras.Model, least_sizes: Array) -> keras.Model:
    """Prices in, price out; the network sees daily changes, in units of their recent size."""
    window = keras.Input((WINDOW, len(least_sizes)))
    changes = window[:, 1:] - window[:, :-1]
    sizes = ops.mean(ops.abs(changes), axis=1) + least_sizes
    head = network.get_layer("head")
    head.kernel.assign(ops.zeros_like(head.kernel))  # start from "no change"
    change = sizes[:, :1] * network(changes / sizes[:, None])
    return zoo.models.Network(window, window[:, -1, :1] + change)


def days_ahead(model: Model, windows: Array, horizon: int) -> Array:
    """(windows, horizon): each day's guess is fed back, and the features stay as they were."""
    guesses = []
    for _ in range(horizon):
        guesses.append(model(windows)[:, 0])
        next_day = windows[:, -1:].copy()
        next_day[:, 0, 0] = guesses[-1]
        windows = np.concatenate([windows[:, 1:], next_day], axis=1)
    return np.column_stack(guesses)


def margins(misses: Array, level: int) -> Array:
    """For each day ahead, the size that `level` percent of the misses stay within."""
    return np.maximum.accumulate(np.nanpercentile(misses, level, axis=0, method="higher"))


def next_dates(index: pd.Index, horizon: int) -> pd.Index:
    calendar = infer_calendar(index)
    return calendar.times(calendar.positions(index[-1:]) + np.arange(1, horizon + 1))


def plot_losses(run: common.Run, classic_naive: float, held_out_naive: float) -> None:
    """Each loss beside that of yesterday's price, which shows what there was to learn."""
    curves, run.curves = run.curves, {}  # in place of the usual plot
    left, right = run.plot("loss", 1, 2, (12, 4.5))

    losses = curves.pop("classic")["loss"]
    left.semilogy(range(1, len(losses) + 1), losses, ".-", markersize=3, label="classic")
    left.axhline(classic_naive, color="k", linestyle="--", label="yesterday's price")
    title = "The classic learns to follow the price"
    if losses[-1] > classic_naive:
        title += ",\nbut less closely than yesterday's price does"
    left.set(title=title, ylabel="squared error on the training days, scaled")

    gains = []
    for name, history in curves.items():
        shares = np.array([held_out_naive, *history["val_loss"]]) / held_out_naive
        kept = 1 + shares[1:].argmin()
        (line,) = right.plot(shares, ".-", markersize=3, label=name)
        right.plot(kept, shares[kept], "o", color=line.get_color())
        gains.append(1 - shares[kept])
    right.axhline(1, color="k", linestyle="--", label="yesterday's price")
    outcome = f"and find little to learn in the daily changes ({max(*gains, 0):.1%} at best)"
    if max(gains) >= WORTHWHILE_GAIN:
        outcome = f"and cut its error by up to {max(gains):.0%}"
    right.set(
        title=f"The others start from yesterday's price,\n{outcome}",
        ylabel="squared error on the validation days",
    )
    right.yaxis.set_major_formatter(PercentFormatter(1))
    for axes, label in ((left, "epoch"), (right, "epoch (a dot marks the one that is kept)")):
        axes.set(xlabel=label)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.legend()


def plot_prices(
    run: common.Run, real: pd.Series, guesses: dict[str, Array], outlook: pd.DataFrame
) -> None:
    tested, ahead = run.plot("prediction"), run.plot("next_days")
    for axes in (tested, ahead):
        axes.plot(real, "k.-", linewidth=2, label="real")
    for name, guess in guesses.items():
        tested.plot(real.index, guess, "--" if name in ("dense", "best") else "-", label=name)
    tested.set(title="One day ahead: a good-looking curve may only lag")

    fan = pd.concat([pd.DataFrame(real.iloc[-1], real.index[-1:], outlook.columns), outlook])
    ahead.plot(fan["forecast"], ".-", label="best")
    for level, alpha in zip(LEVELS, (0.3, 0.15), strict=True):
        lower, upper = fan[f"lower_{level}"], fan[f"upper_{level}"]
        ahead.fill_between(fan.index, lower, upper, color="C0", alpha=alpha, label=f"{level}%")
    ahead.set(title="The next days")
    for axes in (tested, ahead):
        axes.set_ylabel(run.args.target, parse_math=False)
        axes.tick_params("x", rotation=30)
        axes.legend()


def main(run: common.Run) -> None:
    table, test_days = load(run.args)
    train, test = table.iloc[:-test_days], table.iloc[-test_days:, 0]
    prices = table.iloc[:, 0].to_numpy()

    # Window i is followed by price y[i]. The last window is followed by tomorrow.
    x = sliding_window_view(table.to_numpy("float32"), WINDOW, axis=0).swapaxes(1, 2)
    y = x[1:, -1, :1]
    first_test = len(y) - test_days
    first_held_out = first_test * 4 // 5
    longest = (len(y) - first_held_out) // 2  # half of the held-out days must see that far
    horizon = min(USUAL_HORIZON, longest) if run.args.horizon is None else run.args.horizon
    if not 1 <= horizon <= longest:
        raise ValueError(
            f"Expected a --horizon from 1 to {longest}, which is as far as these prices can check "
            f"an interval; received {horizon}."
        )

    # The classic: price levels, scaled to [0, 1] by the training days.
    low = float(prices[:-test_days].min())
    span = float(np.ptp(prices[:-test_days])) or 1.0
    classic = run.train(
        "classic",
        lambda: zoo.models.stacked_lstm((WINDOW, 1)),
        (x[:first_test, :, :1] - low) / span,
        (y[:first_test] - low) / span,
        epochs=100,
        batch_size=32,
    )

    # Better: predict the change, and let the last fifth of the training days choose the model.
    least_sizes = LEAST_SIZE * train.diff().abs().mean().replace(0, 1).to_numpy("float32")
    held_out = slice(first_held_out, first_test)

    def fit(label: str, builder: Callable[..., keras.Model], **options: int) -> keras.Model:
        return run.train(
            label,
            lambda: on_changes(builder((WINDOW - 1, table.shape[1]), **options), least_sizes),
            x[:first_held_out],
            y[:first_held_out],
            validation_data=(x[held_out], y[held_out]),
            callbacks=(keras.callbacks.EarlyStopping(patience=5, restore_best_weights=True),),
            epochs=30,
            batch_size=64,
            rate=3e-4,
        )

    dense = fit("dense", zoo.models.dense, units=16)
    candidates = {
        "gru": fit("gru", zoo.models.gru, units=16),
        "lstm": fit("lstm", zoo.models.stacked_lstm, units=16, num_layers=2),
    }
    best = candidates[min(candidates, key=lambda name: min(run.curves[name]["val_loss"]))]

    # Forecast from every day that no network was trained on.
    models: dict[str, Model] = {
        "naive": lambda days: days[:, -1, :1],
        "classic": lambda days: classic.predict_on_batch((days[..., :1] - low) / span) * span + low,
        "dense": dense.predict_on_batch,
        "best": best.predict_on_batch,
    }
    origins = x[first_held_out:]
    later = np.append(prices[WINDOW + first_held_out :], np.full(horizon, np.nan))
    real = sliding_window_view(later, horizon)
    guesses = {name: days_ahead(model, origins, horizon) for name, model in models.items()}
    tested = slice(-test_days - 1, -1)
    errors = {name: (guess - real)[tested] ** 2 for name, guess in guesses.items()}
    rmse = {name: np.sqrt(squares[:, 0].mean()) for name, squares in errors.items()}
    for name, squares in errors.items():
        run.score(name, rmse=rmse[name])
        if 1 < horizon <= test_days:
            run.score(name, **{f"rmse_{horizon}": np.sqrt(np.nanmean(squares[:, -1]))})

    # Intervals: the network's misses, in units of the daily changes before each forecast.
    sizes = np.abs(np.diff(origins[..., 0])).mean(axis=1, keepdims=True) + least_sizes[0]
    misses = np.abs(guesses["best"] - real) / sizes
    outlook = pd.DataFrame({"forecast": guesses["best"][-1]}, next_dates(table.index, horizon))
    for level in LEVELS:
        margin = sizes[-1] * margins(misses, level)
        outlook[f"lower_{level}"] = outlook["forecast"] - margin
        outlook[f"upper_{level}"] = outlook["forecast"] + margin
        before_the_test = margins(misses[: tested.start, :1], level)
        run.score("best", **{f"coverage_{level}": np.mean(misses[tested, 0] <= before_the_test)})
    if prices.min() > 0:
        outlook = outlook.clip(lower=0)
    run.texts["next_days.csv"] = outlook.rename_axis("date").to_csv(lineterminator="\n")

    naive_squares = np.diff(prices)[WINDOW - 1 :] ** 2
    classic_naive = naive_squares[:first_test].mean() / span**2
    plot_losses(run, classic_naive, naive_squares[held_out].mean() or 1.0)
    plot_prices(run, test, {name: guess[tested, 0] for name, guess in guesses.items()}, outlook)

    verb = compare(errors["best"][:, 0], errors["naive"][:, 0]).verb
    run.finish(
        best,
        f"The next days' prices ({run.args.target}), with {LEVELS[0]}% and {LEVELS[1]}% intervals:"
        f"\n{outlook.to_string(float_format='{:.6g}'.format)}\n\n"
        f"The best network {verb} yesterday's price ({run.args.target}): "
        f"RMSE {rmse['best']:.4g} against {rmse['naive']:.4g}.",
    )


if __name__ == "__main__":
    common.launch(
        main,
        __doc__,
        train={"metavar": "FILE", "help": "a table of prices; default: Google, 2004 to 2008"},
        test={"metavar": "FILE", "help": f"later prices; default: the last {TEST_DAYS} rows"},
        target={"default": "Open", "metavar": "COLUMN"},
        horizon={"type": int, "metavar": "DAYS", "help": f"to predict; default: {USUAL_HORIZON}"},
        features={
            "nargs": "+",
            "default": [],
            "metavar": "COLUMN",
            "help": "more inputs, such as Volume; the classic reads only the price",
        },
        date_order={"choices": ["dmy", "mdy", "ymd"]},
        decimal={"choices": [".", ","]},
    )
