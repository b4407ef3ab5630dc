"""The quasi-recurrent network of Bradbury et al. (2017), with fo-pooling."""

from typing import Any

import keras
from keras import activations, ops

from .custom import CellLayer
from .masks import take_steps, to_front, zero_padding
from .recurrent import Result


class QRNNCell(keras.Layer):
    """Holds the convolution's weights; its step is the pooling, on gates already computed."""

    def __init__(self, units: int, window: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units, self.window = units, window
        self.state_size, self.output_size = [units, units], units
        self.activation = activations.tanh

    def build(self, input_shape: tuple) -> None:
        shape = (self.window * input_shape[-1], 3 * self.units)
        self.kernel = self.add_weight(shape=shape, name="kernel")
        self.bias = self.add_weight(shape=shape[1:], initializer="zeros", name="bias")

    def call(self, gates: Any, states: Any) -> tuple[Any, list[Any]]:
        z, f, o = ops.split(gates, 3, axis=-1)
        forget = ops.sigmoid(f)
        c = forget * states[1] + (1 - forget) * ops.tanh(z)
        h = ops.sigmoid(o) * c
        return h, [h, c]


@keras.saving.register_keras_serializable("zoo")
class QRNN(CellLayer):
    """z, f, o = a causal convolution of x; c = f c' + (1 - f) z; h = o c.

    The convolution spans the last `window` real steps, oldest first in the kernel's rows. The
    states are h, c and, when `window > 1`, the last `window - 1` inputs side by side. Other
    arguments are those of `keras.layers.RNN`.
    """

    kernel_cell = "qrnn"

    def __init__(self, units: int, window: int = 2, **kwargs: Any) -> None:
        super().__init__(QRNNCell, {"units": units, "window": window}, **kwargs)

    def build(self, sequences_shape: tuple, initial_state_shape: Any = None) -> None:
        if self.cell.window > 1:
            self.state_size = [self.units, self.units, (self.cell.window - 1) * sequences_shape[-1]]
        super().build(sequences_shape, initial_state_shape)

    def inner_loop(
        self, sequences: Any, initial_state: Any, mask: Any, training: bool = False
    ) -> Result:
        if self.cell.window == 1:
            return super().inner_loop(sequences, initial_state, mask, training)

        def in_order(values: Any) -> Any:
            return ops.flip(values, 1) if self.go_backwards and values is not None else values

        windows, recent = self._windows(in_order(sequences), initial_state[2], in_order(mask))
        last, outputs, states = super().inner_loop(
            in_order(windows), initial_state[:2], mask, training
        )
        return last, outputs, [*states, recent]

    def portable_loop(self, sequences: Any, states: list[Any], mask: Any, training: bool) -> Result:
        gates = ops.matmul(sequences, self.cell.kernel) + self.cell.bias
        return super().portable_loop(gates, states, mask, training)

    def _windows(self, sequences: Any, recent: Any, mask: Any) -> tuple[Any, Any]:
        """Each step beside the real steps before it, and the inputs to remember afterwards."""
        lags, features = self.cell.window - 1, sequences.shape[-1]
        recent = ops.reshape(recent, (-1, lags, features))
        if mask is None:
            line = ops.concatenate([recent, sequences], axis=1)
            earlier, recent = [line[:, lag : lag - lags] for lag in range(lags)], line[:, -lags:]
        else:
            sequences = zero_padding(sequences, mask)
            line = ops.concatenate([recent, to_front(sequences, mask)], axis=1)
            real = ops.cast(mask, "int32")
            seen = ops.cumsum(real, axis=1)
            earlier = [take_steps(line, seen - real + lag) for lag in range(lags)]
            recent = take_steps(line, seen[:, -1:] + ops.arange(lags, dtype="int32"))
        windows = ops.concatenate([*earlier, sequences], axis=-1)
        return windows, ops.reshape(recent, (-1, lags * features))
