"""From raw history to quantiles in its own units."""

import math
from collections.abc import Callable, Iterator

import numpy as np
import tensorflow as tf

from zoo._types import Array, Tensor, Tensors

from . import either as ops
from .cleaning import without_wild_values
from .encoding import RECENT_STEPS, TRAINED_HORIZON, encode
from .patches import PATCH, QUANTILES, PatchNetwork
from .reading import Seasons
from .statistics import row_sum

Predict = Callable[[Tensors], Tensor]

_MOST_OUTPUT = 20.0  # under asinh; keeps the tails of a very long horizon finite
_THIRDS_APART = 5.0  # the middle of a horizon's last third is this many times as far as its first's
_NO_WIDTH = 1e-9
_PATCHES_A_BATCH = 2048  # so that a layer's outputs stay in the processor's cache
_PATCHES_WORTH_A_CALL = 128  # a batch ends where its padding would cost more than a new batch
_THOROUGH_STEPS = 1024  # what the network steps through in a thorough forecast
_MIRROR_SHARE = (
    1 / 3
)  # pretraining knows that series grow and spike upwards, so the mirror is worse


def quantiles(
    network: PatchNetwork, history: Tensor, seasons: Seasons, horizon: int, thorough: bool = False
) -> Tensor:
    """(rows, horizon, QUANTILES) from (rows, steps), in its units and dtype. It can be traced.

    NaN marks gaps and left padding, and a row of nothing else gives NaN. A row's result depends
    neither on the other rows nor on its padding. `thorough` reads more of each row, and averages
    its forecast with that of its mirror image.
    """
    return _quantiles(network, tf.convert_to_tensor(history), seasons, horizon, thorough)


def forecast(
    network: PatchNetwork, history: Array, seasons: Seasons, horizon: int, thorough: bool = False
) -> Array:
    """`quantiles` of an array, in float64 and in bounded memory: in batches of like length."""
    history = np.asarray(history, "float64")
    result = np.full((len(history), horizon, len(QUANTILES)), np.nan)
    lengths = np.logical_or.accumulate(np.isfinite(history), axis=1).sum(axis=1)
    for rows in _batches(lengths, horizon):
        batch = history[rows, -lengths[rows].max() :]
        result[rows] = _quantiles(network.on_arrays, batch, seasons, horizon, thorough)
    return result


def _quantiles(
    predict: Predict, history: Tensor, seasons: Seasons, horizon: int, thorough: bool
) -> Tensor:
    history = without_wild_values(history, seasons)
    if thorough:
        result = _one_view(predict, history, seasons, horizon, _THOROUGH_STEPS)
        mirrored = -_one_view(predict, -history, seasons, horizon, RECENT_STEPS)[:, :, ::-1]
        result += _MIRROR_SHARE * (mirrored - result)
    else:
        result = _one_view(predict, history, seasons, horizon, RECENT_STEPS)
    values_in_row = row_sum(ops.cast(ops.is_finite(history), "float32"))
    return ops.keep(values_in_row[:, :, None] > 0, result, math.nan)


def _one_view(
    predict: Predict, history: Tensor, seasons: Seasons, horizon: int, recent: int
) -> Tensor:
    encoded = encode(history, seasons, horizon, recent)
    outputs = ops.clip(predict(encoded.inputs)[:, :horizon], -_MOST_OUTPUT, _MOST_OUTPUT)
    relative = ops.sinh(outputs)
    if horizon > TRAINED_HORIZON:
        relative = _widened(relative, horizon)
    relative = ops.cast(relative, history.dtype)
    return encoded.centre[:, :, None] + encoded.scale[:, :, None] * relative


def _widened(forecasts: Tensor, horizon: int) -> Tensor:
    """Past the trained horizon, intervals widen by at least the power of time that they had."""
    lower, median, upper = (QUANTILES.index(share) for share in (0.1, 0.5, 0.9))
    widths = forecasts[:, :, upper] - forecasts[:, :, lower] + _NO_WIDTH
    third = TRAINED_HORIZON // 3
    early = row_sum(widths[:, :third]) / third
    late = row_sum(widths[:, 2 * third : 3 * third]) / third
    power = ops.log(ops.clip(late / early, 1, _THIRDS_APART)) / math.log(_THIRDS_APART)
    distance = np.arange(1, horizon + 1, dtype="float32") / TRAINED_HORIZON
    least = late * ops.exp(power * np.log(distance)) * (distance > 1).astype("float32")
    middle = forecasts[:, :, median : median + 1]
    return middle + ops.maximum(least / widths, 1)[:, :, None] * (forecasts - middle)


def _batches(lengths: Array, horizon: int) -> Iterator[Array]:
    """The rows that have values, longest first, in batches of bounded size."""
    order = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
    patches = np.ceil((np.minimum(lengths[order], RECENT_STEPS) + horizon) / PATCH).astype(int)
    start = 0
    while start < len(order):
        candidates = patches[start : start + math.ceil(_PATCHES_A_BATCH / patches[start])]
        padding = np.cumsum(patches[start] - candidates)
        size = int(np.count_nonzero(padding <= _PATCHES_WORTH_A_CALL))
        yield order[start : start + size]
        start += size
