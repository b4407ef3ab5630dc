"""The parts of Keras's training step, so that replicas can take them in another order."""

import contextlib
from collections.abc import Iterator

import keras
import tensorflow as tf

from zoo._types import Nested, Tensor

from .capability import Capability, expect


def build(model: keras.Model, batch: Nested) -> None:
    """Make the variables of the model, its loss, metrics and optimizer, from symbolic tensors."""
    model._symbolic_build(data_batch=batch)


def loss_of(
    model: keras.Model, x: Nested, y: Nested, predictions: Nested, weights: Nested, training: bool
) -> Tensor:
    """`model.compute_loss`, whether or not an override of it takes `training`."""
    return model._compute_loss(x, y, predictions, weights, training=training)


def record_loss(model: keras.Model, loss: Tensor, rows: Tensor) -> None:
    model._loss_tracker.update_state(loss, sample_weight=rows)


def record_metrics(model: keras.Model, y: Nested, predictions: Nested, weights: Nested) -> None:
    """Update the compiled metrics without reading them, which a replica cannot do."""
    if model._compile_metrics is not None:
        model._compile_metrics.update_state(y, predictions, weights)


@contextlib.contextmanager
def outside_any_scope() -> Iterator[None]:
    """Keras's optimizers can only be driven from a replica, or from no scope at all."""
    from tensorflow.python.distribute import distribute_lib

    distribute_lib._push_per_thread_mode(distribute_lib._get_default_replica_mode())
    try:
        yield
    finally:
        distribute_lib._pop_per_thread_mode()


def _check() -> None:
    with tf.distribute.OneDeviceStrategy("/CPU:0").scope(), outside_any_scope():
        expect(not tf.distribute.has_strategy(), "to leave a strategy's scope")
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
    model.compile("sgd", "mse", metrics=["mae"], jit_compile=False)
    build(model, (keras.KerasTensor((1, 1)), keras.KerasTensor((1, 1))))
    expect(model.optimizer.built, "a built optimizer")
    y, predictions = tf.constant([[1.0]]), tf.constant([[4.0]])
    record_loss(model, loss_of(model, y, y, predictions, None, training=True), 1)
    record_metrics(model, y, predictions, None)
    expect(model.get_metrics_result() == {"loss": 9, "mae": 3}, "a loss of 9 and an error of 3")


DISTRIBUTION = Capability(
    "the parts of Keras's training step",
    _check,
    "Under a strategy it takes Keras's own fit, which has no checkpoint and no workers, and whose "
    "weights differ from one device's when batches split unevenly or gradients are clipped.",
)
