"""Small dense networks on the slow cosines that sum up each channel: its level, slope and bends.

They never see a single step's noise, so they cannot learn overlapping windows by heart, as larger
networks do. They need many rows, and use those that the ridges leave out. There is one for each
fold; all train at once, as one model, and are kept as arrays.
"""

from collections.abc import Iterator

import keras
import numpy as np
import tensorflow as tf

from zoo import models
from zoo._types import Array, Arrays, Nested, Tensor, Tensors
from zoo.training import buckets
from zoo.training.buckets import Ragged
from zoo.training.driver import Driver

from ..ensemble import apply
from ..folds import Folds
from ..targets import Targets
from .reader import SeriesReader

NAME = "trends"
_LAYERS = 3
_LEARNED = [f"{NAME}_{part}_{layer}" for layer in range(_LAYERS) for part in ("kernel", "bias")]
_UNITS = 32
_BATCH = 128
_PASSES = 10
_MOST_STEPS = 1000
_RATE = 1e-2
_WEIGHT_DECAY = 0.05


class Trends:
    def __init__(self, arrays: Arrays) -> None:
        self.arrays = {name: arrays[name] for name in _LEARNED}
        self.models: dict[str, keras.Model] = {}

    @staticmethod
    def are_in(arrays: Arrays) -> bool:
        return _LEARNED[0] in arrays

    def scores(self, read: Tensors) -> Tensors:
        folds = len(self.arrays[_LEARNED[0]])
        each = [self.fold_scores(read["cosines"], fold) for fold in range(folds)]
        return {NAME: tf.add_n(each) / folds}

    def fold_scores(self, x: Tensor, fold: int) -> Tensor:
        for layer in range(_LAYERS):
            x = tf.matmul(x, self.arrays[f"{NAME}_kernel_{layer}"][fold])
            x += self.arrays[f"{NAME}_bias_{layer}"][fold]
            if layer < _LAYERS - 1:
                x = tf.nn.silu(x)
        return x


def fit_trends(
    reader: SeriesReader, raw: Ragged, targets: Targets, folds: Folds, rng: np.random.Generator
) -> tuple[Trends, Arrays]:
    """Fit, and give the judged rows' scores from the networks that left them out."""
    x = apply(reader, lambda read: read["cosines"], raw, np.arange(len(raw)))
    y = targets.columns
    driver = Driver(int(rng.integers(2**31)), verbose=False)  # quick, so the task's is not needed

    def batches() -> Iterator[Nested]:
        draws = driver.rng()
        while True:
            rows = np.stack([draws.choice(fold.training, _BATCH) for fold in folds.folds], 1)
            yield x[rows], y[rows]

    with driver.building():
        model = _side_by_side(len(folds.folds), x.shape[1], y.shape[1])
    steps = min(_PASSES * len(raw) / _BATCH, _MOST_STEPS)
    data = buckets.dataset(batches, free_length=0)
    driver.train(NAME, model, "mse", data, steps=steps, rate=_RATE, weight_decay=_WEIGHT_DECAY)
    trends = Trends(dict(zip(_LEARNED, model.get_weights(), strict=True)))
    parts: list[Array] = [trends.fold_scores(x[f.held], i) for i, f in enumerate(folds.folds)]
    return trends, {NAME: np.concatenate(parts)}


def _side_by_side(count: int, features: int, outputs: int) -> keras.Model:
    """From (batch, count, features) to (batch, count, outputs), with no weights shared."""
    x = inputs = keras.Input((count, features))
    for layer in range(_LAYERS):
        is_head = layer == _LAYERS - 1
        x = keras.layers.EinsumDense(
            "bni,nio->bno",
            (count, outputs if is_head else _UNITS),
            activation=None if is_head else "silu",
            bias_axes="no",
            kernel_initializer=keras.initializers.RandomNormal(stddev=x.shape[-1] ** -0.5),
        )(x)
    return models.Network(inputs, x)
