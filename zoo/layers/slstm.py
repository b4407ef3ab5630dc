"""The sLSTM of Beck et al. (2024): an LSTM with an exponential input gate and a normaliser."""

import math
from typing import Any

import keras
import numpy as np
from keras import ops

from zoo._arguments import check_count
from zoo._types import Array, Tensor

from .blocks import Affine, Block, BlockCell, Norm, gelu
from .custom import CellLayer
from .gates import set_gate_biases

_GATES = 4
_INPUT, _FORGET, _CANDIDATE, _OUTPUT = range(_GATES)
_FORGET_BIASES = (0.0, 6.0)  # spread over the units: memories of 2 to 400 steps
_USUAL_HEADS = 4
_NARROWEST_HEAD = 8  # a head is normalised on its own, which leaves little of a narrower one
_EXPANSION = 4 / 3  # of the block's gated layer


def _checked_heads(units: int, heads: int) -> int:
    heads = check_count("SLSTM", "heads", heads)
    if check_count("SLSTM", "units", units) % heads:
        raise ValueError(f"SLSTM: expected heads to divide units, received {heads} and {units}.")
    return heads


class SLSTMCell(keras.Layer):
    def __init__(self, units: int, heads: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = self.output_size = units
        self.heads = heads
        self.state_size = [units] * 4

    def build(self, input_shape: tuple[int, ...]) -> None:
        units = self.units
        bias = np.zeros((_GATES, units))
        bias[_FORGET] = np.linspace(*_FORGET_BIASES, units)
        self.kernel = self.add_weight(shape=(input_shape[-1], _GATES * units), name="kernel")
        self.recurrent_kernel = self.add_weight(
            shape=(units, _GATES * units // self.heads),
            initializer="zeros",
            name="recurrent_kernel",
        )
        self.bias = self.add_weight(
            shape=(_GATES * units,),
            initializer=lambda shape, dtype: ops.cast(bias.ravel(), dtype),
            name="bias",
        )

    def _block_diagonal(self) -> Tensor:
        """A unit's row of `recurrent_kernel` reaches the four gates of its own head only."""
        if self.heads == 1:
            return self.recurrent_kernel
        size = self.units // self.heads
        own_head = np.eye(self.heads).repeat(size, axis=0)[:, None, :, None]
        rows = ops.reshape(self.recurrent_kernel, (self.units, _GATES, 1, size))
        return ops.reshape(rows * ops.cast(own_head, rows.dtype), (self.units, _GATES * self.units))

    def call(self, x: Tensor, states: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        h, c, n, m = states
        drive = ops.matmul(x, self.kernel) + ops.matmul(h, self._block_diagonal()) + self.bias
        log_input, f, z, o = ops.split(drive, _GATES, axis=-1)
        log_forget = ops.log_sigmoid(f) + m
        # One of the two gates becomes 1, so n never falls below 1. At the start n is 0, and it
        # must be the input gate. h is the same for any m, so no gradient need go through it.
        m = ops.stop_gradient(ops.where(n > 0, ops.maximum(log_forget, log_input), log_input))
        write = ops.exp(log_input - m)
        keep = ops.exp(ops.where(n > 0, log_forget - m, 0.0))
        c = keep * c + write * ops.tanh(z)
        n = keep * n + write
        h = ops.sigmoid(o) * c / n
        return h, [h, c, n, m]

    def set_memory(self, spans: Array) -> None:
        set_gate_biases(self.bias, {_FORGET: np.log(spans)})


class SLSTMBlockCell(BlockCell):
    def __init__(self, units: int, heads: int, **kwargs: Any) -> None:
        core = SLSTMCell(units, heads, dtype=kwargs["dtype"], name="core")
        super().__init__(core, units, **kwargs)

    def build(self, input_shape: tuple[int, ...]) -> None:
        super().build(input_shape)
        units, hidden = self.units, math.ceil(_EXPANSION * self.units)
        if self.layer_norm:
            self.head_norm = Norm(self, "head_norm", units, self.core.heads)
            self.gated_norm = Norm(self, "gated_norm", units)
        self.up = Affine(self, "up", units, 2 * hidden)
        self.down = Affine(self, "down", hidden, units)

    def mix(self, h: Tensor) -> Tensor:
        return self.head_norm(h) if self.layer_norm else h

    def call(self, x: Tensor, states: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        y, states = super().call(x, states)
        gate, value = ops.split(self.up(self.gated_norm(y) if self.layer_norm else y), 2, axis=-1)
        change = self.down(gelu(gate) * value)
        return y + change if self.residual else change, states


@keras.saving.register_keras_serializable("zoo")
class SLSTM(CellLayer):
    """i, f, z, o = x W + h' R + b; c = sigmoid(f) c' + exp(i) tanh(z); n = sigmoid(f) n' + exp(i).

    h = sigmoid(o) c / n. The states are h, c, n and the stabiliser m: c and n are held divided by
    exp(m), so that they cannot overflow. R is block-diagonal, with `heads` blocks. Other arguments
    are those of `keras.layers.RNN`.
    """

    def __init__(self, units: int, heads: int = 1, **kwargs: Any) -> None:
        options = {"units": units, "heads": _checked_heads(units, heads)}
        super().__init__(SLSTMCell, options, **kwargs)

    def set_memory(self, spans: Array) -> None:
        """Make each unit remember for about so many steps."""
        self.cell.set_memory(spans)


@keras.saving.register_keras_serializable("zoo")
class SLSTMBlock(Block):
    """u = x + norm of each head(SLSTM(norm(x))); y = u + a GELU-gated layer of norm(u).

    This is the paper's block, without its optional convolution. `heads` defaults to 4, or to 1
    where `units` does not divide into heads of at least 8.
    """

    def __init__(
        self,
        units: int,
        heads: int | None = None,
        layer_norm: bool = True,
        residual: bool = True,
        **kwargs: Any,
    ) -> None:
        if heads is None:
            size, left_over = divmod(check_count("SLSTM", "units", units), _USUAL_HEADS)
            heads = 1 if left_over or size < _NARROWEST_HEAD else _USUAL_HEADS
        options = {"units": units, "heads": _checked_heads(units, heads)}
        super().__init__(SLSTMBlockCell, options, layer_norm, residual, **kwargs)
