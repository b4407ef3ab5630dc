"""How long the forecast report takes to build, and to open in Chromium with its charts drawn.

It needs `chromium` on PATH and the playwright package. The forecasts are made up: only their
number matters here.
"""

import argparse
import shutil
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import Browser, sync_playwright

from zoo.evaluation.backtests import BASELINES, Backtest
from zoo.reports.forecast_page import forecast_report
from zoo.series.panel import Panel

DAYS = 400
HORIZON = 28
LEVELS = [80.0, 95.0]
ROUNDS = 5
QUIET_BROWSER = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def build(series: int) -> tuple[str, float]:
    """The report on so many daily series, and the seconds that it took."""
    rng = np.random.default_rng(0)
    rates = rng.lognormal(2, 1, series)
    table = pd.DataFrame(
        {
            "item": np.repeat([f"item {number}" for number in range(series)], DAYS),
            "date": np.tile(pd.date_range("2024-01-01", periods=DAYS), series),
            "units": rng.poisson(np.repeat(rates, DAYS)),
        }
    )
    panel = Panel.from_table(table, id="item", time="date", target="units")
    forecast, _ = panel.ahead(HORIZON)
    values = pd.DataFrame({"forecast": np.repeat(rates, HORIZON)})
    values["forecast"] *= rng.uniform(0.9, 1.1, len(values))
    for level in LEVELS:
        values[f"lower_{level:g}"] = values["forecast"] * (1 - level / 200)
        values[f"upper_{level:g}"] = values["forecast"] * (1 + level / 200)
    totals = values.groupby(forecast["date"]).sum()
    tested = table.groupby("item").tail(HORIZON).reset_index(drop=True).join(values)
    tested = tested.rename(columns={"units": "actual"}).assign(
        fold=0,
        ahead=np.tile(np.arange(1, HORIZON + 1), series),
        mase_scale=1.0,
        rmsse_scale=1.0,
        **dict.fromkeys(BASELINES, 0.0),
    )
    started = time.perf_counter()
    report = forecast_report(
        "Forecast",
        panel,
        forecast.join(values),
        LEVELS,
        totals=totals.reset_index(),
        running_totals=totals.cumsum().reset_index(),
        series_totals=forecast.join(values.groupby(forecast["item"]).cumsum()),
        backtest=Backtest(tested, panel, "auto", LEVELS, False, []),
        notes=[],
    )
    return report, time.perf_counter() - started


def seconds_to_open(browser: Browser, path: Path) -> tuple[float, float]:
    """In a new tab with no cache: until the first text shows, and until every chart is drawn."""
    tab = browser.new_page()
    started = time.perf_counter()
    tab.goto(path.as_uri())
    tab.evaluate("new Promise(requestAnimationFrame)")
    drawn = time.perf_counter() - started
    first_text = tab.wait_for_function(
        "performance.getEntriesByName('first-contentful-paint')[0]?.startTime"
    ).json_value()
    tab.close()
    return first_text / 1000, drawn


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, nargs="+", default=[1, 1000, 10_000])
    rows = {}
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        chromium = shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET_BROWSER)
        for series in parser.parse_args().series:
            report, building = build(series)
            path = Path(folder, f"{series}.html")
            path.write_text(report, "utf-8")
            first_text, drawn = zip(
                *[seconds_to_open(browser, path) for _ in range(ROUNDS)], strict=True
            )
            rows[series] = {
                "megabytes": path.stat().st_size / 1e6,
                "build, s": building,
                "first text, s": statistics.median(first_text),
                "charts drawn, s": statistics.median(drawn),
            }
    print(pd.DataFrame(rows).T.rename_axis("series").round(2).to_string())


if __name__ == "__main__":
    main()
