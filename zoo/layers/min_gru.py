"""The minimal GRU of Feng et al. (2024): a GRU whose gate and candidate see only the input."""

from typing import Any

import keras
import numpy as np
from keras import ops

from zoo._arguments import check_count
from zoo._types import Array, Nested, Tensor

from .blocks import Affine, Block, BlockCell
from .custom import CellLayer
from .gates import set_gate_biases

_UPDATE, _CANDIDATE = range(2)


class MinGRUCell(keras.Layer):
    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = self.state_size = self.output_size = units

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.kernel = self.add_weight(shape=(input_shape[-1], 2 * self.units), name="kernel")
        self.bias = self.add_weight(shape=(2 * self.units,), initializer="zeros", name="bias")

    def call(self, x: Tensor, states: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        update, candidate = ops.split(ops.matmul(x, self.kernel) + self.bias, 2, axis=-1)
        h = states[0] + ops.sigmoid(update) * (candidate - states[0])
        return h, [h]

    def set_memory(self, spans: Array) -> None:
        set_gate_biases(self.bias, {_UPDATE: -np.log(spans)})


class MinGRUBlockCell(BlockCell):
    def __init__(self, units: int, window: int, **kwargs: Any) -> None:
        super().__init__(MinGRUCell(units, dtype=kwargs["dtype"], name="core"), units, **kwargs)
        self.window = window

    def build(self, input_shape: tuple[int, ...]) -> None:
        super().build(input_shape)
        self.projection = Affine(self, "projection", self.units, self.units)
        if self.window > 1:  # a row for each step, newest first; it starts by passing x through
            start = np.eye(self.window, 1).repeat(input_shape[-1], axis=1)
            self.taps = self.add_weight(
                start.shape, lambda _, dtype: ops.cast(start, dtype), name="taps"
            )

    def recur(self, x: Tensor, states: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        h, *earlier = states
        steps = [x, *earlier]
        if earlier:
            taps = ops.unstack(ops.convert_to_tensor(self.taps))
            x = sum(step * tap for step, tap in zip(steps, taps, strict=True))
        h, _ = self.core(x, [h])
        return h, [h, *steps[:-1]]

    def mix(self, h: Tensor) -> Tensor:
        return self.projection(h)


@keras.saving.register_keras_serializable("zoo")
class MinGRU(CellLayer):
    """z, g = x W + b; h = (1 - sigmoid(z)) h' + sigmoid(z) g.

    Other arguments are those of `keras.layers.RNN`.
    """

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(MinGRUCell, {"units": units}, **kwargs)

    def set_memory(self, spans: Array) -> None:
        """Make each unit remember for about so many steps."""
        self.cell.set_memory(spans)


@keras.saving.register_keras_serializable("zoo")
class MinGRUBlock(Block):
    """y = x + Dense(MinGRU(convolution(norm(x)))): the paper's block, less its feed-forward layer.

    The convolution is causal, filters each feature on its own, and spans `window` real steps; 1
    leaves it out. The states are h and then the earlier steps, newest first.
    """

    def __init__(
        self,
        units: int,
        window: int = 1,
        layer_norm: bool = True,
        residual: bool = True,
        **kwargs: Any,
    ) -> None:
        options = {"units": units, "window": check_count("MinGRUBlock", "window", window)}
        super().__init__(MinGRUBlockCell, options, layer_norm, residual, **kwargs)

    def build(self, sequences_shape: tuple, initial_state_shape: Nested = None) -> None:
        self.state_size = [self.units] + [sequences_shape[-1]] * (self.cell.window - 1)
        super().build(sequences_shape, initial_state_shape)
