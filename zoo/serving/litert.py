"""The LiteRT format, with built-in operators only. Its shapes are fixed."""

import tempfile
from pathlib import Path

import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

from zoo._io.noise import muted

from . import saved_model
from .servable import Runner, Servable


def write(servable: Servable, path: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        saved_model.write(servable, Path(folder))
        converter = tf.lite.TFLiteConverter.from_saved_model(folder, ["serving_default"])
        with muted():
            path.write_bytes(converter.convert())


def load(path: Path) -> Runner:
    with muted():
        interpreter = Interpreter(model_content=path.read_bytes())
        interpreter.allocate_tensors()
    runner = interpreter.get_signature_runner()
    return lambda inputs: runner(**inputs)
