"""`zoo predict`. The module of the command that trains a task supplies that task's part:

PREDICTS: the names of the tasks that it serves.
add_predict_flags(parser): its own flags, if any.
predict(task, args): the table to write.
"""

import importlib
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from types import ModuleType

from zoo._io.outputs import replacing
from zoo.reports.spreadsheet import to_csv

from . import COMMANDS
from .reading import add_file_flags, add_row_flags
from .tasks import load

_NOT_CSV = (".xlsx", ".xls", ".parquet", ".gz")


def _parts() -> list[ModuleType]:
    modules = [importlib.import_module(f"zoo.cli.{name}") for name in COMMANDS]
    return [module for module in modules if hasattr(module, "PREDICTS")]


def add_flags(command: ArgumentParser) -> None:
    command.add_argument("model", metavar="MODEL", help="a saved task, or a command's --out folder")
    add_file_flags(command)
    add_row_flags(command)
    command.add_argument("--out", metavar="FILE", help="default: standard output")
    for part in _parts():
        part.add_predict_flags(command.add_argument_group(f"for a {' or '.join(part.PREDICTS)}"))


def run(args: Namespace) -> None:
    if args.out:
        _check_output(Path(args.out), Path(args.file))
    task = load(args.model)
    text = to_csv(_part_for(task, args).predict(task, args))
    if args.out is None:
        sys.stdout.write(text)
    else:
        with replacing(args.out) as draft:
            draft.write_text(text, "utf-8")


def _check_output(out: Path, source: Path) -> None:
    if out.is_dir() or out.resolve() == source.resolve():
        raise ValueError(f"--out {out} is a folder or the input itself. Name a new file.")
    if out.suffix.lower() in _NOT_CSV:
        raise ValueError(f"The output is CSV, so end --out {out} in .csv.")


def _part_for(task: object, args: Namespace) -> ModuleType:
    """The module that serves this task, once it is clear that no other's flag was given."""
    kind, parts = type(task).__name__, _parts()
    own = next((part for part in parts if kind in part.PREDICTS), None)
    if own is None:
        raise ValueError(f"{args.model} takes arrays, so use it from Python. Name a saved task.")
    others = ArgumentParser()
    for part in parts:
        if part is not own:
            part.add_predict_flags(others)
    for name, default in vars(others.parse_args([])).items():
        if getattr(args, name) != default:
            raise ValueError(f"--{name.replace('_', '-')} is not for a {kind}. Leave it out.")
    return own
