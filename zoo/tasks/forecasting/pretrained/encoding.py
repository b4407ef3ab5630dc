"""From raw history to the network's inputs.

Each step carries its value at several scales, and *anchors*: guesses at it from earlier seasons
and from the drift. The network weighs the anchors, so it need not discover periods itself.
"""

import dataclasses
import math

import numpy as np

from zoo._types import Tensor, Tensors

from . import either as ops
from . import statistics as stats
from .patches import PATCH
from .reading import Seasons
from .scaling import LIMIT, Scaled, scaled_rows

# The statistics cover the whole history, but the network steps through only the end of it.
RECENT_STEPS = 512
TRAINED_HORIZON = 720  # the network is told that any later step is this far ahead
_CYCLES_TO_TRUST = 0.5  # how much of a season a row must span for it to be used

# Pretraining fixed all that follows: other values need other weights.
_LAST_CYCLE = 0.001  # a decay so fast that only the latest known cycle counts
_QUICK, _USUAL, _STEADY = 0.4, 0.75, 0.95  # decays of the first season's shape, cycle by cycle
_SECOND_DECAYS = (0.3, 0.9)
_DRIFT_MEMORIES = (1, 8)  # in seasons,
_SHORTEST_MEMORY = 4  # which count for at least this many steps
_NO_WEIGHT = 1e-6  # added to a total weight, so that no change to go by gives no drift


@dataclasses.dataclass
class Encoded:
    """The network's inputs, and what its outputs are relative to, as (rows, 1)."""

    inputs: Tensors
    centre: Tensor  # in the history's dtype
    scale: Tensor  # 0 for a constant row
    naive_error: Tensor  # of repeating the last season, over the scale


@dataclasses.dataclass
class _Season:
    """One of the two seasons, for a batch."""

    steps: int
    known: Tensor  # 0 throughout a row that is too short for the season
    span: range  # the steps that the network reads, counted from the first of the history

    def means(self, x: Tensor, *decays: float) -> tuple[Tensor, Tensor]:
        """`phase_means` over the span."""
        if self.steps > 1:
            return stats.phase_means(x, self.known, self.steps, decays, self.span)
        padding = [(0, 0), (0, len(decays) - 1), (0, len(self.span) - 1)]
        nothing = ops.pad(ops.zeros_like(x[:, None, :1]), padding)
        return nothing, nothing


