"""`zoo.load`."""

from pathlib import Path
from typing import Any

import h5py

from zoo._io.folders import TASK_FOLDER
from zoo._types import PathLike
from zoo.models.keras2 import load_h5

from . import base, saving
from .model_files import load_model


def load(path: PathLike) -> Any:
    """Open a `.keras` model, a Keras 2 `.h5` model or a saved task. The whole `--out` folder of
    a command will do.

    No code from the file is run, or imported for it.
    """
    path = Path(path)
    if (path / TASK_FOLDER).is_dir() and not (path / "task.json").exists():
        path /= TASK_FOLDER
    if (path / "saved_model.pb").exists():
        raise ValueError(f"{path} is an export. Open it with tf.saved_model.load.")
    if not path.exists():
        raise ValueError(f"There is no saved model at {path}. Check the path.")
    if path.is_dir():
        return _load_task(path)
    if path.is_file() and h5py.is_hdf5(path):
        return load_h5(path)
    return load_model(path)


def _load_task(path: Path) -> base.Task:
    base.require_tensorflow("A saved task")
    try:
        kind, settings, saved = saving.read(path)
        task = kind(**base.lasting(settings))
        task._from_saved(saved)
    except saving.DAMAGE as error:
        raise ValueError(
            f"{path} is not a saved task, or is damaged ({error}). Name the folder that `save` or "
            "a command of zoo wrote."
        ) from None
    return task
