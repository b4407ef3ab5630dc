"""Run a model's own `train_step` or `test_step` on one device, with little else in the way.

Keras spends about a millisecond around each step, which is more than a small network needs for
the step itself. On a CPU, many steps therefore run in one graph loop, on TensorFlow's
single-threaded executor; the ops keep their own threads.
"""

import contextlib
import itertools
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from zoo.layers import probes

from .batches import Rows, take_rows

Logs = dict[str, Any]


def lean_executor() -> contextlib.AbstractContextManager:
    return tf.experimental.function_executor_type("SINGLE_THREADED_EXECUTOR")


def runs_lean(model: keras.Model) -> bool:
    """Whether the model's graphs run on one CPU device, where the lean executor is safe."""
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
    """Takes the same steps inside one graph."""

    def __init__(self, step: Callable[[Any], Logs], spec: Any) -> None:
        self.spec, self.step = spec, probes.step_function(step, input_signature=[spec])
        self.over_rows = probes.step_function(self._over_rows)
        self.over_iterator = probes.step_function(self._over_iterator)
        with lean_executor():
            self.logs = self.step.get_concrete_function().structured_outputs  # type: ignore[attr-defined]

    def run(self, cursor: Any, count: int) -> tuple[int, Logs]:
        with lean_executor():
            if not isinstance(cursor, Rows):
                done, logs = self.over_iterator(cursor, tf.constant(count))
                return int(done), logs
            rows = cursor.order[cursor.position : cursor.position + count * cursor.size]
            cursor.position += len(rows)
            logs = self.over_rows(cursor.tensors, rows, tf.constant(cursor.size))
            return -(-len(rows) // cursor.size), logs

    def _loop(self, condition: Any, body: Any, *state: Any) -> Any:
        blank = tf.nest.map_structure(lambda log: tf.zeros(log.shape, log.dtype), self.logs)
        return tf.while_loop(condition, body, (blank, *state), parallel_iterations=1)

    def _over_rows(self, tensors: Any, rows: Any, size: Any) -> Logs:
        def body(_: Logs, first: Any) -> tuple:
            batch = take_rows(tensors, rows[first : first + size])
            tf.nest.map_structure(lambda part, spec: part.set_shape(spec.shape), batch, self.spec)
            return self.step(batch), first + size

        total = tf.size(rows)
        return self._loop(lambda _, first: first < total, body, 0)[0]

    def _over_iterator(self, iterator: Any, count: Any) -> tuple[Any, Logs]:
        def body(logs: Logs, done: Any, _: Any) -> tuple:
            batch = iterator.get_next_as_optional()
            more = batch.has_value()
            logs = tf.cond(more, lambda: self.step(batch.get_value()), lambda: logs)
            return logs, done + tf.cast(more, tf.int32), more

        logs, done, _ = self._loop(lambda _, done, more: more & (done < count), body, 0, True)
        return done, logs


def steps_for(
    model: keras.Model, training: bool, spec: Any, trace: Callable[[], Steps] | None = None
) -> Steps:
    """Steps for batches of this form. They are traced once, and dropped when the model compiles."""
    if training:
        model.make_train_function()
    else:
        model.make_test_function()
    keras_function = model.train_function if training else model.test_function
    cache = vars(keras_function).setdefault("zoo_steps", {})
    key, step = repr(spec), model.train_step if training else model.test_step
    if key not in cache:
        if trace or not runs_lean(model):  # a graph loop builds the optimizer as it is traced
            _build(model, spec)
        if trace:
            cache[key] = trace()
        elif runs_lean(model):
            cache[key] = LoopedSteps(step, spec)
        elif model.run_eagerly:
            cache[key] = Steps(step)
        else:
            options = {"jit_compile": model.jit_compile, "input_signature": [spec]}
            cache[key] = Steps(probes.step_function(step, **options))
    return cache[key]


def _build(model: keras.Model, spec: Any) -> None:
    batch = tf.nest.map_structure(lambda part: keras.KerasTensor(part.shape, part.dtype.name), spec)
    with model.distribute_strategy.scope():
        model._symbolic_build(data_batch=batch)
