"""Ops of zoo's own in TensorFlow: registering one through the C API, and applying it.

`zoo.layers.acceleration` checks these with the kernels, whose way back is the portable path.
Every op takes a table of whole numbers, a mask and a list of tensors, and gives a list.
"""

import ctypes
import functools
from collections.abc import Sequence
from pathlib import Path

import tensorflow as tf

from zoo._types import Tensor

_KERNEL_API = (
    *("TF_NumInputs", "TF_GetInput", "TF_SetOutput", "TF_OpKernelContext_Failure"),
    *("TF_NewTensor", "TF_DeleteTensor", "TF_TensorData", "TF_TensorElementCount"),
    *("TF_NumDims", "TF_Dim", "TF_NewStatus", "TF_SetStatus", "TF_DeleteStatus"),
)


@functools.cache
def _framework() -> ctypes.CDLL:
    return ctypes.CDLL(str(min(Path(tf.sysconfig.get_lib()).glob("libtensorflow_framework.*"))))


def _address(function: str) -> int:
    return ctypes.cast(getattr(_framework(), function), ctypes.c_void_p).value or 0


def _call(function: str, *arguments: int | bytes | None) -> int:
    prototype = ctypes.CFUNCTYPE(ctypes.c_void_p, *[ctypes.c_void_p] * len(arguments))
    return prototype((function, _framework()))(*arguments)


def kernel_api() -> dict[str, int]:
    """The byte pointers of the functions that a kernel calls."""
    return {name: _address(name) for name in _KERNEL_API}


@functools.cache
def register(name: str, compute: int | None = None) -> None:
    """`compute` is the byte pointer of the CPU kernel. With none, the op only marks a graph."""
    status = _call("TF_NewStatus")
    op = _call("TF_NewOpDefinitionBuilder", name.encode())
    for attribute in (b"N: int", b"M: int"):
        _call("TF_OpDefinitionBuilderAddAttr", op, attribute)
    for argument in (b"table: int64", b"mask: bool", b"tensors: N * float"):
        _call("TF_OpDefinitionBuilderAddInput", op, argument)
    _call("TF_OpDefinitionBuilderAddOutput", op, b"results: M * float")
    unknown_shapes = _address("TF_ShapeInferenceContextSetUnknownShape")
    _call("TF_OpDefinitionBuilderSetShapeInferenceFunction", op, unknown_shapes)
    _call("TF_RegisterOpDefinition", op, status)
    if compute:
        builder = _call("TF_NewKernelBuilder", name.encode(), b"CPU", None, compute, None)
        _call("TF_RegisterKernelBuilder", name.encode(), builder, status)
    _call("TF_DeleteStatus", status)


def apply(name: str, inputs: Sequence[Tensor], result_count: int) -> list[Tensor]:
    """Run an op, or add it to the graph, where any tape sees it."""
    from tensorflow.python.eager import context, execute

    counts = {"N": len(inputs) - 2, "M": result_count}
    attributes = tuple(item for pair in counts.items() for item in pair)
    if tf.executing_eagerly():
        results = execute.execute(
            name.encode(), result_count, list(inputs), attributes, context.context()
        )
    else:
        values = {key: tf.compat.v1.AttrValue(i=count) for key, count in counts.items()}
        graph = tf.compat.v1.get_default_graph()
        op = graph._create_op_internal(name, list(inputs), attrs=values)
        inputs, results = op.inputs, op.outputs
    tf.__internal__.record_gradient(name, inputs, attributes, results)
    return list(results)


def gradient_unwanted(op: tf.Operation) -> set[int]:
    """In a gradient function, the inputs whose gradients the tape will throw away."""
    return set(getattr(op, "skip_input_indices", None) or ())


def forbid_saving(message: str) -> None:
    """Make `tf.saved_model.save` refuse the functions that are being traced."""
    graph = None if tf.executing_eagerly() else tf.compat.v1.get_default_graph()
    while hasattr(graph, "outer_graph"):
        graph.mark_as_unsaveable(message)  # type: ignore[union-attr]
        graph = graph.outer_graph  # type: ignore[union-attr]
