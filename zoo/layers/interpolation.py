"""Filling the gaps in a sequence."""

import keras
from keras import ops

from zoo._types import Shape, Tensor

from .masks import take_steps, to_front


def interpolate(values: Tensor) -> Tensor:
    """Draw straight lines across the NaNs of (batch, steps, features), and flat ones at the ends.

    A feature with no value at all becomes zero.
    """
    steps, features = ops.shape(values)[1], values.shape[2]
    lines = ops.reshape(ops.transpose(values, (0, 2, 1)), (-1, steps))
    known = ops.logical_not(ops.isnan(lines))
    times = ops.cumsum(ops.ones_like(lines), axis=1)
    points = to_front(ops.stack([times, ops.where(known, lines, 0)], axis=-1), known)
    seen = ops.cumsum(ops.cast(known, "int32"), axis=1)
    last = ops.maximum(seen[:, -1:] - 1, 0)
    before = take_steps(points, ops.minimum(ops.maximum(seen - 1, 0), last))
    after = take_steps(points, ops.minimum(seen, last))
    slope = (after[..., 1] - before[..., 1]) / ops.maximum(after[..., 0] - before[..., 0], 1)
    filled = before[..., 1] + slope * (times - before[..., 0])
    return ops.transpose(ops.reshape(filled, (-1, features, steps)), (0, 2, 1))


@keras.saving.register_keras_serializable("zoo")
class Interpolation(keras.Layer):
    """Gives the sequence with straight lines across its NaNs, and 1 where they were, else 0."""

    def call(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        return interpolate(inputs), ops.cast(ops.isnan(inputs), inputs.dtype)

    def compute_output_shape(self, input_shape: Shape) -> tuple[Shape, Shape]:
        return input_shape, input_shape
