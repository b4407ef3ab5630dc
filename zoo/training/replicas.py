"""Steps across replicas that give the weights and metrics of one device.

Each replica takes its slice of the global batch, and weights its loss by its share of what the
loss averages over. The optimizer then runs once, outside the replicas, on the summed gradient, so
clipping and accumulation see what they would see on one device.
"""

import contextlib

import keras
import tensorflow as tf

from zoo._compat import distribution
from zoo._compat.masks import mask_of, set_mask
from zoo._types import Array, Nested, Tensor, Tensors
from zoo.layers import probes

from .steps import Steps, symbolic

_SUM = tf.distribute.ReduceOp.SUM


def total(strategy: tf.distribute.Strategy, values: Tensor) -> Array:
    """The sum over all replicas of values that each worker knows."""
    on_each = tf.function(strategy.run)(lambda: tf.identity(values))
    return strategy.reduce(_SUM, on_each, axis=None).numpy()


def _own_rows(batch: Nested) -> tuple[Tensor, Tensor]:
    """Where this replica's slice starts and ends. Earlier replicas take the odd rows."""
    context = tf.distribute.get_replica_context()
    rows = tf.shape(tf.nest.flatten(batch)[0])[0]
    index = tf.cast(context.replica_id_in_sync_group, tf.int32)
    edges = tf.math.ceil(rows * tf.stack([index, index + 1]) / context.num_replicas_in_sync)
    start, end = tf.unstack(tf.cast(edges, tf.int32))
    return start, end


def _sliced(tensors: Nested, start: Tensor, end: Tensor) -> Nested:
    def cut(tensor: Tensor) -> Tensor:
        if tensor.shape.rank == 0:
            return tensor
        part = tensor[start:end]
        if (mask := mask_of(tensor)) is not None:
            set_mask(part, mask[start:end])
        return part

    return tf.nest.map_structure(cut, tensors)


def _predict(model: keras.Model, x: Nested, start: Tensor, end: Tensor, training: bool) -> Nested:
    """The model's outputs for a slice of rows, which may be empty.

    cuDNN fails on an empty batch, and batch normalisation learns NaN from one. So an idle replica
    runs the row before its slice, and drops the result.
    """
    outputs = model(_sliced(x, tf.minimum(start, end - 1), end), training=training)
    return _sliced(outputs, 0, end - start)


def _loss_share(model: keras.Model, predictions: Nested, weights: Nested, rows: Tensor) -> Tensor:
    """The factor that turns Keras's equal weighting of replicas into the global batch's loss."""
    reduction = getattr(keras.tree.flatten(model.loss)[0], "reduction", "mean")
    if reduction in ("sum", "none", None):
        return 1.0
    mask = mask_of(keras.tree.flatten(predictions)[0])
    counted = rows if mask is None else tf.cast(mask, tf.float32)
    if reduction == "mean_with_sample_weight" and weights is not None:
        counted = tf.cast(keras.tree.flatten(weights)[0], tf.float32)
    context = tf.distribute.get_replica_context()
    own = tf.reduce_sum(counted)
    return context.num_replicas_in_sync * tf.math.divide_no_nan(own, context.all_reduce(_SUM, own))


def _on_replica(model: keras.Model, batch: Nested, training: bool) -> list[Tensor | None]:
    """Record one slice's loss and metrics. In training, give its gradient for each weight."""
    start, end = _own_rows(batch)
    rows = tf.cast(end - start, tf.float32)
    all_x = keras.utils.unpack_x_y_sample_weight(batch)[0]
    x, y, weights = keras.utils.unpack_x_y_sample_weight(_sliced(batch, start, end))
    tape = tf.GradientTape()
    with tape if training else contextlib.nullcontext():
        predictions = _predict(model, all_x, start, end, training)
        loss = distribution.loss_of(model, x, y, predictions, weights, training)
        share = tf.cast(_loss_share(model, predictions, weights, rows), loss.dtype)
        loss = tf.math.multiply_no_nan(loss, share)
        scaled = model.optimizer.scale_loss(loss) if training else loss
    whole_loss = tf.distribute.get_replica_context().all_reduce(_SUM, loss)
    distribution.record_loss(model, whole_loss, rows)
    distribution.record_metrics(model, y, predictions, weights)
    if not training:
        return []
    gradients = tape.gradient(scaled, model.trainable_weights)
    return [None if part is None else tf.convert_to_tensor(part) for part in gradients]


def _apply(model: keras.Model, gradients: list[Tensor | None]) -> None:
    strategy = model.distribute_strategy
    pairs = [
        (gradient, weight)
        for gradient, weight in zip(gradients, model.trainable_weights, strict=True)
        if gradient is not None
    ]
    if not pairs:
        return
    with strategy.scope():
        destinations = [(gradient, weight.value) for gradient, weight in pairs]
        sums = strategy.extended.batch_reduce_to(_SUM, destinations)
    sums = [strategy.experimental_local_results(part)[0] for part in sums]
    with distribution.outside_any_scope():
        model.optimizer.apply(sums, [weight for _, weight in pairs])


def replica_steps(model: keras.Model, training: bool, spec: Nested) -> Steps:
    """New steps for global batches of this form."""
    strategy = model.distribute_strategy
    name = "train_step" if training else "test_step"
    if getattr(type(model), name) is not getattr(keras.Model, name):
        raise ValueError(
            f"zoo.fit cannot split a custom {name} across replicas. Override compute_loss "
            "instead, or train on one device."
        )
    with strategy.scope():
        distribution.build(model, symbolic(spec))

    def step(batch: Nested) -> Tensors:
        gradients = strategy.run(lambda whole: _on_replica(model, whole, training), (batch,))
        if training:
            _apply(model, gradients)
        return model.get_metrics_result()

    return Steps(probes.step_function(step, input_signature=[spec]))
