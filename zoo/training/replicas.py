"""Steps across replicas that give the weights and metrics of one device.

Each replica takes its slice of the global batch, and weights its loss by its share of what the
loss averages over. The optimizer then runs once, outside the replicas, on the summed gradient, so
clipping and accumulation see what they would see on one device.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

import keras
import tensorflow as tf
from tensorflow.python.distribute import distribute_lib

from zoo.layers import probes
from zoo.training.steps import Logs, Steps, steps_for

_SUM = tf.distribute.ReduceOp.SUM


@contextlib.contextmanager
def _outside_any_scope() -> Iterator[None]:
    """Keras's optimizers can only be driven from a replica, or from no scope at all."""
    distribute_lib._push_per_thread_mode(distribute_lib._get_default_replica_mode())
    try:
        yield
    finally:
        distribute_lib._pop_per_thread_mode()


def total(strategy: tf.distribute.Strategy, values: Any) -> Any:
    """The sum over all replicas of a value that each worker knows."""
    return strategy.reduce(
        _SUM, tf.function(strategy.run)(lambda: tf.identity(values)), axis=None
    ).numpy()


def _own_slice(batch: Any) -> Any:
    context = tf.distribute.get_replica_context()
    rows, replicas = tf.shape(tf.nest.flatten(batch)[0])[0], context.num_replicas_in_sync
    index = tf.cast(context.replica_id_in_sync_group, tf.int32)
    start, end = (-(-rows * edge // replicas) for edge in (index, index + 1))
    return tf.nest.map_structure(lambda part: part[start:end], batch)


def _loss_share(model: keras.Model, predictions: Any, weights: Any, rows: Any) -> Any:
    """The factor that turns Keras's equal weighting of replicas into the global batch's loss."""
    reduction = getattr(keras.tree.flatten(model.loss)[0], "reduction", "mean")
    if reduction in ("sum", "none", None):
        return 1.0
    mask = keras.src.backend.common.masking.get_keras_mask(keras.tree.flatten(predictions)[0])
    counted = rows if mask is None else tf.cast(mask, tf.float32)
    if reduction == "mean_with_sample_weight" and weights is not None:
        counted = tf.cast(keras.tree.flatten(weights)[0], tf.float32)
    context, counted = tf.distribute.get_replica_context(), tf.reduce_sum(counted)
    everything = context.all_reduce(_SUM, counted)
    return context.num_replicas_in_sync * tf.math.divide_no_nan(counted, everything)


def replica_steps(model: keras.Model, training: bool, spec: Any) -> Steps:
    strategy, optimizer = model.distribute_strategy, model.optimizer
    name = "train_step" if training else "test_step"
    if getattr(type(model), name) is not getattr(keras.Model, name):
        raise ValueError(
            f"zoo.fit cannot split a custom {name} across replicas. Override compute_loss "
            "instead, or train on one device."
        )

    def on_replica(batch: Any) -> list[Any]:
        x, y, weights = keras.utils.unpack_x_y_sample_weight(_own_slice(batch))
        rows = tf.cast(tf.shape(tf.nest.flatten(x)[0])[0], tf.float32)
        tape = tf.GradientTape()
        with tape if training else contextlib.nullcontext():
            predictions = model(x, training=training)
            loss = model._compute_loss(x, y, predictions, weights, training=training)
            share = tf.cast(_loss_share(model, predictions, weights, rows), loss.dtype)
            loss = tf.math.multiply_no_nan(loss, share)
            scaled = optimizer.scale_loss(loss) if training else loss
        model._loss_tracker.update_state(
            tf.distribute.get_replica_context().all_reduce(_SUM, loss), sample_weight=rows
        )
        if model._compile_metrics is not None:
            model._compile_metrics.update_state(y, predictions, weights)
        if not training:
            return []
        gradients = tape.gradient(scaled, model.trainable_weights)
        return [None if part is None else tf.convert_to_tensor(part) for part in gradients]

    def step(batch: Any) -> Logs:
        parts = strategy.run(on_replica, (batch,))
        pairs = [
            pair
            for pair in zip(parts, model.trainable_weights, strict=False)
            if pair[0] is not None
        ]
        if pairs:
            with strategy.scope():
                sums = strategy.extended.batch_reduce_to(
                    _SUM, [(part, w.value) for part, w in pairs]
                )
            sums = [strategy.experimental_local_results(part)[0] for part in sums]
            with _outside_any_scope():
                optimizer.apply(sums, [weight for _, weight in pairs])
        return model.get_metrics_result()

    return steps_for(
        model,
        training,
        spec,
        lambda form: Steps(probes.step_function(step, input_signature=[form])),
    )
