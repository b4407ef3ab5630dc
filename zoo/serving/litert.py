"""The LiteRT format, with built-in operators only. Its shapes are fixed."""

import tempfile
from pathlib import Path

import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

from zoo._io.noise import muted
from zoo._types import Config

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


def positions(path: Path) -> Config:
    """The names of the inputs and outputs in the file's order. Micro knows them by place only."""
    with muted():
        interpreter = Interpreter(model_content=path.read_bytes())
    runner = interpreter.get_signature_runner()

    def in_order(named: Config, listed: list[Config]) -> list[str]:
        names = {details["index"]: name for name, details in named.items()}
        return [names[details["index"]] for details in listed]

    return {
        "input_order": in_order(runner.get_input_details(), interpreter.get_input_details()),
        "output_order": in_order(runner.get_output_details(), interpreter.get_output_details()),
    }
