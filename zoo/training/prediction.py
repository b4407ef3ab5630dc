"""Predict from arrays by calling one traced function, without building a data pipeline."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from zoo import layers
from zoo.layers import probes

from .steps import Lean

_STEPS_AT_ONCE = 1 << 15  # (row, step) pairs in a batch: what passes between layers stays in cache
_ROW_BY_ROW = (
    *(keras.layers.InputLayer, keras.layers.Embedding, keras.layers.Masking, keras.layers.Dense),
    *(keras.layers.RNN, keras.layers.Bidirectional, keras.layers.Dropout, keras.layers.Flatten),
    *(layers.AttentionPooling, layers.LastValue),
)


def as_inputs(model: keras.Model, x: Any) -> list[np.ndarray] | None:
    """`x` as one array for each input, or None if Keras should judge it."""
    if tf.config.functions_run_eagerly() or model.run_eagerly or not tf.executing_eagerly():
        return None
    if probes.gpu_visible() or model.jit_compile or isinstance(model.input, dict):
        return None
    arrays = list(x) if isinstance(x, list | tuple) else [x]
    if len(arrays) != len(model.inputs):
        return None
    for index, (array, spec) in enumerate(zip(arrays, model.inputs, strict=True)):
        if not isinstance(array, np.ndarray | tf.Tensor) or len(array.shape) != len(spec.shape):
            return None
        arrays[index] = array = np.asarray(array)
        sizes = zip(spec.shape[1:], array.shape[1:], strict=True)
        fits = all(wanted in (None, size) for wanted, size in sizes)
        if not fits or array.dtype.kind not in "biuf" or not 0 < len(array) == len(arrays[0]):
            return None
    return arrays


def rows_at_once(model: keras.Model, arrays: list[np.ndarray]) -> int | None:
    """A good batch size, or None if some layer's result may depend on the batch."""
    if not all(isinstance(operation, _ROW_BY_ROW) for operation in model._operations):
        return None
    steps = max(array.shape[1] if array.ndim > 1 else 1 for array in arrays)
    return max(96, _STEPS_AT_ONCE // max(steps, 1))


def _function(model: keras.Model) -> Any:
    """Traced once for every batch size and free length; dropped when the model compiles."""
    model.make_predict_function()
    cache = vars(model.predict_function)
    if "zoo_function" not in cache:

        def call(*inputs: Any) -> Any:
            return model(keras.tree.pack_sequence_as(model.input, inputs), training=False)

        specs = [tf.TensorSpec(spec.shape, spec.dtype) for spec in model.inputs]
        cache["zoo_function"] = Lean(call, specs)
    return cache["zoo_function"]


def predict(model: keras.Model, arrays: list[np.ndarray], size: int, verbose: Any = 0) -> Any:
    starts = range(0, len(arrays[0]), size)
    bar = verbose and keras.utils.Progbar(len(starts), verbose=1 if verbose == "auto" else verbose)
    function, parts = _function(model), []
    for start in starts:
        batch = [
            tf.constant(np.asarray(array[start : start + size], spec.dtype))
            for array, spec in zip(arrays, model.inputs, strict=True)
        ]
        parts.append(function(*batch))
        if bar:
            bar.add(1)
    return tf.nest.map_structure(lambda *outputs: np.concatenate(outputs), *parts)
