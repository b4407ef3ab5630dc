"""What a series' own history says of its forecasts: their sign, their kind and their least spread.

Each rule reads rows of raw history and gives (rows, 1), in ops that export.
"""

import numpy as np
import tensorflow as tf

from zoo._types import Tensor, Tensors

from .moments import count, is_known, known_mean, mean_where, zero_filled
from .settings import Sign

SPARSE_SHARE = 0.25  # of zeros; from here on, medians add up to far too little
_RECENT_FOR_ZEROS = 128  # steps
_RECENT_FOR_LEVEL = 8
_ZEROS_THAT_PILE_UP = 3  # a series that only passes through zero seldom lands on it so often
_LEAST_LOW_STEPS = 3
_CALMER_NEAR_ZERO = 0.5  # changes at low levels, over those at high levels
_SKEWED = 2.5  # the reach above the mean, over the reach below it
_LEAST_SPREAD = 0.1  # of the history's usual change


def floor(rows: Tensors, nonnegative: Sign) -> Tensor:
    """0 for a row that is kept from going negative, else minus infinity."""
    history = rows["history"]
    kept = count(history < 0) < 1
    if "never_negative" in rows:  # it tells of the steps before the window
        kept &= rows["never_negative"] > 0.5
    if nonnegative == "auto":
        kept &= _behaves_like_a_quantity(history)
    elif not nonnegative:
        kept = tf.zeros_like(kept)
    return tf.where(kept, tf.constant(0, history.dtype), tf.constant(-np.inf, history.dtype))


def _behaves_like_a_quantity(history: Tensor) -> Tensor:
    """Sales or rain, as against a temperature or a balance that has not reached zero yet."""
    mean = known_mean(history)
    piles_up_at_zero = count(tf.equal(history, 0)) >= _ZEROS_THAT_PILE_UP

    changes = tf.abs(history[:, 1:] - history[:, :-1])
    levels = (history[:, 1:] + history[:, :-1]) / 2
    low, high = levels < mean / 2, levels > mean
    calmer = mean_where(changes, low) < _CALMER_NEAR_ZERO * mean_where(changes, high)
    calms_near_zero = calmer & (count(low) >= _LEAST_LOW_STEPS)

    whole = count(history - tf.floor(history) > 0) < 1
    above = zero_filled(history - mean)
    skewed = tf.reduce_max(above, 1, True) > _SKEWED * tf.reduce_max(-above, 1, True)
    holds_up = known_mean(history[:, -_RECENT_FOR_LEVEL:]) > mean / 2
    return piles_up_at_zero | calms_near_zero | ((whole | skewed) & holds_up)


def wants_mean(history: Tensor, point: str) -> Tensor:
    """Whether the point forecast is the mean. With "auto" it is where zeros are many."""
    recent = history[:, -_RECENT_FOR_ZEROS:]
    zeros = count(tf.equal(recent, 0))
    if point == "auto":
        return (zeros > 0) & (zeros >= SPARSE_SHARE * count(is_known(recent)))
    return zeros >= 0 if point == "mean" else zeros < 0


def least_deviation(history: Tensor, season: int) -> Tensor:
    """So that a flat stretch cannot close the intervals of a series that has moved before."""
    by_step = known_mean(tf.abs(history[:, 1:] - history[:, :-1]))
    if not 1 < season < history.shape[1]:
        return _LEAST_SPREAD * by_step
    seasonal = tf.abs(history[:, season:] - history[:, :-season])
    by_season = tf.where(count(is_known(seasonal)) > 0, known_mean(seasonal), by_step)
    return _LEAST_SPREAD * tf.minimum(by_step, by_season)
