"""Forecast monthly airline passengers one step ahead, then free-running for 44 months."""

import functools
from collections.abc import Callable
from pathlib import Path

import common
import keras
import numpy as np
from keras import ops

import zoo

DATA = Path(__file__).parent.parent / "data" / "air_passengers.csv"
TRAIN, YEAR, WINDOW = 100, 12, 24
POWERS = (0.1, 0.5, 1.0)  # scales for the values, from nearly the logarithm to none
NOISE = 2.0  # on the inputs, in standard deviations: it teaches distrust of its own output


def on_yearly_changes(builder: Callable, history: np.ndarray, power: float) -> keras.Model:
    """Passengers in and out. The network sees each month's change on a year before."""
    unit = float(np.std(history[YEAR:] ** power - history[:-YEAR] ** power))
    passengers, network = keras.Input((WINDOW, 1)), builder((WINDOW - YEAR, 1), units=16)
    level = ops.power(passengers, power)
    changes = keras.layers.GaussianNoise(1.0)((level[:, YEAR:] - level[:, :-YEAR]) / unit / NOISE)
    guess = ops.power(level[:, -YEAR] + unit * network(changes), 1 / power)
    return zoo.models.Network(passengers, guess)


def free_run(model: keras.Model, history: np.ndarray, months: int) -> np.ndarray:
    line, window = list(history), model.input_shape[1]
    for _ in range(months):
        line.append(model.predict_on_batch(np.reshape(line[-window:], (1, window, 1)))[0, 0])
    return np.array(line[len(history) :])


def rmse(guess: np.ndarray, real: np.ndarray) -> float:
    return float(np.sqrt(np.mean((guess - real) ** 2)))


def main(run: common.Run) -> None:
    table = zoo.read_table(DATA)
    months, values = table["month"], table["passengers"].to_numpy("float32")
    train, test = values[:TRAIN], values[TRAIN:]

    # The classic: levels scaled to [0, 1], and a window shorter than the year.
    low, span = float(train.min()), float(np.ptp(train))
    build = functools.partial(zoo.models.simple_rnn, (10, 1), units=64)
    x, y = zoo.windows((train - low) / span, 10)
    network = run.train("classic", build, x, y, epochs=200, batch_size=4)
    inputs = keras.Input((10, 1))
    classic = zoo.models.Network(inputs, network((inputs - low) / span) * span + low)

    # Better: yearly changes. The same trial, run inside the training months, picks their scale.
    def fit(label: str, builder: Callable, history: np.ndarray, power: float) -> keras.Model:
        build = functools.partial(on_yearly_changes, builder, history, power)
        x, y = zoo.windows(history, WINDOW)
        return run.train(
            label, build, x, y, loss="mape", epochs=60, batch_size=16, rate=1e-2, cycle=True
        )

    def validate(power: float) -> float:
        early, late = train[: -len(test)], train[-len(test) :]
        model = fit(f"validation, power {power}", zoo.models.gru, early, power)
        return rmse(free_run(model, early, len(late)), late)

    power = min(POWERS, key=validate)
    last_year = keras.Input((YEAR, 1))
    models = {
        "naive": zoo.models.naive((1, 1)),
        "seasonal_naive": zoo.models.Network(last_year, last_year[:, 0]),
        "dense": fit("dense", zoo.models.dense, train, power),
        "classic": classic,
        "best": fit("best", zoo.models.gru, train, power),
    }

    free, (above, below) = {}, run.plot("forecasts", 2, size=(10, 7))
    for axes, title in ((above, "One step ahead"), (below, "Free-running")):
        axes.plot(months, values, "k", label="real")
        axes.set(title=title, ylabel="thousands of passengers")
    for name, model in models.items():
        one_step = model.predict_on_batch(
            zoo.windows(values, model.input_shape[1])[0][-len(test) :]
        )
        running = free_run(model, train, len(test))
        free[name] = rmse(running, test)
        run.score(name, rmse_1=rmse(one_step[:, 0], test), rmse_free=free[name])
        above.plot(months[TRAIN:], one_step, linewidth=1, label=name)
        below.plot(months[TRAIN:], running, linewidth=1)
    above.legend()
    verb = "beats" if free["best"] < free["seasonal_naive"] else "does not beat"
    run.finish(
        models["best"],
        f"Free-running, the network {verb} repeating last year: RMSE {free['best']:.1f} against "
        f"{free['seasonal_naive']:.1f}; dense scores {free['dense']:.1f}.",
    )


if __name__ == "__main__":
    common.launch(main, __doc__)
