"""What each command does. TensorFlow is imported only once the input has proved readable."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import zoo
from zoo import quiet
from zoo.outputs import replacing, results, writable_folder
from zoo.reports.spreadsheet import to_csv
from zoo.series.calendar import stamp_text
from zoo.series.columns import find_columns, match_names
from zoo.series.labelled import labelled_texts
from zoo.series.panel import Panel

_PARTS = ("time", "id", "target", "past", "future", "static")


def _read(args: Namespace, text: Any = ()) -> pd.DataFrame:
    options = {name: getattr(args, name) for name in ("date_order", "decimal", "sheet", "encoding")}
    return zoo.read_table(args.file, text=text, **options)


def _panel(args: Namespace) -> Panel:
    frame = _read(args)
    try:
        columns = find_columns(frame, **{part: getattr(args, part) for part in _PARTS})
    except ValueError as error:  # the wrong sheet is a likely cause
        sheets = [note for note in frame.attrs["notes"] if "--sheet" in note]
        raise ValueError(" ".join([str(error), *sheets])) from None
    return Panel.from_frame(frame, columns, absent=args.absent)


def _roles(panel: Panel) -> list[str]:
    names = {part: getattr(panel.schema.columns, part) for part in _PARTS}
    return [f"{part.title()}: {', '.join(np.atleast_1d(n))}." for part, n in names.items() if n]


def _load(path: str) -> Any:
    quiet.import_tensorflow()
    inside = Path(path, "model")  # the whole --out folder will do
    return zoo.load(inside if inside.is_dir() else path)


def _task(args: Namespace, kind: str, out: Path, **settings: Any) -> Any:
    quiet.import_tensorflow()
    from zoo.tasks import saving

    saving.check_destination(out / "model")
    shared = {name: getattr(args, name) for name in ("model", "seed", "budget", "checkpoint")}
    return getattr(zoo, kind)(strategy=zoo.strategy(args.strategy), **shared, **settings)


def _finish(out: Path, files: dict[str, str], task: Any, table: Any, verdict: str) -> None:
    from zoo.reports.page import number
    from zoo.training.strategies import is_chief

    if not is_chief(task.strategy):
        return
    with results(out) as draft:
        for name, text in files.items():
            draft(name).write_text(text, "utf-8")
        task.save(out / "model")
    if table is not None:
        print(table.map(number).rename_axis(index=None, columns=None).to_string(), end="\n\n")
    print(f"{verdict}\nWrote {', '.join(files)} and model/ to {out}")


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
    print(*_roles(panel), *panel.notes, sep="\n", file=sys.stderr)
    settings = {
        name: getattr(args, name) for name in ("horizon", "window", "season", "levels", "point")
    }
    forecaster = _task(args, "Forecaster", out, **settings)
    from zoo.reports.page import forecast_report
    from zoo.tasks.backtesting import backtest_and_fit

    result = backtest_and_fit(forecaster, panel, args.folds)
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
    _finish(out, files, forecaster, None if result is None else result.table, verdict)


def run_classify(args: Namespace) -> None:
    out = writable_folder(args.out)
    texts, labels, notes = labelled_texts(_read(args, text=True), args.text, args.label)
    classifier = _task(args, "Classifier", out)
    from zoo.reports.page import classifier_report
    from zoo.tasks.classifying.evaluation import trial

    result = trial(classifier, texts.iloc[:, 0].to_numpy(object), labels)
    classifier.fit(texts, labels)
    verdict = result.verdict if result else "There are too few rows to test on: this is unchecked."
    scores = pd.DataFrame(columns=["model", "metric", "value"])
    if result:
        scores = result.table.reset_index().melt("model", var_name="metric")
    notes.append(f"The saved model was then trained on all {len(labels):,} rows.")
    report = classifier_report(f"Classifier of {Path(args.file).name}", verdict, result, notes)
    files = {"scores.csv": to_csv(scores), "report.html": report}
    _finish(out, files, classifier, result.table if result else None, verdict)


def run_predict(args: Namespace) -> None:
    if args.out and (
        Path(args.out).is_dir() or Path(args.out).resolve() == Path(args.file).resolve()
    ):
        raise ValueError(f"--out {args.out} is a folder or the input itself. Name a new file.")
    if args.out and Path(args.out).suffix.lower() in (".xlsx", ".xls", ".parquet", ".gz"):
        raise ValueError(f"The output is CSV, so end --out {args.out} in .csv.")
    task = _load(args.model)
    if isinstance(task, zoo.Forecaster):
        keys = task._recent.keys
        codes = [*keys.select_dtypes(exclude=["number", "datetime"]), *task.schema_.categories]
        forecast = task.predict(_read(args, text=codes))
        print(*forecast.attrs["notes"], sep="\n", file=sys.stderr)
        text = to_csv(forecast)
    elif getattr(task, "reads_text", False):
        text = to_csv(_with_predictions(task, _read(args, text=True), args.text))
    else:
        raise ValueError(
            f"{args.model} takes arrays, so use it from Python. Name a saved Forecaster, or a task "
            "that reads text."
        )
    if args.out is None:
        sys.stdout.write(text)
    else:
        with replacing(args.out) as draft:
            draft.write_text(text, "utf-8")


def _with_predictions(task: Any, frame: pd.DataFrame, column: str | None) -> pd.DataFrame:
    """The table, and for each row's text a prediction, with probabilities if it is a label."""
    names = [column] if column else getattr(task, "feature_names_in_", frame.columns)
    if len(names) != 1:
        raise ValueError("Name the column of texts with --text.")
    for note in frame.attrs["notes"]:
        print(note, file=sys.stderr)
    try:
        texts = frame[match_names(frame, names[0], "text")[0]]
    except ValueError as error:
        raise ValueError(
            f"{error} A text that holds a comma or a semicolon needs quotes."
        ) from None
    if hasattr(task, "predict_proba"):
        chances = pd.DataFrame(task.predict_proba(texts), columns=task.classes_)
        added = [chances.idxmax(axis=1).rename("prediction"), chances.round(6).add_prefix("p_")]
    else:
        added = [pd.DataFrame(task.predict(texts)).rename(columns=lambda n: f"prediction{n or ''}")]
    new = pd.concat(added, axis=1)
    kept = frame.rename(columns={name: f"{name}_earlier" for name in new})
    return pd.concat([kept, new], axis=1)


def run_export(args: Namespace) -> None:
    saved = _load(args.model)
    if args.stream and hasattr(saved, "servable"):
        raise ValueError("--stream is for .keras models. Export a task without it.")
    sizes = {"batch_size": args.batch_size, "steps": args.steps}
    zoo.export(zoo.Stream(saved) if args.stream else saved, args.path, args.format, **sizes)
    print(f"Wrote {args.path}, and checked it against the original.")


def run_list(args: Namespace) -> None:
    quiet.import_tensorflow()
    for name in zoo.list_models():
        print(f"{name:17}{zoo.models.entry(name).summary}")
