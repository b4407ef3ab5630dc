"""The pretrained network, whose fixed quantiles are turned into any that are asked for."""

import dataclasses
import math
from typing import Self

import numpy as np
import tensorflow as tf
from scipy.special import ndtri

from zoo._types import Array, Tensor, Tensors
from zoo.series.panel import Panel

from .. import pretrained
from ..layout import Layout
from .member import Member, Prediction

_SHARES = np.array(pretrained.QUANTILES)
_SCORES = ndtri(_SHARES)
_MIDDLE = pretrained.QUANTILES.index(0.5)
_TAIL_GROWTH = (1.25, 1.6)  # the least and most that a tail widens by, each time it gets as much
_TAIL_STEP = _SHARES[1] / _SHARES[0]  # rarer as between the network's last two quantiles


def _interpolation(scores: Array) -> Array:
    """(QUANTILES, scores): straight lines on the normal scale, carried on past both ends."""
    right = np.clip(np.searchsorted(_SCORES, scores), 1, len(_SCORES) - 1)
    along = (scores - _SCORES[right - 1]) / (_SCORES[right] - _SCORES[right - 1])
    unit = np.eye(len(_SCORES))
    return unit[:, right - 1] * (1 - along) + unit[:, right] * along


_MEAN_WEIGHTS = _interpolation(ndtri((np.arange(10_000) + 0.5) / 10_000)).mean(axis=1)
_SLICES = np.diff(np.r_[0, (_SHARES[1:] + _SHARES[:-1]) / 2, 1])  # of probability, a quantile


class Pretrained(Member):
    """`options` holds the two `seasons`, and whether to be `thorough`."""

    trust = 20.0
    caution = 1.0

    @classmethod
    def of(cls, panel: Panel, layout: Layout, window: int | None, thorough: bool) -> Self:
        step = panel.schema.calendar.duration
        reading = pretrained.reading_for(layout.season, step, int(panel.lengths.max()))
        return cls(
            dataclasses.replace(layout, window=window or reading.steps),
            {"seasons": list(reading.seasons), "thorough": thorough},
            models={"pretrained": pretrained.load_network()},
        )

    @property
    def seasons(self) -> pretrained.Seasons:
        first, second = self.options["seasons"]
        return first, second

    def predict(self, rows: Tensors) -> Prediction:
        (network,) = self.models.values()
        history = rows["history"][:, -self.layout.window :]
        run = pretrained.forecast if tf.executing_eagerly() else pretrained.quantiles
        found = run(network, history, self.seasons, self.layout.horizon, self.options["thorough"])
        found = tf.cast(found, history.dtype)
        median = found[..., _MIDDLE]
        gaps = [_gap(found - median[..., None], share) for share in self.layout.quantiles]

        possible = tf.maximum(found, rows["floor"][..., None]) - median[..., None]
        skew = tf.reduce_sum(possible * _MEAN_WEIGHTS.astype(history.dtype.name), -1)
        squares = tf.square(possible - skew[..., None]) * _SLICES.astype(history.dtype.name)
        deviation = tf.sqrt(tf.reduce_sum(squares, -1))
        return Prediction(median, median + skew, tf.stack(gaps, -1), deviation)


def _gap(offsets: Tensor, share: float) -> Tensor:
    """How far a quantile lies from the median. Beyond the network's own, the tail is Pareto's."""
    rarity = min(share, 1 - share)
    if rarity >= _SHARES[0]:
        weights = _interpolation(ndtri([share]))[:, 0].astype(offsets.dtype.name)
        return tf.abs(tf.reduce_sum(offsets * weights, -1))
    last, before = (0, 1) if share < 0.5 else (len(_SHARES) - 1, len(_SHARES) - 2)
    outer, inner = tf.abs(offsets[..., last]), tf.abs(offsets[..., before])
    growth = tf.cast(outer / tf.where(inner > 0, inner, 1), tf.float32)
    times = math.log(_SHARES[0] / rarity, _TAIL_STEP)
    return outer * tf.cast(tf.clip_by_value(growth, *_TAIL_GROWTH) ** times, outer.dtype)
