"""From raw history to the network's inputs.

Each step carries its value at several scales, and *anchors*: guesses at it from earlier seasons
and from the drift. The network weighs the anchors, so it need not discover periods itself.
"""

import dataclasses
import math

import numpy as np
import tensorflow as tf

from zoo._types import Tensor, Tensors

from . import statistics as stats
from .patches import PATCH
from .reading import Seasons
from .statistics import asinh

# The statistics cover the whole history, but the network steps through only the end of it.
RECENT_STEPS = 2048
_CYCLES_TO_TRUST = (0.5, 0.5)  # how much of each season a row must span for it to be used

# Pretraining fixed all that follows: other values need other weights.
_LAST_CYCLE = 0.001  # a decay so fast that only the latest known cycle counts
_FIRST_DECAYS = (0.4, 0.75, 0.95)  # of the first season's shape, from cycle to cycle
_SECOND_DECAYS = (0.3, 0.9)
_DRIFT_MEMORIES = (1, 8)  # in seasons,
_SHORTEST_MEMORY = 4  # which count for at least this many steps
_LIMIT = 1e3  # on values and sizes, once they are divided by the scale


@dataclasses.dataclass
class Encoded:
    """The network's inputs, and what its outputs are relative to, as (rows, 1)."""

    inputs: Tensors
    centre: Tensor  # the mean of the last season, in the history's dtype
    scale: Tensor  # 0 for a constant row
    naive_error: Tensor  # of repeating the last season, over the scale


@dataclasses.dataclass
class _Scaled:
    """Rows as (value - centre) / scale in float32, with 0 at unknown steps."""

    known: Tensor
    is_zero: Tensor
    values: Tensor
    step_changes: Tensor
    season_changes: Tensor
    has_season_change: Tensor
    # One number a row:
    centre: Tensor
    scale: Tensor
    origin: Tensor  # where the raw value 0 lies
    spread: Tensor  # the typical size of `values`
    jitter: Tensor  # of `step_changes`
    naive_error: Tensor  # of `season_changes`


def encode(history: Tensor, seasons: Seasons, horizon: int) -> Encoded:
    """Inputs for (rows, steps) with NaN for gaps. They reach `horizon`, up to a whole patch."""
    horizon = PATCH * math.ceil(horizon / PATCH)
    padding = -history.shape[1] % PATCH
    present = stats.is_known(history)
    known = tf.pad(tf.cast(present, tf.float32), [(0, 0), (padding, 0)])
    history = tf.pad(tf.where(present, history, tf.zeros_like(history)), [(0, 0), (padding, 0)])
    first, second = seasons
    age = stats.steps_since_start(known)
    uses_first = age[:, -1:] > _CYCLES_TO_TRUST[0] * first
    uses_second = age[:, -1:] > _CYCLES_TO_TRUST[1] * second
    period = tf.where(uses_first, float(first), 1.0)
    to_end = stats.steps_before_end(known)
    scaled = _scaled(history, known, to_end, first, period)

    values = scaled.values
    level = tf.where(uses_first, stats.trailing_mean(values, known, first), values)
    first_known = known * tf.cast(uses_first, tf.float32)
    first_anchors, has_first = _seasonal(
        values, values - level, first_known, first, _FIRST_DECAYS, horizon
    )
    usual_shape, steady_shape = (anchor[:, :-horizon] for anchor in first_anchors[2:])
    unexplained = values - stats.trailing_mean(values, known, second) - steady_shape
    second_known = known * tf.cast(uses_second, tf.float32)
    second_anchors, has_second = _seasonal(
        values, unexplained, second_known, second, _SECOND_DECAYS, horizon
    )
    surprise = (values - level - usual_shape) * known

    recent = min(history.shape[1], RECENT_STEPS)
    ahead = np.maximum(np.arange(-recent, horizon, dtype="float32") + 1, 0)
    is_future = np.minimum(ahead, 1)
    last_surprise = stats.row_sum(surprise * tf.cast(tf.equal(to_end, 1), tf.float32))
    anchors = [anchor[:, -len(ahead) :] for anchor in first_anchors + second_anchors]
    anchors += [drift * ahead for drift in _drifts(scaled, to_end, period)]
    anchors.append(last_surprise * is_future)
    anchors = tf.stack(anchors, axis=-1)

    observed = _observed(scaled, level, surprise, recent)
    begun = tf.pad(tf.minimum(age[:, -recent:], 1), [(0, 0), (0, horizon)]) + is_future
    context = [
        has_first[:, -len(ahead) :],
        has_second[:, -len(ahead) :],
        np.log1p(ahead) / 3,
        is_future,
        tf.clip_by_value(asinh(scaled.origin), -9, 9) / 4,
        tf.math.log(scaled.naive_error) / 2,
        tf.math.log(scaled.jitter) / 2,
        tf.math.log(period) / 3,
        tf.math.log(1 + tf.floor(np.maximum(ahead - 0.5, 0) / period)) / 2,  # seasons ahead
    ]
    channels = [
        tf.pad(observed, [(0, 0), (0, horizon), (0, 0)]),
        tf.stack([begun * channel for channel in context], axis=-1),
        asinh(anchors),
    ]
    inputs = {
        "steps": tf.concat(channels, axis=-1),
        "begun": begun[:, PATCH - 1 :: PATCH],
        "anchors": anchors[:, recent:],
    }
    return Encoded(inputs, scaled.centre, scaled.scale, scaled.naive_error)


