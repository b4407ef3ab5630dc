"""Measures of (rows, steps) tensors with gaps, in operations that every export format has.

`known` is 1 where a step has a value and 0 where it has none. No result depends on another row,
or on how many unknown steps come first.
"""

import math

import numpy as np
import tensorflow as tf

from zoo._types import Tensor

_WILD_SIZES = 15  # in `typical_size`, no value counts for more than this many typical ones
_FORGOTTEN = 1e-12  # a total weight under this means that a phase has no value to go by


def asinh(x: Tensor) -> Tensor:
    """Linear near zero and logarithmic far from it. LiteRT has no operator for it."""
    return tf.sign(x) * tf.math.log(tf.abs(x) + tf.sqrt(x * x + 1))


def sinh(x: Tensor) -> Tensor:
    return (tf.exp(x) - tf.exp(-x)) / 2


def is_known(x: Tensor) -> Tensor:
    """False for NaN and the infinities. LiteRT has no operator for this either."""
    return tf.abs(x) < tf.constant(math.inf, x.dtype)


def row_sum(x: Tensor) -> Tensor:
    return tf.reduce_sum(x, axis=1, keepdims=True)


def delayed(x: Tensor, lag: int) -> Tensor:
    """Each step holds what the step `lag` before it held, or 0."""
    return tf.pad(x, [(0, 0), (lag, 0)])[:, : x.shape[1]]


def steps_since_start(known: Tensor) -> Tensor:
    """1 at a row's first known step, 2 at the next step and so on; 0 before."""
    return tf.cumsum(tf.minimum(tf.cumsum(known, axis=1), 1), axis=1)


def steps_before_end(known: Tensor) -> Tensor:
    """1 at a row's last known step, 2 at the step before and so on; 0 after."""
    return steps_since_start(known[:, ::-1])[:, ::-1]


def mean(x: Tensor, known: Tensor) -> Tensor:
    return row_sum(x * known) / tf.maximum(row_sum(known), 1)


def typical_size(x: Tensor, known: Tensor) -> Tensor:
    """The mean absolute value, in which wild values are capped."""
    sizes = tf.abs(x)
    typical = mean(sizes, known)
    for _ in range(2):
        typical = mean(tf.minimum(sizes, _WILD_SIZES * typical), known)
    return typical


def trailing_mean(x: Tensor, known: Tensor, width: int) -> Tensor:
    """At each step, the mean of the last `width` steps. A row's first `width` share one mean."""
    if width == 1:
        return x * known
    sums = tf.cumsum(x * known, axis=1)
    counts = tf.cumsum(known, axis=1)
    trailing = (sums - delayed(sums, width)) / tf.maximum(counts - delayed(counts, width), 1)
    opening = steps_since_start(known) <= width
    return tf.where(opening, mean(x, known * tf.cast(opening, x.dtype)), trailing)


def phase_means(
    x: Tensor, known: Tensor, period: int, decay: float, horizon: int
) -> tuple[Tensor, Tensor]:
    """For each step, and `horizon` more, the mean of its phase in the cycles before.

    Each cycle counts `decay` times as much as the one after it. Also returns 1 where there is
    such a mean, and 0 where there is not.
    """
    steps = x.shape[1]
    cycles = math.ceil(steps / period)
    padding = cycles * period - steps
    # One row of weights for each cycle of the result: those of the history, then the future's.
    rows = np.minimum(np.arange(cycles + math.ceil(horizon / period)), cycles)
    age = np.arange(cycles + 1)[:, None] - np.arange(cycles) - 1
    weights = np.where(age >= 0, decay ** np.maximum(age, 0), 0)
    weights[weights < _FORGOTTEN**2] = 0  # subnormal numbers are slow to multiply

    def weighted_sums(values: Tensor) -> Tensor:
        by_cycle = tf.reshape(tf.pad(values, [(0, 0), (padding, 0)]), (-1, cycles, period))
        by_phase = tf.reshape(tf.transpose(by_cycle, (0, 2, 1)), (-1, cycles))
        sums = tf.reshape(by_phase @ weights.T.astype("float32"), (-1, period, cycles + 1))
        in_order = tf.gather(tf.transpose(sums, (0, 2, 1)), rows.astype("int32"), axis=1)
        return tf.reshape(in_order, (-1, len(rows) * period))[
            :, padding : cycles * period + horizon
        ]

    total = weighted_sums(known)
    exists = tf.cast(total > _FORGOTTEN, x.dtype)
    return exists * weighted_sums(x * known) / tf.maximum(total, _FORGOTTEN), exists
