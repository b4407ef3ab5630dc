"""The length of a season, from the values alone."""

from collections.abc import Sequence

import numpy as np

_MAX_PERIOD = 400
_MAX_SERIES = 64
_MAX_STEPS = 2400
_LEAST_VALUES = 8
_LEAST_SCORE = 0.1  # a weaker season is of no use, however sure
_STANDARD_ERRORS = 4  # hundreds of periods are tried, so one must stand well clear of chance
_NEARLY_BEST = 0.75  # of the best score, which a multiple of the period may have
_NEIGHBOURS = 1.3  # periods up to this many times the first good one compete with it
_FLAT = 1e-9  # of a series' range: what is left after its trend is rounding error


def infer_season(series: Sequence[np.ndarray]) -> int:
    """The period that the series share, or 1. A period must be seen three times to be found.

    Each period is scored by the correlation, one period apart, of what its own moving average
    leaves behind. That is zero for noise, and for a random walk too, since the two averages share
    no step. The shortest period that scores nearly as well as the best is the fundamental.
    """
    usable = [values for values in series if np.isfinite(values).sum() >= _LEAST_VALUES]
    picks = np.linspace(0, len(usable) - 1, min(len(usable), _MAX_SERIES)).astype(int)
    sample = [_prepared(usable[pick]) for pick in picks]
    scores = np.zeros(min(max(map(len, sample), default=0) // 3, _MAX_PERIOD) + 1)
    for period in range(2, len(scores)):
        rests = _detrended(sample, period)
        if rests:
            pairs = [len(rest) - period for rest in rests]
            score = np.average([_echo(rest, period) for rest in rests], weights=pairs)
            error = np.sqrt((1 + period / 5) / sum(pairs))  # under a random walk
            if score > max(_LEAST_SCORE, np.tanh(_STANDARD_ERRORS * error)):
                scores[period] = score
    if not scores.any():
        return 1
    # Neighbouring periods of a smooth wave score alike; over many cycles only one stays in phase.
    first = int(np.argmax(scores >= _NEARLY_BEST * scores.max()))
    near = [p for p in range(first, min(int(_NEIGHBOURS * first) + 1, len(scores))) if scores[p]]
    rests = _detrended(sample, near[-1])
    return max(near, key=lambda period: sum(_explained(rest, period) for rest in rests))


def _prepared(values: np.ndarray) -> np.ndarray:
    """The latest values, with gaps bridged, scaled to run from 0 to 1."""
    seen = np.flatnonzero(np.isfinite(values))
    steps = np.arange(max(seen[0], seen[-1] + 1 - _MAX_STEPS), seen[-1] + 1)
    filled = np.interp(steps, seen, values[seen])
    return (filled - filled.min()) / (np.ptp(filled) or 1)


def _moving_average(values: np.ndarray, period: int) -> np.ndarray:
    sums = np.concatenate(([0], values.cumsum()))
    return (sums[period:] - sums[:-period]) / period


def _detrended(sample: list[np.ndarray], period: int) -> list[np.ndarray]:
    """Series less their centred moving average, standardised, with outliers clipped."""
    rests = []
    for values in sample:
        if len(values) >= 3 * period:
            trend = _moving_average(values, period)
            rest = values[period // 2 :][: len(trend)] - trend
            if (spread := rest.std()) > _FLAT:
                rest = np.clip((rest - rest.mean()) / spread, -3, 3)
                rests.append(rest - rest.mean())
    return rests


def _echo(rest: np.ndarray, period: int) -> float:
    """The correlation at lag `period`, less what mere smoothness gives to every lag up to it."""
    now, before = rest[period:], rest[:-period]
    smoothness = now @ _moving_average(rest[:-1], period)
    return float((now @ before - max(smoothness, 0)) / (now @ now + before @ before) * 2)


def _explained(rest: np.ndarray, period: int) -> float:
    """The sum of squares that one mean for each phase of the period accounts for."""
    phase = np.arange(len(rest)) % period
    return float((np.bincount(phase, rest) ** 2 / np.bincount(phase)).sum())
