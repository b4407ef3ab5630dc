"""Teaching the network to restore values that were hidden from it."""

from collections.abc import Iterator

import keras
import numpy as np
import pandas as pd
from keras import ops

from zoo._types import Array, Tensor
from zoo.series.windows import take_steps
from zoo.training.buckets import dataset
from zoo.training.driver import Driver

from . import network
from .hiding import Gaps

_BATCH_STEPS = 2304  # 24 windows of the usual length
_FEWEST_WINDOWS = 6
_UPDATES_A_STEP = 0.1
_FEWEST_UPDATES = 120
_MOST_UPDATES = 2400
_RATE = 6e-3
_FINE_TUNING_RATE = 6e-4
_WEIGHT_DECAY = 0.1
_SCALE_WEIGHT = 0.1  # of the loss for the errors' size, which must not crowd out the values'
_LEAST_SIZE = 1e-3  # of a column's errors, in standard deviations
_LEAST_SCALE = 1e-3  # of that size: an exact fill must not earn an endless reward
_RIDGE = 0.02


def error_sizes(series: list[Array], gaps: Gaps) -> Array:
    """About how far a straight line misses each column, in a gap of middling length."""
    lag = max(gaps.longest // 4, 1)
    misses = [s[lag:-lag] - (s[: -2 * lag] + s[2 * lag :]) / 2 for s in series]
    sizes = pd.DataFrame(np.abs(np.concatenate(misses))).mean().fillna(1).to_numpy()
    return np.maximum(sizes, _LEAST_SIZE)


def column_mix(series: list[Array], gaps: Gaps) -> Array:
    """A matrix that predicts each column's changes from the other columns'."""
    lag = max(gaps.longest // 4, 1)
    changes = np.nan_to_num(np.concatenate([s[lag:] - s[:-lag] for s in series]))
    moments = changes.T @ changes
    precision = np.linalg.inv(moments + np.diag(_RIDGE * np.diag(moments) + _LEAST_SIZE))
    return np.eye(len(precision)) - precision / np.diag(precision)


def train(
    driver: Driver, model: keras.Model, series: list[Array], gaps: Gaps, budget: float, warm: bool
) -> None:
    values = np.concatenate(series).astype("float32")
    lengths = np.array([len(s) for s in series])
    firsts = lengths.cumsum() - lengths
    columns = values.shape[1]
    season = model.get_layer("seasons").season
    margin = network.SEASONS_AROUND * season
    sizes = np.array(model.get_layer("fill").sizes, "float32")
    windows = max(_BATCH_STEPS // gaps.window, _FEWEST_WINDOWS)
    middle = slice(margin, margin + gaps.window)
    known_rows = np.flatnonzero(np.isfinite(values).any(axis=1))

    def batches() -> Iterator[tuple[Array, Array]]:
        rng = driver.rng(1)
        while True:
            rows = rng.choice(known_rows, windows)
            owners = np.searchsorted(firsts, rows, "right") - 1
            starts = rows - firsts[owners] - gaps.window // 2
            starts = starts.clip(0, np.maximum(lengths[owners] - gaps.window, 0))
            steps = starts[:, None] + np.arange(-margin, gaps.window + margin)
            shown = take_steps(values, firsts[owners], lengths[owners], steps)
            hidden = gaps.lessons(rng, windows, columns)
            truth = np.where(hidden, shown[:, middle], np.float32("nan"))
            shown[:, middle][hidden] = np.nan
            yield shown, truth

    def loss(truth: Tensor, outputs: Tensor) -> Tensor:
        """The absolute error, and a Laplace likelihood that teaches only the errors' size."""
        _, filled, log_scale = ops.split(outputs, 3, axis=-1)
        hidden = ops.logical_not(ops.isnan(truth))
        error = ops.abs(ops.where(hidden, truth, 0) - filled)
        seen = ops.stop_gradient(error) + _LEAST_SCALE * sizes
        likelihood = log_scale - np.log(sizes) + seen * ops.exp(-log_scale)
        return ops.where(hidden, error / sizes + _SCALE_WEIGHT * likelihood, 0)

    with driver.building():
        student = network.on_middles(model, margin)
    driver.train(
        "imputer",
        student,
        loss,
        dataset(batches, free_length=0),
        steps=budget * np.clip(_UPDATES_A_STEP * len(values), _FEWEST_UPDATES, _MOST_UPDATES),
        rate=_FINE_TUNING_RATE if warm else _RATE,
        weight_decay=_WEIGHT_DECAY,
        source=[values],
    )
