"""Ask TensorFlow what the current call is part of: a gradient, an export or an XLA program."""

import traceback

import tensorflow as tf

from .capability import Capability, expect

KERAS_STEPS = ("one_step_on_data", "multi_step_on_data")  # what `fit` and `predict` trace
_EXPORTERS = ("keras.src.export", "tf2onnx", "tensorflow.lite")  # they trace before they save


def tape_active() -> bool:
    """Whether a gradient may be asked for. In doubt it may."""
    if not TRACING.works():
        return True
    from tensorflow.python.eager import record

    return record.could_possibly_record()


def exporting() -> bool:
    """Whether a graph is being traced for an export. Ask `TRACING` first."""
    from tensorflow.python.saved_model import save_context

    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(None))
    return save_context.in_save_context() or any(name.startswith(_EXPORTERS) for name in modules)


def compiling_with_xla() -> bool:
    """Whether XLA will compile the graph being traced. Ask `TRACING` first."""
    return tf.__internal__.get_enclosing_xla_context() is not None


def enclosing_function_names() -> list[str]:
    """The names of the functions being traced, from the innermost out. Ask `TRACING` first."""
    names = []
    graph = tf.compat.v1.get_default_graph()
    while hasattr(graph, "outer_graph"):
        names.append(graph.name)
        graph = graph.outer_graph
    return names


def _check() -> None:
    expect(not (tape_active() or exporting() or compiling_with_xla()), "a plain eager call")
    with tf.GradientTape():
        expect(tape_active(), "to see a tape")

    def probe() -> None:
        expect(compiling_with_xla(), "to see XLA")
        expect(enclosing_function_names() == ["probe"], "the name of the function being traced")

    tf.function(probe, jit_compile=True, autograph=False).get_concrete_function()


TRACING = Capability(
    "TensorFlow's account of what it is tracing",
    _check,
    "Recurrent layers take the portable path, which is slower.",
)
