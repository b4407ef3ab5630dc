"""Everything that asks TensorFlow or Keras where a layer is being called.

These lean on private names, so they stay together; tests/layers/test_paths.py fails when one
of them stops telling the truth.
"""

import contextlib
import contextvars
import functools
import traceback
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf
from keras.src.backend.tensorflow import rnn as keras_rnn
from tensorflow.python.eager import record
from tensorflow.python.saved_model import save_context

_OWN_STEP = "zoo_step"
_STEPS = ("one_step_on_data", "multi_step_on_data", _OWN_STEP)
_EXPORTERS = ("keras.src.export", "tf2onnx", "tensorflow.lite")
export_format: contextvars.ContextVar[str] = contextvars.ContextVar("export_format", default="")


def step_function(function: Callable[..., Any], **options: Any) -> Any:
    """A `tf.function` that will only run in this process, so layers may take their fast paths."""

    @functools.wraps(function)
    def step(*arguments: Any) -> Any:
        return function(*arguments)

    step.__name__ = _OWN_STEP
    return tf.function(step, **{"autograph": False, "reduce_retracing": True, **options})


@contextlib.contextmanager
def exporting(format: str) -> Iterator[None]:
    token = export_format.set(format)
    try:
        yield
    finally:
        export_format.reset(token)


def gpu_visible() -> bool:
    return keras_rnn._is_gpu_available()


def cudnn_takes(layer: Any) -> bool:
    cell = layer.cell
    options = (cell.activation, cell.recurrent_activation, layer.unroll, cell.use_bias)
    return keras_rnn.cudnn_ok(*options, reset_after=getattr(cell, "reset_after", None))


def tape_active() -> bool:
    return record.could_possibly_record()


def _in_step_function() -> bool:
    graph = tf.compat.v1.get_default_graph()
    while hasattr(graph, "outer_graph"):
        if graph.name.startswith(_STEPS):
            return True
        graph = graph.outer_graph
    return False


def _in_exporter() -> bool:
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(None))
    return save_context.in_save_context() or any(name.startswith(_EXPORTERS) for name in modules)


def why_graph_must_be_portable(training: bool) -> str | None:
    """Kernels and cuDNN are allowed in known places only: any other graph may be an export."""
    if tf.executing_eagerly():
        return None
    if export_format.get() or _in_exporter():
        return "an export must run without zoo and without a GPU"
    if tf.__internal__.get_enclosing_xla_context() is not None:
        return "XLA compiles the step itself"
    if not (training or tape_active() or _in_step_function()):
        return "this tf.function could be exported; make it with zoo.layers.step_function if not"
    return None
