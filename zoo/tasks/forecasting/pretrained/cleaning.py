"""Typing errors and sensors' error codes, which the network is better off not seeing."""

import math

import numpy as np

from zoo._types import Tensor

from . import either as ops
from .reading import Seasons
from .statistics import delayed, row_sum

_WIDTHS = 10  # a wild value lies this many times the range of the others outside that range
_SPARSE_WIDTHS = 100  # where most values are zero, real bursts dwarf the range
_ALWAYS_SPARED = 2  # the range leaves out this many values at each end,
_STEPS_A_SPARED = 50  # and one more in this many,
_FEWEST_STEPS_A_SPARED = 6  # but never more than one in this many
_NEW_LEVEL = 2  # this many far values in a row at the very end are a change, not an error
_LOWEST = float(np.finfo("float32").min)  # stands for a missing value when values are ranked


def wild_values(history: Tensor, seasons: Seasons) -> Tensor:
    """True at the values of (rows, steps), an array or a tensor, that are read as missing.

    They are rare, and far outside the range of the rest. A value is kept, however far, if it
    comes back each season, or if the series has moved there and stayed.
    """
    present = ops.is_finite(history)
    known = ops.cast(present, "float32")
    count = row_sum(known)
    spared = ops.minimum(_ALWAYS_SPARED + count / _STEPS_A_SPARED, count / _FEWEST_STEPS_A_SPARED)
    high = _largest_but(spared, history, present)
    low = -_largest_but(spared, -history, present)
    width = ops.where(high > low, high - low, abs(high))
    sparse = 2 * row_sum(ops.cast(ops.equal(history, 0), "float32")) > count
    margin = ops.where(sparse, _SPARSE_WIDTHS * width, _WIDTHS * width)
    is_far = present & (width > 0) & ((history > high + margin) | (history < low - margin))

    far = ops.cast(is_far, "float32")
    recurs = ops.zeros_like(far)
    for season in seasons:
        if season > 1:
            # With more cycles than this, a yearly or weekly peak is too common to be far.
            few_cycles = ops.cast(count / season < spared + 1, "float32")
            recurs += few_cycles * (delayed(far, season) + delayed(far[:, ::-1], season)[:, ::-1])
    ordinary = known - far
    final_run = far * ops.cast(ops.cumsum(ordinary, axis=1) >= row_sum(ordinary), "float32")
    stays = final_run * row_sum(final_run) >= _NEW_LEVEL
    return is_far & ops.equal(recurs, 0) & ~stays


def without_wild_values(history: Tensor, seasons: Seasons) -> Tensor:
    return ops.keep(~wild_values(history, seasons), history, math.nan)


def _largest_but(spared: Tensor, x: Tensor, present: Tensor) -> Tensor:
    """Each row's largest value, once its `spared` largest are left out."""
    steps = x.shape[1]
    count = min(_ALWAYS_SPARED + steps // _STEPS_A_SPARED + 1, steps)
    top = ops.largest(ops.keep(present, x, _LOWEST), count)
    chosen = ops.equal(ops.floor(spared), np.arange(count, dtype="float32"))
    return row_sum(ops.keep(chosen, top, 0))
