"""`zoo.export`: write, load again in the format's own runtime, compare, and only then rename."""

import dataclasses
import importlib
import json
import os
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from zoo._io.outputs import replacing
from zoo.layers import probes
from zoo.layers.states import state_variables

from .servable import Servable, from_model, named

CARD_VERSION = 1
FORMATS = {"saved_model": (), "onnx": (".onnx",), "litert": (".tflite", ".litert")}
_SAVED_MODEL_PARTS = {
    *("saved_model.pb", "fingerprint.pb", "keras_metadata.pb"),
    *("variables", "assets", "card.json"),
}
_CHECKS = ((1, 7), (5, 3), (3, 40), (8, 12))  # batch sizes and lengths, wherever they are free


def export(
    obj: Any,
    path: str | os.PathLike,
    format: str | None = None,
    *,
    batch_size: int | None = None,
    steps: int | None = None,
) -> Path:
    """Export a Keras model, a `Stream` or a fitted task, to run without zoo.

    `format` is "saved_model", "onnx" or "litert"; by default "saved_model", unless the path ends
    in .onnx or .tflite. `batch_size` and `steps` fix sizes that would be free; LiteRT needs both
    fixed, and takes a batch of 1 by default. A JSON card describes the inputs and outputs:
    `card.json` in a SavedModel, and the file's name plus `.json` otherwise.
    """
    path = Path(path)
    implied = (name for name, endings in FORMATS.items() if path.suffix in endings)
    format = next(implied, "saved_model") if format is None else format
    if path.suffix in (".keras", ".h5"):
        raise ValueError(f"{path} is a name for model.save. An export needs another ending.")
    if format not in FORMATS:
        raise ValueError(f"Expected a format among {', '.join(FORMATS)}; received {format!r}.")
    try:
        writer = importlib.import_module(f"zoo.serving.{format}")
    except ModuleNotFoundError as error:
        raise ValueError(
            f"Exporting to {format} needs the package {error.name}. Install zoo's {format} extra: "
            f'pip install ".[{format}]" in its folder.'
        ) from None
    _check_destination(path, format)
    servable = _fixed(_servable(obj, format), format, batch_size, steps)
    states = [state for owner in servable.owners for state in state_variables(owner)]
    if states and format != "saved_model":
        raise ValueError(
            f"{format} cannot hold a stateful model. Export zoo.Stream(model) instead."
        )
    before = [state.numpy() for state in states]
    try:
        with replacing(path) as draft:
            try:
                with probes.exporting(format):
                    writer.write(servable, draft)
                run = writer.load(draft)
            except (OSError, MemoryError):
                raise
            except Exception as error:  # each converter has error types of its own
                raise ValueError(
                    f"Could not convert this model to {format} and write it, so nothing changed. "
                    f"Check the disk's free space, or try another format. The converter said: "
                    f"{str(error)[:600]}"
                ) from error
            card = json.dumps(_checked_card(servable, run, format), indent=2, default=str)
            if draft.is_dir():
                (draft / "card.json").write_text(card)
            else:
                with replacing(f"{path}.json") as card_draft:
                    card_draft.write_text(card)
    finally:
        for state, value in zip(states, before, strict=True):
            state.assign(value)
    return path


def _servable(obj: Any, format: str) -> Servable:
    if isinstance(obj, keras.Model):
        return from_model(obj)
    if hasattr(obj, "servable"):
        return obj.servable(format)
    raise ValueError(f"Expected a Keras model, a Stream or a task; received {type(obj).__name__}.")


def _check_destination(path: Path, format: str) -> None:
    if path.is_dir():
        names = {child.name for child in path.iterdir()}
        an_export = "saved_model.pb" in names and names <= _SAVED_MODEL_PARTS
        free = format == "saved_model" and (an_export or not names)
    else:
        an_export = path.suffix in FORMATS[format] or Path(f"{path}.json").exists()
        free = not path.exists() or (an_export and format != "saved_model")
    if not free:
        raise ValueError(f"{path} exists and is not a {format} export. Choose another path.")


def _fixed(servable: Servable, format: str, batch: int | None, steps: int | None) -> Servable:
    batch = batch or (1 if format == "litert" else None)
    inputs = [
        tf.TensorSpec(
            [spec.shape[0] or batch, *(size or steps for size in spec.shape[1:])],
            spec.dtype,
            spec.name,
        )
        for spec in servable.inputs
    ]
    if format == "litert" and not all(spec.shape.is_fully_defined() for spec in inputs):
        raise ValueError(
            "LiteRT needs a fixed length, and this model takes any. Pass steps=N (--steps N), or "
            "export zoo.Stream(model) to feed it a step at a time."
        )

    def example(rng: np.random.Generator, rows: int, length: int) -> list[np.ndarray]:
        return servable.example(rng, batch or rows, steps or length)

    return dataclasses.replace(servable, inputs=inputs, example=example)


def _checked_card(servable: Servable, run: Any, format: str) -> dict[str, Any]:
    rng, compared = np.random.default_rng(0), 0
    for batch, steps in _CHECKS:
        arrays = servable.example(rng, batch, steps)
        try:
            wanted = named(servable.reference(*arrays))
        except (ValueError, tf.errors.InvalidArgumentError):  # too short for the model itself
            continue
        actual = run({spec.name: x for spec, x in zip(servable.inputs, arrays, strict=True)})
        for name, expected in wanted.items():
            matches = _matches(np.asarray(actual[name]), np.asarray(expected), servable.tolerance)
            compared += matches.size
            if not matches.all():
                raise ValueError(
                    f"The {format} export does not match the original in {name!r}, on inputs of "
                    f"shape {arrays[0].shape}, so it was discarded. Check that the model has no "
                    "randomness at inference, or try another format."
                )
    if not compared:
        raise ValueError(
            "The model gave no finite output to check its export against, so that was discarded. "
            "Look for NaN in its weights, or pass steps= a length that it takes."
        )
    inputs = {s.name: {"shape": list(s.shape), "dtype": s.dtype.name} for s in servable.inputs}
    outputs = {
        name: {"rank": np.ndim(value), "dtype": np.asarray(value).dtype.name}
        for name, value in actual.items()
    }
    card = {"card_version": CARD_VERSION, "format": format, "inputs": inputs, "outputs": outputs}
    return card | servable.card


def _matches(actual: np.ndarray, expected: np.ndarray, tolerance: float) -> np.ndarray:
    """For each value that can be compared, whether it agrees."""
    if actual.shape != expected.shape:
        return np.array([False])
    if expected.dtype.kind in "OSUbiu":
        return actual == expected
    finite = np.isfinite(expected)
    actual, expected = actual[finite].astype(float), expected[finite].astype(float)
    return np.abs(actual - expected) <= tolerance * np.abs(expected).max(initial=0.1)
