"""A residual connection around a recurrent layer."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from zoo._types import Shape, Tensor

from .masks import take_steps, zero_padding


@keras.saving.register_keras_serializable("zoo")
class Skip(keras.Layer):
    """Called on [x, y], gives y + x, through a learned projection if their widths differ.

    Where y has no time axis, it gets the last real step of x.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True

    def build(self, input_shape: Sequence[Shape]) -> None:
        x_width, y_width = (shape[-1] for shape in input_shape)
        self.kernel = None
        if x_width != y_width:
            self.kernel = self.add_weight(shape=(x_width, y_width), name="kernel")

    def call(self, inputs: Sequence[Tensor], mask: Sequence[Tensor | None] | None = None) -> Tensor:
        x, y = inputs
        real = mask[0] if mask else None
        if len(y.shape) == 2:
            x = x[:, -1] if real is None else _last_real_step(x, real)
        return y + (x if self.kernel is None else ops.matmul(x, self.kernel))

    def compute_mask(self, inputs: object, mask: Sequence[Tensor | None] | None) -> Tensor | None:
        return mask[1] if mask else None

    def compute_output_shape(self, input_shape: Sequence[Shape]) -> Shape:
        return input_shape[1]


def _last_real_step(x: Tensor, mask: Tensor) -> Tensor:
    """Zeros for a row that has none."""
    times = ops.arange(ops.shape(mask)[1], dtype="int32") * ops.cast(mask, "int32")
    last = take_steps(x, ops.max(times, axis=1, keepdims=True))[:, 0]
    return zero_padding(last, ops.any(mask, axis=1))
