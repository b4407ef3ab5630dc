"""The minimal GRU of Feng et al. (2024): a GRU whose gate and candidate see only the input."""

from typing import Any

import keras
import numpy as np
from keras import ops

from zoo._types import Array, Tensor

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
    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(MinGRUCell(units, dtype=kwargs["dtype"], name="core"), units, **kwargs)

    def build(self, input_shape: tuple[int, ...]) -> None:
        super().build(input_shape)
        self.projection = Affine(self, "projection", self.units, self.units)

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
    """y = x + Dense(MinGRU(norm(x))): the paper's block, without its parts for language."""

    def __init__(
        self, units: int, layer_norm: bool = True, residual: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(MinGRUBlockCell, {"units": units}, layer_norm, residual, **kwargs)
