"""The report of `zoo forecast`: what to expect, how far to trust it, each series, the scores."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from zoo._types import Array
from zoo.evaluation.backtests import Backtest
from zoo.series.panel import Panel

from .forecast_charts import error_chart, series_charts, total_charts
from .overview import ForecastGrid, Overview
from .page import Fact, Part, Pick, Picker, Section, page
from .trust import trust_findings
from .watch_list import lines_to_look_at
from .wording import moment, number, percent, step_noun, steps

_MOST_TARGETS = 12  # in the opening table; the picker has them all
_VISIBLE_GAP = 0.005  # between a total and the sum of its series' forecasts
_TERMS = {
    "mae": "mae is the average size of an error",
    "rmse": "rmse weighs large errors more",
    "mase": "mase is mae over the history's usual change in a season",
    "rmsse": "rmsse is rmse scaled in the same way",
    "smape": "smape is the error in percent",
    "total_error": "total_error is that of each series' total, as a share of the actual totals",
}
_MODELS = {
    "pretrained": "pretrained is the pretrained network alone",
    "network": "network is the one trained on this data, alone",
    "dense": "dense is a network without recurrent layers",
    "linear": "linear is a linear model",
    "naive": "naive repeats the last value",
    "seasonal_naive": "seasonal_naive repeats the last season",
    "recent_average": "recent_average repeats the average of the last steps",
    "zero": "zero always forecasts 0",
}


@dataclass(frozen=True)
class _Summary:
    """One target, over all its series and the whole horizon."""

    name: str
    series: int
    total: float
    total_range: tuple[float, float] | None
    values: int  # how many the total adds up
    recent_change: tuple[str, float] | None  # as text, and the average that it starts from
    year_change: tuple[str, float] | None

    @property
    def average(self) -> float:
        return self.total / self.values

    def range_text(self, divisor: int = 1) -> str:
        if self.total_range is None:
            return ""
        return " to ".join(number(end / divisor) for end in self.total_range)


def forecast_report(
    title: str,
    panel: Panel,
    forecast: pd.DataFrame,
    levels: Sequence[float],
    *,
    totals: pd.DataFrame | None,
    running_totals: pd.DataFrame | None,
    series_totals: pd.DataFrame | None,
    backtest: Backtest | None,
    notes: Sequence[str],
) -> str:
    """The page, as HTML.

    `forecast` is what `predict()` gave for `panel`. `totals` is from `predict(by=())`,
    `running_totals` from `predict(by=(), cumulative=True)` and `series_totals` from
    `predict(cumulative=True)`; all three are None when the series do not share their dates.
    """
    overview = Overview(panel, forecast, levels, series_totals)
    running = None if running_totals is None else ForecastGrid(panel, running_totals, levels)
    if overview.horizon == 1 and len(panel.lengths) == 1:
        running = overview.steps  # nothing is added up, so the opening quotes the forecast itself
    summaries = [_summary(overview, running, target) for target in range(len(overview.targets))]
    dated = running is not None or len(panel.lengths) == 1
    order = np.argsort(-np.nan_to_num(_sizes(overview), nan=-1), kind="stable").tolist()
    charts = series_charts(overview, backtest, order)

    sections = []
    if len(summaries) > 1:
        table = _summary_table(overview, summaries, dated)
        sections.append(Section("", [table], _about_totals(overview, summaries) if dated else ""))
    elif dated:
        sections.append(
            Section("", [_facts(overview, summaries[0])], _about_totals(overview, summaries))
        )
    sections.append(Section("How far to trust it", [trust_findings(backtest, overview)]))
    if len(charts) == 1:
        sections.append(Section("The forecast", charts))
    else:
        sections.append(Section("Series to look at", [_watch_list(overview, backtest, order)]))
        if totals is not None and running is not None and len(panel.lengths) > 1:
            sums = total_charts(overview, ForecastGrid(panel, totals, levels), running)
            together = sums[0] if len(sums) == 1 else Picker(sums, "totals")
            sections.append(Section("All series together", [together]))
        sections.append(Section("Each series", [Picker(charts, detail="Average forecast")]))
    if backtest is not None:
        sections.append(_scores(backtest, overview))
    return page(title, _headline(overview, summaries, dated), sections, notes)


def _sizes(overview: Overview) -> Array:
    """What the picker is sorted by. Without ids, the columns keep the file's order."""
    if not overview.panel.schema.columns.id:
        return np.zeros(len(overview.names))
    return np.abs(overview.average)


def _summary(overview: Overview, running: ForecastGrid | None, target: int) -> _Summary:
    lines = (overview.target == target) & overview.is_forecast
    total, total_range = overview.average[lines].sum() * overview.horizon, None
    if running is not None:
        total = running.forecast[target, -1]
        if (level := overview.level) is not None:
            total_range = (running.lower[level][target, -1], running.upper[level][target, -1])
    return _Summary(
        name=overview.targets[target],
        series=int(lines.sum()),
        total=total,
        total_range=total_range,
        values=max(int(lines.sum()), 1) * overview.horizon,
        recent_change=_change(overview, target, overview.recent_average),
        year_change=_change(overview, target, overview.year_ago_average),
    )


def _change(overview: Overview, target: int, past: Array) -> tuple[str, float] | None:
    """Like for like: only the series that have both a forecast and that past."""
    lines = (overview.target == target) & overview.is_forecast & ~np.isnan(past)
    if not lines.any():
        return None
    before = past[lines].mean()
    change = overview.average[lines].mean() - before
    as_share = before > 0 and overview.never_negative[target]
    size = percent(abs(change) / before) if as_share else number(abs(change))
    return f"{'-' if change < 0 else '+'}{size}", before


