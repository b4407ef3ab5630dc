"""`zoo.load`."""

import json
import os
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import keras

import zoo.models  # noqa: F401  (registers zoo's layers with Keras)

_RUNS_CODE = ("Lambda", "__lambda__", "TFSMLayer", "TorchModuleWrapper", "JaxLayer", "FlaxLayer")


def load(path: str | os.PathLike) -> Any:
    """Open a `.keras` model or a saved task. No code from the file is run, or imported for it."""
    path = Path(path)
    if (path / "saved_model.pb").exists():
        raise ValueError(f"{path} is an export. Open it with tf.saved_model.load.")
    if not path.exists():
        raise ValueError(f"There is no saved model at {path}. Check the path.")
    if path.is_dir():
        from .saving import load_task

        return load_task(path, load_model)
    return load_model(path)


def load_model(path: Path) -> keras.Model:
    try:
        with zipfile.ZipFile(path) as archive:
            config = json.loads(archive.read("config.json"))
            damaged = archive.testzip()
    except (zipfile.BadZipFile, KeyError, ValueError, OSError):
        damaged = "config.json"
    if damaged:
        raise ValueError(
            f"{path} is damaged, or is not a .keras file. Save the model again as one; open an "
            "HDF5 file that you trust with keras.saving.load_model first."
        )
    in_training = _foreign(config.pop("compile_config", None))
    if name := _foreign(config):
        raise ValueError(
            f"{path} holds {name}, which would run code that the file chooses. If it is your own, "
            "mark it with keras.saving.register_keras_serializable and import it first; if you "
            "trust the file, open it with keras.saving.load_model."
        )
    if in_training:
        warnings.warn(
            f"{path} was compiled with {in_training}, which is not registered with Keras. It is "
            "opened uncompiled: call compile before training it.",
            stacklevel=3,
        )
    return keras.saving.load_model(path, compile=not in_training, safe_mode=True)


def _foreign(config: Any) -> str | None:
    """The first thing in a config that is neither Keras's nor registered, or that runs code."""
    for part in _objects(config):
        module, name = str(part.get("module") or "builtins"), part["class_name"]
        registered = keras.saving.get_registered_object(str(part.get("registered_name")))
        if name == "function":
            registered = registered or keras.saving.get_registered_object(str(part.get("config")))
        if ">" in str(part.get("registered_name")) and module == "builtins":
            module = "a file that is not imported"
        if name in _RUNS_CODE or not (registered or module.split(".")[0] in ("keras", "builtins")):
            return f"{part.get('config') if name == 'function' else name} from {module}"
    return None


def _objects(config: Any) -> Iterator[dict]:
    if isinstance(config, dict):
        if "class_name" in config:
            yield config
        config = list(config.values())
    for part in config if isinstance(config, list) else ():
        yield from _objects(part)
