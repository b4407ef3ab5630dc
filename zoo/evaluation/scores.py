"""Forecast errors. One whose denominator is zero throughout is NaN, never another measure."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from zoo._types import Array
from zoo.series.panel import Panel

_REGULAR = 1e-6  # seasonal changes this small, beside the series' spread, are rounding


def _histories(panel: Panel) -> Iterator[Array]:
    """Each target of each series."""
    for first, length in zip(panel.offsets, panel.lengths, strict=False):
        yield from panel.y[first : first + length].T


def _changes(y: Array, lag: int) -> Array:
    changes = np.abs(y[lag:] - y[:-lag])
    return changes[~np.isnan(changes)]


def naive_errors(panel: Panel, season: int) -> Array:
    """MASE's denominator for each (series, target): the history's mean change over a season.

    A series too short or too regular for that uses one step; a constant one gets NaN.
    """

    def scale(y: Array) -> float:
        for lag in (season, 1):
            changes = _changes(y, lag)
            if changes.size and changes.mean() > _REGULAR * np.nanmean(np.abs(y - np.nanmean(y))):
                return changes.mean()
        return np.nan

    return np.reshape([scale(y) for y in _histories(panel)], (len(panel.lengths), -1))


def squared_naive_errors(panel: Panel) -> Array:
    """RMSSE's denominator for each (series, target): the root mean square of one step's change."""
    changes = (_changes(y, 1) for y in _histories(panel))
    scales = [np.sqrt(np.mean(one**2)) if one.any() else np.nan for one in changes]
    return np.reshape(scales, (len(panel.lengths), -1))


def point_scores(table: pd.DataFrame, column: str, windows: Array) -> dict[str, float]:
    """The scores of one column of a backtest. `windows` numbers each row's series and fold.

    sMAPE is in percent, and bias is positive when forecasts run high. `total_error` is that of each
    window's total, as a share of the actual totals.
    """
    actual, forecast = table["actual"], table[column]
    error, size = forecast - actual, forecast.abs() + actual.abs()
    totals = actual.groupby(windows).sum().abs().sum()
    return {
        "mae": error.abs().mean(),
        "rmse": np.sqrt((error**2).mean()),
        "mase": (error.abs() / table["mase_scale"]).mean(),
        "rmsse": np.sqrt(((error / table["rmsse_scale"]) ** 2).groupby(windows).mean()).mean(),
        "smape": (200 * error.abs() / size.where(size > 0, 1)).mean(),
        "bias": error.mean(),
        "total_error": error.groupby(windows).sum().abs().sum() / totals if totals else np.nan,
    }
