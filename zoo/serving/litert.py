"""The LiteRT format, with built-in operators only. Its shapes are fixed."""

import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from zoo._io.noise import muted
from zoo._types import Config

from . import saved_model
from .flatbuffer import Table, add_opcode, editing
from .servable import Runner, Servable


def write(servable: Servable, path: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        saved_model.write(servable, Path(folder))
        converter = tf.lite.TFLiteConverter.from_saved_model(folder, ["serving_default"])
        with muted():
            path.write_bytes(converter.convert())
    with editing(path) as model:
        _use_select_v2(model)


def _use_select_v2(model: Table) -> None:
    """The converter writes SELECT where nothing is broadcast. Micro has only SELECT_V2."""
    opcode = add_opcode(model, schema.BuiltinOperator.SELECT_V2)
    for graph in model.subgraphs:
        for operator in graph.operators or ():
            code = model.operatorCodes[operator.opcodeIndex]
            if code.builtinCode != schema.BuiltinOperator.SELECT:
                continue
            shapes = [graph.tensors[index].shape for index in operator.inputs]
            if all(np.array_equal(shape, shapes[0]) for shape in shapes):
                operator.opcodeIndex = opcode
                operator.builtinOptionsType = schema.BuiltinOptions.SelectV2Options
                operator.builtinOptions = schema.SelectV2OptionsT()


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
