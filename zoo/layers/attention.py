"""Attention over a sequence of states."""

from typing import Any

import keras
from keras import ops

from zoo._types import Config, Shape, Tensor

from .masks import zero_padding

_SCORE_LIMIT = 10.0
_LEAST_WEIGHT = 1e-6  # below any real step's, so it only matters where there is none


@keras.saving.register_keras_serializable("zoo")
class AttentionPooling(keras.Layer):
    """The mean of the real steps, weighted by a softmax of v . tanh(x W + b).

    With `return_sequences`, each step gets that mean over itself and its past. Scores are
    squashed into (-10, 10), so the softmax is a ratio of two running sums: linear in the length,
    and with a state of fixed size for `stateful` use and for streams.
    """

    def __init__(
        self, units: int, return_sequences: bool = False, stateful: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.return_sequences = return_sequences
        self.stateful = stateful
        self.supports_masking = True

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.kernel = self.add_weight(shape=(input_shape[-1], self.units), name="kernel")
        self.bias = self.add_weight(shape=(self.units,), initializer="zeros", name="bias")
        self.query = self.add_weight(shape=(self.units, 1), name="query")
        self.state_size = [input_shape[-1] + 1]
        if self.stateful:
            shape = (input_shape[0], *self.state_size)
            self.sums = self.add_weight(
                shape=shape, initializer="zeros", trainable=False, autocast=False, name="sums"
            )

    @property
    def states(self) -> list[Tensor] | None:
        return [self.sums] if self.stateful else None

    def call(self, inputs: Tensor, mask: Tensor | None = None) -> Tensor:
        outputs, sums = self.attend(inputs, mask, self.sums if self.stateful else 0.0)
        if self.stateful:
            self.sums.assign(sums)
        return outputs

    def attend(self, inputs: Tensor, mask: Tensor, sums: Tensor) -> tuple[Tensor, Tensor]:
        """Carry on from earlier sums of (weighted states, weight). Returns outputs and sums."""
        inputs = zero_padding(inputs, mask)
        weights = self._weights(inputs, mask)
        terms = ops.concatenate([weights * ops.cast(inputs, weights.dtype), weights], axis=-1)
        if self.return_sequences:
            earlier = sums + ops.zeros_like(terms[:, 0])
            running = ops.cumsum(terms, axis=1) + ops.expand_dims(earlier, 1)
            sums = running[:, -1]
        else:
            running = sums = sums + ops.sum(terms, axis=1)
        outputs = running[..., :-1] / ops.maximum(running[..., -1:], _LEAST_WEIGHT)
        return ops.cast(outputs, self.compute_dtype), sums

    def attention(self, inputs: Tensor, mask: Tensor | None = None) -> Tensor:
        """The (batch, steps) weights that pooling gives the steps."""
        weights = self._weights(zero_padding(inputs, mask), mask)[..., 0]
        return weights / ops.maximum(ops.sum(weights, axis=1, keepdims=True), _LEAST_WEIGHT)

    def _weights(self, inputs: Tensor, mask: Tensor) -> Tensor:
        scores = ops.matmul(ops.tanh(ops.matmul(inputs, self.kernel) + self.bias), self.query)
        scores = ops.cast(scores, self.variable_dtype)  # the sums would overflow float16
        return zero_padding(ops.exp(_SCORE_LIMIT * ops.tanh(scores / _SCORE_LIMIT)), mask)

    def reset_state(self) -> None:
        if self.stateful:
            self.sums.assign(ops.zeros_like(self.sums))

    def compute_mask(self, inputs: Tensor, mask: Tensor) -> Tensor:
        return mask if self.return_sequences else None

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape if self.return_sequences else (input_shape[0], input_shape[2])

    def get_config(self) -> Config:
        names = ("units", "return_sequences", "stateful")
        return {**super().get_config(), **{name: getattr(self, name) for name in names}}
