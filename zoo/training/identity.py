"""What tells one training run from another, so that a checkpoint resumes only its own.

Settings are recorded one by one, and compared where both runs have them. A release of zoo or Keras
that moves a class, or adds a setting, then still recognises the run.
"""

import hashlib
import json
from collections.abc import Iterator

import keras
import numpy as np
import tensorflow as tf

from zoo._types import Config, Nested

from .batches import Batches

Identity = dict[str, dict[str, str]]  # for each part of a run, a digest of each setting
MODEL, COMPILATION, DATA = "model", "optimizer or loss", "data or batch size"
_NUMBERED_KEYS = ("name", "keras_history", "shared_object_id", "input_layers", "output_layers")
_PLACE_KEYS = ("module", "registered_name")
_DIGEST_LENGTH = 16

# Format 1 kept one digest of each whole config, with these modules in it.
_FORMAT_1_KERAS = "3.16."
_FORMAT_1_MODULES = {
    "AttentionDecoder": "zoo.layers.decoder",
    "AttentionPooling": "zoo.layers.attention",
    "Bidirectional": "zoo.layers.bidirectional",
    "Convolution": "zoo.layers.convolution",
    "Cycles": "zoo.training.schedules",
    "GRU": "zoo.layers.recurrent",
    "Interpolation": "zoo.layers.interpolation",
    "Jordan": "zoo.layers.jordan",
    "LSTM": "zoo.layers.recurrent",
    "LastValue": "zoo.layers.baseline",
    "Masking": "zoo.layers.masks",
    "Network": "zoo.models.network",
    "Pooling": "zoo.layers.convolution",
    "QRNN": "zoo.layers.qrnn",
    "SeasonalDecoder": "zoo.tasks.forecasting.network",
    "SimpleRNN": "zoo.layers.recurrent",
    "TimeDistributed": "zoo.layers.masks",
}


def identity_of(model: keras.Model, data: Batches) -> Identity:
    return {
        MODEL: dict(_settings(_model_config(model))),
        COMPILATION: dict(_settings(_compile_config(model))),
        DATA: {"all": _digest(data.sample(), str(data.count))},
    }


def difference(recorded: Identity, current: Identity) -> str | None:
    """The first part in which two runs differ."""
    for part, settings in current.items():
        if any(recorded[part].get(name, digest) != digest for name, digest in settings.items()):
            return part
    return None


def difference_from_format_1(
    recorded: dict[str, str], model: keras.Model, current: Identity
) -> str | None:
    """Configs can be rebuilt to the letter only with the Keras that wrote them."""
    digests = {}
    if keras.__version__.startswith(_FORMAT_1_KERAS):
        digests[MODEL] = _digest(_as_json(_in_format_1(_model_config(model))))
        digests[COMPILATION] = _digest(_as_json(_in_format_1(_compile_config(model))))
    digests[DATA] = current[DATA]["all"]
    return next((part for part, digest in digests.items() if recorded[part] != digest), None)


def _model_config(model: keras.Model) -> list:
    try:
        layers = model.get_config()
    except NotImplementedError:  # a subclassed model: its weights' shapes must speak for it
        layers = None
    return [_anonymous(layers), [(weight.shape, weight.trainable) for weight in model.weights]]


def _compile_config(model: keras.Model) -> Config:
    config = _anonymous(model.get_compile_config())
    optimizer = config["optimizer"]
    if optimizer["registered_name"] == "zoo>Adam":  # it computes what Keras's does
        optimizer |= {"module": "keras.optimizers", "registered_name": None}
    if isinstance(optimizer["config"].get("learning_rate"), float):
        del optimizer["config"]["learning_rate"]  # a variable: callbacks change it, and it is saved
    return config


def _anonymous(config: Nested) -> Nested:
    """A config without the names that Keras numbers anew in each process."""
    if isinstance(config, dict):
        kept = (key for key in config if key not in _NUMBERED_KEYS)
        return {key: _anonymous(config[key]) for key in kept}
    if isinstance(config, list | tuple):
        return [_anonymous(value) for value in config]
    return config


def _settings(config: Nested, path: str = "") -> Iterator[tuple[str, str]]:
    """A digest of each setting, under its path. A container has one too, for its kind or length."""
    summary = config
    if isinstance(config, dict):
        summary = "a dictionary"
        for key, value in config.items():
            if key not in _PLACE_KEYS:
                yield from _settings(value, f"{path}/{key}")
    elif isinstance(config, list) and any(isinstance(value, dict | list) for value in config):
        summary = f"a list of {len(config)}"
        for index, value in enumerate(config):
            yield from _settings(value, f"{path}/{index}")
    yield path, _digest(_as_json(summary))[:_DIGEST_LENGTH]


def _in_format_1(config: Nested) -> Nested:
    if isinstance(config, list):
        return [_in_format_1(value) for value in config]
    if not isinstance(config, dict):
        return config
    config = {key: _in_format_1(value) for key, value in config.items()}
    if str(config.get("registered_name")).startswith("zoo>"):
        config["module"] = _FORMAT_1_MODULES.get(config["class_name"], config["module"])
    return config


def _as_json(config: Nested) -> str:
    return json.dumps(config, default=lambda _: "")


def _digest(*parts: Nested) -> str:
    digest = hashlib.sha256()
    for part in tf.nest.flatten(parts):
        array = np.ascontiguousarray(part)
        digest.update(repr(array.tolist()).encode() if array.dtype == object else array.tobytes())
    return digest.hexdigest()
