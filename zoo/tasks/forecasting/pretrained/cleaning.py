"""Typing errors and sensors' error codes, which the network is better off not seeing."""

import tensorflow as tf

from zoo._types import Tensor

from .reading import Seasons
from .statistics import delayed, is_known, row_sum

_WIDTHS = 10  # a wild value lies this many times the range of the others outside that range
_SPARSE_WIDTHS = 100  # where most values are zero, real bursts dwarf the range
_ALWAYS_SPARED = 2  # the range leaves out this many values at each end,
_STEPS_A_SPARED = 50  # and one more in this many,
_STEPS_A_SPARED_AT_LEAST = 6  # but never more than one in this many
_NEW_LEVEL = 2  # this many far values in a row at the very end are a change, not an error


def wild_values(history: Tensor, seasons: Seasons) -> Tensor:
    """True at the values of (rows, steps) that are read as missing.

    They are rare, and far outside the range of the rest. A value is kept, however far, if it
    recurs a season away, or if the series has moved there and stayed.
    """
    history = tf.convert_to_tensor(history)
    present = is_known(history)
    known = tf.cast(present, tf.float32)
    count = row_sum(known)
    spared = tf.minimum(_ALWAYS_SPARED + count / _STEPS_A_SPARED, count / _STEPS_A_SPARED_AT_LEAST)
    rank = tf.cast(spared, tf.int32)
    high = _largest(history, present, rank)
    low = -_largest(-history, present, rank)
    width = tf.where(high > low, high - low, tf.abs(high))
    sparse = 2 * row_sum(tf.cast(tf.equal(history, 0), tf.float32)) > count
    margin = tf.where(sparse, _SPARSE_WIDTHS * width, _WIDTHS * width)
    is_far = present & (width > 0) & ((history > high + margin) | (history < low - margin))

    far = tf.cast(is_far, tf.float32)
    recurs = tf.zeros_like(far)
    for season in seasons:
        if season > 1:
            recurs += delayed(far, season) + delayed(far[:, ::-1], season)[:, ::-1]
    ordinary_from_here = tf.cumsum(known - far, axis=1, reverse=True)
    final_run = far * tf.cast(tf.equal(ordinary_from_here, 0), tf.float32)
    stays = final_run * row_sum(final_run) >= _NEW_LEVEL
    return is_far & tf.equal(recurs, 0) & ~stays


def without_wild_values(history: Tensor, seasons: Seasons) -> Tensor:
    return tf.where(
        wild_values(history, seasons), tf.constant(float("nan"), history.dtype), history
    )


def _largest(x: Tensor, present: Tensor, rank: Tensor) -> Tensor:
    """Each row's largest value but `rank`."""
    steps = x.shape[1]
    candidates = min(_ALWAYS_SPARED + steps // _STEPS_A_SPARED + 1, steps)
    top = tf.math.top_k(tf.where(present, x, tf.constant(x.dtype.min, x.dtype)), candidates).values
    return row_sum(tf.where(tf.equal(tf.range(candidates), rank), top, tf.zeros_like(top)))