def _scaled(history: Tensor, known: Tensor, to_end: Tensor, season: int, period: Tensor) -> _Scaled:
    """Scale in the history's own dtype. A row's `period` is `season`, or 1 if it is too short."""

    def wide(x: Tensor) -> Tensor:
        return tf.cast(x, history.dtype)

    def changes(lag: int) -> tuple[Tensor, Tensor]:
        both_known = weights * stats.delayed(weights, lag)
        return (centred - stats.delayed(centred, lag)) * both_known, both_known

    weights = wide(known)
    last_value = stats.row_sum(history * wide(tf.equal(to_end, 1)))  # keeps a constant exact
    centre = last_value + stats.mean(history - last_value, weights * wide(to_end <= period))
    centred = (history - centre) * weights
    step_changes, has_step_change = changes(1)
    season_changes, has_season_change = changes(season)
    season_changes = tf.where(period > 1, season_changes, step_changes)
    has_season_change = tf.where(period > 1, has_season_change, has_step_change)
    spread = stats.typical_size(centred, weights)
    jitter = stats.typical_size(step_changes, has_step_change)
    scale = tf.sqrt(spread) * tf.sqrt(tf.where(jitter > 0, jitter, spread))
    divisor = tf.where(scale > 0, scale, tf.ones_like(scale))

    def relative(x: Tensor) -> Tensor:
        harmless = _LIMIT**4  # far past any real ratio, and its square fits in float32
        return tf.cast(tf.maximum(tf.minimum(x / divisor, harmless), -harmless), tf.float32)

    def relative_size(size: Tensor) -> Tensor:
        return tf.clip_by_value(tf.where(size > 0, relative(size), 1.0), 1 / _LIMIT, _LIMIT)

    return _Scaled(
        known=known,
        is_zero=known * tf.cast(tf.equal(history, 0), tf.float32),
        values=tf.clip_by_value(relative(centred), -_LIMIT, _LIMIT),
        step_changes=relative(step_changes),
        season_changes=relative(season_changes),
        has_season_change=tf.cast(has_season_change, tf.float32),
        centre=centre,
        scale=scale,
        origin=relative(-centre),
        spread=relative_size(spread),
        jitter=relative_size(jitter),
        naive_error=relative_size(stats.typical_size(season_changes, has_season_change)),
    )


def _seasonal(
    values: Tensor, shape: Tensor, known: Tensor, season: int, decays: tuple, horizon: int
) -> tuple[list[Tensor], Tensor]:
    """A season's anchors, and where it has any: `values` a cycle ago, and means of `shape`."""
    if season == 1:
        nothing = tf.pad(tf.zeros_like(values), [(0, 0), (0, horizon)])
        return [nothing] * (1 + len(decays)), nothing
    latest, exists = stats.phase_means(values, known, season, _LAST_CYCLE, horizon)
    means = [stats.phase_means(shape, known, season, decay, horizon)[0] for decay in decays]
    return [latest, *means], exists


def _drifts(scaled: _Scaled, to_end: Tensor, period: Tensor) -> list[Tensor]:
    """The change a step, from season to season, over a short memory and a long one."""
    changes = tf.clip_by_value(scaled.season_changes, -_LIMIT, _LIMIT)
    seasons_ago = tf.maximum(to_end - 1, 0) / tf.maximum(period, _SHORTEST_MEMORY)
    drifts = []
    for memory in _DRIFT_MEMORIES:
        weights = scaled.has_season_change * tf.exp(-seasons_ago / memory)
        total = stats.row_sum(weights) + _LIMIT**-2  # no change to go by gives no drift
        drifts.append(stats.row_sum(changes * weights) / total / period)
    return drifts


def _observed(scaled: _Scaled, level: Tensor, surprise: Tensor, recent: int) -> Tensor:
    """The channels that only the past has, for its last `recent` steps."""
    end = np.s_[:, -recent:]
    channels = [
        scaled.known[end],
        scaled.is_zero[end],
        asinh(scaled.values[end]),
        tf.clip_by_value(scaled.values[end] / scaled.spread, -8, 8) / 2,
        asinh(scaled.step_changes[end] / scaled.jitter),
        asinh(scaled.season_changes[end] / scaled.naive_error),
        asinh(level[end]) * scaled.known[end],
        asinh(surprise[end] / scaled.naive_error),
    ]
    return tf.stack(channels, axis=-1)
