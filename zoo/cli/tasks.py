"""What the commands that train or open a task share. TensorFlow loads only when they run."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

import zoo
from zoo import quiet
from zoo._io.folders import TASK_FOLDER
from zoo._io.outputs import results
from zoo.reports.wording import number

if TYPE_CHECKING:
    from zoo.tasks.base import Task


def add_training_flags(command: ArgumentParser, out: str, model: bool = True) -> None:
    """`model` is whether the task has a choice of models."""
    add = command.add_argument
    add("--out", default=out, metavar="DIR", help=f"default: {out}")
    if model:
        add("--model", default="auto", help="auto, or a name from `zoo list`")
    add("--budget", type=float, default=1.0, help="scales the training effort")
    add("--seed", type=int, default=0)
    add("--strategy", default="auto", help="auto, cpu, gpu, mirrored or multi_worker")
    add("--checkpoint", metavar="DIR", help="resume from here after an interruption")


def load(path: str) -> Any:
    """`zoo.load`, without TensorFlow's messages at import."""
    quiet.import_tensorflow()
    return zoo.load(path)


def new_task(args: Namespace, kind: str, out: Path, **settings: Any) -> Any:
    """A task of this public name, with the training flags that the command has."""
    quiet.import_tensorflow()
    from zoo.tasks import saving

    saving.check_destination(out / TASK_FOLDER)
    names = ("model", "seed", "budget", "checkpoint")
    flags = {name: getattr(args, name) for name in names if name in args}
    return getattr(zoo, kind)(strategy=zoo.strategy(args.strategy), **flags, **settings)


def finish(
    out: Path,
    files: dict[str, str],
    task: "Task",
    table: pd.DataFrame | None,
    verdict: str,
    **save_options: Any,
) -> None:
    """Write the files and the task, all or none, and print the scores and the verdict."""
    from zoo.training.strategies import is_chief

    if not is_chief(task.strategy):
        return
    with results(out) as draft:
        for name, text in files.items():
            draft(name).write_text(text, "utf-8")
        task.draft_into(
            out / TASK_FOLDER, lambda name: draft(f"{TASK_FOLDER}/{name}"), **save_options
        )
    if table is not None:
        print(table.map(number).rename_axis(index=None, columns=None).to_string(), end="\n\n")
    print(f"{verdict}\nWrote {', '.join(files)} and {TASK_FOLDER}/ to {out}")
