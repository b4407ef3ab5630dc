"""What each command does. TensorFlow is imported only once the input has proved readable."""

import contextlib
import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import zoo
from zoo import quiet
from zoo.outputs import replacing, writable_folder
from zoo.reports.spreadsheet import to_csv
from zoo.series.calendar import stamp_text
from zoo.series.columns import find_columns
from zoo.series.panel import Panel

_PARTS = ("time", "id", "target", "past", "future", "static")


def _read(args: Namespace, text: Sequence[str] = ()) -> pd.DataFrame:
    options = {name: getattr(args, name) for name in ("date_order", "decimal", "sheet", "encoding")}
    return zoo.read_table(args.file, text=text, **options)


def _panel(args: Namespace) -> Panel:
    frame = _read(args)
    columns = find_columns(frame, **{part: getattr(args, part) for part in _PARTS})
    return Panel.from_frame(frame, columns, absent=args.absent)


def _roles(panel: Panel) -> list[str]:
    names = {part: getattr(panel.schema.columns, part) for part in _PARTS}
    return [f"{part.title()}: {', '.join(np.atleast_1d(n))}." for part, n in names.items() if n]


def _load(path: str) -> Any:
    quiet.import_tensorflow()
    inside = Path(path, "model")  # the whole --out folder will do
    return zoo.load(inside if inside.is_dir() else path)


def run_inspect(args: Namespace) -> None:
    panel = _panel(args)
    if args.csv:
        sys.stdout.write(to_csv(panel.to_long()))
        return
    span = panel.schema.calendar.times(
        [panel.starts.min(), (panel.starts + panel.lengths).max() - 1]
    )
    lengths = " to ".join(f"{n:,}" for n in np.unique([panel.lengths.min(), panel.lengths.max()]))
    print(
        f"{len(panel.lengths):,} series of {lengths} steps, from {stamp_text(span[0])} to "
        f"{stamp_text(span[1])}.\nValues from {np.nanmin(panel.y):g} to {np.nanmax(panel.y):g}."
    )
    print(*_roles(panel), *panel.notes, sep="\n")


def run_forecast(args: Namespace) -> None:
    if args.folds is not None and args.folds < 0:
        raise ValueError("--folds must be 0, to skip the backtest, or more.")
    out, panel = writable_folder(args.out), _panel(args)
    quiet.import_tensorflow()
    from zoo.reports.page import forecast_report, number
    from zoo.tasks import saving
    from zoo.tasks.backtesting import backtest_and_fit
    from zoo.training.strategies import is_chief

    saving.check_destination(out / "model")
    names = ("model", "window", "season", "levels", "point", "seed", "budget", "checkpoint")
    forecaster = zoo.Forecaster(args.horizon, **{name: getattr(args, name) for name in names})
    strategy = forecaster.strategy = zoo.strategy(args.strategy)
    result = backtest_and_fit(forecaster, panel, args.folds)
    if not is_chief(strategy):
        return
    forecast, notes = forecaster.predict(), [*_roles(panel), *forecaster.notes_]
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
    with contextlib.ExitStack() as drafts:  # no file is renamed until all are written
        for name, text in files.items():
            drafts.enter_context(replacing(out / name)).write_text(text, "utf-8")
        forecaster.save(out / "model")
    if result is not None:
        print(
            result.table.map(number).rename_axis(index=None, columns=None).to_string(), end="\n\n"
        )
    print(f"{verdict}\nWrote {', '.join(files)} and model/ to {out}")


def run_predict(args: Namespace) -> None:
    task = _load(args.model)
    if not isinstance(task, zoo.Forecaster):
        raise ValueError(
            f"{args.model} is a bare network. Name a folder that `zoo forecast` saved."
        )
    keys = task._recent.keys
    codes = [*keys.select_dtypes(exclude=["number", "datetime"]), *task.schema_.categories]
    text = to_csv(task.predict(_read(args, text=codes)))
    if args.out is None:
        sys.stdout.write(text)
    elif Path(args.out).is_dir() or Path(args.out).resolve() == Path(args.file).resolve():
        raise ValueError(f"--out {args.out} is a folder or the input itself. Name a new file.")
    else:
        with replacing(args.out) as draft:
            draft.write_text(text, "utf-8")


def run_export(args: Namespace) -> None:
    saved = _load(args.model)
    if args.stream and isinstance(saved, zoo.Forecaster):
        raise ValueError("--stream is for .keras models. Export a forecaster without it.")
    sizes = {"batch_size": args.batch_size, "steps": args.steps}
    zoo.export(zoo.Stream(saved) if args.stream else saved, args.path, args.format, **sizes)
    print(f"Wrote {args.path}, and checked it against the original.")


def run_list(args: Namespace) -> None:
    quiet.import_tensorflow()
    for name in zoo.list_models():
        print(f"{name:15}{zoo.models.entry(name).summary}")