def _headline(overview: Overview, summaries: list[_Summary], dated: bool) -> str:
    span = steps(overview.horizon, overview.calendar)
    if not dated:
        count = len(np.unique(overview.series[overview.is_forecast]))
        return (
            f"Each of {count:,} series is forecast for its next {span}. They end at different "
            "times, so there is no total."
        )
    times = overview.steps.times[overview.is_forecast.argmax()]
    dates = " to ".join(dict.fromkeys(moment(time, overview.calendar) for time in times[[0, -1]]))
    period = f"the next {span} ({dates})"
    if len(summaries) > 1:
        return f"{len(summaries):,} columns are forecast for {period}."
    summary = summaries[0]
    subject = f"For {period}, \u201c{summary.name}\u201d is forecast"
    if summary.series == 1:
        verb = "be" if overview.horizon == 1 else "average"
        likely = summary.range_text(summary.values)
        ending = f", with a likely range of {likely}." if likely else "."
        return f"{subject} to {verb} {number(summary.average)}{ending}"
    return (
        f"{subject} to add up to {number(summary.total)} over {summary.series:,} series, an "
        f"average of {number(summary.average)} for each series and {step_noun(overview.calendar)}."
    )


def _facts(overview: Overview, summary: _Summary) -> list[Fact]:
    def likely(divisor: int) -> str:
        text = summary.range_text(divisor)
        return f"{overview.level:g}% range: {text}" if text else ""

    span, noun = steps(overview.horizon, overview.calendar), step_noun(overview.calendar)
    if summary.values == 1:
        facts = [Fact(f"Next {noun}", number(summary.total), likely(1))]
    else:
        each = f"series and {noun}" if summary.series > 1 else noun
        facts = [
            Fact(f"Total for the next {span}", number(summary.total), likely(1)),
            Fact(f"Average for each {each}", number(summary.average), likely(summary.values)),
        ]
    changes = {
        f"Against the last {span}": summary.recent_change,
        "Against a year before": summary.year_change,
    }
    for label, change in changes.items():
        if change is not None:
            text, before = change
            was = "It was" if summary.values == 1 else "The average was"
            facts.append(Fact(label, text, f"{was} {number(before)}"))
    return facts


def _summary_table(overview: Overview, summaries: list[_Summary], dated: bool) -> pd.DataFrame:
    rows = []
    for summary in summaries[:_MOST_TARGETS]:
        is_sum = summary.values > 1
        row: dict[str, object] = {"Column": summary.name}
        row["Average" if is_sum else "Forecast"] = summary.average
        if summary.total_range is not None:
            row[f"{overview.level:g}% range"] = summary.range_text(summary.values)
        if is_sum and dated:
            row["Total"] = summary.total
        if is_sum and summary.total_range is not None:
            row[f"{overview.level:g}% range of the total"] = summary.range_text()
        if summary.recent_change is not None:
            last = steps(overview.horizon, overview.calendar)
            row[f"Against the last {last}"] = summary.recent_change[0]
        if summary.year_change is not None:
            row["Against a year before"] = summary.year_change[0]
        rows.append(row)
    if len(summaries) > _MOST_TARGETS:
        rows.append({"Column": f"and {len(summaries) - _MOST_TARGETS:,} more"})
    return pd.DataFrame(rows)


def _about_totals(overview: Overview, summaries: list[_Summary]) -> str:
    sentences = []
    if (level := overview.level) is not None:
        sentences.append(
            f"What happens should fall inside the {level:g}% range {level:g} times in 100."
        )
    if overview.horizon > 1 or len(overview.panel.lengths) > 1:
        sentences.append(
            "Totals are for things that add up, such as sales; for a price or a temperature, read "
            "the average."
        )
    point_sums = np.bincount(overview.target, np.nansum(overview.steps.forecast, axis=1))
    totals = [summary.total for summary in summaries]
    if not np.allclose(point_sums, totals, rtol=_VISIBLE_GAP, atol=0):
        sentences.append(
            "Totals and averages are expected values. A single step's forecast is a median, as "
            "likely to be too high as too low, so those do not add up to the total exactly."
        )
    return " ".join(sentences)


def _watch_list(overview: Overview, backtest: Backtest | None, order: list[int]) -> Part:
    found = lines_to_look_at(overview, backtest)
    if not found:
        return "No series stands out."
    positions = np.argsort(order)
    last = steps(overview.horizon, overview.calendar)
    rows = [
        {
            "Series": Pick(overview.names[line], int(positions[line])),
            "Average forecast": overview.average[line],
            f"Average, last {last}": overview.recent_average[line],
            "Why": " ".join(found[line]),
        }
        for line in sorted(found, key=lambda line: positions[line])
    ]
    return pd.DataFrame(rows)


def _scores(backtest: Backtest, overview: Overview) -> Section:
    table = backtest.table.rename_axis(index="model", columns=None)
    terms = [text for name, text in _TERMS.items() if name in table.columns]
    rivals = [_MODELS[name] for name in table.index if name in _MODELS and name != backtest.name]
    note = (
        f"Lower is better for the errors: {'; '.join(terms)}. Bias is positive when forecasts run "
        "high. Coverage is the share of actual values inside a range. The row "
        f"{backtest.name} is this forecast's method; {'; '.join(rivals)}."
    )
    parts: list[Part] = [table]
    if overview.horizon > 1:
        parts.append(error_chart(backtest, overview))
    return Section("Scores", parts, note)
