"""Forecasts that learn nothing, with the intervals of a random walk."""

import math
from collections.abc import Callable

import numpy as np
import tensorflow as tf
from scipy.special import ndtri

from zoo._types import Tensor, Tensors

from ..moments import first_known, pad_left
from ..scaling import Window, scaled, weighted_mean
from .member import Member, Prediction

_FEWEST_RECENT = 8  # steps in a recent average
_FADING = 0.7  # the weight of a season, over that of the next


def naive(window: Window) -> Tensor:
    return first_known(tf.reverse(window.values, [1]), tf.reverse(window.seen, [1]))[:, None]


def seasonal_naive(window: Window) -> Tensor:
    layout, present = window.layout, window.seasons_back(window.seen)
    latest = first_known(window.seasons_back(window.values), present)
    latest = tf.where(tf.reduce_max(present, 1) > 0, latest, naive(window))
    return tf.gather(latest, np.arange(layout.horizon) % layout.season, axis=1)


def drift(window: Window) -> Tensor:
    changes, _ = window.changes(1)
    slope = tf.reduce_sum(changes, 1, keepdims=True) / tf.maximum(window.count - 1, 1)
    rise = slope * np.arange(1, window.layout.horizon + 1, dtype="float32")
    return naive(window) + window.spread * tf.cast(rise, window.spread.dtype)


def seasonal_drift(window: Window) -> Tensor:
    """The seasons so far, each carried forward at the usual rate of growth, and averaged."""
    layout = window.layout
    changes, _ = window.changes(layout.season)
    pairs = window.seen * pad_left(window.seen, layout.season)[:, : layout.width]
    growth = weighted_mean(changes, pairs)  # in a season
    ages = np.arange(layout.lags, dtype="float32")[:, None]
    present = window.seasons_back(window.seen) * _FADING**ages
    carried = window.seasons_back(window.z) + growth[..., None] * ages
    latest = weighted_mean(*(tf.transpose(x, (0, 2, 1)) for x in (carried, present)))[..., 0]
    seasons, phases = np.divmod(np.arange(layout.horizon), layout.season)
    return window.restored(tf.gather(latest, phases, axis=1) + growth * (seasons + 1))


def average(window: Window) -> Tensor:
    return window.restored(weighted_mean(window.z, window.seen))


def recent_average(window: Window) -> Tensor:
    """Over as many whole seasons as cover the horizon."""
    layout = window.layout
    steps = math.ceil(max(layout.horizon, _FEWEST_RECENT) / layout.season) * layout.season
    return window.restored(weighted_mean(window.z[:, -steps:], window.seen[:, -steps:]))


def zero(window: Window) -> Tensor:
    return tf.zeros_like(window.level)


BASELINES: dict[str, Callable[[Window], Tensor]] = {
    rule.__name__: rule
    for rule in (naive, seasonal_naive, drift, seasonal_drift, average, recent_average, zero)
}


def with_walking_intervals(window: Window, point: Tensor) -> Prediction:
    layout, dtype = window.layout, window.spread.dtype
    _, step_size = window.changes(1)
    deviations = np.sqrt(np.arange(1, layout.horizon + 1) * np.pi / 2)  # in mean absolute steps
    reach = deviations[:, None] * np.abs(ndtri(layout.quantiles))
    gaps = (window.spread * tf.cast(step_size, dtype))[..., None] * reach.astype(dtype.name)
    return Prediction.around(point + tf.zeros(layout.horizon, dtype), gaps, layout)


class Baseline(Member):
    """`options["rule"]` names one of BASELINES."""

    def predict(self, rows: Tensors) -> Prediction:
        window = scaled(self.layout, rows["history"])
        return with_walking_intervals(window, BASELINES[self.options["rule"]](window))
