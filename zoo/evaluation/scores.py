"""Forecast errors. All stay defined when a denominator is zero."""

import itertools

import numpy as np
import pandas as pd

from zoo.series.panel import Panel


def naive_errors(panel: Panel, season: int) -> np.ndarray:
    """MASE's denominator for each (series, target): the history's mean change over a season.

    A series too short or too regular for that uses one step; a constant one gets NaN.
    """
    scales = np.full((len(panel.lengths), panel.y.shape[1]), np.nan)
    for series, target in itertools.product(*map(range, scales.shape)):
        y = panel.y[panel.offsets[series] :][: panel.lengths[series], target]
        for lag in (season, 1):
            changes = np.abs(y[lag:] - y[:-lag])
            changes = changes[~np.isnan(changes)]
            if changes.size and changes.mean() > 1e-6 * np.abs(y - np.nanmean(y))[y == y].mean():
                scales[series, target] = changes.mean()
                break
    return scales


def point_scores(actual: pd.Series, forecast: pd.Series, scale: pd.Series) -> dict[str, float]:
    """MAE, RMSE, MASE, sMAPE in percent, and bias: positive when forecasts run high."""
    error, size = forecast - actual, forecast.abs() + actual.abs()
    scaled = error.abs() / scale  # NaN, and so left out, for constant histories
    return {
        "mae": error.abs().mean(),
        "rmse": np.sqrt((error**2).mean()),
        "mase": scaled.mean() if scaled.notna().any() else error.abs().mean(),
        "smape": (200 * error.abs() / size.where(size > 0, 1)).mean(),
        "bias": error.mean(),
    }


def clear_gain(ours: np.ndarray, theirs: np.ndarray, independent: float) -> float:
    """How far `ours` is below `theirs`, in standard errors of `independent` paired losses."""
    gain = theirs - ours
    error = max(gain.std(), 0.1 * abs(gain.mean()), 1e-300) / np.sqrt(max(independent, 1))
    return float(gain.mean() / error)
