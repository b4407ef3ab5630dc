"""Call a traced function with little overhead, on TensorFlow's single-threaded executor."""

import tensorflow as tf

from zoo._types import Nested, Tensor

from .capability import Capability, expect

Function = tf.types.experimental.ConcreteFunction
SINGLE_THREADED = "SINGLE_THREADED_EXECUTOR"


def call_unchecked(function: Function, tensors: list[Tensor]) -> Nested:
    """Call with flat arguments of the traced form. Ask `EXECUTOR` first.

    The usual call checks that form again, which costs as much as a small network's step.
    """
    return function._call_flat(tensors, function.captured_inputs)


def _check() -> None:
    weight = tf.Variable(3.0)

    def step(x: Tensor) -> dict[str, Tensor]:
        with tf.GradientTape() as tape:
            loss = weight * weight * x
        weight.assign_sub(tape.gradient(loss, weight))
        return {"loss": loss}

    function = tf.function(step, autograph=False).get_concrete_function(tf.TensorSpec([]))
    with tf.experimental.function_executor_type(SINGLE_THREADED):
        logs = call_unchecked(function, [tf.constant(2.0)])
    expect((float(logs["loss"]), float(weight)) == (18, -9), "one step of gradient descent")


EXECUTOR = Capability(
    "TensorFlow's single-threaded executor",
    _check,
    "It takes Keras's own fit and predict, which are slower on small networks.",
)
