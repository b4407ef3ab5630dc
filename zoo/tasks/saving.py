"""A saved task is a folder: task.json, arrays.npz and a .keras file a model. Nothing is pickled."""

import importlib
import json
import os
import warnings
import zlib
from json import JSONDecodeError
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import keras
import numpy as np

from zoo._io.outputs import replacing

FORMAT_VERSION = 1
_TASKS = {
    "Forecaster": "forecasting.forecaster",
    "Classifier": "classifying.classifier",
    "Regressor": "classifying.classifier",
    "Translator": "translating.translator",
}
_FILES = {"task.json", "arrays.npz"}
_DAMAGE = (
    OSError,
    EOFError,
    KeyError,
    TypeError,
    BadZipFile,
    zlib.error,
    JSONDecodeError,
    UnicodeDecodeError,
)
_UNSAVED = ("callbacks", "strategy", "checkpoint")  # they belong to one run


def check_destination(path: Path) -> None:
    if path.exists():
        names = {child.name for child in path.iterdir()} if path.is_dir() else {""}
        ours = "task.json" in names and all(n.endswith(".keras") for n in names - _FILES)
        if names and not ours:
            raise ValueError(f"{path} exists and is not a saved task. Choose another path.")


def save_task(task: Any, path: str | os.PathLike) -> Path:
    path = Path(path)
    check_destination(path)
    settings = {name: value for name, value in task.get_params().items() if name not in _UNSAVED}
    if callable(settings.get("model")):
        settings["model"] = getattr(settings["model"], "__name__", "custom")
    state, arrays = task._fitted_state()
    record = {
        "format_version": FORMAT_VERSION,
        "task": type(task).__name__,
        "settings": settings,
        "models": list(task.models_),
        "fitted": state,
    }
    with replacing(path) as draft, warnings.catch_warnings(action="ignore"):
        draft.mkdir()
        np.savez_compressed(draft / "arrays.npz", allow_pickle=False, **arrays)
        for index, model in enumerate(task.models_.values()):
            model.save(draft / f"{index}.keras")
        text = json.dumps(record, default=lambda value: np.asarray(value).tolist())
        (draft / "task.json").write_text(text)
    return path


def load_task(path: Path, load_model: Any) -> Any:
    try:
        record = json.loads((path / "task.json").read_text())
        if record["format_version"] > FORMAT_VERSION:
            raise ValueError(f"{path} was saved by a newer release. Upgrade zoo to open it.")
        kind = getattr(
            importlib.import_module(f"zoo.tasks.{_TASKS[record['task']]}"), record["task"]
        )
        task = kind(**record["settings"])
        models: dict[str, keras.Model] = {
            name: load_model(path / f"{index}.keras") for index, name in enumerate(record["models"])
        }
        with np.load(path / "arrays.npz") as arrays:
            task._restore(models, record["fitted"], dict(arrays))
    except _DAMAGE as error:
        raise ValueError(
            f"{path} is not a saved task, or is damaged ({error}). Name the folder that `save`, "
            "`zoo forecast` or `zoo classify` wrote."
        ) from None
    return task
