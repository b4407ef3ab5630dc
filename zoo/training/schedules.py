"""The optimizer that zoo's own training uses."""

import math
from typing import Any

import keras
from keras import ops


@keras.saving.register_keras_serializable("zoo")
class Cycles(keras.optimizers.schedules.LearningRateSchedule):
    """Cycles in a row: in each, the rate rises to its peak for a tenth, then falls to nothing."""

    def __init__(self, peaks: list[float], steps: list[int]) -> None:
        self.peaks, self.steps = peaks, steps

    def __call__(self, step: Any) -> Any:
        step, rate = ops.cast(step, "float32"), 0.0
        for peak, length in zip(self.peaks, self.steps, strict=True):
            part = (step + 0.5) / length
            fall = 0.5 + 0.5 * ops.cos(math.pi * ops.clip((part - 0.1) / 0.9, 0, 1))
            rate, step = rate + peak * ops.clip(10 * part, 0, 1) * fall, step - length
        return rate

    def get_config(self) -> dict[str, Any]:
        return {"peaks": self.peaks, "steps": self.steps}


def adam(rate: Cycles, weight_decay: float | None = None) -> keras.Optimizer:
    """Adam with clipped gradients, which the high rates of a cycle need."""
    return keras.optimizers.Adam(rate, global_clipnorm=1.0, weight_decay=weight_decay)
