"""Residual blocks around a cell.

A block is itself a cell, so all of it is compiled into the loop over time, where its values stay in
the CPU's cache. Masks, streams and exports treat it as any other recurrent layer.
"""

import math
from typing import Any

import keras
from keras import ops

from zoo._types import Array, Config, Tensor

from .custom import CellLayer

_EPSILON = 1e-5
_GELU_LINEAR = 2 * math.sqrt(2 / math.pi)
_GELU_CUBIC = 0.044715 * _GELU_LINEAR


def standardised(x: Tensor) -> Tensor:
    """Each row with mean 0 and variance 1."""
    centred = x - ops.mean(x, axis=-1, keepdims=True)
    return centred * ops.rsqrt(ops.mean(centred * centred, axis=-1, keepdims=True) + _EPSILON)


def gelu(x: Tensor) -> Tensor:
    """Hendrycks and Gimpel's tanh form, written as a sigmoid: LiteRT Micro has no GELU op."""
    return x * ops.sigmoid(x * (_GELU_LINEAR + _GELU_CUBIC * (x * x)))


class Affine:
    """x W + b, with weights that belong to `owner`."""

    def __init__(self, owner: keras.Layer, name: str, inputs: int, outputs: int) -> None:
        self.kernel = owner.add_weight(shape=(inputs, outputs), name=f"{name}_kernel")
        self.bias = owner.add_weight(shape=(outputs,), initializer="zeros", name=f"{name}_bias")

    def __call__(self, x: Tensor) -> Tensor:
        return ops.matmul(x, self.kernel) + self.bias


class Norm:
    """Layer normalisation, within each of `groups`, with weights that belong to `owner`."""

    def __init__(self, owner: keras.Layer, name: str, width: int, groups: int = 1) -> None:
        self.scale = owner.add_weight(shape=(width,), initializer="ones", name=f"{name}_scale")
        self.offset = owner.add_weight(shape=(width,), initializer="zeros", name=f"{name}_offset")
        self.groups = groups

    def __call__(self, x: Tensor) -> Tensor:
        groups = [standardised(group) for group in ops.split(x, self.groups, axis=-1)]
        return ops.concatenate(groups, axis=-1) * self.scale + self.offset


class BlockCell(keras.Layer):
    """y = x + mix(core(norm(x))). A subclass gives the core cell and `mix`.

    Where x is not `units` wide, the skip is a learned projection and the core reads x as it is:
    to normalise a few raw features against each other would lose their size.
    """

    def __init__(
        self, core: keras.Layer, units: int, layer_norm: bool, residual: bool, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.core = core
        self.units = self.output_size = units
        self.state_size = core.state_size
        self.layer_norm = layer_norm
        self.residual = residual

    def build(self, input_shape: tuple[int, ...]) -> None:
        features = input_shape[-1]
        same_width = features == self.units
        self.core.build(input_shape)
        self.norm = Norm(self, "norm", features) if self.layer_norm and same_width else None
        self.shortcut = None
        if self.residual and not same_width:
            self.shortcut = Affine(self, "shortcut", features, self.units)

    def recur(self, x: Tensor, states: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        return self.core(x, states)

    def mix(self, h: Tensor) -> Tensor:
        raise NotImplementedError

    def call(self, x: Tensor, states: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        h, states = self.recur(self.norm(x) if self.norm else x, states)
        y = self.mix(h)
        if self.residual:
            y = y + (self.shortcut(x) if self.shortcut else x)
        return y, states


class Block(CellLayer):
    """The layer for a `BlockCell`."""

    def __init__(
        self, cell_class: type, options: Config, layer_norm: bool, residual: bool, **kwargs: Any
    ) -> None:
        switches = {"layer_norm": bool(layer_norm), "residual": bool(residual)}
        super().__init__(cell_class, options | switches, **kwargs)

    def set_memory(self, spans: Array) -> None:
        """Make each unit remember for about so many steps."""
        self.cell.core.set_memory(spans)
