"""The charts of the forecast report."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from zoo._types import Array
from zoo.evaluation.backtests import Backtest

from .charts import Band, Chart, Line
from .overview import ForecastGrid, Overview, line_numbers, ratio, times_of
from .trust import errors_by_horizon
from .wording import moment, number, step_noun, steps

_HORIZONS_SHOWN = 6  # of history, so that the forecast fills a seventh of a chart
_FEWEST_STEPS_SHOWN = 60
_HISTORY_VALUES = 200_000  # in the whole page; past this each series shows less, down to a horizon


def _steps_shown(overview: Overview, charts: int) -> int:
    wanted = max(_HORIZONS_SHOWN * overview.horizon, _FEWEST_STEPS_SHOWN)
    allowed = max(_HISTORY_VALUES // charts, overview.horizon, _FEWEST_STEPS_SHOWN // 2)
    return min(wanted, allowed, int(overview.panel.lengths.max()))


def series_charts(
    overview: Overview, backtest: Backtest | None, order: Iterable[int]
) -> list[Chart]:
    """For each line: its recent history, what the backtest made of that, and its forecast."""
    shown = _steps_shown(overview, len(overview.names))
    history, history_times = overview.history(shown, shown), overview.history_times(shown)
    tested = _backtest_forecasts(overview, backtest)
    charts = []
    for line in order:
        before_start = max(shown - overview.panel.lengths[overview.series[line]], 0)
        times = history_times[line, before_start:]
        drawn: list[Line | Band] = []
        if len(times):
            drawn.append(Line("Actual", times, history[line, before_start:]))
        if len(times) and line in tested:
            tested_times, tested_values = tested[line]
            visible = tested_times >= times[0]
            drawn.append(Line("Backtest", tested_times[visible], tested_values[visible], "tested"))
        if not overview.is_forecast[line]:
            caption = "This series has ended, so it is not forecast."
            charts.append(Chart(overview.names[line], drawn, caption, detail="ended"))
            continue
        chart = Chart(
            overview.names[line],
            drawn + _forecast_lines(overview.steps, line),
            caption=_caption(overview, line),
            table=_table(overview, overview.steps, overview.running, line),
            detail=number(overview.average[line]),
        )
        charts.append(chart)
    return charts


def total_charts(overview: Overview, totals: ForecastGrid, running: ForecastGrid) -> list[Chart]:
    """For each target, the sum of the series that are forecast."""
    shown = _steps_shown(overview, len(overview.targets))
    history, history_times = overview.history(shown, shown), overview.history_times(shown)
    charts = []
    for target, name in enumerate(overview.targets):
        lines = np.flatnonzero((overview.target == target) & overview.is_forecast)
        if not len(lines):
            continue
        begun = np.arange(shown) >= shown - overview.panel.lengths[overview.series[lines], None]
        sums, estimated = _sum_over_gaps(history[lines], begun)
        longest = lines[begun.sum(axis=1).argmax()]
        chart = Chart(
            f"{name}: the sum of {len(lines):,} series",
            [Line("Actual", history_times[longest], sums), *_forecast_lines(totals, target)],
            caption="A missing value counts as its series' average here." if estimated else "",
            table=_table(overview, totals, running, target),
        )
        charts.append(chart)
    return charts


def _sum_over_gaps(history: Array, begun: Array) -> tuple[Array, bool]:
    """The sum at each step, and whether gaps were filled in so as not to show as dips.

    A step at which most series have no value stays a gap.
    """
    known = ~np.isnan(history)
    gaps = begun & ~known
    averages = np.nan_to_num(ratio(np.nansum(history, axis=1), known.sum(axis=1)))
    sums = np.nansum(history, axis=0) + averages @ gaps
    mostly_known = known.sum(axis=0) >= np.maximum(gaps.sum(axis=0), 1)
    return np.where(mostly_known, sums, np.nan), bool(gaps[:, mostly_known].any())


def error_chart(backtest: Backtest, overview: Overview) -> Chart:
    errors = errors_by_horizon(backtest)
    lines = [
        Line(str(name), errors.index, column, "model" if name == backtest.name else "rival")
        for name, column in errors.items()
    ]
    return Chart(
        "Error by horizon",
        lines,
        caption="The average error, scaled as in MASE. Lower is better.",
        x_label=f"{step_noun(overview.calendar)}s ahead",
    )


def _backtest_forecasts(
    overview: Overview, backtest: Backtest | None
) -> dict[int, tuple[Array, Array]]:
    """Each line's times and forecasts. Where folds overlap, the later one is shown."""
    if backtest is None:
        return {}
    rows = backtest.forecasts.sort_values("fold", kind="stable")
    tested = pd.DataFrame(
        {
            "line": line_numbers(overview.panel, rows),
            "time": times_of(overview.panel, rows),
            "forecast": rows["forecast"].to_numpy(float),
        }
    )
    tested = tested.drop_duplicates(["line", "time"], keep="last").sort_values(["line", "time"])
    times, values = tested["time"].to_numpy(), tested["forecast"].to_numpy()
    groups = tested.groupby("line").indices
    return {int(line): (times[places], values[places]) for line, places in groups.items()}


def _forecast_lines(forecast: ForecastGrid, line: int) -> list[Line | Band]:
    times = forecast.times[line]
    bands = [
        Band(f"{level:g}% range", times, forecast.lower[level][line], forecast.upper[level][line])
        for level in sorted(forecast.lower)
    ]
    return [*bands, Line("Forecast", times, forecast.forecast[line], "model")]


def _table(
    overview: Overview, forecast: ForecastGrid, running: ForecastGrid | None, line: int
) -> dict[str, ArrayLike]:
    columns: dict[str, ArrayLike] = {
        step_noun(overview.calendar).capitalize(): forecast.times[line],
        "Forecast": forecast.forecast[line],
    }
    for level in overview.levels:
        columns[f"{level:g}% low"] = forecast.lower[level][line]
        columns[f"{level:g}% high"] = forecast.upper[level][line]
    if running is not None and overview.horizon > 1:
        columns["Running total"] = running.forecast[line]
    return columns


def _caption(overview: Overview, line: int) -> str:
    sentences = []
    if overview.is_new[line]:
        sentences.append("It has no history, so it is forecast from series like it.")
    if overview.running is None:
        sentences.append(
            f"The forecast starts at {moment(overview.steps.times[line, 0], overview.calendar)}."
        )
    else:
        running = overview.running
        ranges = [
            f"; {level:g}% range {number(running.lower[level][line, -1])} to "
            f"{number(running.upper[level][line, -1])}"
            for level in overview.levels
        ]
        span = steps(overview.horizon, overview.calendar)
        sentences.append(
            f"Total over {span}: {number(running.forecast[line, -1])}{''.join(ranges)}."
        )
    return " ".join(sentences)
