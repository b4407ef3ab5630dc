"""Forecasts whose every figure can be worked out by hand, and a browser to open their reports."""

import shutil

import numpy as np
import pandas as pd
import pytest

from zoo.evaluation.backtests import Backtest
from zoo.reports.forecast_page import forecast_report
from zoo.series.panel import Panel

QUIET_BROWSER = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


class Example:
    """Each series is forecast as its last value times its `growth`, give or take the level / 40."""

    def __init__(self, frame, horizon, *, levels=(80, 95), growth=1.0, folds=2, **columns):
        self.panel = Panel.from_table(frame, **columns)
        self.horizon, self.levels = horizon, list(levels)
        self.growth = np.broadcast_to(growth, self.panel.lengths.shape)
        self.forecast = self._frame(self.panel.lengths, self.growth)
        self.backtest = None
        if folds:
            rows = pd.concat([self._fold(fold, folds) for fold in range(folds)], ignore_index=True)
            rows = rows.dropna(subset=["actual", "forecast"])
            self.backtest = Backtest(rows, self.panel, "auto", self.levels, False, [])

    def _frame(self, known, growth):
        panel, targets = self.panel, self.panel.schema.columns.target
        series = np.arange(len(known))[:, None, None]
        steps = np.zeros((len(targets), 1), int) + np.arange(self.horizon)
        frame = panel.index_frame(series, (panel.starts + known)[series] + steps)
        if len(targets) > 1:
            frame["target"] = np.tile(np.repeat(targets, self.horizon), len(known))
        last = panel.y[panel.offsets[:-1] + known - 1] * np.reshape(growth, (-1, 1))
        frame["forecast"] = np.repeat(last, self.horizon)
        for level in self.levels:
            frame[f"lower_{level:g}"] = frame["forecast"] - level / 40
            frame[f"upper_{level:g}"] = frame["forecast"] + level / 40
        return frame

    def _fold(self, fold, folds):
        known = self.panel.lengths - (folds - fold) * self.horizon
        frame = self._frame(known, 1.0)
        rows = (self.panel.offsets[:-1] + known)[:, None] + np.arange(self.horizon)
        return frame.assign(
            actual=self.panel.y[rows].swapaxes(1, 2).ravel(),
            naive=frame["forecast"] + 5,
            seasonal_naive=frame["forecast"] + 7,
            recent_average=frame["forecast"] + 9,
            zero=0.0,
            fold=fold,
            ahead=np.arange(len(frame)) % self.horizon + 1,
            mase_scale=1.0,
            rmsse_scale=1.0,
        )

    def report(self, title="Forecast", notes=(), sums=True):
        frame, columns = self.forecast, self.panel.schema.columns
        values = [name for name in frame if name.startswith(("forecast", "lower_", "upper_"))]
        target = ["target"] if "target" in frame else []

        def running(rows, keys):
            groups = rows.groupby(keys or np.zeros(len(rows)))
            return rows.assign(**groups[values].cumsum())

        totals = frame.groupby([*target, columns.time or "step"], as_index=False)[values].sum()
        given = {
            "totals": totals,
            "running_totals": running(totals, target),
            "series_totals": running(frame, [*columns.id, *target]),
        }
        if not sums:
            given = dict.fromkeys(given)
        return forecast_report(
            title, self.panel, frame, self.levels, **given, backtest=self.backtest, notes=notes
        )


@pytest.fixture(scope="session")
def example():
    return Example


@pytest.fixture(scope="session")
def shop():
    """A daily table to 31 March 2024, with a series for each name and its values or its level."""

    def make(series, days=60):
        dates = pd.date_range(end="2024-03-31", periods=days)
        units = np.array([np.broadcast_to(values, days) for values in series.values()], float)
        columns = {"item": np.repeat(list(series), days), "date": np.tile(dates, len(series))}
        return pd.DataFrame(columns | {"units": units.ravel()})

    return make


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("put Chromium on PATH to test the report in a browser")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET_BROWSER)


@pytest.fixture
def opened(browser, tmp_path):
    """Open HTML from a file. The test fails on a script error, a dialog, or any other request."""
    tab, faults = browser.new_page(), []
    tab.set_default_timeout(120_000)  # milliseconds; other tests may hold the cores
    path = tmp_path / "report.html"
    tab.on("pageerror", faults.append)
    tab.on("console", lambda message: faults.append(message.text))
    tab.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    tab.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))

    def open_page(html):
        path.write_text(html, "utf-8")
        tab.goto(path.as_uri())
        return tab

    yield open_page
    tab.close()
    assert not faults
