"""Predict from arrays by calling one traced function, without building a data pipeline."""

from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf

from zoo import layers
from zoo._compat import executor
from zoo._compat.structure import graph_of
from zoo._types import Array, Nested, Tensor
from zoo.layers import probes

from . import placement
from .graphs import CpuGraph
from .steps import is_overridden, runs_eagerly

_STEPS_AT_ONCE = 1 << 15  # (row, step) pairs in a batch: what passes between layers stays in cache
_FEWEST_ROWS = 96  # however long the rows are, so that every thread has whole tiles to multiply
_ROW_BY_ROW = (
    keras.layers.Bidirectional,
    keras.layers.Dense,
    keras.layers.Dropout,
    keras.layers.Embedding,
    keras.layers.Flatten,
    keras.layers.InputLayer,
    keras.layers.Masking,
    keras.layers.RNN,
    layers.AttentionPooling,
    layers.LastValue,
)


def predict(
    model: keras.Model, x: Nested, batch_size: int | None, default_size: int, verbose: int | str
) -> Nested | None:
    """What `model.predict` gives, or None if that is for Keras to compute or to refuse."""
    graph = graph_of(model)
    if graph is None or not _is_plain(model, graph):
        return None
    arrays = _as_inputs(graph, x)
    if arrays is None:
        return None
    rows = len(arrays[0])
    fixed = graph.inputs[0].shape[0]
    if fixed and (rows % fixed or batch_size not in (None, fixed)):
        return None
    size = int(fixed or batch_size or _rows_at_once(graph, arrays) or default_size)
    if size < 1 or (probes.gpu_visible() and not placement.faster_on_cpu(model, min(size, rows))):
        return None

    starts = range(0, rows, size)
    bar = None
    if verbose:
        bar = keras.utils.Progbar(len(starts), verbose=1 if verbose == "auto" else verbose)
    function = _function(model, graph)
    parts = []
    for start in starts:
        batch = [
            tf.constant(np.asarray(array[start : start + size], spec.dtype))
            for array, spec in zip(arrays, graph.inputs, strict=True)
        ]
        parts.append(function(*batch))
        if bar:
            bar.add(1)
    return tf.nest.map_structure(lambda *outputs: np.concatenate(outputs), *parts)


def _is_plain(model: keras.Model, graph: keras.Model) -> bool:
    """Whether predicting is no more than running the graph, from dense rows to dense rows."""
    if runs_eagerly(model) or model.jit_compile or not tf.executing_eagerly():
        return False
    if is_overridden(model, "call", "predict_step", "make_predict_function"):
        return False
    if keras.config.max_steps_per_epoch() or isinstance(graph.input, dict):
        return False
    ends = [*graph.inputs, *graph.outputs]
    dense = all(end.shape and not end.sparse and not end.ragged for end in ends)
    return dense and executor.EXECUTOR.works()


def _as_inputs(graph: keras.Model, x: Nested) -> list[Array] | None:
    """`x` as one array for each input, if it fits."""
    parts = list(x) if isinstance(x, list | tuple) else [x]
    if len(parts) != len(graph.inputs):
        return None
    if not all(isinstance(part, np.ndarray | tf.Tensor) for part in parts):
        return None
    arrays = [np.asarray(part) for part in parts]
    for array, spec in zip(arrays, graph.inputs, strict=True):
        if array.ndim != len(spec.shape) or array.dtype.kind not in "biuf":
            return None
        sizes = zip(spec.shape[1:], array.shape[1:], strict=True)
        if any(wanted not in (None, size) for wanted, size in sizes):
            return None
        if not 0 < len(array) == len(arrays[0]):
            return None
    return arrays


def _rows_at_once(graph: keras.Model, arrays: list[Array]) -> int | None:
    """A good batch size, or None if some layer's result may depend on the batch."""
    if not all(isinstance(operation, _ROW_BY_ROW) for operation in graph.operations):
        return None
    steps = max(array.shape[1] if array.ndim > 1 else 1 for array in arrays)
    return max(_FEWEST_ROWS, _STEPS_AT_ONCE // max(steps, 1))


def _function(model: keras.Model, graph: keras.Model) -> Callable[..., Nested]:
    """Traced once for all batch sizes and free lengths; dropped when the model compiles."""
    model.make_predict_function()
    cache = vars(model.predict_function)
    if "zoo_function" not in cache:

        def call(*inputs: Tensor) -> Nested:
            return model(keras.tree.pack_sequence_as(graph.input, inputs), training=False)

        specs = [tf.TensorSpec(spec.shape, spec.dtype) for spec in graph.inputs]
        if probes.gpu_visible():  # the weights are there, and the lean executor takes one device
            on_cpu = probes.on_cpu()(call)
            cache["zoo_function"] = probes.step_function(on_cpu, input_signature=specs)
        else:
            cache["zoo_function"] = CpuGraph(call, specs)
    return cache["zoo_function"]
