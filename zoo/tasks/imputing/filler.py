"""A fitted network with its scales: from raw series to filled values and their intervals."""

import dataclasses

import keras
import numpy as np
import pandas as pd
import tensorflow as tf

from zoo._types import Array, Arrays, Config, Tensor, Tensors
from zoo.serving.servable import Servable

from .guessing import guess
from .hiding import Gaps

_LEAST_SPREAD = 1e-6  # of a column's size; a constant one is filled with its constant
_TOLERANCE = 1e-3


def moments(values: Array) -> Arrays:
    center = np.nanmean(values, axis=0)
    least = _LEAST_SPREAD * np.where(center == 0, 1, np.abs(center))
    spread = np.nanstd(values, axis=0)
    return {"center": center, "spread": np.where(spread > 0, spread, least)}


def standardised(
    series: list[Array], numbers: Arrays, own_scales: bool
) -> tuple[list[Array], Array, Array]:
    """The series, and the center and the spread of every step of them laid end to end.

    With `own_scales` each series has its own, in the columns where it has values.
    """
    lengths = [len(values) for values in series]
    values = np.concatenate(series)
    center, spread = (np.broadcast_to(numbers[n], values.shape) for n in ("center", "spread"))
    if own_scales:
        groups = pd.DataFrame(values).groupby(np.repeat(np.arange(len(series)), lengths))
        own_center, own_spread = groups.transform("mean"), groups.transform("std", ddof=0)
        least = np.maximum(own_spread, _LEAST_SPREAD * spread)
        spread = np.where(own_center.isna(), spread, least)
        center = np.where(own_center.isna(), center, own_center)
    return np.split((values - center) / spread, np.cumsum(lengths)[:-1]), center, spread


@dataclasses.dataclass
class Filler:
    model: keras.Model
    gaps: Gaps
    numbers: Arrays  # each column's center, spread, used, signed and scores; the trial's bounds
    own_scales: bool

    def fill(self, series: list[Array]) -> tuple[Array, Array]:
        """A value for each gap of the series laid end to end, and the intervals' ends as
        (levels, 2, steps, columns). A column that was never negative stays so."""
        scaled, center, spread = standardised(series, self.numbers, self.own_scales)
        guesses = guess(self.model, scaled, self.gaps)
        middle = np.where(self.numbers["used"], guesses.filled, guesses.lines)
        ends = middle + self.numbers["bounds"][:, :, None] * guesses.scales
        has_negatives = self.numbers["signed"] | (np.concatenate(series) < 0).any(axis=0)
        floor = np.where(has_negatives, -np.inf, 0)
        return np.maximum(center + spread * middle, floor), np.maximum(
            center + spread * ends, floor
        )

    def servable(self, card: Config, codes: Array) -> Servable:
        """`x` is (batch, steps, columns) with NaN or `codes`. `filled` comes out, and the widest
        interval as `lower` and `upper`; all three keep the known values."""
        columns = len(self.numbers["center"])

        codes = codes.astype("float32")

        def function(x: Tensor) -> Tensors:
            for code in codes:
                x = tf.where(tf.equal(x, code), np.float32("nan"), x)
            return self._in_graph(x)

        def example(rng: np.random.Generator, batch: int, steps: int) -> list[Array]:
            sizes = np.abs(rng.normal(size=(batch, steps, columns)))
            x = self.numbers["center"] + self.numbers["spread"] * sizes
            return [np.where(rng.random(x.shape) < 0.3, np.nan, x).astype("float32")]

        def reference(x: Array) -> Arrays:
            x = np.where(np.isin(x, codes), np.nan, x)
            filled, ends = self.fill(list(x.astype(float)))
            parts = {"filled": filled, "lower": ends[-1, 0], "upper": ends[-1, 1]}
            return {n: np.where(np.isnan(x), part.reshape(x.shape), x) for n, part in parts.items()}

        inputs = [tf.TensorSpec((None, None, columns), tf.float32, "x")]
        return Servable(function, inputs, example, reference, [self.model], card, _TOLERANCE)

    def _in_graph(self, x: Tensor) -> Tensors:
        numbers = {name: part.astype("float32") for name, part in self.numbers.items()}
        is_gap = tf.math.is_nan(x)
        center, spread = numbers["center"], numbers["spread"]
        if self.own_scales:
            count = tf.reduce_sum(1 - tf.cast(is_gap, x.dtype), 1, keepdims=True)

            def mean(values: Tensor) -> Tensor:
                sums = tf.reduce_sum(tf.where(is_gap, 0.0, values), 1, keepdims=True)
                return sums / tf.maximum(count, 1)

            center = center + mean(x - center)
            own_spread = tf.maximum(tf.sqrt(mean((x - center) ** 2)), _LEAST_SPREAD * spread)
            spread = tf.where(count > 0, own_spread, spread)
        lines, filled, log_scale = tf.split(self.model((x - center) / spread), 3, axis=-1)
        middle = lines + numbers["used"] * (filled - lines)
        lowest = tf.reduce_min(tf.where(is_gap, 0.0, x), 1, keepdims=True) - numbers["signed"]
        outputs = {}
        ends = {"filled": 0, "lower": numbers["bounds"][-1, 0], "upper": numbers["bounds"][-1, 1]}
        for name, end in ends.items():
            value = center + spread * (middle + end * tf.exp(log_scale))
            outputs[name] = tf.where(is_gap, tf.where(lowest < 0, value, tf.nn.relu(value)), x)
        return outputs
