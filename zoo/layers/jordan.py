"""Jordan's network (1986): the context is the layer's own previous output."""

from collections.abc import Callable
from typing import Any

import keras
from keras import activations, ops

from zoo._arguments import check_count
from zoo._types import Shape, Tensor

from .custom import CellLayer

Activation = str | dict | Callable[[Tensor], Tensor] | None


class JordanCell(keras.Layer):
    def __init__(
        self,
        units: int,
        output_units: int,
        activation: Activation,
        output_activation: Activation,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.state_size = self.output_size = output_units
        self.activation = activations.get(activation)
        self.output_activation = activations.get(output_activation)

    def build(self, input_shape: Shape) -> None:
        hidden, out = self.units, self.output_size
        self.kernel = self.add_weight(shape=(input_shape[-1], hidden), name="kernel")
        self.recurrent_kernel = self.add_weight(
            shape=(out, hidden), initializer="orthogonal", name="recurrent_kernel"
        )
        self.bias = self.add_weight(shape=(hidden,), initializer="zeros", name="bias")
        self.output_kernel = self.add_weight(shape=(hidden, out), name="output_kernel")
        self.output_bias = self.add_weight(shape=(out,), initializer="zeros", name="output_bias")

    def call(self, inputs: Tensor, states: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        drive = ops.matmul(inputs, self.kernel) + ops.matmul(states[0], self.recurrent_kernel)
        hidden = self.activation(drive + self.bias)
        output = self.output_activation(ops.matmul(hidden, self.output_kernel) + self.output_bias)
        return output, [output]


@keras.saving.register_keras_serializable("zoo")
class Jordan(CellLayer):
    """h = activation(x W + y' U + b) and y = output_activation(h V + c); y' is the previous y.

    `output_units`, the width of y, defaults to `units`, the width of h. Other arguments are
    those of `keras.layers.RNN`.
    """

    def __init__(
        self,
        units: int,
        output_units: int | None = None,
        activation: Activation = "tanh",
        output_activation: Activation = None,
        **kwargs: Any,
    ) -> None:
        if output_units is None:
            output_units = units
        options = {
            "units": units,
            "output_units": check_count("Jordan", "output_units", output_units),
            "activation": activations.serialize(activations.get(activation)),
            "output_activation": activations.serialize(activations.get(output_activation)),
        }
        super().__init__(JordanCell, options, **kwargs)
