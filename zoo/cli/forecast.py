"""`zoo forecast`."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

import pandas as pd

from zoo._io.outputs import writable_folder
from zoo.reports.spreadsheet import to_csv

from .reading import add_column_flags, add_file_flags, read_panel, roles
from .tasks import add_training_flags, finish, new_task


def add_flags(command: ArgumentParser) -> None:
    add_file_flags(command)
    add_column_flags(command)
    add = command.add_argument
    add("--horizon", type=int, required=True, metavar="H", help="steps to forecast")
    add("--window", type=int, help="steps of history to read")
    add("--season", type=int, help="steps in a season")
    add("--levels", type=float, nargs="+", default=[80, 95], help="of the intervals, in percent")
    add("--point", choices=["median", "mean"], default="median", help="means add up")
    add("--folds", type=int, help="of the backtest; 0 skips it")
    add_training_flags(command, out="forecast")


def run(args: Namespace) -> None:
    if args.folds is not None and args.folds < 0:
        raise ValueError("--folds must be 0, to skip the backtest, or more.")
    out, panel = writable_folder(args.out), read_panel(args)
    print(*roles(panel), *panel.notes, sep="\n", file=sys.stderr)
    settings = {
        name: getattr(args, name) for name in ("horizon", "window", "season", "levels", "point")
    }
    forecaster = new_task(args, "Forecaster", out, **settings)
    from zoo.reports.page import forecast_report
    from zoo.tasks.forecasting.backtesting import backtest_and_fit

    result = backtest_and_fit(forecaster, panel, args.folds)
    forecast, notes = forecaster.predict(), [*roles(panel), *forecaster.notes_]
    verdict, scores = (
        "There was no backtest (too little history, or --folds 0), so this is unchecked.",
        pd.DataFrame(columns=["model", "metric", "value"]),
    )
    if result is not None:
        verdict, scores, notes = result.verdict, result.scores, notes + result.notes
    verdict += f" {forecaster.notes_[-1]}"
    title, levels = f"Forecast of {Path(args.file).name}", forecaster.layout_.levels
    files = {
        "forecast.csv": to_csv(forecast),
        "scores.csv": to_csv(scores),
        "report.html": forecast_report(title, verdict, panel, forecast, levels, result, notes),
    }
    finish(out, files, forecaster, None if result is None else result.table, verdict)
