"""The pictures of a forecast and of a backtest, as matplotlib figures."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from zoo.evaluation.backtests import Backtest
from zoo.series.panel import Panel

_SHOWN = 6
_BLUE = "#1f6fb2"
Line = tuple[int, int]  # a series and one of its targets


def _grid(count: int) -> tuple[Figure, Any]:
    columns = min(count, 2)
    rows = -(-count // columns)
    figure = Figure(figsize=(10, 3.6 if count == 1 else 2.6 * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def _times(values: Any) -> pd.Index:
    index = pd.Index(values)
    index = index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index
    return index.tz_localize(None) if isinstance(index, pd.DatetimeIndex) else index


def _rows_of(panel: Panel, table: pd.DataFrame, line: Line) -> pd.DataFrame:
    chosen = np.ones(len(table), bool)
    for column, value in panel.keys.iloc[[line[0]]].items():
        chosen &= table[column] == value.iloc[0]
    if len(panel.schema.columns.target) > 1:
        chosen &= table["target"] == panel.schema.columns.target[line[1]]
    return table[chosen]


def _draw(
    axes: Any, panel: Panel, line: Line, parts: list[pd.DataFrame], levels: list, steps: int
) -> None:
    """The last `steps` of a series, and each part's forecast with its intervals."""
    (series, target), columns = line, panel.schema.columns
    shown = np.arange(max(panel.lengths[series] - steps, 0), panel.lengths[series])
    history = pd.Series(
        panel.y[panel.offsets[series] + shown, target],
        _times(panel.schema.calendar.times(panel.starts[series] + shown)),
    )
    marker = "." if len(shown) < 60 else None
    axes.plot(history.dropna(), color="#333", linewidth=1, marker=marker, label="actual")
    for part in parts:
        first, times = part is parts[0], _times(part[columns.time or "step"])
        for index, level in enumerate(levels):
            ends = part[f"lower_{level:g}"], part[f"upper_{level:g}"]
            style = {"color": _BLUE, "alpha": 0.25 / (index + 1), "label": f"{level:g}%" * first}
            if len(part) > 1:
                axes.fill_between(times, *ends, linewidth=0, **style)
            else:
                axes.vlines(times, *ends, linewidth=6, **style)
        marker = "." if len(part) < 4 else None
        axes.plot(times, part["forecast"], color=_BLUE, marker=marker, label="forecast" * first)
    name = f"{panel.names[series]}: " * bool(columns.id) + columns.target[target]
    axes.set_title(name[:80], parse_math=False, fontsize=10, loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    if isinstance(history.index, pd.DatetimeIndex):
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(axes.xaxis.get_major_locator()))


def _first_lines(panel: Panel) -> list[Line]:
    targets = panel.y.shape[1]
    return [divmod(index, targets) for index in range(min(_SHOWN, len(panel.lengths) * targets))]


def forecasts(panel: Panel, forecast: pd.DataFrame, levels: list[float]) -> Figure:
    """Recent history and the forecast, for the first few series."""
    lines = _first_lines(panel)
    figure, grid = _grid(len(lines))
    for axes, line in zip(grid, lines, strict=True):
        rows = _rows_of(panel, forecast, line)
        _draw(axes, panel, line, [rows], levels, max(6 * len(rows), 48))
    grid[0].legend(frameon=False, ncols=4, fontsize=8)
    return figure


def _folds(result: Backtest, lines: list[Line]) -> Figure:
    figure, grid = _grid(len(lines))
    horizon = result.forecasts["ahead"].max()
    for axes, line in zip(grid, lines, strict=True):
        rows = _rows_of(result.panel, result.forecasts, line)
        parts = [part for _, part in rows.groupby("fold")][-8:]
        _draw(axes, result.panel, line, parts, result.levels, max((len(parts) + 2) * horizon, 30))
    grid[0].legend(frameon=False, ncols=4, fontsize=8)
    return figure


def series_errors(result: Backtest) -> pd.DataFrame:
    """Each series' MASE under each model, the forecaster's worst first."""
    errors = result.errors().groupby([result.forecasts[key] for key in result.keys]).mean()
    return errors.sort_values(result.name, ascending=False)


def backtest_figures(result: Backtest) -> Iterator[tuple[str, Figure]]:
    panel = result.panel
    yield "Backtest", _folds(result, _first_lines(panel))
    figure, (axes,) = _grid(1)
    for name, errors in result.errors().groupby(result.forecasts["ahead"]).mean().items():
        axes.plot(errors, marker=".", linewidth=2.5 if name == result.name else 1, label=name)
    axes.set(xlabel="steps ahead", ylabel="MASE", ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(frameon=False, ncols=5, fontsize=8)
    yield "Error by horizon", figure
    if result.keys:
        targets = panel.schema.columns.target
        worst = series_errors(result).head(4).index.to_frame(index=False)
        numbers = panel.keys.assign(_series=range(len(panel.keys)))
        worst = worst.merge(numbers, how="left" if panel.schema.columns.id else "cross")
        names = worst["target"] if len(targets) > 1 else targets * len(worst)
        lines = list(zip(worst["_series"], map(targets.index, names), strict=True))
        yield "The worst series", _folds(result, lines)
