"""The ONNX format. LSTM, GRU and SimpleRNN become ONNX's own fused operators."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import tensorflow as tf
import tf2onnx
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
from tf2onnx.onnx_opset.controlflow import Select

from zoo._io.noise import muted
from zoo.kernels import cells
from zoo.kernels.library import FORWARD_OP
from zoo.kernels.ops import settings_of

from .servable import Arrays, Servable, named

OPSET = 18
# The operator, and where Keras keeps each of its gates.
_OPERATORS = {
    cells.SIMPLE_RNN: ("RNN", [0]),
    cells.LSTM: ("LSTM", [0, 3, 1, 2]),
    cells.GRU: ("GRU", [0, 1, 2]),
}


def _recurrence(graph: Any, node: Any, *_: Any) -> None:
    """Replace the kernel op, whose mask is absent or right-padded, with ONNX's operator."""
    settings = settings_of(node.inputs[0].get_tensor_value())
    x, mask, _kernel, _recurrent, _bias, h0, c0 = node.input[1:]
    operator, order = _OPERATORS[settings["cell"]]

    def make(kind: str, *inputs: str, **attributes: Any) -> str:
        return graph.make_node(kind, list(inputs), attr=attributes).output[0]

    def constant(value: Any) -> str:
        return graph.make_const(tf2onnx.utils.make_name("zoo"), np.asarray(value)).output[0]

    def reordered(index: int) -> np.ndarray:
        gates = np.split(node.inputs[index].get_tensor_value(as_list=False), len(order), axis=-1)
        return np.concatenate([gates[gate] for gate in order], axis=-1)

    kernel, recurrent, bias = (reordered(index) for index in (3, 4, 5))
    bias = bias if bias.ndim == 2 else np.stack([bias, np.zeros_like(bias)])
    axis = [constant([index]) for index in range(2)]
    lengths = ""
    if graph.get_shape(mask) != [0]:
        real = make("Cast", mask, to=onnx.TensorProto.INT32)
        lengths = make("ReduceSum", real, axis[1], keepdims=0)
    states = [make("Unsqueeze", state, axis[0]) for state in (h0, c0)[: 1 + (operator == "LSTM")]]
    weights = [constant(w) for w in (kernel.T[None], recurrent.T[None], bias.reshape(1, -1))]
    attributes = {
        "hidden_size": len(recurrent),
        "direction": "reverse" if settings["reverse"] else "forward",
        **({"linear_before_reset": 1} if operator == "GRU" else {}),
    }
    inputs = [make("Transpose", x, perm=[1, 0, 2]), *weights, lengths, *states]
    y, *final = graph.make_node(operator, inputs, attributes, output_count=1 + len(states)).output
    final = [make("Squeeze", state, axis[0]) for state in final]
    if not settings["sequences"]:
        y = make("Unsqueeze", final[0], axis[1])
    else:
        y = make("Transpose", make("Squeeze", y, axis[1]), perm=[1, 0, 2])
        if settings["reverse"]:  # Keras gives the last step first
            y = make("Slice", y, constant([-1]), constant([-(2**62)]), axis[1], constant([-1]))
    for old, new in zip(node.output, [y, *final, c0], strict=False):
        graph.replace_all_inputs(old, new)
    graph.remove_node(node.name)


def _select(graph: Any, node: Any, *_: Any) -> None:
    """tf2onnx selects by multiplying with the condition, which lets NaN through."""
    if graph.get_dtype(node.output[0]) == onnx.TensorProto.BOOL:  # which ONNX Runtime's Where lacks
        Select.version_9(graph, node)
    else:
        node.type = "Where"


def write(servable: Servable, path: Path) -> None:
    function = tf.function(lambda *inputs: named(servable.function(*inputs)), autograph=False)
    traced = function.get_concrete_function(*servable.inputs)
    # Frozen here, as tf2onnx would turn a constant that a layer has captured into an input.
    frozen = convert_variables_to_constants_v2(traced, False, aggressive_inlining=True)
    inputs, outputs = ([x.name for x in tensors] for tensors in (frozen.inputs, frozen.outputs))
    names = [spec.name for spec in servable.inputs] + sorted(traced.structured_outputs)
    with muted():
        proto, _ = tf2onnx.convert.from_graph_def(
            frozen.graph.as_graph_def(add_shapes=True),
            input_names=inputs,
            output_names=outputs,
            tensors_to_rename=dict(zip(inputs + outputs, names, strict=True)),
            opset=OPSET,
            custom_op_handlers={FORWARD_OP: (_recurrence, []), "SelectV2": (_select, [])},
        )
    onnx.save(proto, path)


def load(path: Path) -> Callable[[Arrays], dict[str, Any]]:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(names, inputs), strict=True))
