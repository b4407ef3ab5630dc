"""`zoo predict`."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import pandas as pd

import zoo
from zoo._io.outputs import replacing
from zoo.reports.spreadsheet import to_csv
from zoo.series.columns import match_names

from .reading import add_file_flags, read_file
from .tasks import load


def add_flags(command: ArgumentParser) -> None:
    command.add_argument(
        "model", metavar="MODEL", help="a folder that `forecast` or `classify` saved"
    )
    command.add_argument("--text", metavar="C", help="the column of texts, if not as in training")
    add_file_flags(command)
    command.add_argument("--out", metavar="FILE", help="default: standard output")


def run(args: Namespace) -> None:
    if args.out and (
        Path(args.out).is_dir() or Path(args.out).resolve() == Path(args.file).resolve()
    ):
        raise ValueError(f"--out {args.out} is a folder or the input itself. Name a new file.")
    if args.out and Path(args.out).suffix.lower() in (".xlsx", ".xls", ".parquet", ".gz"):
        raise ValueError(f"The output is CSV, so end --out {args.out} in .csv.")
    task = load(args.model)
    if isinstance(task, zoo.Forecaster):
        keys = task._recent.keys
        codes = [*keys.select_dtypes(exclude=["number", "datetime"]), *task.schema_.categories]
        forecast = task.predict(read_file(args, text=codes))
        print(*forecast.attrs["notes"], sep="\n", file=sys.stderr)
        text = to_csv(forecast)
    elif getattr(task, "reads_text", False):
        text = to_csv(_with_predictions(task, read_file(args, text=True), args.text))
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
