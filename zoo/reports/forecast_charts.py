"""The charts of the forecast report."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from zoo._types import Array
from zoo.evaluation.backtests import Backtest

from .charts import Band, Chart, Line
from .outlook import Outlook, Steps, line_numbers, times_of
from .wording import moment, number, step_noun, steps

_HORIZONS_SHOWN = 6  # of history, so that the forecast fills a seventh of a chart
_FEWEST_STEPS_SHOWN = 60
_HISTORY_VALUES = 200_000  # in the whole page; past this each series shows less, down to a horizon


def _steps_shown(outlook: Outlook, charts: int) -> int:
    wanted = max(_HORIZONS_SHOWN * outlook.horizon, _FEWEST_STEPS_SHOWN)
    allowed = max(_HISTORY_VALUES // charts, outlook.horizon, _FEWEST_STEPS_SHOWN // 2)
    return min(wanted, allowed, int(outlook.panel.lengths.max()))


def series_charts(outlook: Outlook, backtest: Backtest | None, order: Iterable[int]) -> list[Chart]:
    """For each line: its recent history, what the backtest made of that, and its forecast."""
    shown = _steps_shown(outlook, len(outlook.names))
    history, history_times = outlook.history(shown, shown), outlook.history_times(shown)
    tested = _backtest_forecasts(outlook, backtest)
    charts = []
    for line in order:
        before_start = max(shown - outlook.panel.lengths[outlook.series[line]], 0)
        times = history_times[line, before_start:]
        drawn: list[Line | Band] = []
        if len(times):
            drawn.append(Line("Actual", times, history[line, before_start:]))
        if len(times) and line in tested:
            tested_times, tested_values = tested[line]
            visible = tested_times >= times[0]
            drawn.append(Line("Backtest", tested_times[visible], tested_values[visible], "tested"))
        if not outlook.is_forecast[line]:
            caption = "This series has ended, so it is not forecast."
            charts.append(Chart(outlook.names[line], drawn, caption, detail="ended"))
            continue
        chart = Chart(
            outlook.names[line],
            drawn + _forecast_lines(outlook.steps, line),
            caption=_caption(outlook, line),
            table=_table(outlook, outlook.steps, outlook.running, line),
            detail=number(outlook.average[line]),
        )
        charts.append(chart)
    return charts


def total_charts(outlook: Outlook, totals: Steps, running: Steps) -> list[Chart]:
    """For each target, the sum of the series that are forecast."""
    shown = _steps_shown(outlook, len(outlook.targets))
    history, history_times = outlook.history(shown, shown), outlook.history_times(shown)
    charts = []
    for target, name in enumerate(outlook.targets):
        lines = np.flatnonzero((outlook.target == target) & outlook.is_forecast)
        # A step at which a series has begun but has no value would show as a false dip.
        begun = np.arange(shown) >= shown - outlook.panel.lengths[outlook.series[lines], None]
        sums = np.where(begun, history[lines], 0).sum(axis=0)
        sums[~begun.any(axis=0)] = np.nan
        longest = lines[begun.sum(axis=1).argmax()]
        chart = Chart(
            f"{name}: the sum of {len(lines):,} series",
            [Line("Actual", history_times[longest], sums), *_forecast_lines(totals, target)],
            table=_table(outlook, totals, running, target),
        )
        charts.append(chart)
    return charts


def error_chart(backtest: Backtest, outlook: Outlook) -> Chart:
    errors = backtest.errors().groupby(backtest.forecasts["ahead"]).mean()
    lines = [
        Line(str(name), errors.index, column, "model" if name == backtest.name else "rival")
        for name, column in errors.items()
        if name != "zero"  # far above the rest on most data, it would flatten their lines
    ]
    return Chart(
        "Error by horizon",
        lines,
        caption="The average error, scaled as in MASE. Lower is better.",
        x_label=f"{step_noun(outlook.calendar)}s ahead",
    )


def _backtest_forecasts(
    outlook: Outlook, backtest: Backtest | None
) -> dict[int, tuple[Array, Array]]:
    """Each line's times and forecasts. Where folds overlap, the later one is shown."""
    if backtest is None:
        return {}
    rows = backtest.forecasts.sort_values("fold", kind="stable")
    tested = pd.DataFrame(
        {
            "line": line_numbers(outlook.panel, rows),
            "time": times_of(outlook.panel, rows),
            "forecast": rows["forecast"].to_numpy(float),
        }
    )
    tested = tested.drop_duplicates(["line", "time"], keep="last").sort_values(["line", "time"])
    times, values = tested["time"].to_numpy(), tested["forecast"].to_numpy()
    groups = tested.groupby("line").indices
    return {int(line): (times[places], values[places]) for line, places in groups.items()}


def _forecast_lines(forecast: Steps, line: int) -> list[Line | Band]:
    times = forecast.times[line]
    bands = [
        Band(f"{level:g}% range", times, forecast.lower[level][line], forecast.upper[level][line])
        for level in sorted(forecast.lower)
    ]
    return [*bands, Line("Forecast", times, forecast.forecast[line], "model")]


def _table(
    outlook: Outlook, forecast: Steps, running: Steps | None, line: int
) -> dict[str, ArrayLike]:
    columns: dict[str, ArrayLike] = {
        step_noun(outlook.calendar).capitalize(): forecast.times[line],
        "Forecast": forecast.forecast[line],
    }
    for level in outlook.levels:
        columns[f"{level:g}% low"] = forecast.lower[level][line]
        columns[f"{level:g}% high"] = forecast.upper[level][line]
    if running is not None and outlook.horizon > 1:
        columns["Running total"] = running.forecast[line]
    return columns


def _caption(outlook: Outlook, line: int) -> str:
    sentences = []
    if outlook.is_new[line]:
        sentences.append("It has no history, so it is forecast from series like it.")
    if outlook.running is None:
        sentences.append(f"From {moment(outlook.steps.times[line, 0], outlook.calendar)}.")
    elif outlook.horizon > 1:
        running = outlook.running
        ranges = [
            f"; {level:g}% range {number(running.lower[level][line, -1])} to "
            f"{number(running.upper[level][line, -1])}"
            for level in outlook.levels
        ]
        span = steps(outlook.horizon, outlook.calendar)
        sentences.append(
            f"Total over {span}: {number(running.forecast[line, -1])}{''.join(ranges)}."
        )
    return " ".join(sentences)
