"""Resume a killed run exactly: every variable, the shuffling seed and the callbacks' counters."""

import hashlib
import json
import os
import shutil
import sys
import warnings
import zipfile
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from zoo._io.outputs import replacing
from zoo.layers.states import state_variables
from zoo.training.epochs import Epochs

from .optimizers import Adam

FORMAT_VERSION = 1
_FILE = "checkpoint.npz"
_COUNTERS = ("wait", "best", "best_epoch", "stopped_epoch", "cooldown_counter")
_UNSTABLE_KEYS = ("name", "keras_history", "shared_object_id", "input_layers", "output_layers")


def _digest(*parts: Any) -> str:
    digest = hashlib.sha256()
    for part in tf.nest.flatten(parts):
        array = np.ascontiguousarray(part)
        digest.update(repr(array.tolist()).encode() if array.dtype == object else array.tobytes())
    return digest.hexdigest()


def _anonymous(config: Any) -> Any:
    """A config without the names that Keras numbers anew in each process."""
    if isinstance(config, dict):
        return {
            key: _anonymous(value) for key, value in config.items() if key not in _UNSTABLE_KEYS
        }
    return [_anonymous(value) for value in config] if isinstance(config, list | tuple) else config


def _identity(run: Epochs) -> dict[str, str]:
    model, train = run.model, run.train
    try:
        layers = model.get_config()
    except NotImplementedError:  # a subclassed model: its weights' shapes must speak for it
        layers = None
    settings = _anonymous(model.get_compile_config())
    if isinstance(model.optimizer, Adam):  # it computes what Keras's does, so either may resume
        settings["optimizer"] |= {"module": "keras.optimizers", "registered_name": None}
    optimizer = settings["optimizer"]["config"]
    if isinstance(optimizer.get("learning_rate"), float):
        del optimizer["learning_rate"]  # a variable: callbacks change it, and it is restored
    shapes = [(weight.shape, weight.trainable) for weight in model.weights]
    return {
        "model": _digest(json.dumps([_anonymous(layers), shapes], default=lambda _: "")),
        "optimizer or loss": _digest(json.dumps(settings, default=lambda _: "")),
        "data or batch size": _digest(train.sample(), str(train.count)),
    }


class Checkpoint(keras.callbacks.Callback):
    """Saves after every epoch. It must be the last callback, to see and restore the others."""

    def __init__(self, folder: str | os.PathLike, run: Epochs, writes: bool) -> None:
        super().__init__()
        self.path, self.run, self.writes = Path(folder) / _FILE, run, writes
        self.identity = _identity(run)
        self.arrays: dict[str, np.ndarray] = {}
        self.record: dict[str, Any] = {"epoch": 0, "history": {}}
        if self.path.exists():
            self._read()
            run.seed, run.initial_epoch = self.record["seed"], self.record["epoch"]
            run.train.skip(run.initial_epoch)

    def _read(self) -> None:
        remedy = "Delete it or name another folder to start afresh."
        try:
            with np.load(self.path) as file:
                self.arrays = dict(file)
            self.record = json.loads(str(self.arrays.pop("record")))
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile):
            raise ValueError(f"The checkpoint {self.path} is damaged. {remedy}") from None
        if self.record["format_version"] > FORMAT_VERSION:
            raise ValueError(f"The checkpoint {self.path} needs a newer release of zoo. {remedy}")
        for part, digest in self.identity.items():
            if self.record["identity"][part] != digest:
                raise ValueError(f"The checkpoint {self.path} is from another {part}. {remedy}")
        epoch = self.record["epoch"]
        if self.record["finished"]:
            more = epoch < self.run.epochs and not self.record["stopped"]
            warnings.warn(
                f"The checkpoint {self.path} is from a run that finished at epoch {epoch}: "
                f"{'training on from there' if more else 'loading its result'}. {remedy}",
                stacklevel=4,
            )
        else:
            print(f"zoo: resuming after epoch {epoch} from {self.path}", file=sys.stderr)

    def _variables(self) -> list[keras.Variable]:
        model = self.model
        variables = [*model.variables, *model.optimizer.variables, *state_variables(model)]
        return list({id(variable): variable for variable in variables}.values())

    def _others(self) -> dict[str, keras.callbacks.Callback]:
        others = [callback for callback in self.run.callbacks if hasattr(callback, "wait")]
        return {f"{type(callback).__name__}_{i}": callback for i, callback in enumerate(others)}

    def on_train_begin(self, logs: Any = None) -> None:
        if self.writes:
            for leftover in self.path.parent.glob(f".{_FILE}.*.partial"):
                shutil.rmtree(leftover)
        if not self.arrays:
            return
        for index, variable in enumerate(self._variables()):
            variable.assign(self.arrays[f"variable_{index}"])
        for name, callback in self._others().items():
            vars(callback).update(self.record["callbacks"].get(name, {}))
            if best := [array for key, array in self.arrays.items() if key.startswith(f"{name}_")]:
                callback.best_weights = best
        history = self.model.history
        history.history = {name: list(values) for name, values in self.record["history"].items()}
        history.epoch = list(range(self.record["epoch"]))
        self.model.stop_training, self.arrays = self.record["stopped"], {}

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        for name, value in logs.items():
            self.record["history"].setdefault(name, []).append(value)
        self.record["epoch"] = epoch + 1
        self._write(finished=False)

    def on_train_end(self, logs: Any = None) -> None:
        self._write(finished=True)

    def _write(self, finished: bool) -> None:
        if not self.writes:
            return
        arrays = {f"variable_{i}": variable.numpy() for i, variable in enumerate(self._variables())}
        counters = {}
        for name, callback in self._others().items():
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
            np.savez(draft, record=record, **arrays)
