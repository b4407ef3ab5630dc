"""The scoring rule of the Numenta Anomaly Benchmark (Lavin and Ahmad, 2015), standard profile.

The first alarm inside a labelled window earns up to 1, and more the earlier it comes. A window
with no alarm costs 1, and an alarm outside every window costs up to 0.11. A total of 0 is that of
a detector that never raises an alarm, and 100 is that of a perfect one.
"""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtr

from zoo._types import Array

Windows = Sequence[tuple[int, int]]  # the first and the last row of each
_FALSE_ALARM_COST = 0.11
_PROBATION_SHARE = 0.15
_LONGEST_PROBATION = 750
_GAUSSIAN_WINDOW = 6400
_GAUSSIAN_STRIDE = 100  # once the window is full, it moves by this many rows at a time
_LEAST_DEVIATION = 1e-6
_PUBLISHED_DIGITS = 12  # rounded so, its scores give the published 39.6; unrounded, 40.1


@dataclasses.dataclass(frozen=True)
class Outcome:
    score: float
    threshold: float  # a step whose score reaches this is an alarm
    found: int  # of the windows
    false_alarms: int


def probation(rows: int) -> int:
    """How many rows of a series a detector may start from. They are not scored."""
    return min(math.floor(_PROBATION_SHARE * rows), _LONGEST_PROBATION)


def score(
    scores: Sequence[Array], windows: Sequence[Windows], threshold: float | None = None
) -> Outcome:
    """Judge each series' scores at one threshold: by default the best, as the benchmark does."""
    events = np.concatenate([_events(*series) for series in zip(scores, windows, strict=True)])
    events = events[np.argsort(-events[:, 0], kind="stable")]
    levels = np.append(math.inf, events[:, 0])
    totals = np.vstack([np.zeros(3), events[:, 1:].cumsum(axis=0)])
    if threshold is None:
        last_of_its_level = np.append(levels[1:] != levels[:-1], True)
        place = int(np.where(last_of_its_level, totals[:, 0], -math.inf).argmax())
        threshold = float(levels[place])
    else:
        place = int(np.sum(levels >= threshold)) - 1
    gain, found, false_alarms = totals[place]
    most = 2 * sum(map(len, windows))
    return Outcome(float(100 * gain / most), threshold, int(found), int(false_alarms))


def windowed_gaussian(values: Array) -> Array:
    """The benchmark's own baseline: how far out a value lies, in a Gaussian of the ones before."""
    rows = np.arange(len(values))
    late = rows - (rows - _GAUSSIAN_WINDOW) % _GAUSSIAN_STRIDE
    last_seen = np.where(rows <= _GAUSSIAN_WINDOW, rows, late) - 1
    window = pd.Series(values).rolling(_GAUSSIAN_WINDOW, min_periods=1)
    mean = window.mean().to_numpy()[last_seen]
    deviation = window.std(ddof=0).replace(0, _LEAST_DEVIATION).to_numpy()[last_seen]
    scores = np.where(rows > 0, ndtr(np.abs(values - mean) / deviation), 0)
    return scores.round(_PUBLISHED_DIGITS)


def _timeliness(position: Array) -> Array:
    """Near 1 at a window's start (-1), 0 at its end (0), and near -1 a window later (1)."""
    return -np.tanh(2.5 * position)


def _events(scores: Array, windows: Windows) -> Array:
    """What happens as the threshold falls. Columns: the threshold, and the changes there in the
    total, in the windows found and in the false alarms."""
    rows = np.arange(len(scores))
    scored = (rows >= probation(len(scores))) & ~np.isnan(scores)
    cost = np.full(len(scores), -_FALSE_ALARM_COST)
    events = []
    for first, last in sorted(windows):
        width = last - first + 1
        cost[last:] = _FALSE_ALARM_COST * _timeliness((rows[last:] - last) / max(width - 1, 1))
        inside = np.flatnonzero(scored[: last + 1] & (rows[: last + 1] >= first))
        scored[inside] = False
        if len(inside):
            highest = np.maximum.accumulate(scores[inside])
            firsts = inside[np.append(True, highest[1:] > highest[:-1])][::-1]
            rewards = _timeliness((firsts - last - 1) / width) / _timeliness(np.array(-1.0))
            gains = np.diff(rewards, prepend=-1)
            found = np.arange(len(firsts)) == 0
            events.append(np.column_stack([scores[firsts], gains, found, np.zeros(len(firsts))]))
    count = scored.sum()
    events.append(np.column_stack([scores[scored], cost[scored], np.zeros(count), np.ones(count)]))
    return np.concatenate(events)
