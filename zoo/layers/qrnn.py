"""The quasi-recurrent network of Bradbury et al. (2017), with fo-pooling."""

from typing import Any

import keras
import numpy as np
from keras import ops

from zoo._arguments import check_count
from zoo._types import Array, Nested, Tensor

from .custom import CellLayer
from .gates import set_gate_biases

_CANDIDATE, _FORGET, _OUTPUT = range(3)


class QRNNCell(keras.Layer):
    def __init__(self, units: int, window: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = self.output_size = units
        self.window = window
        self.state_size = [units, units]

    def build(self, input_shape: tuple[int, ...]) -> None:
        shape = (self.window * input_shape[-1], 3 * self.units)
        self.kernel = self.add_weight(shape=shape, name="kernel")
        self.bias = self.add_weight(shape=shape[1:], initializer="zeros", name="bias")

    def call(self, x: Tensor, states: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        _, c, *recent = states
        window = ops.concatenate([*recent, x], axis=-1)
        z, f, o = ops.split(ops.matmul(window, self.kernel) + self.bias, 3, axis=-1)
        forget = ops.sigmoid(f)
        c = forget * c + (1 - forget) * ops.tanh(z)
        h = ops.sigmoid(o) * c
        return h, [h, c, window[:, x.shape[-1] :]] if recent else [h, c]


@keras.saving.register_keras_serializable("zoo")
class QRNN(CellLayer):
    """z, f, o = a causal convolution of x; c = f c' + (1 - f) z; h = o c.

    The convolution spans the last `window` real steps, oldest first in the kernel's rows. The
    states are h, c and, when `window > 1`, the last `window - 1` inputs side by side. Other
    arguments are those of `keras.layers.RNN`.
    """

    def __init__(self, units: int, window: int = 2, **kwargs: Any) -> None:
        options = {"units": units, "window": check_count("QRNN", "window", window)}
        super().__init__(QRNNCell, options, **kwargs)

    def build(self, sequences_shape: tuple, initial_state_shape: Nested = None) -> None:
        if self.cell.window > 1:
            self.state_size = [self.units, self.units, (self.cell.window - 1) * sequences_shape[-1]]
        super().build(sequences_shape, initial_state_shape)

    def set_memory(self, spans: Array) -> None:
        """Make each unit remember for about so many steps."""
        set_gate_biases(self.cell.bias, {_FORGET: np.log(spans)})
