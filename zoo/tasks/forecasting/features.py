"""Scale each window by its own level and spread. Training, prediction and exports all run this.

Each target of each window is a row of its own. The level comes off in the input's precision, so
that a small signal on a large offset survives; everything after that is float32.
"""

import dataclasses
from typing import Any

import numpy as np
import tensorflow as tf

from zoo.series.calendar import DAY, WEEK

from .layout import Layout

_MOST_SEGMENT_INPUTS, _LIMIT = 256, 8.0


@dataclasses.dataclass
class Scaled:
    inputs: dict[str, Any]  # of the networks
    level: Any  # (rows, 1); a value is level + spread * its scaled form
    spread: Any
    baselines: dict[str, Any]  # forecasts in the user's units, (rows, horizon)
    step_size: Any  # scaled mean change from one step to the next, (rows, 1)


def _mean(values: Any, weights: Any) -> Any:
    total = tf.reduce_sum(weights, -1, keepdims=True)
    return tf.reduce_sum(values * weights, -1, keepdims=True) / tf.maximum(total, 1e-30)


def _limited(x: Any) -> Any:
    """So that an outlier cannot swamp a network."""
    return tf.clip_by_value(x, -_LIMIT, _LIMIT)


def _known(x: Any) -> Any:
    return tf.equal(x, x)


def _first(seen: Any) -> Any:
    """1 at the first 1 along axis 1."""
    return seen * tf.cast(tf.cumsum(seen, axis=1) < 1.5, tf.float32)


def _faded(values: Any, weights: Any, half_life: float, least: float) -> Any:
    """A mean in which older steps count less. `values` are zero where `weights` are."""
    ages = np.arange(values.shape[1])[::-1, None]
    fading = np.maximum(0.5 ** (ages / half_life), least).astype("float32")
    return tf.matmul(values, fading) / tf.maximum(tf.matmul(weights, fading), 1e-30)


def _pad_left(x: Any, count: int) -> Any:
    return tf.pad(x, [(0, 0), (count, 0), *[(0, 0)] * (x.shape.rank - 2)]) if count else x


def _covariates(layout: Layout, raw: dict[str, Any], kind: str) -> Any:
    centre, spread = (np.array(part, raw[kind].dtype.name) for part in layout.scalers[kind])
    z = tf.cast((raw[kind] - centre) / spread, tf.float32)
    return _limited(tf.where(_known(z), z, 0.0))


