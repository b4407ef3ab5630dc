"""The first part of `fit`: each channel's scale, its season, and its linear prediction."""

import itertools

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from zoo._types import Array
from zoo.series.seasons import infer_season

from .checks import CHECKS
from .learned import CYCLES, LAGS, NEVER, NO_SEASON, Learned
from .step import CHANGES
from .tails import robust_size

LONGEST_SEASON = 2016  # a week of five-minute steps; the state holds three seasons of a channel
_BLOCK_EDGES = (1, 2, 3, 4, 6, 10, 16, LAGS)  # with little data, neighbouring lags share a weight
_ROWS_FOR_ALL_LAGS = 1500
_MOST_ROWS = 30_000  # for the regression: more would not change 32 weights
_SEASON_CHANNELS = 3  # that are searched for a season
_SEASON_GAIN = 0.8  # a period back must be this much closer than part of a period back
_SHARP_GAIN = 0.7  # the profile must cut the errors to this, as it lengthens the warm-up
_FAULT = 6.0  # in noises
_LEAST_NOISE = 1e-4  # of the spread: float32 exports could not follow anything finer
_LEAST_SPREAD = 1e-2  # of a constant channel's value
_LEAST_KEPT = 0.3  # of the windows: with fewer, the faults are how the channel behaves
_DAY_BONUS = 0.05  # the calendar's day wins a near tie with another period
_LENGTH_COST = 0.03  # and a period e times as long must fit better by this share
_RIDGE = 1e-7
_SAME_NOISE = 1.3  # series whose noises are within this ratio count as alike
_FEWEST_ERRORS = 20


def learn_linear(series: list[Array], season: int | None, day: int | None) -> tuple[Learned, Array]:
    """A detector with no network and no limits yet, and the gain of each series and channel."""
    values = np.concatenate(series)
    center = np.nanmedian(values, axis=0).astype("float32").astype(float)  # exact in an export
    spread = np.array([_spread([s[:, c] for s in series], center[c]) for c in range(len(center))])
    series = [(s - center) / spread for s in series]
    period = _best_period(series, day) if season is None else season
    seasonal = (_season_ratios(series, period) < _SEASON_GAIN) & (period > 1)
    if not seasonal.any():
        period = NO_SEASON
    fits = [
        _fit_channel([s[:, c] for s in series], period if seasonal[c] else None)
        for c in range(len(center))
    ]
    parts = {name: np.array([fit[name] for fit in fits]) for name in fits[0]}
    gains = parts.pop("gains").T
    parts = {name: part.reshape(len(center), -1) for name, part in parts.items()}

    def each(value: float, width: int = 1) -> Array:
        return np.full((len(center), width), value, float)

    learned = Learned(
        center=center[:, None],
        spread=spread[:, None],
        period=np.array(period),
        seasonal=1.0 * seasonal[:, None],
        usual_size=each(1),
        least_gain=gains.min(axis=0)[:, None],
        gain_prior=each(NEVER),
        joint=np.eye(len(center)),
        relation=each(0, len(center)),
        coupling=np.eye(len(center)),
        middles=each(0, len(CHECKS)),
        **{name: each(NEVER, len(CHECKS)) for name in ("caps", "limits", "margins")},
        **{name: each(0, len(CHECKS)) for name in ("near_misses", "wariness", "highest", "lowest")},
        experience=np.array(float(len(values))),
        alarming=np.array(NEVER),
        **parts,
    )
    return learned, gains


def _spread(series: list[Array], center: float) -> float:
    """Around each series' own median."""
    rests = np.concatenate([s - np.nanmedian(s) for s in series if np.isfinite(s).any()])
    return robust_size(rests) or np.nanstd(rests) or _LEAST_SPREAD * (abs(center) or 1)


