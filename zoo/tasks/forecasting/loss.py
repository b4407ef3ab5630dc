"""What a trained network minimises."""

import keras
import numpy as np
from keras import ops

from zoo._types import Config, Tensor


class PointAndPinball(keras.Loss):
    """Absolute or squared error of the point, plus pinball losses of the intervals' ends.

    The truth has three rows: each step's scaled value, its weight, and 1 if it wants a mean.
    """

    def __init__(self, quantiles: list[float]) -> None:
        super().__init__(name="point_and_pinball")
        self.quantiles = quantiles

    def call(self, truth: Tensor, output: Tensor) -> Tensor:
        actual, weight, wants_mean = ops.split(truth, 3, axis=1)
        error = actual - output[:, :1]
        point = ops.where(wants_mean > 0, ops.square(error * weight), ops.abs(error * weight))
        quantiles = np.array(self.quantiles, "float32")[:, None]
        misses = ops.stop_gradient(error) - output[:, 1:] * np.sign(quantiles - 0.5)
        pinball = (quantiles * misses + ops.relu(-misses)) * weight
        return ops.mean(point, (1, 2)) + ops.mean(pinball, (1, 2))

    def get_config(self) -> Config:
        return {"quantiles": self.quantiles}
