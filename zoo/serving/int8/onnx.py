"""8-bit weights in an ONNX file. ONNX Runtime widens them once, as it loads the file."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from .rounding import is_weight_matrix, rounded


def quantize(path: Path) -> None:
    model = onnx.load(path)
    _quantize_graph(model.graph)
    onnx.save(model, path)


def _quantize_graph(graph: onnx.GraphProto) -> None:
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):  # the body of a loop or a branch
                _quantize_graph(attribute.g)
    for initializer in list(graph.initializer):
        values = numpy_helper.to_array(initializer)
        if not is_weight_matrix(values):
            continue
        # A scale for each line along the longest axis: there are few, and each fits its line.
        integers, scales = rounded(values, axis=int(np.argmax(values.shape)))
        name = initializer.name
        stored, scale, widened = f"{name}_int8", f"{name}_scale", f"{name}_float"
        initializer.CopyFrom(numpy_helper.from_array(integers, stored))
        graph.initializer.append(numpy_helper.from_array(scales, scale))
        graph.node.insert(0, helper.make_node("Mul", [widened, scale], [name]))
        graph.node.insert(
            0, helper.make_node("Cast", [stored], [widened], to=onnx.TensorProto.FLOAT)
        )