def encode(history: Tensor, seasons: Seasons, horizon: int, recent: int = RECENT_STEPS) -> Encoded:
    """Inputs for (rows, steps) with NaN for gaps: the `recent` steps, then whole patches ahead."""
    padding = [(0, 0), (-history.shape[1] % PATCH, 0)]
    present = ops.is_finite(history)
    known = ops.pad(ops.cast(present, "float32"), padding)
    history = ops.pad(ops.keep(present, history, 0), padding)
    steps = history.shape[1]
    recent = min(steps, recent)
    horizon = PATCH * math.ceil(horizon / PATCH)
    span = range(steps - recent, steps + horizon)

    age = stats.steps_since_start(known)
    trusted = [ops.cast(age[:, -1:] > _CYCLES_TO_TRUST * season, "float32") for season in seasons]
    first = _Season(seasons[0], known * trusted[0], span)
    second = _Season(seasons[1], known * trusted[1], span)
    period = 1 + (first.steps - 1) * trusted[0]
    to_end = stats.steps_before_end(known)
    scaled = scaled_rows(history, known, to_end, first.steps, period)

    values = scaled.values
    level = ops.where(period > 1, stats.trailing_mean(values, known, age, first.steps), values)
    shape = values - level
    last_cycle, has_first = first.means(values, _LAST_CYCLE)
    shapes, _ = first.means(shape, _QUICK, _USUAL, _STEADY)
    last_second_cycle, has_second = second.means(values, _LAST_CYCLE)
    second_shapes = _second_shapes(values, shape, known, age, first, second)

    # From here on only the span is left, as (rows, channels, span).
    end = np.s_[:, -recent:]
    surprise = (shape[end] - shapes[:, 1, :recent]) * known[end]
    last_surprise = stats.row_sum(ops.keep(ops.equal(to_end[end], 1), surprise, 0))
    ahead = np.maximum(np.arange(-recent, horizon, dtype="float32") + 1, 0)
    is_future = np.minimum(ahead, 1)
    drifts = _drifts(scaled, to_end, period)

    def anchors(distance: np.ndarray) -> Tensor:
        carried = ops.stack([*(drift * distance for drift in drifts), last_surprise * is_future], 1)
        return ops.concat([last_cycle, shapes, last_second_cycle, second_shapes, carried], axis=1)

    told_ahead = np.minimum(ahead, TRAINED_HORIZON)

    observed = [
        known[end],
        known[end] * ops.cast(ops.equal(history[end], 0), "float32"),
        ops.asinh(values[end]),
        ops.clip(values[end] / scaled.spread, -8, 8) / 2,
        ops.asinh(scaled.step_changes[end] / scaled.jitter),
        ops.asinh(scaled.season_changes[end] / scaled.naive_error),
        ops.asinh(level[end]) * known[end],
        ops.asinh(surprise / scaled.naive_error),
    ]
    begun = ops.pad(ops.minimum(age[end], 1), [(0, 0), (0, horizon)]) + is_future
    context = [begun * channel for channel in _context(scaled, period, told_ahead)]
    channels = [
        ops.pad(ops.stack(observed, axis=1), [(0, 0), (0, 0), (0, horizon)]),
        has_first,
        has_second,
        ops.stack(context, axis=1),
        ops.asinh(anchors(told_ahead)),
    ]
    inputs = {
        "steps": ops.transpose(ops.concat(channels, axis=1), (0, 2, 1)),
        "begun": begun[:, PATCH - 1 :: PATCH],  # false at the patches that are all padding
        "anchors": ops.transpose(anchors(ahead)[:, :, recent:], (0, 2, 1)),
    }
    return Encoded(inputs, scaled.centre, scaled.scale, scaled.naive_error)


def _second_shapes(
    values: Tensor, shape: Tensor, known: Tensor, age: Tensor, first: _Season, second: _Season
) -> Tensor:
    """Means by phase of the second season, of what its level and the first season leave over."""
    rest = values - stats.trailing_mean(values, known, age, second.steps)
    if second.steps > 1:
        throughout = dataclasses.replace(first, span=range(values.shape[1]))
        rest -= throughout.means(shape, _STEADY)[0][:, 0]
    return second.means(rest, *_SECOND_DECAYS)[0]


def _drifts(scaled: Scaled, to_end: Tensor, period: Tensor) -> list[Tensor]:
    """The change a step, from season to season, over a short memory and a long one."""
    changes = ops.clip(scaled.season_changes, -LIMIT, LIMIT)
    seasons_ago = ops.maximum(to_end - 1, 0) / ops.maximum(period, _SHORTEST_MEMORY)
    drifts = []
    for memory in _DRIFT_MEMORIES:
        weights = scaled.has_season_change * ops.exp(-seasons_ago / memory)
        total = stats.row_sum(weights) + _NO_WEIGHT
        drifts.append(stats.row_sum(changes * weights) / total / period)
    return drifts


def _context(scaled: Scaled, period: Tensor, ahead: np.ndarray) -> list[Tensor]:
    """How far ahead a step is, and what kind of row it is in. The divisors bring each near 1."""
    seasons_ahead = ops.floor(np.maximum(ahead - 0.5, 0) / period)
    return [
        np.log1p(ahead) / 3,
        np.minimum(ahead, 1),
        ops.clip(ops.asinh(scaled.origin), -9, 9) / 4,
        ops.log(scaled.naive_error) / 2,
        ops.log(scaled.jitter) / 2,
        ops.log(period) / 3,
        ops.log(1 + seasons_ahead) / 2,
    ]
