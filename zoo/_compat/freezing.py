"""Turn the variables that a traced function reads into constants."""

from typing import TypeAlias

import tensorflow as tf

from .capability import Capability, expect

Function: TypeAlias = tf.types.experimental.ConcreteFunction


def frozen(function: Function) -> Function:
    """`function` with its nested calls inlined and its loops kept whole."""
    FREEZING.require()
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    return convert_variables_to_constants_v2(function, False, aggressive_inlining=True)


def _check() -> None:
    weight = tf.Variable(2.0)
    doubling = tf.function(lambda x: weight * x, autograph=False)
    result = frozen(doubling.get_concrete_function(tf.TensorSpec([])))
    expect(not result.captured_inputs, "no variable in a frozen function")


FREEZING = Capability(
    "TensorFlow's freezing of graphs", _check, "Export as saved_model or litert instead of ONNX."
)
