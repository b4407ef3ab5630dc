"""Run a model's own `train_step` or `test_step` on one device, with little else in the way.

Keras spends about a millisecond around each step, which is more than a small network needs for
the step itself. On a CPU, many steps therefore run in one graph loop, on TensorFlow's
single-threaded executor; the ops keep their own threads.
"""

import itertools
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from zoo.layers import probes

from .batches import Rows, take_rows

Logs = dict[str, Any]
_LEAN = "SINGLE_THREADED_EXECUTOR"
_NESTING = ("If", "Case", "While", "Call")


class Lean:
    """A function traced for one signature, on the single-threaded executor where that is safe.

    That executor blocks a pool thread for each branch, loop or nested call, and deadlocks when the
    pool runs out; a graph that has one keeps the usual executor. A plain loop around the body of
    `like` needs no further thread, so it takes the same executor.
    """

    def __init__(
        self, function: Callable[..., Any], specs: list, like: "Lean | None" = None
    ) -> None:
        self.executor: str | None = like.executor if like else None
        with tf.experimental.function_executor_type(self.executor):
            self.concrete = probes.step_function(function).get_concrete_function(*specs)
        operations = self.concrete.graph.get_operations()
        if not like and not any(op.type.endswith(_NESTING) for op in operations):
            self.executor = _LEAN

    def __call__(self, *arguments: Any) -> Any:
        with tf.experimental.function_executor_type(self.executor):
            # The signature fixed the arguments' form; checking it again costs as much as a step.
            return self.concrete._call_flat(
                tf.nest.flatten(arguments), self.concrete.captured_inputs
            )


def runs_lean(model: keras.Model) -> bool:
    """Whether the model's graphs run on one CPU device."""
    eager = model.run_eagerly or tf.config.functions_run_eagerly()
    return not (
        eager
        or probes.gpu_visible()
        or model.jit_compile
        or model._distribute_strategy is not None
        or tf.distribute.has_strategy()
    )


class Steps:
    """Calls one step function on batch after batch."""

    pace = 1  # steps worth taking in one call, as last measured

    def __init__(self, step: Callable[[Any], Logs]) -> None:
        self.step = step

    def run(self, cursor: Any, count: int) -> tuple[int, Logs]:
        """Take up to `count` steps. Returns how many there were, and the last one's logs."""
        done, logs = 0, {}
        for batch in itertools.islice(cursor, count):
            done, logs = done + 1, self.step(batch)
        return done, logs


class LoopedSteps(Steps):
    """Takes the steps over arrays inside one graph."""

    step: Lean

    def __init__(self, step: Callable[[Any], Logs], spec: Any) -> None:
        self.step, self.spec, self.untraced = Lean(step, [spec]), spec, step
        self.loop: Lean | None = None

    def run(self, cursor: Any, count: int) -> tuple[int, Logs]:
        if not isinstance(cursor, Rows):
            return super().run(cursor, count)
        if self.loop is None:
            whole = tf.nest.map_structure(
                lambda part: tf.TensorSpec((None, *part.shape[1:]), part.dtype), self.spec
            )
            specs = [whole, tf.TensorSpec([None], tf.int64), tf.TensorSpec([], tf.int32)]
            self.loop = Lean(self._over_rows, specs, like=self.step)
        rows = cursor.order[cursor.position : cursor.position + count * cursor.size]
        cursor.position += len(rows)
        logs = self.loop(cursor.tensors, tf.constant(rows), tf.constant(cursor.size))
        return -(-len(rows) // cursor.size), logs

    def _over_rows(self, tensors: Any, rows: Any, size: Any) -> Logs:
        def body(_: Logs, first: Any) -> tuple:
            batch = take_rows(tensors, rows[first : first + size])
            tf.nest.map_structure(lambda part, spec: part.set_shape(spec.shape), batch, self.spec)
            return self.untraced(batch), first + size

        logs, total = self.step.concrete.structured_outputs, tf.size(rows)
        blank = tf.nest.map_structure(lambda log: tf.zeros(log.shape, log.dtype), logs)
        return tf.while_loop(
            lambda _, first: first < total, body, (blank, 0), parallel_iterations=1
        )[0]


def steps_for(
    model: keras.Model, training: bool, spec: Any, trace: Callable[[Any], Steps] | None = None
) -> Steps:
    """Steps for batches of this form. They are traced once, and dropped when the model compiles."""
    if training:
        model.make_train_function()
    else:
        model.make_test_function()
    keras_function = model.train_function if training else model.test_function
    traced = vars(keras_function).setdefault("zoo_steps", {})
    form = repr(tf.nest.map_structure(lambda part: (part.dtype, part.shape.rank), spec))
    if form in traced:  # sizes that have varied become free, so that lengths cost no new traces
        earlier, steps = traced[form]
        spec = tf.nest.map_structure(
            lambda a, b: a.most_specific_common_supertype([b]), earlier, spec
        )
        if spec == earlier:
            return steps
    step = model.train_step if training else model.test_step
    if not trace and runs_lean(model):
        steps = LoopedSteps(step, spec)
    else:
        _build(model, spec)
        options = {"jit_compile": model.jit_compile, "input_signature": [spec]}
        steps = (
            trace(spec)
            if trace
            else Steps(step if model.run_eagerly else probes.step_function(step, **options))
        )
    traced[form] = spec, steps
    return steps


def _build(model: keras.Model, spec: Any) -> None:
    batch = tf.nest.map_structure(lambda part: keras.KerasTensor(part.shape, part.dtype.name), spec)
    with model.distribute_strategy.scope():
        model._symbolic_build(data_batch=batch)
