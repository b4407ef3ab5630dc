"""Sizes and limits from a sample that may hold a few faults."""

import math

import numpy as np
from scipy.special import ndtri

from zoo._types import Array

_TAIL_SHARES = np.array([0.5, 0.1, 0.02])  # each a fifth of the one before
_LEAST_RATIO = 0.9  # of one stride to the last. A Gaussian's is near this, an exponential's 1
_LEAST_STRIDE = 0.65  # the second stride over the first, for a Gaussian less a little
_MOST_RATIO = 1.7  # that of Student's t with 3 degrees of freedom
_MOST_RATIO_OF_AVERAGES = 1.2
_RATIO_GROWTH = 1.2  # the ratio is this much larger far out than where it can be measured
_FEW_SAMPLES = 1.5  # a limit from n independent samples is widened by this over the root of n
_STUCK_MARGIN = 2.5
_STUCK_FAULTS = 3  # so many of the longest runs in training may have been faults
_MOST_STUCK = 0.15  # unless they make up this share of the steps
_FEWEST_RUNS = 12


def gaussian_limit(share: float) -> float:
    """The size, in standard deviations, that this share of Gaussian noise exceeds."""
    return float(-ndtri(share / 2))


def robust_size(values: Array) -> float:
    """The standard deviation of Gaussian noise around 0, from quantiles that faults barely move.
    The higher ones speak for a channel that is mostly still."""
    sizes = np.abs(values[np.isfinite(values)])
    if not len(sizes):
        return 0.0
    middle, high, higher = np.quantile(sizes, [0.5, 0.8, 0.95])
    return max(middle / gaussian_limit(0.5), high / gaussian_limit(0.2), higher / 4)


def tail_limit(average: Array, share: float, is_average: bool) -> float:
    """The size that `share` of a signal's normal values exceed, even if none in the sample does.

    Each time the share falls to a fifth, the quantile takes a stride. The strides seen in the
    sample shrink in a light tail and grow in a heavy one, and are carried on in the same way.
    """
    sizes = np.abs(average)
    if share >= _TAIL_SHARES[-1]:
        return float(np.quantile(sizes, 1 - share))
    quantiles = np.quantile(sizes, 1 - _TAIL_SHARES)
    first, second = np.diff(quantiles)
    most = _MOST_RATIO_OF_AVERAGES if is_average else _MOST_RATIO
    ratio = min(max(_RATIO_GROWTH * second / first, _LEAST_RATIO), most) if first else most
    strides = math.log(_TAIL_SHARES[-1] / share, 5)
    further = np.sum(
        ratio ** np.arange(1, strides + 1) * np.minimum(strides - np.arange(strides), 1)
    )
    limit = quantiles[-1] + max(second, _LEAST_STRIDE * first) * further
    return float(limit * (1 + _FEW_SAMPLES / math.sqrt(_independent(average))))


def stuck_limit(series: list[Array], share: float) -> float:
    """How often a reading may repeat. Infinite for a channel that hardly ever changes."""
    runs = []
    for values in series:
        known = values[np.isfinite(values)]
        changes = np.flatnonzero(np.diff(known, prepend=np.nan, append=np.nan) != 0)
        runs.append(np.diff(changes) - 1)
    repeats = np.sort(np.concatenate(runs))
    if len(repeats) < _FEWEST_RUNS:
        return math.inf
    chance = (np.sum(repeats > 0) + 1) / (len(repeats) + 2)
    by_chance = math.log(share) / math.log(chance) if chance < 0.5 else 0
    steps = repeats.sum() + len(repeats)
    were_faults = repeats[-_STUCK_FAULTS:].sum() < _MOST_STUCK * steps
    longest = repeats[-1 - _STUCK_FAULTS] if were_faults else repeats[-1]
    return max(by_chance, _STUCK_MARGIN * longest, 2) + 0.5


def _independent(values: Array) -> float:
    """How many independent samples a smooth signal is worth."""
    ranks = np.argsort(np.argsort(values)) - (len(values) - 1) / 2
    echo = max(ranks[1:] @ ranks[:-1] / max(ranks @ ranks, 1), 0)
    return max(len(values) * (1 - echo) / (1 + echo), 2)
