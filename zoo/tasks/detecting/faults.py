"""Telling the faults in training data from the way a channel behaves."""

import numpy as np
from scipy.ndimage import maximum_filter1d

from zoo._types import Array

from . import checks
from .learned import LAGS
from .running import Trace
from .tails import robust_size

_FAULT = 5.5  # in a check's usual sizes
_LEAD = 12  # steps before it is noticed that may belong to a fault; LAGS more may follow
_MOST_FAULTY = 0.35  # of a channel's steps, those margins included
_TAME = 4.3  # the 98% quantile of the errors' sizes over their median; 3.45 for Gaussian noise


def normal_steps(trace: Trace) -> Array:
    """(steps, channels): which steps were judged in full, and show no fault.

    Excursions count as faults where the rest of the channel is close to Gaussian, so that they
    stand apart. In a channel with a heavy tail they are the end of that tail, and are kept.
    """
    normal = trace.trust > 0.99
    has_limit = (checks.column("sides") != "none") & ~checks.watching("repeats")
    for channel, trusted in enumerate(normal.T):
        averages = trace.averages[:, channel, has_limit]
        middles = np.median(averages[trusted], axis=0)
        sizes = np.array([robust_size(c[c != 0]) for c in (averages[trusted] - middles).T])
        beyond = (np.abs(averages - middles) > _FAULT * sizes) & (sizes > 0)
        width = 2 * _LEAD + LAGS + 1
        faulty = maximum_filter1d(beyond.any(axis=1) & trusted, width, origin=LAGS // 2)
        rest = trusted & ~faulty
        is_rare = rest.sum() > (1 - _MOST_FAULTY) * trusted.sum()
        if is_rare and is_tame(trace.error[rest, channel]):
            normal[:, channel] = rest
    return normal


def is_tame(errors: Array) -> bool:
    """Whether errors have a tail about as light as a Gaussian's."""
    middle, high = np.quantile(np.abs(errors), [0.5, 0.98])
    return bool(high <= _TAME * middle)
