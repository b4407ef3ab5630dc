"""A traced function that is cheap to call."""

from collections.abc import Callable

import tensorflow as tf

from zoo._compat import executor
from zoo._types import Nested, Tensor
from zoo.layers import probes

_NESTING_OPS = ("If", "Case", "While", "Call")


class CpuGraph:
    """A function traced for one signature, on the single-threaded executor where that is safe.

    That executor blocks a pool thread for each branch, loop or nested call, and deadlocks when the
    pool runs out; a graph that has one keeps the usual executor. A plain loop around the body of
    `loop_over` needs no further thread, so it takes the same executor as that.
    """

    def __init__(
        self, function: Callable[..., Nested], specs: list, loop_over: "CpuGraph | None" = None
    ) -> None:
        self.executor: str | None = loop_over.executor if loop_over else None
        with tf.experimental.function_executor_type(self.executor):
            self.concrete = probes.step_function(function).get_concrete_function(*specs)
        operations = self.concrete.graph.get_operations()
        if not loop_over and not any(op.type.endswith(_NESTING_OPS) for op in operations):
            self.executor = executor.SINGLE_THREADED
        self.flat_call = executor.unchecked(self.concrete, self.executor)
        self.outputs = self.concrete.structured_outputs
        self.gives_tensors = all(isinstance(x, tf.Tensor) for x in tf.nest.flatten(self.outputs))
        plain_dict = type(self.outputs) is dict and not any(
            map(tf.nest.is_nested, self.outputs.values())
        )
        self._names = sorted(self.outputs) if plain_dict else None

    def __call__(self, *arguments: Nested) -> Nested:
        if not self.gives_tensors:
            return self.concrete(*arguments)
        return self.packed(self.flat_call(tf.nest.flatten(arguments)))

    def packed(self, results: list[Tensor]) -> Nested:
        """The results of `flat_call`, in the structure that the function gave them."""
        if self._names is not None:  # logs, on every step: this is ten times as quick
            return dict(zip(self._names, results, strict=True))
        return tf.nest.pack_sequence_as(self.outputs, results)
