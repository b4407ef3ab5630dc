"""Where a layer is being called: on which device, and in what kind of graph."""

import contextlib
import contextvars
import functools
from collections.abc import Callable, Iterator

import keras
import tensorflow as tf

from zoo._compat import tracing
from zoo._compat.tracing import tape_active
from zoo._types import Nested

_OWN_STEP = "zoo_step"
_STEPS = (*tracing.KERAS_STEPS, _OWN_STEP)
_kept_on_cpu = contextvars.ContextVar("kept_on_cpu", default=False)
export_format = contextvars.ContextVar("export_format", default="")


def step_function(function: Callable[..., Nested], **options: object) -> Nested:
    """A `tf.function` that will only run in this process, so layers may take their fast paths."""

    @functools.wraps(function)
    def step(*arguments: Nested) -> Nested:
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


@contextlib.contextmanager
def on_cpu() -> Iterator[None]:
    """Run or trace on the CPU, and let layers choose their paths as if there were no GPU."""
    token = _kept_on_cpu.set(True)
    try:
        with tf.device("/CPU:0"):
            yield
    finally:
        _kept_on_cpu.reset(token)


def gpu_visible() -> bool:
    """Whether a call from here would run on a GPU."""
    return not _kept_on_cpu.get() and bool(tf.config.list_logical_devices("GPU"))


def gpu_hidden() -> bool:
    """Whether the host has a GPU that is hidden. Keras then turns XLA on, though on the CPU."""
    return bool(tf.config.list_physical_devices("GPU")) and not tf.config.get_visible_devices("GPU")


def cudnn_takes(layer: keras.layers.RNN) -> bool:
    """Keras's documented conditions for running an LSTM or a GRU on cuDNN."""
    cell = layer.cell
    return (
        cell.activation is keras.activations.tanh
        and cell.recurrent_activation is keras.activations.sigmoid
        and cell.use_bias
        and getattr(cell, "reset_after", True)
        and not layer.unroll
    )


def _in_step_function() -> bool:
    return any(name.startswith(_STEPS) for name in tracing.enclosing_function_names())


def why_graph_must_be_portable(training: bool) -> str | None:
    """Kernels and cuDNN are allowed in known places only: any other graph may be an export."""
    if reason := tracing.TRACING.why_not():
        return reason
    if tf.executing_eagerly():
        return None
    if export_format.get() or tracing.exporting():
        return "an export must run without zoo and without a GPU"
    if tracing.compiling_with_xla():
        return "XLA compiles the step itself"
    if not (training or tape_active() or _in_step_function()):
        return "this tf.function could be exported; make it with zoo.layers.step_function if not"
    return None