def _best_period(series: list[Array], day: int | None) -> int:
    channels = np.unique(np.linspace(0, series[0].shape[1] - 1, _SEASON_CHANNELS).astype(int))
    periods = {infer_season([s[:, c] for s in series]) for c in channels}
    if day:
        periods |= {day, 7 * day}
    longest = min(max(map(len, series)) // 2, LONGEST_SEASON)
    usable = sorted(period for period in periods if 1 < period <= longest)

    def mismatch(period: int) -> float:
        size = np.mean(np.log(_distance(series, period) + _LEAST_NOISE))
        return float(size + _LENGTH_COST * np.log(period) - _DAY_BONUS * (period == day))

    usable = [p for p in usable if (_season_ratios(series, p) < _SEASON_GAIN).any()]
    return min(usable, key=mismatch, default=1)


def _distance(series: list[Array], lag: int) -> Array:
    """How far each channel is from itself `lag` steps before, on average."""
    distances = np.abs(np.concatenate([s[lag:] - s[:-lag] for s in series]))
    return pd.DataFrame(distances).mean().fillna(np.inf).to_numpy()


def _season_ratios(series: list[Array], period: int) -> Array:
    within = np.max([_distance(series, max(period // part, 1)) for part in (2, 3, 14)], axis=0)
    across = _distance(series, period)
    return np.divide(
        across, within, out=np.ones(len(across)), where=(within > 0) & (across < np.inf)
    )


def _without_profile(values: Array, period: int) -> Array:
    """As `step` takes the profile away. The first period, which has none, becomes missing."""
    line = pd.Series(values)
    earlier = pd.concat([line.shift(k * period) for k in range(1, CYCLES + 1)], axis=1)
    median = earlier.median(axis=1, skipna=False).fillna(earlier.iloc[:, 0])
    return (line - median).to_numpy()


def _fit_channel(series: list[Array], period: int | None) -> dict[str, Array | float]:
    taps, errors, changes = _regress(series)
    sharp = False
    if period:
        rests = [_without_profile(values, period) for values in series]
        if sum(np.isfinite(rest).sum() for rest in rests) >= max(period, 3 * LAGS):
            other = _regress(rests)
            noise = max(robust_size(np.concatenate(other[1])), _LEAST_NOISE)
            is_closer = noise < _SHARP_GAIN * robust_size(np.concatenate(errors))
            sharp = is_closer or _recurring_error(series, taps, period) > _FAULT * noise
            if sharp:
                taps, errors, changes = other

    # A reading that moves by the last digit of the sensor is never a spike.
    distinct = np.unique(np.concatenate(series))
    resolution = np.diff(distinct[np.isfinite(distinct)])
    floor = max(resolution.min() / 3 if len(resolution) else 0, _LEAST_NOISE)
    pooled = max(robust_size(np.concatenate(errors)), floor)
    noises = np.array(
        [max(robust_size(e), floor) if len(e) >= _FEWEST_ERRORS else pooled for e in errors]
    )
    counts = np.array([max(len(e), _FEWEST_ERRORS) for e in errors])
    chance = 3 / np.sqrt(counts)  # of a logarithm of a noise from so many errors
    if (np.abs(np.log(noises / pooled)) < np.log(_SAME_NOISE) / 2 + chance).all():
        noises[:] = pooled
    known = [s[np.isfinite(s)] for s in series]
    return {
        "taps": taps,
        "sharp": float(sharp),
        "noise": noises.max(),
        "gains": np.log(noises / noises.max()),
        "reach": max(2 * floor, *(np.ptp(np.quantile(s, [0.01, 0.99])) for s in known if len(s))),
        "feature_scales": np.array([max(robust_size(c), floor) for c in changes.T]),
    }


def _recurring_error(series: list[Array], taps: Array, period: int) -> float:
    """The largest error that comes at the same point of most periods, as at a switching on."""
    values = max(series, key=len)
    errors = values[LAGS:] - np.convolve(values, taps, "valid")[:-1]
    by_phase = pd.Series(np.abs(errors)).groupby(np.arange(len(errors)) % period)
    return float(by_phase.quantile(0.5, "lower").where(by_phase.count() > 1, 0).max())


def _regress(series: list[Array]) -> tuple[Array, list[Array], Array]:
    """The weights of the lags, each series' errors, and the changes that the network will read.

    The weights sum to 1, so that the level of a channel, and slow drift, do not matter.
    """
    stride = 1 + sum(map(len, series)) // _MOST_ROWS
    windows = []
    for values in series:
        if len(values) <= LAGS:
            windows.append(np.empty((0, LAGS + 1)))
            continue
        bridged = pd.Series(values).interpolate(limit_direction="both").to_numpy()
        # With the last two known, a line across an earlier gap tells nothing of the target.
        usable = np.isfinite(values[LAGS:] + values[LAGS - 1 : -1])
        rows = np.flatnonzero(usable)[::stride]
        windows.append(sliding_window_view(bridged, LAGS + 1)[rows, ::-1])
    table = np.concatenate(windows)
    target, lags = table[:, 0], table[:, 1:]

    edges = range(1, LAGS + 1) if len(table) >= _ROWS_FOR_ALL_LAGS else _BLOCK_EDGES
    basis = np.zeros((LAGS, len(edges) - 1))
    for column, (first, end) in enumerate(itertools.pairwise(edges)):
        basis[first:end, column] = 1 / (end - first)
    basis[0] = -1
    features, moves = lags @ basis, target - lags[:, 0]

    # Start from the windows with no wild jump. Then leave out those that hold a fault.
    jumps = np.abs(np.diff(table, axis=1))
    kept = jumps.max(axis=1, initial=0) <= 2 * _FAULT * robust_size(jumps[:, 0])
    for _ in range(3):
        if kept.sum() <= _LEAST_KEPT * len(kept):
            kept = np.ones(len(table), bool)
        gram = features[kept].T @ features[kept]
        gram += (_RIDGE * np.trace(gram) + _LEAST_NOISE**2) * np.eye(len(gram))
        weights = np.linalg.solve(gram, features[kept].T @ moves[kept])
        errors = moves - features @ weights
        faults = pd.Series(np.abs(errors) > _FAULT * robust_size(errors))
        kept = ~faults.rolling(LAGS // stride + 1, min_periods=1).max().to_numpy(bool)
    ends = np.cumsum([len(window) for window in windows])
    return np.eye(LAGS)[0] + basis @ weights, np.split(errors, ends[:-1]), lags @ CHANGES
