"""From raw history to quantiles in its own units."""

import math
from collections.abc import Iterator

import keras
import numpy as np
import tensorflow as tf

from zoo._types import Array, Tensor

from . import encoding
from .cleaning import without_wild_values
from .patches import PATCH, QUANTILES
from .reading import Seasons
from .statistics import is_known, row_sum, sinh

_MOST_OUTPUT = 20.0  # under asinh; keeps the tails of a very long horizon finite
_PATCHES_A_BATCH = 8192  # about 100 MB of activations
_STEPS_A_BATCH = 2**19  # of history, whose statistics take about as much


def quantiles(
    network: keras.Model, history: Tensor, seasons: Seasons, horizon: int, thorough: bool = False
) -> Tensor:
    """(rows, horizon, QUANTILES) from (rows, steps), in its units and dtype. It can be traced.

    NaN marks gaps and left padding, and a row of nothing else gives NaN. A row's result depends
    neither on the other rows nor on its padding. `thorough` averages several views of each row.
    """
    history = without_wild_values(tf.convert_to_tensor(history), seasons)
    result = _one_view(network, history, seasons, horizon)
    if thorough:
        mirrored = -_one_view(network, -history, seasons, horizon)[:, :, ::-1]
        result = (result + mirrored) / 2
    has_values = row_sum(tf.cast(is_known(history), tf.float32))[:, :, None] > 0
    return tf.where(has_values, result, tf.constant(math.nan, result.dtype))


def forecast(
    network: keras.Model, history: Array, seasons: Seasons, horizon: int, thorough: bool = False
) -> Array:
    """`quantiles` of an array, in float64: in batches of like length, with nothing to trace."""
    history = np.asarray(history, "float64")
    result = np.full((len(history), horizon, len(QUANTILES)), np.nan)
    lengths = np.logical_or.accumulate(np.isfinite(history), axis=1).sum(axis=1)
    for rows in _batches(lengths, horizon):
        batch = history[rows, -lengths[rows].max() :]
        result[rows] = quantiles(network, batch, seasons, horizon, thorough)
    return result


def _one_view(network: keras.Model, history: Tensor, seasons: Seasons, horizon: int) -> Tensor:
    encoded = encoding.encode(history, seasons, horizon)
    outputs = network(encoded.inputs, training=False)[:, :horizon]
    relative = tf.cast(sinh(tf.clip_by_value(outputs, -_MOST_OUTPUT, _MOST_OUTPUT)), history.dtype)
    return encoded.centre[:, :, None] + encoded.scale[:, :, None] * relative


def _batches(lengths: Array, horizon: int) -> Iterator[Array]:
    """The rows that have values, longest first, in batches of bounded size."""
    waiting = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
    while len(waiting):
        longest = lengths[waiting[0]]
        patches = math.ceil((min(longest, encoding.RECENT_STEPS) + horizon) / PATCH)
        size = max(min(_PATCHES_A_BATCH // patches, _STEPS_A_BATCH // longest), 1)
        yield waiting[:size]
        waiting = waiting[size:]