def _calendar(layout: Layout, seconds: Any) -> Any:
    parts = []
    for cycle in layout.cycles:
        turns = seconds / (cycle / 1e6)
        turn = tf.cast(turns - tf.floor(turns), tf.float32)
        parts += [wave(2 * np.pi * k * turn) for k in (1, 2) for wave in (tf.sin, tf.cos)]
        if cycle == WEEK:  # the clock's zero is a Thursday
            parts.append(tf.cast(tf.abs(turn * (WEEK // DAY) + 0.005 - 3) < 1, tf.float32))
    return tf.stack(parts, -1)


@dataclasses.dataclass
class _Window:
    """Rows of `layout.width` steps, and their statistics as (rows, 1)."""

    values: Any  # in the user's units; zero where unseen
    z: Any  # scaled; zero where unseen
    seen: Any
    count: Any
    level: Any
    spread: Any
    variation: Any  # the spread as a share of the level


def _memory(layout: Layout) -> int:
    return 2 * max(layout.season, layout.horizon)


def _standardised(layout: Layout, history: Any) -> _Window:
    width = layout.width
    x = tf.reshape(tf.transpose(history, (0, 2, 1)), (-1, layout.window))
    observed = _known(x)
    values = _pad_left(tf.where(observed, x, 0), width - layout.window)
    anchor = tf.reduce_max(tf.where(observed, x, x.dtype.min), 1, keepdims=True)
    x = tf.where(observed, x - anchor, 0)
    extent = -tf.reduce_min(x, 1, keepdims=True)
    x = _pad_left(
        tf.cast(x * (1 / tf.where(extent > 0, extent, 1)), tf.float32), width - layout.window
    )
    seen = _pad_left(tf.cast(observed, tf.float32), width - layout.window)

    level = _faded(x, seen, layout.season / 2, 1e-20)
    x = (x - level) * seen
    spread = _faded(tf.abs(x), seen, _memory(layout), 1e-6) + 1e-4
    z = x * (1 / spread)

    count = tf.reduce_sum(seen, 1, keepdims=True)
    level = anchor + extent * tf.cast(level, anchor.dtype)
    spread = extent * tf.cast(spread, anchor.dtype)
    variation = tf.cast(spread / tf.where(level != 0, tf.abs(level), 1), tf.float32)
    spread = tf.where((count < 3) & tf.equal(extent, 0), 0.1 * tf.abs(level), spread)

    return _Window(values, z, seen, count, level, spread, variation)


def _changes(layout: Layout, window: _Window, lag: int) -> tuple[Any, Any]:
    """The change over `lag` steps wherever both ends are known, and its typical size."""
    both = window.seen * _pad_left(window.seen, lag)[:, : layout.width]
    change = (window.z - _pad_left(window.z, lag)[:, : layout.width]) * both
    size = _faded(tf.abs(change), both, _memory(layout), 1e-6)
    return change, tf.where(tf.reduce_max(both, 1, keepdims=True) > 0, size, 1.0) + 0.02


def _seasons_back(layout: Layout, values: Any) -> Any:
    """(rows, lags, season): the last seasons, the latest first."""
    last = values[:, layout.width - layout.lags * layout.season :]
    return tf.reverse(tf.reshape(last, (-1, layout.lags, layout.season)), [1])


def _season_levels(table: Any, present: Any) -> Any:
    """A season with gaps gets its level from the phases it has, by the shape of fuller seasons."""
    fullness = tf.transpose(tf.reduce_mean(present, -1, keepdims=True) ** 8, (0, 2, 1))
    usual_shape = tf.matmul(fullness, (table - _mean(table, present)) * present)
    usual_shape /= tf.maximum(tf.matmul(fullness, present), 1e-30)
    return _mean(table - usual_shape, present)


def _baselines(layout: Layout, window: _Window, present: Any, steps: Any) -> dict[str, Any]:
    values, seen, spread, horizon = window.values, window.seen, window.spread, layout.horizon

    def first_known(candidates: Any, known: Any) -> Any:
        return tf.reduce_sum(candidates * tf.cast(_first(known), values.dtype), 1)

    last = first_known(tf.reverse(values, [1]), tf.reverse(seen, [1]))[:, None]
    latest = tf.where(
        tf.reduce_max(present, 1) > 0, first_known(_seasons_back(layout, values), present), last
    )
    slope = tf.reduce_sum(steps, 1, keepdims=True) / tf.maximum(window.count - 1, 1)
    rise = tf.cast(slope * np.arange(1, horizon + 1, dtype="float32"), values.dtype)
    mean = tf.cast(_mean(window.z, seen), values.dtype)
    return {
        "naive": tf.tile(last, (1, horizon)),
        "seasonal_naive": tf.gather(latest, np.arange(horizon) % layout.season, axis=1),
        "drift": last + spread * rise,
        "average": tf.tile(window.level + spread * mean, (1, horizon)),
    }


def _known_besides(layout: Layout, raw: dict[str, Any]) -> tuple[list, list, list]:
    """Covariates and the calendar: for each segment, for the whole row, and for each step ahead."""
    width, targets, segments = layout.width, raw["history"].shape[2], layout.width // layout.segment
    along, summary, ahead = [], [], []

    def for_rows(values: Any) -> Any:
        """Repeat a window's covariates for each of its targets."""
        if targets == 1:
            return values
        copies = tf.stack([values] * targets, 1)
        return tf.reshape(copies, (-1, *values.shape[1:]))

    for kind in ("past", "future"):
        if kind in raw:
            values = for_rows(_covariates(layout, raw, kind))
            earlier = _pad_left(values[:, : layout.window], width - layout.window)
            blocks = tf.reshape(earlier, (-1, segments, layout.segment, values.shape[2]))
            if layout.segment * values.shape[2] > _MOST_SEGMENT_INPUTS:
                blocks = tf.reduce_mean(blocks, 2, keepdims=True)
            along.append(tf.reshape(blocks, (-1, segments, blocks.shape[2] * blocks.shape[3])))
            summary.append(earlier[:, -1])
            if kind == "future":
                usual = tf.reduce_mean(earlier[:, -_memory(layout) :], 1, keepdims=True)
                ahead += [values[:, layout.window :], values[:, layout.window :] - usual]
    if "static" in raw:
        summary.append(for_rows(_covariates(layout, raw, "static")))
    if "time" in raw:
        ahead.append(for_rows(_calendar(layout, raw["time"])))
    return along, summary, ahead


def scale(layout: Layout, raw: dict[str, Any], target: Any = None) -> Scaled:
    """`target` numbers the one target that each window holds, if it does not hold them all."""
    window = _standardised(layout, raw["history"])
    z, seen, blocks = window.z, window.seen, (-1, layout.width // layout.segment, layout.segment)
    change, noise = _changes(layout, window, layout.season)
    steps, step_size = _changes(layout, window, 1)
    table, present = _seasons_back(layout, z), _seasons_back(layout, seen)
    means = _season_levels(table, present)

    along, summary, ahead = _known_besides(layout, raw)
    sizes = [tf.reshape(_limited(values), blocks) for values in (z, change / noise)]
    along = [*sizes, tf.reduce_mean(tf.reshape(seen, blocks), -1, keepdims=True), *along]
    logs = [noise, step_size, tf.sqrt(tf.clip_by_value(window.variation, 1e-3, 3.0))]
    summary = [*map(tf.math.log, logs), window.count / layout.width, *summary]
    if layout.targets > 1:
        target = tf.range(tf.shape(z)[0]) % layout.targets if target is None else target
        summary.append(tf.one_hot(target, layout.targets))

    inputs = {
        "segments": tf.concat(along, -1),
        "summary": tf.concat(summary, -1),
        "profiles": (table - means) * present,
        "present": present,
        "recent": _limited(z),
        "anchors": tf.concat([means[:, 0], noise, z[:, -1:] - means[:, 0] * seen[:, -1:]], -1),
    }
    if ahead:
        inputs["ahead"] = tf.concat(ahead, -1)
    baselines = _baselines(layout, window, present, steps)
    return Scaled(inputs, window.level, window.spread, baselines, step_size)
