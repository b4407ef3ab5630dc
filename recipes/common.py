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
from zoo._io.outputs import Draft, results, writable_folder

quiet.import_tensorflow()

import keras  # noqa: E402
from matplotlib.figure import Figure  # noqa: E402

import zoo  # noqa: E402
from zoo._types import Nested  # noqa: E402
from zoo.tasks import saving  # noqa: E402
from zoo.tasks.base import Task  # noqa: E402
from zoo.training.driver import Callbacks, Driver, Loss, copy_of, one_cycle  # noqa: E402
from zoo.training.strategies import NAMES, is_chief  # noqa: E402

_QUICK_EPOCHS = 2
_QUICK_BUDGET = 0.01
_EXPORT = "saved_model"
_EXPORT_PARTS = ("saved_model.pb", "fingerprint.pb", "card.json", "variables", "assets")


class Run:
    """One run of a recipe. Nothing is written until `finish`."""

    def __init__(self, args: argparse.Namespace) -> None:
        if (args.epochs is not None and args.epochs < 1) or not 0 <= args.seed < 2**31:
            raise ValueError("Expected --epochs of at least 1, and a --seed from 0 to 2**31 - 1.")
        self.args = args
        self.out = writable_folder(args.out)
        saving.check_destination(self.out / "model")
        self.strategy = zoo.strategy(args.strategy)
        keras.utils.set_random_seed(args.seed)
        self.scores: list[tuple[str, str, float]] = []
        self.curves: dict[str, dict[str, list[float]]] = {}
        self.figures: dict[str, Figure] = {}
        self.texts: dict[str, str] = {}  # by file name

    def train(
        self,
        label: str,
        build: Callable[[], keras.Model],
        x: Nested,
        y: Nested = None,
        *,
        epochs: int,
        rate: float = 1e-3,
        cycle: bool = False,
        decay: float | None = None,
        clip: float | None = None,
        loss: Loss = "mse",
        callbacks: Callbacks = (),
        **options: Any,
    ) -> keras.Model:
        """Build under the strategy and fit with Adam, at a constant or a one-cycle rate."""
        if self.args.epochs:
            epochs = self.args.epochs
        elif self.args.quick:
            epochs = min(epochs, _QUICK_EPOCHS)
        driver = Driver(self.args.seed, strategy=self.strategy)
        with driver.building():
            model = build()
            if cycle:
                optimizer = one_cycle(rate, epochs * _steps_per_epoch(x, y, options), decay)
            else:
                optimizer = keras.optimizers.Adam(rate, global_clipnorm=clip)
            model.compile(optimizer, loss)
        history = driver.fit(label, model, x, y, epochs=epochs, callbacks=callbacks, **options)
        self.curves[label] = history.history
        return model

    def fit_task(self, label: str, task: Any, *data: Any, **options: Any) -> Any:
        """Fit a task with the run's flags. Ten of `--epochs` are its usual effort."""
        if self.args.epochs:
            task.set_params(budget=self.args.epochs / 10)
        elif self.args.quick:
            task.set_params(budget=_QUICK_BUDGET)
        history = keras.callbacks.History()
        task.set_params(seed=self.args.seed, strategy=self.strategy, callbacks=[history])
        task.fit(*data, **options)
        if history.history:
            self.curves[label] = history.history
        return task

    def score(self, model: str, **metrics: Any) -> None:
        self.scores += [(model, metric, float(value)) for metric, value in metrics.items()]

    def plot(self, name: str, rows: int = 1, columns: int = 1, size: tuple = (9, 4.5)) -> Any:
        """The axes of a new figure, which becomes NAME.png."""
        self.figures[name] = Figure(figsize=size, layout="constrained")
        return self.figures[name].subplots(rows, columns)

    def finish(self, best: Any, verdict: str) -> None:
        """Write and print the results and the trained model. Only then try to export it."""
        if not is_chief(self.strategy):
            return
        if self.curves:
            self._plot_losses()
        scores = pd.DataFrame(self.scores, columns=["model", "metric", "value"])
        with results(self.out) as draft:
            scores.to_csv(draft("scores.csv"), index=False)
            for name, figure in self.figures.items():
                with warnings.catch_warnings(action="ignore"):  # the font may lack a text's letters
                    figure.savefig(draft(f"{name}.png"), dpi=100)
            for name, text in self.texts.items():
                draft(name).write_text(text, "utf-8")
            if (self.out / _EXPORT / "card.json").exists():  # an earlier run's
                for part in _EXPORT_PARTS:
                    draft(f"{_EXPORT}/{part}")
            kept = self._keep(best, draft)

        table = scores.pivot_table("value", "model", "metric", sort=False, dropna=False)
        table = table.rename_axis(index=None, columns=None)
        print(table.to_string(float_format="{:.5g}".format, na_rep="-"))
        if self.args.quick:
            verdict += " (A --quick run is barely trained.)"
        print(f"\n{verdict}")
        try:
            zoo.export(best, self.out / _EXPORT)
        except Exception as error:
            raise ValueError(
                f"The scores, the plots and the trained model, {kept}, are safe in {self.out}. "
                f"Only the export failed: {error}"
            ) from error
        print(f"Scores, plots, {kept} and {_EXPORT}/ are in {self.out}")

    def _keep(self, best: Any, draft: Draft) -> str:
        """Save a task, a model, or the model of a Stream or a Decoder. Returns the name."""
        if isinstance(best, Task):
            best.draft_into(self.out / "model", lambda name: draft(f"model/{name}"))
            return "model/"
        model = best if isinstance(best, keras.Model) else best.model
        with warnings.catch_warnings(action="ignore"):  # Keras's own, about NumPy's conversions
            copy_of(model).save(draft("model.keras"))  # uncompiled, so it opens without the loss
        return "model.keras"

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


def _steps_per_epoch(x: Nested, y: Nested, options: dict[str, Any]) -> int:
    if options.get("steps_per_epoch"):
        return options["steps_per_epoch"]
    if y is None:  # a dataset
        return len(x)
    return math.ceil(len(y) / options.get("batch_size", 32))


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
