"""`zoo classify`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import pandas as pd

from zoo._io.outputs import writable_folder
from zoo.reports.spreadsheet import to_csv
from zoo.tasks.classifying.labelled import labelled_texts

from .reading import add_file_flags, read_file
from .tasks import add_training_flags, finish, new_task


def add_flags(command: ArgumentParser) -> None:
    add_file_flags(command)
    command.add_argument("--text", required=True, metavar="C", help="the column of texts")
    command.add_argument("--label", required=True, metavar="C", help="the column of labels")
    add_training_flags(command, out="classifier")


def run(args: Namespace) -> None:
    out = writable_folder(args.out)
    texts, labels, notes = labelled_texts(read_file(args, text=True), args.text, args.label)
    classifier = new_task(args, "Classifier", out)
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
    finish(out, files, classifier, result.table if result else None, verdict)
