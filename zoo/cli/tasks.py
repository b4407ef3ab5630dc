"""What the commands that train or open a task share. TensorFlow loads only when they run."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import zoo
from zoo import quiet
from zoo._io.outputs import results


def add_training_flags(command: ArgumentParser, out: str) -> None:
    add = command.add_argument
    add("--out", default=out, metavar="DIR", help=f"default: {out}")
    add("--model", default="auto", help="auto, or a name from `zoo list`")
    add("--budget", type=float, default=1.0, help="scales the training effort")
    add("--seed", type=int, default=0)
    add("--strategy", default="auto", help="auto, cpu, gpu, mirrored or multi_worker")
    add("--checkpoint", metavar="DIR", help="resume from here after an interruption")


def load(path: str) -> Any:
    quiet.import_tensorflow()
    inside = Path(path, "model")  # the whole --out folder will do
    return zoo.load(inside if inside.is_dir() else path)


def new_task(args: Namespace, kind: str, out: Path, **settings: Any) -> Any:
    quiet.import_tensorflow()
    from zoo.tasks import saving

    saving.check_destination(out / "model")
    shared = {name: getattr(args, name) for name in ("model", "seed", "budget", "checkpoint")}
    return getattr(zoo, kind)(strategy=zoo.strategy(args.strategy), **shared, **settings)


def finish(out: Path, files: dict[str, str], task: Any, table: Any, verdict: str) -> None:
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
