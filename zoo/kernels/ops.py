"""The kernels as a differentiable TensorFlow function."""

import os
import threading
import weakref
from collections.abc import Sequence
from typing import Any

import joblib
import numpy as np
import tensorflow as tf
from tensorflow.python.eager import context, execute

from . import cells, library
from .job import GRADIENTS, INPUTS, OUTPUTS, SETTINGS
from .library import BACKWARD_OP, FORWARD_OP
from .workers import MAX_THREADS

CELLS = {"simple_rnn": cells.SIMPLE_RNN, "lstm": cells.LSTM, "gru": cells.GRU, "qrnn": cells.QRNN}

_CORES = joblib.cpu_count()  # follows the affinity mask and a container's quota
_loading = threading.Lock()
_layers: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


def load() -> library.Library:
    with _loading:
        return library.load()


def thread_count() -> int:
    """TensorFlow's intra-op setting, within the cores that this process may use."""
    asked = tf.config.threading.get_intra_op_parallelism_threads()
    asked = asked or int(os.environ.get("TF_NUM_INTRAOP_THREADS", 0))
    return min(asked if asked > 0 else _CORES, _CORES, MAX_THREADS)


def settings_of(table: Any) -> dict[str, int]:
    """Read back the first input of an op."""
    return dict(zip(SETTINGS, map(int, table), strict=False))


def _apply(name: str, table: np.ndarray, tensors: Sequence[Any]) -> list[Any]:
    inputs = [tf.constant(table), *tensors]
    if tf.executing_eagerly():
        count = len(OUTPUTS if name == FORWARD_OP else GRADIENTS)
        outputs = execute.execute(name.encode(), count, inputs, (), context.context())
    else:
        op = tf.compat.v1.get_default_graph()._create_op_internal(name, list(inputs))
        inputs, outputs = op.inputs, op.outputs
    tf.__internal__.record_gradient(name, inputs, (), outputs)
    return list(outputs)


def _changed(table: np.ndarray, **settings: int) -> np.ndarray:
    table = table.copy()
    for name, value in settings.items():
        table[SETTINGS.index(name)] = value
    return table


def recur(layer: Any, tensors: Sequence[Any], **settings: int) -> tuple[Any, Any, Any]:
    """Run the forward op on INPUTS, None standing for absent ones. Returns y, h and c."""
    _layers[id(layer)] = layer
    values = {"cell": CELLS[layer.kernel_cell], "want_dx": 1, **settings}
    table = np.array([*(values[name] for name in SETTINGS), *load().services, id(layer)], np.int64)
    inputs = [
        tf.zeros([0], tf.bool if name == "mask" else tf.float32)
        if tensor is None
        else tf.convert_to_tensor(tensor)
        for name, tensor in zip(INPUTS, tensors, strict=True)
    ]
    y, h, c, _ = _apply(FORWARD_OP, table, inputs)
    x, h0, c0 = inputs[0], inputs[-2], inputs[-1]
    steps = x.shape[1] if settings["sequences"] else 1
    y = tf.ensure_shape(y, (x.shape[0], steps, layer.units))
    return y, tf.ensure_shape(h, h0.shape), tf.ensure_shape(c, c0.shape)


def _filled(gradients: Sequence[Any], tensors: Sequence[Any]) -> list[Any]:
    return [
        tf.zeros_like(tensor) if gradient is None else tf.convert_to_tensor(gradient)
        for gradient, tensor in zip(gradients, tensors, strict=False)
    ]


@tf.RegisterGradient(FORWARD_OP)
def _first_order(op: Any, *upstream: Any) -> list[Any]:
    table, inputs, kept = tf.get_static_value(op.inputs[0]), list(op.inputs[1:]), op.outputs[-1]
    if not settings_of(table)["keep"]:  # no gradient was foreseen, so run forward again
        table = _changed(table, keep=1)
        kept = _apply(FORWARD_OP, table, inputs)[-1]
    want_dx = 1 not in (getattr(op, "skip_input_indices", None) or ())
    tensors = [*inputs, tf.stop_gradient(kept), *_filled(upstream[:3], op.outputs)]
    dx, *others = _apply(BACKWARD_OP, _changed(table, want_dx=want_dx), tensors)
    others = [tf.ensure_shape(d, like.shape) for d, like in zip(others, inputs[2:], strict=True)]
    return [None, tf.ensure_shape(dx, inputs[0].shape) if want_dx else None, None, *others]


@tf.RegisterGradient(BACKWARD_OP)
def _second_order(op: Any, *upstream: Any) -> list[Any]:
    """Differentiate the portable path twice; the kernels have no second derivative."""
    table = tf.get_static_value(op.inputs[0])
    x, mask, *rest, _, dy, dh, dc = op.inputs[1:]
    first, second = [x, *rest], [x, *rest, dy, dh, dc]
    with tf.GradientTape() as outer:
        outer.watch(second)
        with tf.GradientTape() as inner:
            inner.watch(first)
            given = [None if t.shape == [0] else t for t in (x, mask, *rest)]
            results = _layers[int(table[-1])].portable_twin(*given)
        zero = tf.UnconnectedGradients.ZERO
        gradients = inner.gradient(results, first, [dy, dh, dc][: len(results)], zero)
    skip = 0 if settings_of(table)["want_dx"] else 1
    weights = _filled(upstream[skip:], gradients[skip:])
    d_x, *d_rest, d_dy, d_dh, d_dc = outer.gradient(gradients[skip:], second, weights)
    return [None, d_x, None, *d_rest, None, d_dy, d_dh, d_dc]
