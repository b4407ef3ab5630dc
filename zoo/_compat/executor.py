"""Call traced functions and iterators without the Python that TensorFlow wraps around each call.

That Python checks the arguments' form again, which costs as much as a small network's step.
"""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import tensorflow as tf

from zoo._types import Nested, Tensor

from .capability import Capability, expect

Function: TypeAlias = tf.types.experimental.ConcreteFunction
SINGLE_THREADED = "SINGLE_THREADED_EXECUTOR"


def unchecked(function: Function, executor: str | None) -> Callable[[list[Tensor]], list[Tensor]]:
    """An eager call from flat arguments to flat results, unseen by tapes. Ask `EXECUTOR` first.

    It is valid for as long as `function` lives.
    """
    from tensorflow.python.eager import context, execute

    eager = context.context()
    with tf.experimental.function_executor_type(executor):
        options = eager.function_call_options.as_attrs()
    attributes = tuple(part for option in options.items() for part in option)
    name = function.name.decode()
    count = len(function.outputs)
    captured = function.captured_inputs

    def call(tensors: list[Tensor]) -> list[Tensor]:
        return execute.execute(name, count, tensors + captured, attributes, eager) or []

    return call


def flat_batches(iterator: tf.data.Iterator) -> Iterator[list[Tensor]]:
    """An iterator's dense batches, as `tf.nest.flatten` would give them. Ask `EXECUTOR` first."""
    from tensorflow.python.ops.gen_dataset_ops import iterator_get_next_sync

    specs = tf.nest.flatten(iterator.element_spec)
    types = [spec.dtype for spec in specs]
    shapes = [spec.shape for spec in specs]
    while True:
        try:
            yield iterator_get_next_sync(iterator._iterator_resource, types, shapes)
        except tf.errors.OutOfRangeError:
            return


def _check() -> None:
    with tf.device("/CPU:0"):  # the single-threaded executor takes no second device
        _check_one_step()


def _check_one_step() -> None:
    weight = tf.Variable(3.0)

    def step(batch: Nested) -> Tensor:
        with tf.GradientTape() as tape:
            loss = weight * weight * batch["a"] + batch["b"]
        weight.assign_sub(tape.gradient(loss, weight))
        return loss

    dataset = tf.data.Dataset.from_tensors({"b": 1.0, "a": 2.0})
    function = tf.function(step, autograph=False).get_concrete_function(dataset.element_spec)
    (batch,) = flat_batches(iter(dataset))
    (loss,) = unchecked(function, SINGLE_THREADED)(batch)
    expect((float(loss), float(weight)) == (19, -9), "one step of gradient descent")


EXECUTOR = Capability(
    "TensorFlow's eager executor",
    _check,
    "It takes Keras's own fit and predict, which are slower on small networks.",
)
