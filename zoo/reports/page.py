"""report.html: one page that needs nothing else."""

import base64
import io
import warnings
from typing import Any

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from zoo.evaluation.backtests import Backtest
from zoo.series.panel import Panel

from . import plots

_PAGES = jinja2.Environment(loader=jinja2.PackageLoader("zoo", "reports"), autoescape=True)
_PAGE, _MOST_LABELS = _PAGES.get_template("report.html"), 30
_ACCURACIES = (
    "Macro F1 counts every label alike, however rare. Log loss judges the probabilities; lower is "
    'better. "naive" gives the commonest label, "logistic" is logistic regression on TF-IDF, '
    '"model" is the classifier, and "dense" is the default one with its recurrent layers removed.'
)
_SCORES = (
    "MASE is the error as a share of the history's usual change over a season; lower is better. "
    "Bias is positive when forecasts run high. Coverage is the share of actual values inside each "
    'interval. "network" is the recurrent network before any blending, and "dense" is the same '
    "with its recurrent layers removed."
)


def number(value: float) -> str:
    return (
        "-" if pd.isna(value) else f"{value:,.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:.4g}"
    )


def _picture(figure: Figure) -> str:
    data = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # the font may lack a name's letters
        figure.savefig(data, format="png", dpi=110)
    return base64.b64encode(data.getvalue()).decode()


def _table(table: pd.DataFrame) -> list[list[Any]]:
    rows = table.map(number).reset_index(allow_duplicates=True)
    return [list(rows.columns), *rows.to_numpy().tolist()]


def forecast_report(
    title: str,
    verdict: str,
    panel: Panel,
    forecast: pd.DataFrame,
    levels: list[float],
    result: Backtest | None,
    notes: list[str],
) -> str:
    picture = _picture(plots.forecasts(panel, forecast, levels))
    sections: dict[str, dict] = {"Forecast": {"picture": picture}}
    if result is not None:
        sections["Scores"] = {"table": _table(result.table), "text": _SCORES}
        for heading, figure in plots.backtest_figures(result):
            sections[heading] = {"picture": _picture(figure)}
        if result.keys:
            sections["The worst series"]["table"] = _table(plots.series_errors(result).head(10))
    return _PAGE.render(title=title, verdict=verdict, sections=sections, notes=notes)


def classifier_report(title: str, verdict: str, trial: Any, notes: list[str]) -> str:
    sections: dict[str, dict] = {}
    if trial is not None:
        sections["Scores"] = {"table": _table(trial.table), "text": _ACCURACIES}
        common = trial.confusion.sum(axis=1).nlargest(_MOST_LABELS).index.sort_values()
        sections["Confusion"] = {
            "table": _table(trial.confusion.loc[common, common].rename_axis("true \\ given")),
            "text": f"Held-out rows, for up to {_MOST_LABELS} of the commonest labels.",
        }
        worst = trial.mistakes.head(10)
        rows = [
            [text[:100], label, given, f"{p:.0%}"] for text, label, given, p in worst.to_numpy()
        ]
        if rows:
            sections["The surest mistakes"] = {"table": [list(worst.columns), *rows]}
    return _PAGE.render(title=title, verdict=verdict, sections=sections, notes=notes)
