"""The optimizer that zoo's own training uses."""

import math
from typing import Any

import keras
import tensorflow as tf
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


@keras.saving.register_keras_serializable("zoo")
class Adam(keras.optimizers.Adam):
    """Keras's Adam, with each weight updated in one pass over memory in place of a dozen."""

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        index = self._get_variable_index(variable)
        mean, square = self._momentums[index].value, self._velocities[index].value
        if self.amsgrad or isinstance(mean, tf.distribute.DistributedValues):
            return super().update_step(gradient, variable, learning_rate)
        step = ops.cast(self.iterations + 1, variable.dtype)
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=mean.handle,
            v=square.handle,
            beta1_power=self.beta_1**step,
            beta2_power=self.beta_2**step,
            lr=ops.cast(learning_rate, variable.dtype),
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=tf.convert_to_tensor(gradient),
        )


def adam(rate: Cycles, weight_decay: float | None = None) -> keras.Optimizer:
    """Adam with clipped gradients, which the high rates of a cycle need."""
    return Adam(rate, global_clipnorm=1.0, weight_decay=weight_decay)
