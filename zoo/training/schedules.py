"""The schedule of learning rates that zoo's own training uses."""

import math

import keras
from keras import ops

from zoo._types import Config, Tensor

_RISE = 0.1  # the share of a cycle in which the rate rises


@keras.saving.register_keras_serializable("zoo")
class Cycles(keras.optimizers.schedules.LearningRateSchedule):
    """Cycles in a row: in each, the rate rises to its peak for a tenth, then falls to nothing."""

    def __init__(self, peaks: list[float], steps: list[int]) -> None:
        self.peaks = peaks
        self.steps = steps

    def __call__(self, step: Tensor) -> Tensor:
        step = ops.cast(step, "float32")
        rate = 0.0
        for peak, length in zip(self.peaks, self.steps, strict=True):
            part = (step + 0.5) / length
            rise = ops.clip(part * (1 / _RISE), 0, 1)
            fall = 0.5 + 0.5 * ops.cos(math.pi * ops.clip((part - _RISE) / (1 - _RISE), 0, 1))
            rate += peak * rise * fall
            step -= length
        return rate

    def get_config(self) -> Config:
        return {"peaks": self.peaks, "steps": self.steps}
