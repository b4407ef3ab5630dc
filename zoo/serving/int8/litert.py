"""8-bit weights in a LiteRT file.

LiteRT's own converter would give hybrid operators, which TensorFlow Lite Micro refuses. Both
runtimes have DEQUANTIZE, though Micro's takes only one scale for a whole tensor.
"""

import copy
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from zoo.serving.flatbuffer import Table, add_opcode, editing

from .rounding import is_weight_matrix, rounded

_DEQUANTIZE_VERSION = 2  # the first that takes signed integers
_NO_BUFFER = 0


def quantize(path: Path) -> None:
    with editing(path) as model:
        _quantize_model(model)


def _quantize_model(model: Table) -> None:
    opcode = add_opcode(model, schema.BuiltinOperator.DEQUANTIZE, _DEQUANTIZE_VERSION)
    scales: dict[int, float] = {}  # by buffer, as tensors can share one
    for graph in model.subgraphs:
        for index, tensor in enumerate(list(graph.tensors)):
            if tensor.type != schema.TensorType.FLOAT32:
                continue
            buffer = model.buffers[tensor.buffer]
            if tensor.buffer not in scales and buffer.data is not None:
                values = np.frombuffer(buffer.data, "float32").reshape(tensor.shape)
                if is_weight_matrix(values):
                    integers, scale = rounded(values)
                    buffer.data = integers.view("uint8").ravel()
                    scales[tensor.buffer] = scale.item()
            if tensor.buffer in scales:
                _compute_from_integers(graph, index, scales[tensor.buffer], opcode)


def _compute_from_integers(graph: Table, index: int, scale: float, opcode: int) -> None:
    """Turn a constant into the result of DEQUANTIZE, just before its first use."""
    tensor = graph.tensors[index]
    stored = copy.copy(tensor)
    stored.name = tensor.name + b"_int8"
    stored.type = schema.TensorType.INT8
    stored.quantization = schema.QuantizationParametersT()
    stored.quantization.scale = [scale]
    stored.quantization.zeroPoint = [0]
    graph.tensors.append(stored)
    tensor.buffer = _NO_BUFFER

    operator = schema.OperatorT()
    operator.opcodeIndex = opcode
    operator.inputs = [len(graph.tensors) - 1]
    operator.outputs = [index]
    uses = (place for place, user in enumerate(graph.operators) if index in user.inputs)
    graph.operators.insert(next(uses, 0), operator)
