"""Fill gaps in hourly pollution and weather, from both sides and from the other columns."""

from collections.abc import Iterator
from typing import Any

import common
import keras
import numpy as np
import pandas as pd
from keras import ops

import zoo
from zoo.training.buckets import dataset

COLUMNS, WINDOW, LONGEST_GAP = ["pm2.5", "DEWP", "TEMP", "PRES", "Iws"], 96, 24


def hide(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Windows with a block of 1 to 24 hours blanked in each column, clear of the ends."""
    shape = (len(x), 1, x.shape[2])
    lengths = rng.integers(1, LONGEST_GAP + 1, shape)
    hours = np.arange(WINDOW)[:, None] - rng.integers(6, WINDOW - 6 - lengths)
    return np.where((hours >= 0) & (hours < lengths), np.nan, x)


def filler(mean: np.ndarray, spread: np.ndarray, recurrent: bool) -> keras.Model:
    """Takes raw values with NaN. It learns a correction to a straight line across each gap."""
    raw = keras.Input((None, len(mean)))
    lines, gaps = zoo.layers.Interpolation()(raw)
    scaled = (lines - mean) / spread
    changes = scaled - ops.concatenate([scaled[:, :1], scaled[:, :-1]], axis=1)
    x = ops.concatenate([scaled, 4 * changes, gaps], axis=-1)
    if recurrent:
        options = {"cell": "gru", "units": 64, "num_layers": 2, "return_sequences": True}
        correction = zoo.models.bidirectional(x.shape[1:], len(mean), **options)(x)
    else:  # one dense network on the two days around each hour
        x = keras.layers.Conv1D(64, 2 * LONGEST_GAP + 1, padding="same", activation="relu")(x)
        correction = keras.layers.Dense(len(mean))(keras.layers.Dense(64, "relu")(x))
    return zoo.models.Network(raw, lines + gaps * correction * spread / 2)


def main(run: common.Run) -> None:
    table = zoo.datasets.beijing_pm25()[COLUMNS].astype("float32")
    past, later, test = table[:"2013-06"], table["2013-07":"2013"], table["2014":]
    mean, spread = past.mean().to_numpy("float32"), past.std().to_numpy("float32")

    def windows(part: pd.DataFrame, stride: int) -> np.ndarray:
        view = np.lib.stride_tricks.sliding_window_view(part.to_numpy(), WINDOW, axis=0)
        return view[::stride].transpose(0, 2, 1)

    def drawn() -> Iterator[tuple]:
        rng, every = np.random.default_rng(run.args.seed), windows(past, 1)
        while True:
            truth = every[rng.integers(len(every), size=32)]
            yield hide(truth, rng), truth

    def loss(truth: Any, filled: Any) -> Any:
        return ops.abs(ops.where(ops.isnan(truth), filled, truth) - filled) / spread

    watched, truth = windows(later, 24), windows(test, 6)
    models = {
        name: run.train(
            name,
            lambda name=name: filler(mean, spread, recurrent=name == "best"),  # type: ignore[misc]
            dataset(drawn, 2),
            validation_data=(hide(watched, np.random.default_rng(0)), watched),
            loss=loss,
            epochs=10,
            steps_per_epoch=5 if run.args.quick else 200,
            rate=6e-3,
            cycle=True,
            decay=0.1,
        )
        for name in ("dense", "best")
    }

    shown = hide(truth, np.random.default_rng(1))
    lines = pd.DataFrame(shown.transpose(1, 0, 2).reshape(WINDOW, -1))
    simple = {"naive": lines.ffill().bfill(), "linear": lines.interpolate(limit_direction="both")}
    filled = {
        n: f.to_numpy().reshape(WINDOW, -1, len(COLUMNS)).swapaxes(0, 1) for n, f in simple.items()
    }
    filled |= {name: model.predict(shown, verbose=0) for name, model in models.items()}
    scored, errors = np.isnan(shown) & ~np.isnan(truth) & ~np.isnan(filled["linear"]), {}
    for name, values in filled.items():
        each = np.mean(np.abs(values - truth), axis=(0, 1), where=scored)
        errors[name] = np.mean(each / spread)
        run.score(name, scaled_mae=errors[name], **dict(zip(COLUMNS, each, strict=True)))

    row = scored.sum(1).min(1).argmax()
    for column, axes in enumerate(run.plot("gaps", len(COLUMNS), size=(9, 10))):
        axes.plot(truth[row, :, column], "k", label="truth")
        for name in ("linear", "best"):
            axes.plot(np.where(scored, filled[name], np.nan)[row, :, column], ".", label=name)
        axes.set(ylabel=COLUMNS[column])
    axes.legend()
    verb = "beats" if errors["best"] < errors["linear"] else "does not beat"
    run.finish(
        models["best"],
        f"On hidden blocks of 2014 the network {verb} linear interpolation: a mean absolute error "
        f"of {errors['best']:.3f} standard deviations against {errors['linear']:.3f}.",
    )


if __name__ == "__main__":
    common.launch(main, __doc__)
