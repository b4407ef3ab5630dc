"""The pictures of a forecast and of a backtest, as matplotlib figures."""

import base64
import html
import io
import math
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from zoo.evaluation.backtests import Backtest
from zoo.series.panel import Panel

from .overview import line_names, line_numbers, times_of
from .trust import errors_by_horizon

_MOST_LINES = 6  # in one figure; a line is one target of one series
_WORST_LINES = 4
_MOST_FOLDS = 8
_HORIZONS_SHOWN = 6  # of history
_FEWEST_STEPS_SHOWN = 48
_DOTTED_HISTORY = 60  # steps; a shorter history has a dot at each value
_DOTTED_FORECAST = 4
_LONGEST_TITLE = 80
_BLUE = "#1f6fb2"


class NotebookFigure(Figure):
    """A figure that a notebook shows even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        with warnings.catch_warnings(action="ignore"):  # the font may lack a name's letters
            self.savefig(picture, format="png")
        return picture.getvalue()


class Figures(dict[str, NotebookFigure]):
    """Figures by heading. A notebook shows them all."""

    def _repr_html_(self) -> str:
        parts = []
        for heading, figure in self.items():
            text = html.escape(heading)
            picture = base64.b64encode(figure._repr_png_()).decode()
            parts.append(f'<h4>{text}</h4><img alt="{text}" src="data:image/png;base64,{picture}">')
        return "".join(parts)


def forecasts(panel: Panel, forecast: pd.DataFrame, levels: Sequence[float]) -> NotebookFigure:
    """Recent history and the forecast, for the first few series that have one."""
    owners = line_numbers(panel, forecast)
    lines = np.unique(owners)[:_MOST_LINES]
    figure, grid = _grid(len(lines))
    names = line_names(panel)
    for axes, line in zip(grid, lines, strict=True):
        rows = forecast[owners == line]
        _draw_history(axes, panel, line, max(_HORIZONS_SHOWN * len(rows), _FEWEST_STEPS_SHOWN))
        _draw_forecast(axes, panel, rows, levels)
        _finish(axes, panel, names[line])
    _legend(grid[0])
    return figure


def backtest_figures(result: Backtest) -> Figures:
    """The first few series' folds, the error by horizon, and the series with the largest errors."""
    owners = line_numbers(result.panel, result.forecasts)
    figures = Figures()
    figures["Backtest"] = _folds(result, owners, np.unique(owners)[:_MOST_LINES])
    figures["Error by horizon"] = _error_by_horizon(result)
    if result.keys:
        errors = result.errors()[result.name].groupby(owners).mean()
        worst = errors.sort_values(ascending=False).index[:_WORST_LINES]
        figures["The worst series"] = _folds(result, owners, worst.to_numpy())
    return figures


def _folds(result: Backtest, owners: np.ndarray, lines: np.ndarray) -> NotebookFigure:
    figure, grid = _grid(len(lines))
    names = line_names(result.panel)
    horizon = result.forecasts["ahead"].max()
    for axes, line in zip(grid, lines, strict=True):
        folds = [rows for _, rows in result.forecasts[owners == line].groupby("fold")]
        folds = folds[-_MOST_FOLDS:]
        shown = max((len(folds) + 2) * horizon, _FEWEST_STEPS_SHOWN)
        _draw_history(axes, result.panel, line, shown)
        for rows in folds:
            _draw_forecast(axes, result.panel, rows, result.levels)
        _finish(axes, result.panel, names[line])
    _legend(grid[0])
    return figure


def _error_by_horizon(result: Backtest) -> NotebookFigure:
    figure, (axes,) = _grid(1)
    for name, column in errors_by_horizon(result).items():
        axes.plot(column, marker=".", linewidth=2.5 if name == result.name else 1, label=name)
    axes.set(xlabel="steps ahead", ylabel="MASE", ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    _legend(axes)
    return figure


def _grid(count: int) -> tuple[NotebookFigure, list[Axes]]:
    columns = min(count, 2)
    rows = math.ceil(count / columns)
    height = 3.6 if count == 1 else 2.6 * rows
    figure = NotebookFigure(figsize=(10, height), layout="constrained")
    grid = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
    for axes in grid:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, grid


def _draw_history(axes: Axes, panel: Panel, line: int, steps: int) -> None:
    series, target = divmod(line, panel.y.shape[1])
    shown = np.arange(max(panel.lengths[series] - steps, 0), panel.lengths[series])
    values = panel.y[panel.offsets[series] + shown, target]
    known = ~np.isnan(values)
    if not known.any():
        return
    times = times_of(panel, panel.index_frame(series, panel.starts[series] + shown[known]))
    marker = "." if len(shown) < _DOTTED_HISTORY else None
    axes.plot(times, values[known], color="#333", linewidth=1, marker=marker, label="actual")


def _draw_forecast(axes: Axes, panel: Panel, rows: pd.DataFrame, levels: Sequence[float]) -> None:
    times = times_of(panel, rows)
    for rank, level in enumerate(sorted(levels), 1):
        lower, upper = rows[f"lower_{level:g}"], rows[f"upper_{level:g}"]
        label, alpha = f"{level:g}%", 0.25 / rank
        if len(rows) > 1:
            axes.fill_between(times, lower, upper, lw=0, color=_BLUE, alpha=alpha, label=label)
        else:
            axes.vlines(times, lower, upper, lw=6, color=_BLUE, alpha=alpha, label=label)
    marker = "." if len(rows) < _DOTTED_FORECAST else None
    axes.plot(times, rows["forecast"], color=_BLUE, marker=marker, label="forecast")


def _finish(axes: Axes, panel: Panel, name: str) -> None:
    columns = panel.schema.columns
    if columns.id and len(columns.target) == 1:
        name = f"{name}: {columns.target[0]}"
    axes.set_title(name[:_LONGEST_TITLE], parse_math=False, fontsize=10, loc="left")
    locator = axes.xaxis.get_major_locator()
    if isinstance(locator, dates.DateLocator):
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))


def _legend(axes: Axes) -> None:
    """With each label once, though every fold repeats them."""
    handles, labels = axes.get_legend_handles_labels()
    distinct = dict(zip(labels, handles, strict=True))
    axes.legend(list(distinct.values()), list(distinct), frameon=False, ncols=4, fontsize=8)
