"""Measures of (rows, steps) with gaps.

`known` is 1 where a step has a value and 0 where it has none. No result depends on another row,
or on how many unknown steps come first.
"""

import math
from collections.abc import Sequence

import numpy as np

from zoo._types import Tensor

from . import either as ops

_WILD_SIZES = 15  # in `typical_size`, no value counts for more than this many typical ones
_FORGOTTEN = 1e-12  # a total weight under this means that a phase has no value to go by


def row_sum(x: Tensor) -> Tensor:
    return ops.total(x, axis=1, keepdims=True)


def delayed(x: Tensor, lag: int) -> Tensor:
    """Each step holds what the step `lag` before it held, or 0."""
    return ops.pad(x, [(0, 0), (lag, 0)])[:, : x.shape[1]]


def steps_since_start(known: Tensor) -> Tensor:
    """1 at a row's first known step, 2 at the next step and so on; 0 before."""
    begun = ops.minimum(ops.cumsum(known, axis=1), 1)
    steps_left = np.arange(known.shape[1], dtype="float32")[::-1]
    return ops.maximum(row_sum(begun) - steps_left, 0)


def steps_before_end(known: Tensor) -> Tensor:
    """1 at a row's last known step, 2 at the step before and so on; 0 after."""
    return steps_since_start(known[:, ::-1])[:, ::-1]


def mean(x: Tensor, known: Tensor) -> Tensor:
    return row_sum(x * known) / ops.maximum(row_sum(known), 1)


def typical_size(x: Tensor, known: Tensor) -> Tensor:
    """The mean absolute value, in which wild values are capped. `x` is 0 where it is unknown."""
    sizes, count = abs(x), ops.maximum(row_sum(known), 1)
    typical = row_sum(sizes) / count
    for _ in range(2):
        typical = row_sum(ops.minimum(sizes, _WILD_SIZES * typical)) / count
    return typical


def trailing_mean(x: Tensor, known: Tensor, age: Tensor, width: int) -> Tensor:
    """At each step, the mean of the last `width` steps. A row's first `width` share one mean.

    `x` is 0 where it is unknown, and `age` is `steps_since_start`.
    """
    if width == 1:
        return x
    sums = ops.cumsum(x, axis=1)
    counts = ops.cumsum(known, axis=1)
    trailing = (sums - delayed(sums, width)) / ops.maximum(counts - delayed(counts, width), 1)
    opening = age <= width
    return ops.where(opening, mean(x, known * ops.cast(opening, x.dtype)), trailing)


def phase_means(
    x: Tensor, known: Tensor, period: int, decays: Sequence[float], span: range
) -> tuple[Tensor, Tensor]:
    """For each step in `span`, which may reach into the future, its phase's mean in earlier cycles.

    There is a mean for each decay, by which a cycle counts less than the one after it. Also returns
    1 where there is such a mean and 0 where there is not. Both are (rows, decays, span).
    """
    cycles = math.ceil(x.shape[1] / period)
    padding = cycles * period - x.shape[1]
    first, offset = divmod(span.start + padding, period)
    targets = np.arange(first, cycles + 1)  # the last stands for every cycle of the future
    count = math.ceil((offset + len(span)) / period)
    order = np.minimum(np.arange(count, dtype="int32"), len(targets) - 1)
    weights = np.concatenate([_cycle_weights(targets, cycles, decay) for decay in decays])

    def weighted_sums(values: Tensor) -> Tensor:
        by_cycle = ops.reshape(ops.pad(values, [(0, 0), (padding, 0)]), (-1, cycles, period))
        sums = ops.reshape(ops.matmul(weights, by_cycle), (-1, len(targets), period))
        in_order = ops.reshape(ops.take(sums, order, axis=1), (-1, len(decays), count * period))
        return in_order[:, :, offset : offset + len(span)]

    total = weighted_sums(known)
    exists = ops.cast(total > _FORGOTTEN, x.dtype)
    return exists * weighted_sums(x * known) / ops.maximum(total, _FORGOTTEN), exists


def _cycle_weights(targets: np.ndarray, cycles: int, decay: float) -> np.ndarray:
    """How much each of `cycles` counts for each target cycle."""
    by_distance = np.append(0, decay ** np.arange(cycles)).astype("float32")
    by_distance[by_distance < _FORGOTTEN**2] = 0  # subnormal products are slow
    return by_distance[np.maximum(targets[:, None] - np.arange(cycles), 0)]
