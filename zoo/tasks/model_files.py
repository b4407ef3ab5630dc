"""Open a `.keras` file that may be anyone's: check its sizes and all that it names, then load."""

import json
import sys
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import keras

import zoo.models  # noqa: F401  (registers zoo's layers with Keras)
from zoo._types import Config
from zoo.training.driver import borrowed_generators

from . import older_keras, registry

_FREE_BYTES = 1 << 28  # an archive may unpack to this, plus `_MOST_EXPANSION` times its own size
_MOST_EXPANSION = 100
_MOST_CONFIG_BYTES = 1 << 26
_UNREADABLE = (
    *(zipfile.BadZipFile, zlib.error, json.JSONDecodeError, UnicodeError),
    *(KeyError, EOFError, RuntimeError),  # a missing member, a cut one, an encrypted one
)
_DATA = {
    *("__keras_tensor__", "__tensor__", "__numpy__", "__bytes__"),
    *("__tuple__", "__slice__", "__ellipsis__"),
}
_RUNS_CODE = {"Lambda", "TFSMLayer", "TorchModuleWrapper", "JaxLayer", "FlaxLayer"}
_PARTS_OF_MODELS = (
    keras.Operation,  # layers and models are operations too
    keras.Initializer,
    keras.Regularizer,
    keras.constraints.Constraint,
    keras.Loss,
    keras.Metric,
    keras.Optimizer,
    keras.optimizers.schedules.LearningRateSchedule,
    keras.DTypePolicy,
    keras.Quantizer,
)
_HOMES_OF_FUNCTIONS = (keras.activations, keras.losses, keras.metrics, keras.ops)
_NOT_ARITHMETIC = ("get", "serialize", "deserialize")  # their neighbours, which look names up


def check_archive(path: Path) -> None:
    """Refuse, from its directory alone, a zip file that would unpack to far more than its size."""
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > _FREE_BYTES + _MOST_EXPANSION * path.stat().st_size:
        raise ValueError(
            f"{path} would unpack to {unpacked / 1e6:,.0f} MB, far more than a model of its size "
            "holds. If you trust it, unzip it and zip it again without compression."
        )


def load_model(path: Path) -> keras.Model:
    config = _read_config(path)
    if first_foreign(config):
        registry.built_in()  # a task's own layers are registered when it is imported
    in_training = first_foreign(config.pop("compile_config", None))
    if name := first_foreign(config):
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
    with borrowed_generators(), older_keras.readable(path) as file:
        try:
            # An absolute path cannot be taken for an address to download from.
            return keras.saving.load_model(file.absolute(), compile=not in_training, safe_mode=True)
        except (TypeError, LookupError, AttributeError) as error:
            raise ValueError(
                f"{path} is damaged, or is from another release of Keras: {str(error)[:300]}"
            ) from error


def _read_config(path: Path) -> Config:
    """Keras picks its reader by the ending, so only this ending gets the reader checked for."""
    try:
        if path.suffix == ".keras" and path.is_file():
            check_archive(path)
            with zipfile.ZipFile(path) as archive:
                archive.getinfo("model.weights.h5")  # Keras's other store of weights unpickles
                small = archive.getinfo("config.json").file_size < _MOST_CONFIG_BYTES
                if small and archive.testzip() is None:
                    config = json.loads(archive.read("config.json"))
                    if isinstance(config, dict) and "class_name" in config:
                        return config
    except _UNREADABLE:
        pass
    raise ValueError(
        f"{path} is damaged, or is not a .keras file. Save the model again, under a name that "
        "ends in .keras."
    )


def first_foreign(config: object) -> str | None:
    """The first thing in a config that is neither a part of models in Keras nor registered."""
    for part in _objects(config):
        name, inner = str(part["class_name"]), part.get("config")
        if name == "function":
            name, known = str(inner), _is_known_function(part)
        else:
            known = name in _DATA or _is_known_class(part)
        if not known:
            return f"{name} from {part.get('module') or 'a file that is not imported'}"
        if isinstance(inner, dict) and isinstance(inner.get("vocabulary"), str):
            return f"{name} with the path of a file to read"
    return None


def _is_known_function(part: Config) -> bool:
    """Keras looks a function up by its "config", whatever its "registered_name" says."""
    name, module = str(part.get("config")), str(part.get("module"))
    if keras.saving.get_registered_object(name):
        return True
    homes = [home for home in _HOMES_OF_FUNCTIONS if module in ("builtins", home.__name__)]
    return name not in _NOT_ARITHMETIC and any(name in vars(home) for home in homes)


def _is_known_class(part: Config) -> bool:
    name = str(part["class_name"])
    if name in _RUNS_CODE or name.startswith("__") or "module" not in part:
        return False  # without a module, Keras takes an older reader with other rules
    if keras.saving.get_registered_object(str(part.get("registered_name", name))):
        return True
    module = str(part["module"])
    if module.split(".")[0] != "keras" or module not in sys.modules:
        return False
    found = vars(sys.modules[module]).get(name)
    if not isinstance(found, type) or not issubclass(found, _PARTS_OF_MODELS):
        return False
    return not any(issubclass(found, getattr(keras.layers, runner)) for runner in _RUNS_CODE)


def _objects(config: object) -> Iterator[Config]:
    waiting = [config]
    while waiting:
        part = waiting.pop()
        if isinstance(part, dict):
            if "class_name" in part:
                yield part
            waiting += part.values()
        elif isinstance(part, list):
            waiting += part
