"""Forecast monthly airline passengers one step ahead, then free-running for 44 months."""

import functools
from collections.abc import Callable

import common
import keras
import numpy as np
from keras import ops

import zoo
from zoo._types import Array
from zoo.evaluation.verdicts import compare

TRAINING_MONTHS = 100
YEAR = 12
WINDOW = 2 * YEAR
CLASSIC_WINDOW = 10
POWERS = (0.1, 0.5, 1.0)  # scales for the values, from nearly the logarithm to none
NOISE = 2.0  # on the inputs, in standard deviations: it teaches distrust of its own output

Builder = Callable[..., keras.Model]


def on_yearly_changes(builder: Builder, history: Array, power: float) -> keras.Model:
    """Passengers in and out. The network sees each month's change on a year before."""
    unit = float(np.std(history[YEAR:] ** power - history[:-YEAR] ** power))
    network = builder((WINDOW - YEAR, 1), units=16)
    passengers = keras.Input((WINDOW, 1))
    level = ops.power(passengers, power)
    changes = (level[:, YEAR:] - level[:, :-YEAR]) / unit
    noisy_changes = keras.layers.GaussianNoise(1.0)(changes / NOISE)
    guess = ops.power(level[:, -YEAR] + unit * network(noisy_changes), 1 / power)
    return zoo.models.Network(passengers, guess)


def free_run(model: keras.Model, history: Array, months: int) -> Array:
    """The months after `history`, each forecast from the model's own earlier ones."""
    window = model.input_shape[1]
    line = list(history)
    for _ in range(months):
        line.append(model.predict_on_batch(np.reshape(line[-window:], (1, window, 1)))[0, 0])
    return np.array(line[len(history) :])


def train_classic(run: common.Run, train: Array) -> keras.Model:
    """Levels scaled to [0, 1], and a window shorter than the year."""
    low, span = float(train.min()), float(np.ptp(train))
    build = functools.partial(zoo.models.simple_rnn, (CLASSIC_WINDOW, 1), units=64)
    x, y = zoo.windows((train - low) / span, CLASSIC_WINDOW)
    network = run.train("classic", build, x, y, epochs=200, batch_size=4)
    passengers = keras.Input((CLASSIC_WINDOW, 1))
    return zoo.models.Network(passengers, network((passengers - low) / span) * span + low)


def main(run: common.Run) -> None:
    table = zoo.read_table(zoo.datasets.sample("air_passengers"))
    months = table["month"]
    values = table["passengers"].to_numpy("float32")
    train, test = np.split(values, [TRAINING_MONTHS])
    classic = train_classic(run, train)

    # Better: yearly changes. The same trial, run inside the training months, picks their scale.
    def fit(label: str, builder: Builder, history: Array, power: float) -> keras.Model:
        build = functools.partial(on_yearly_changes, builder, history, power)
        x, y = zoo.windows(history, WINDOW)
        return run.train(
            label, build, x, y, loss="mape", epochs=60, batch_size=16, rate=1e-2, cycle=True
        )

    def validation_error(power: float) -> float:
        early, late = np.split(train, [len(train) - len(test)])
        model = fit(f"validation, power {power}", zoo.models.gru, early, power)
        return float(np.mean((free_run(model, early, len(late)) - late) ** 2))

    power = min(POWERS[-1:] if run.args.quick else POWERS, key=validation_error)
    last_year = keras.Input((YEAR, 1))
    models = {
        "naive": zoo.models.naive((1, 1)),
        "seasonal_naive": zoo.models.Network(last_year, last_year[:, 0]),
        "dense": fit("dense", zoo.models.dense, train, power),
        "classic": classic,
        "best": fit("best", zoo.models.gru, train, power),
    }

    above, below = run.plot("forecasts", 2, size=(10, 7))
    for axes, title in ((above, "One step ahead"), (below, "Free-running")):
        axes.plot(months, values, "k", label="real")
        axes.set(title=title, ylabel="thousands of passengers")
    one_step_errors, free_errors = {}, {}
    for name, model in models.items():
        windows, _ = zoo.windows(values, model.input_shape[1])
        one_step = model.predict_on_batch(windows[-len(test) :])[:, 0]
        free = free_run(model, train, len(test))
        one_step_errors[name] = (one_step - test) ** 2
        free_errors[name] = (free - test) ** 2
        run.score(name, rmse_1=rmse(one_step_errors[name]), rmse_free=rmse(free_errors[name]))
        above.plot(months[TRAINING_MONTHS:], one_step, linewidth=1, label=name)
        below.plot(months[TRAINING_MONTHS:], free, linewidth=1)
    above.legend()

    # A free run's errors carry over from month to month, so it is worth one case a year.
    years = len(test) / YEAR
    run.finish(
        models["best"],
        f"One step ahead, {verdict(one_step_errors, len(test))}\n"
        f"Free-running, on the evidence of {years:.1f} years, {verdict(free_errors, years)}",
    )


def rmse(squared_errors: Array) -> float:
    return float(np.sqrt(squared_errors.mean()))


def verdict(errors: dict[str, Array], cases: float) -> str:
    verb = compare(errors["best"], errors["seasonal_naive"], cases).verb
    return (
        f"the network {verb} repeating last year: RMSE {rmse(errors['best']):.1f} against "
        f"{rmse(errors['seasonal_naive']):.1f}; dense scores {rmse(errors['dense']):.1f}."
    )


if __name__ == "__main__":
    common.launch(main, __doc__)
