"""Resume a killed run exactly: every variable, the shuffling seed and the callbacks' counters."""

import json
import sys
import warnings
import zipfile
from pathlib import Path

import keras
import numpy as np

from zoo._io.outputs import replacing
from zoo._types import Arrays, Config, PathLike
from zoo.layers.states import state_variables

from . import identity
from .epochs import Epochs

FORMAT_VERSION = 2
_FILE = "checkpoint.npz"
_COUNTERS = ("wait", "best", "best_epoch", "stopped_epoch", "cooldown_counter")
_REMEDY = "Delete it or name another folder to start afresh."


class Checkpoint(keras.callbacks.Callback):
    """Saves after every epoch. It must be the last callback, to see and restore the others."""

    def __init__(self, folder: PathLike, run: Epochs, writes: bool) -> None:
        super().__init__()
        self.path = Path(folder) / _FILE
        self.run = run
        self.writes = writes
        self.identity = identity.identity_of(run.model, run.train)
        self.arrays: Arrays = {}
        self.record: Config = {"epoch": 0, "history": {}}
        if self.path.exists():
            self._read()
            self._check_identity()
            self._announce()
            run.seed = self.record["seed"]
            run.initial_epoch = self.record["epoch"]
            if self.record["stopped"]:
                run.epochs = run.initial_epoch
            if run.initial_epoch < run.epochs:
                run.train.skip(run.initial_epoch)

    def _read(self) -> None:
        try:
            with np.load(self.path) as file:
                self.arrays = dict(file)
            self.record = json.loads(self.arrays.pop("record").item())
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile):
            raise ValueError(f"The checkpoint {self.path} is damaged. {_REMEDY}") from None
        if self.record["format_version"] > FORMAT_VERSION:
            raise ValueError(f"The checkpoint {self.path} needs a newer release of zoo. {_REMEDY}")

    def _check_identity(self) -> None:
        recorded = self.record["identity"]
        if self.record["format_version"] == 1:
            part = identity.difference_from_format_1(recorded, self.run.model, self.identity)
        else:
            part = identity.difference(recorded, self.identity)
        if part:
            raise self._from_another(part)

    def _from_another(self, part: str) -> ValueError:
        return ValueError(f"The checkpoint {self.path} is from another {part}. {_REMEDY}")

    def _announce(self) -> None:
        epoch = self.record["epoch"]
        if not self.record["finished"]:
            print(f"zoo: resuming after epoch {epoch} from {self.path}", file=sys.stderr)
            return
        more = epoch < self.run.epochs and not self.record["stopped"]
        warnings.warn(
            f"The checkpoint {self.path} is from a run that finished at epoch {epoch}: "
            f"{'training on from there' if more else 'loading its result'}. {_REMEDY}",
            stacklevel=4,
        )

    def _variables(self) -> list[keras.Variable]:
        model = self.model
        variables = [*model.variables, *model.optimizer.variables, *state_variables(model)]
        return list({id(variable): variable for variable in variables}.values())

    def _patient_callbacks(self) -> dict[str, keras.callbacks.Callback]:
        """Those that count epochs since an improvement, such as `EarlyStopping`."""
        found = [callback for callback in self.run.callbacks if hasattr(callback, "wait")]
        return {f"{type(callback).__name__}_{i}": callback for i, callback in enumerate(found)}

    def on_train_begin(self, logs: Config | None = None) -> None:
        if not self.arrays:
            return
        self.run.build()
        self._restore_variables()
        for name, callback in self._patient_callbacks().items():
            vars(callback).update(self.record["callbacks"].get(name, {}))
            if best := [array for key, array in self.arrays.items() if key.startswith(f"{name}_")]:
                callback.best_weights = best
        history = self.model.history
        history.history = {name: list(values) for name, values in self.record["history"].items()}
        history.epoch = list(range(self.record["epoch"]))
        self.model.stop_training = self.record["stopped"]
        self.arrays = {}

    def _restore_variables(self) -> None:
        variables = self._variables()
        saved = [array for key, array in self.arrays.items() if key.startswith("variable_")]
        if [tuple(variable.shape) for variable in variables] != [array.shape for array in saved]:
            raise self._from_another("model or optimizer")
        for variable, array in zip(variables, saved, strict=True):
            variable.assign(array)

    def on_epoch_end(self, epoch: int, logs: Config | None = None) -> None:
        for name, value in (logs or {}).items():
            self.record["history"].setdefault(name, []).append(value)
        self.record["epoch"] = epoch + 1
        self._write(finished=False)

    def on_train_end(self, logs: Config | None = None) -> None:
        self._write(finished=True)

    def _write(self, finished: bool) -> None:
        if not self.writes:
            return
        arrays = {f"variable_{i}": variable.numpy() for i, variable in enumerate(self._variables())}
        counters = {}
        for name, callback in self._patient_callbacks().items():
            counters[name] = {
                key: value for key, value in vars(callback).items() if key in _COUNTERS
            }
            for index, weight in enumerate(getattr(callback, "best_weights", None) or ()):
                arrays[f"{name}_{index}"] = weight
        self.record.update(
            format_version=FORMAT_VERSION,
            identity=self.identity,
            seed=self.run.seed,
            callbacks=counters,
            finished=finished,
            stopped=bool(self.model.stop_training),
        )
        record = json.dumps(self.record, default=lambda value: np.asarray(value).tolist())
        with replacing(self.path) as draft:
            np.savez(draft, record=np.bytes_(record), **arrays)
