"""`zoo.backtest`."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from zoo._arguments import check_count
from zoo.evaluation import backtests
from zoo.evaluation.scores import naive_errors
from zoo.series.columns import find_columns
from zoo.series.panel import Panel

from .forecaster import Forecaster
from .inference import Inference, blended
from .windows import Windows

_MOST_FOLDS, _ENOUGH_FORECASTS = 24, 200


class Backtest(backtests.Backtest):
    def plot(self) -> dict[str, Any]:
        """The report's backtest pictures, as matplotlib figures by heading."""
        from zoo.reports import plots

        return dict(plots.backtest_figures(self))


def backtest(
    forecaster: Forecaster,
    frame: pd.DataFrame,
    folds: int = 3,
    step: int | None = None,
    refit: bool = True,
    *,
    absent: str | None = None,
    **columns: Any,
) -> Backtest:
    """Forecast from `folds` past origins, `step` apart, and score against what followed.

    `columns` are those of `Forecaster.fit`; a fitted forecaster's own are the default. With
    `refit`, a copy is trained afresh before each origin. Without it, a fitted forecaster is used
    as it is, and must not have been trained on the test periods; one that is not fitted is trained
    once, before the first origin. `forecaster` is never changed.
    """
    fitted = hasattr(forecaster, "models_")
    if fitted and (not refit or not (columns or absent)):
        panel = Panel.with_schema(frame, forecaster.schema_)
    else:
        panel = Panel.from_frame(frame, find_columns(frame, **columns), absent=absent or "missing")
    return backtest_panel(forecaster, panel, folds, step, refit)


def backtest_and_fit(forecaster: Forecaster, panel: Panel, folds: int | None) -> Backtest | None:
    """Backtest a copy that is trained once, if there is room, then fit on everything.

    By default the folds take a fifth of a typical series; a large panel needs fewer.
    """
    horizon, typical = forecaster._settings()["horizon"], int(np.median(panel.lengths))
    forecaster._forecastable(panel)
    if folds is None:
        wanted = min(_MOST_FOLDS, -(-_ENOUGH_FORECASTS // len(panel.lengths)))
        folds = min(wanted, max(typical // (5 * horizon), typical >= max(2 * horizon, horizon + 2)))
    result = backtest_panel(forecaster, panel, int(folds), None, refit=False) if folds else None
    if result is not None:
        result.notes.append(
            f"The backtest covers the last {folds * horizon} steps in {folds} fold(s), with a "
            "model trained only on what came before them."
        )
    forecaster._fit(panel)
    return result


def _origins(panel: Panel, horizon: int, folds: int, step: int) -> tuple[np.ndarray, bool]:
    """Known steps, (folds, series), and whether the series share their cut-off dates."""
    back, ends = horizon + step * np.arange(folds)[::-1, None], panel.starts + panel.lengths
    together = bool(panel.schema.calendar.duration) and np.median(ends) > ends.max() - horizon
    origins = (ends.max() if together else ends) - back - panel.starts
    if origins[0].max() < 2:
        raise ValueError(
            f"{folds} folds of horizon {horizon} need more than {back[0, 0] + 1} steps, and the "
            f"longest series has {panel.lengths.max()}. Use fewer folds or a shorter horizon."
        )
    return origins.clip(0, panel.lengths), together or len(set(ends)) == 1


def backtest_panel(
    forecaster: Forecaster, panel: Panel, folds: int, step: int | None, refit: bool
) -> Backtest:
    horizon = forecaster._settings()["horizon"]
    step = horizon if step is None else check_count("backtest", "step", step)
    origins, together = _origins(panel, horizon, check_count("backtest", "folds", folds), step)
    given = not refit and hasattr(forecaster, "models_")
    if given and forecaster._has_seen(panel, origins[0]):
        raise ValueError(
            "refit=False would score periods that the forecaster was trained on. Fit it on the "
            f"data before the last {horizon + step * (folds - 1)} steps, or use refit=True."
        )
    tables = []
    for group in np.split(np.arange(folds), folds if refit else 1):
        known = panel.cut(origins[group[0]])
        model = forecaster if given else clone(forecaster)._fit(known)
        fold, series = np.nonzero((origins[group] > 0) & (origins[group] < panel.lengths))
        at = origins[group][fold, series]
        values = _forecasts(model, panel, known, series, at)
        labels = {"fold": group[fold, None, None], "ahead": np.arange(1, horizon + 1)[:, None]}
        values |= {name: np.broadcast_to(x, values["actual"].shape) for name, x in labels.items()}
        if clash := values.keys() & {*panel.schema.columns.id, panel.schema.columns.time}:
            raise ValueError(f"The column {clash.pop()!r} has the name of an output. Rename it.")
        tables.append(model._table(panel, series, at, values))
    table = pd.concat(tables, ignore_index=True).dropna(subset=["actual", "forecast"])
    if table.empty:
        raise ValueError(
            "The test periods have no observed value. Remove the empty rows at the end."
        )
    notes = (
        [] if together else ["Each series is tested on its own last steps, not on common dates."]
    )
    name = forecaster.model if isinstance(forecaster.model, str) else "custom"
    layout = model.layout_
    return Backtest(table.reset_index(drop=True), panel, name, layout.levels, layout.mean, notes)


def _forecasts(
    model: Forecaster, panel: Panel, known: Panel, series: np.ndarray, origins: np.ndarray
) -> dict[str, np.ndarray]:
    """The forecaster's results, its baselines' and the truth, each (origins, horizon, targets)."""
    layout = model.layout_

    def run(inference: Inference) -> dict[str, np.ndarray]:
        windows = Windows(panel, inference.layout)
        windows.never_negative = Windows(known, layout).never_negative
        return inference.run(windows, series, origins)

    candidates = run(model._inference)
    values = {"actual": Windows(panel, layout).outcomes(series, origins)}
    values |= {k: x.numpy() for k, x in blended(candidates, model._blend, layout.levels).items()}
    if model.model not in ("auto", "dense"):
        rival = clone(model).set_params(model="dense")._fit(known)
        candidates["dense"] = run(rival._inference).get("network", candidates["naive"])
    if layout.window < 2 * layout.season:  # seasonal naive is not held to a short window
        wider = Inference(dataclasses.replace(layout, window=2 * layout.season), {})
        candidates["seasonal_naive"] = run(wider)["seasonal_naive"]
    names = ("network",) * (model.model == "auto") + ("dense", "naive", "seasonal_naive")
    values |= {name: candidates[name] for name in names if name in candidates}
    scale = naive_errors(known, layout.season)[series, None]
    return values | {"mase_scale": np.broadcast_to(scale, values["actual"].shape)}
