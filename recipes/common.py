"""The flags and outputs that all recipes share. Import it first: it loads TensorFlow quietly."""

import argparse
import importlib.util
import math
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from zoo import quiet
from zoo._io.failures import plain_errors
from zoo._io.outputs import results, writable_folder

quiet.import_tensorflow()

import keras  # noqa: E402
from matplotlib.figure import Figure  # noqa: E402

import zoo  # noqa: E402
from zoo.training.progress import Progress  # noqa: E402
from zoo.training.schedules import Cycles, adam  # noqa: E402
from zoo.training.strategies import NAMES, is_chief  # noqa: E402


class Run:
    """One run of a recipe. Nothing is written until `finish`."""

    def __init__(self, args: argparse.Namespace) -> None:
        if (args.epochs is not None and args.epochs < 1) or not 0 <= args.seed < 2**31:
            raise ValueError("Expected --epochs of at least 1, and a --seed from 0 to 2**31 - 1.")
        self.args, self.out = args, writable_folder(args.out)
        self.strategy = zoo.strategy(args.strategy)
        self.scores: list[tuple[str, str, float]] = []
        self.curves: dict[str, dict[str, list[float]]] = {}
        self.figures: dict[str, Figure] = {}
        self.texts: dict[str, str] = {}  # by file name

    def train(
        self,
        label: str,
        build: Callable[[], keras.Model],
        x: Any,
        y: Any = None,
        *,
        epochs: int,
        rate: float = 1e-3,
        cycle: bool = False,
        decay: float | None = None,
        clip: float | None = None,
        loss: Any = "mse",
        callbacks: tuple = (),
        **options: Any,
    ) -> keras.Model:
        """Build under the strategy and fit with Adam, at a constant or a one-cycle rate."""
        epochs = self.args.epochs or (min(epochs, 2) if self.args.quick else epochs)
        keras.utils.set_random_seed(self.args.seed)
        rows = None if y is None else math.ceil(len(y) / options.get("batch_size", 32))
        batches = options.get("steps_per_epoch") or rows or len(x)
        with self.strategy.scope():
            model = build()
            rates = Cycles([rate], [epochs * batches])
            constant = keras.optimizers.Adam(rate, global_clipnorm=clip)
            model.compile(adam(rates, decay) if cycle else constant, loss)
        callbacks = (*callbacks, Progress(label))
        history = zoo.fit(model, x, y, epochs=epochs, verbose=0, callbacks=callbacks, **options)
        self.curves[label] = history.history
        return model

    def fit_task(self, label: str, task: Any, *data: Any) -> Any:
        """Fit a Classifier or a Translator. Ten of `--epochs` are its usual effort."""
        history, effort = keras.callbacks.History(), 0.01 if self.args.quick else task.budget
        task.set_params(seed=self.args.seed, strategy=self.strategy, callbacks=[history])
        task.set_params(budget=self.args.epochs / 10 if self.args.epochs else effort).fit(*data)
        self.curves[label] = history.history
        return task

    def score(self, model: str, **metrics: Any) -> None:
        self.scores += [(model, metric, float(value)) for metric, value in metrics.items()]

    def plot(self, name: str, rows: int = 1, columns: int = 1, size: tuple = (9, 4.5)) -> Any:
        """The axes of a new figure, which becomes NAME.png."""
        self.figures[name] = Figure(figsize=size, layout="constrained")
        return self.figures[name].subplots(rows, columns)

    def finish(self, best: Any, verdict: str) -> None:
        if not is_chief(self.strategy):
            return
        self._plot_losses()
        scores = pd.DataFrame(self.scores, columns=["model", "metric", "value"])
        with results(self.out) as draft:
            scores.to_csv(draft("scores.csv"), index=False)
            for name, figure in self.figures.items():
                with warnings.catch_warnings(action="ignore"):  # the font may lack a text's letters
                    figure.savefig(draft(f"{name}.png"), dpi=100)
            for name, text in self.texts.items():
                draft(name).write_text(text, "utf-8")
            zoo.export(best, self.out / "saved_model")
        table = scores.pivot_table("value", "model", "metric", sort=False, dropna=False)
        print(
            table.rename_axis(index=None, columns=None).to_string(
                float_format="{:.5g}".format, na_rep="-"
            )
        )
        print(f"\n{verdict}{' (A --quick run is barely trained.)' * self.args.quick}")
        print(f"Scores, plots and saved_model/ are in {self.out}")

    def _plot_losses(self) -> None:
        columns = min(len(self.curves), 4)
        rows = math.ceil(len(self.curves) / columns)
        grid = np.ravel(self.plot("loss", rows, columns, (3.3 * columns, 2.8 * rows)))
        for axes, (label, history) in zip(grid, self.curves.items(), strict=False):
            for name, values in history.items():
                axes.semilogy(range(1, len(values) + 1), values, ".-", markersize=2, label=name)
            axes.set(title=label, xlabel="epoch")
            axes.legend()
        for axes in grid[len(self.curves) :]:
            axes.remove()


def extra(package: str) -> Any:
    """Import a package of the text extra, or end with one line on how to get it."""
    with plain_errors(Path(sys.argv[0]).name):
        if not importlib.util.find_spec(package):
            raise ValueError(f'This recipe needs {package}. Run pip install ".[text]".')
    return importlib.import_module(package)


def launch(main: Callable[[Run], None], about: str | None, **flags: dict[str, Any]) -> None:
    """Parse the shared flags and the recipe's own, and run it."""
    parser = argparse.ArgumentParser(description=about)
    parser.add_argument("--out", default=f"out/{Path(parser.prog).stem}", metavar="DIR")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--epochs", type=int, help="for every model, in place of its own number")
    parser.add_argument("--strategy", choices=NAMES, default="auto")
    parser.add_argument("--quick", action="store_true", help="a smoke run")
    for name, options in flags.items():
        parser.add_argument(f"--{name.replace('_', '-')}", **options)
    with plain_errors(parser.prog):
        main(Run(parser.parse_args()))
