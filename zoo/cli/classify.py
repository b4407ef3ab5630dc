"""`zoo classify`, and `zoo predict` for texts."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import pandas as pd

from zoo._io.outputs import writable_folder
from zoo.reports.spreadsheet import to_csv
from zoo.series.columns import match_names
from zoo.tasks.classifying.labelled import labelled_texts

from .reading import add_file_flags, read_file
from .tasks import add_training_flags, finish, new_task

PREDICTS = ("Classifier", "Regressor", "Translator")  # those that read a column of texts


def add_flags(command: ArgumentParser) -> None:
    add_file_flags(command)
    command.add_argument("--text", required=True, metavar="C", help="the column of texts")
    command.add_argument("--label", required=True, metavar="C", help="the column of labels")
    add_training_flags(command, out="classifier")


def run(args: Namespace) -> None:
    out = writable_folder(args.out)
    texts, labels, notes = labelled_texts(read_file(args, text=True), args.text, args.label)
    classifier = new_task(args, "Classifier", out)
    from zoo.reports.classifier_page import classifier_report
    from zoo.tasks.classifying.evaluation import trial

    result = trial(classifier, texts.iloc[:, 0].to_numpy(object), labels)
    classifier.fit(texts, labels)
    verdict = "There are too few rows to test on: this is unchecked."
    scores = pd.DataFrame(columns=["model", "metric", "value"])
    if result:
        verdict = result.verdict
        scores = result.table.reset_index().melt("model", var_name="metric")
    notes.append(f"The saved model was then trained on all {len(labels):,} rows.")
    report = classifier_report(f"Classifier of {Path(args.file).name}", verdict, result, notes)
    files = {"scores.csv": to_csv(scores), "report.html": report}
    finish(out, files, classifier, result.table if result else None, verdict)


def add_predict_flags(command: ArgumentParser) -> None:
    command.add_argument("--text", metavar="C", help="the column of texts, if not as in training")


def predict(task: Any, args: Namespace) -> pd.DataFrame:
    """The table, and for each row's text a prediction, with probabilities if it is a label."""
    if not task.reads_text:
        raise ValueError(f"{args.model} takes arrays, so use it from Python.")
    frame = read_file(args, text=True)
    for note in frame.attrs["notes"]:
        print(note, file=sys.stderr)
    texts = _texts(task, frame, args.text)
    if hasattr(task, "predict_proba"):
        chances = pd.DataFrame(task.predict_proba(texts), columns=task.classes_)
        added = chances.round(6).add_prefix("p_")
        added.insert(0, "prediction", chances.idxmax(axis=1))
    else:
        added = pd.DataFrame(task.predict(texts))
        added.columns = [f"prediction{index or ''}" for index in added.columns]
    kept = frame.rename(columns={name: f"{name}_earlier" for name in added})
    return pd.concat([kept, added], axis=1)


def _texts(task: Any, frame: pd.DataFrame, column: str | None) -> pd.Series:
    names = [column] if column else getattr(task, "feature_names_in_", frame.columns)
    if len(names) != 1:
        raise ValueError("Name the column of texts with --text.")
    try:
        return frame[match_names(frame, names[0], "text")[0]]
    except ValueError as error:
        raise ValueError(
            f"{error} A text that holds a comma or a semicolon needs quotes."
        ) from None
