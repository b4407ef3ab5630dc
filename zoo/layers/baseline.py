"""The layer behind the naive baseline."""

from typing import Any

import keras
from keras import ops

from zoo._types import Config, Shape, Tensor


@keras.saving.register_keras_serializable("zoo")
class LastValue(keras.Layer):
    """Repeats the last step of one feature: (batch, steps, features) -> (batch, repeats)."""

    def __init__(self, repeats: int = 1, column: int = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.repeats = repeats
        self.column = column

    def call(self, inputs: Tensor) -> Tensor:
        return ops.tile(inputs[:, -1, self.column, None], (1, self.repeats))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], self.repeats)

    def get_config(self) -> Config:
        return {**super().get_config(), "repeats": self.repeats, "column": self.column}
