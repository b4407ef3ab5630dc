"""Convolution and pooling over time, whose results do not depend on padding at the end."""

import math
from typing import Any

import keras
from keras import ops

from zoo._types import Config, Shape, Tensor

from .masks import SHUT_OUT, zero_padding


@keras.saving.register_keras_serializable("zoo")
class Convolution(keras.Layer):
    """A centred convolution and ReLU, then the largest value of every `pool` steps.

    Keras's `Conv1D` drops the mask, and lets padding leak into the last real steps.
    """

    def __init__(self, filters: int, width: int, pool: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.filters = filters
        self.width = width
        self.pool = pool

    def build(self, input_shape: Shape) -> None:
        shape = (self.width, input_shape[-1], self.filters)
        self.kernel = self.add_weight(shape=shape, initializer="he_uniform", name="kernel")
        self.bias = self.add_weight(shape=shape[-1:], initializer="zeros", name="bias")

    def call(self, inputs: Tensor, mask: Tensor | None = None) -> Tensor:
        real = ops.ones_like(inputs[..., 0]) if mask is None else ops.cast(mask, inputs.dtype)
        to_whole_pools = [(0, 0), (0, self.pool - 1), (0, 0)]
        x = ops.pad(zero_padding(inputs, mask), to_whole_pools)
        real = ops.pad(real[..., None], to_whole_pools)
        x = ops.conv(x, self.kernel, padding="same")
        if self.pool > 1:  # first, so that the rest has fewer steps to work on
            x = ops.max_pool(x + SHUT_OUT * (real - 1), self.pool)
        return ops.relu(x + self.bias)

    def compute_mask(self, inputs: Tensor, mask: Tensor) -> Tensor:
        return None if mask is None else mask[:, :: self.pool]

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        batch, steps, _ = input_shape
        return batch, None if steps is None else math.ceil(steps / self.pool), self.filters

    def get_config(self) -> Config:
        names = ("filters", "width", "pool")
        return {**super().get_config(), **{name: getattr(self, name) for name in names}}


@keras.saving.register_keras_serializable("zoo")
class Pooling(keras.Layer):
    """The mean and the largest value of each feature over the real steps, side by side."""

    def call(self, inputs: Tensor, mask: Tensor | None = None) -> Tensor:
        real = ops.ones_like(inputs[..., :1]) if mask is None else mask[..., None]
        real = ops.cast(real, inputs.dtype)
        count = ops.sum(real, axis=1)
        mean = ops.sum(inputs * real, axis=1) / ops.maximum(count, 1)
        largest = ops.max(inputs + SHUT_OUT * (real - 1), axis=1) * ops.minimum(count, 1)
        return ops.concatenate([mean, largest], axis=-1)

    def compute_mask(self, inputs: Tensor, mask: Tensor) -> None:
        return None

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        batch, _, features = input_shape
        return batch, None if features is None else 2 * features
