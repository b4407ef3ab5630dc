"""What pretraining and fine-tuning minimise."""

import keras
import numpy as np
import tensorflow as tf

from zoo._types import Tensor, Tensors

from . import either as ops
from .cleaning import without_wild_values
from .encoding import encode
from .patches import PATCH, QUANTILES
from .reading import Seasons

_MOST_TARGET = 9.0  # under asinh: about 4,000 scales
_NEAR_STEPS = 16  # a step this far ahead counts 0.7 as much as the first
_SERIES_POWER = -0.75  # of the naive error: nearly MASE, which is relative to that error
_SERIES_WEIGHTS = (0.3, 6.0)  # the least and the most

_LEVELS = np.array(QUANTILES, "float32")
_LEVEL_WEIGHTS = 0.5 / np.sqrt(_LEVELS * (1 - _LEVELS))  # else the tails would hardly count


def training_example(
    history: Tensor, future: Tensor, seasons: Seasons
) -> tuple[Tensors, Tensor, Tensor]:
    """Inputs, targets and weights for a batch: (rows, steps) and (rows, horizon), NaN for gaps.

    Both are arrays, or both are tensors. Missing targets and constant rows have a weight of 0.
    """
    horizon = future.shape[1]
    encoded = encode(without_wild_values(history, seasons), seasons, horizon)
    counts = ops.is_finite(future) & (encoded.scale > 0)
    divisor = ops.keep(encoded.scale > 0, encoded.scale, 1)
    relative = ops.keep(counts, (future - encoded.centre) / divisor, 0)
    targets = ops.cast(ops.clip(ops.asinh(relative), -_MOST_TARGET, _MOST_TARGET), "float32")

    by_step = (1 + np.arange(horizon, dtype="float32") / _NEAR_STEPS) ** -0.5
    by_series = ops.clip(encoded.naive_error**_SERIES_POWER, *_SERIES_WEIGHTS)
    weights = ops.cast(counts, "float32") * by_series * (by_step / by_step.mean())
    whole_patches = [(0, 0), (0, -horizon % PATCH)]
    return encoded.inputs, ops.pad(targets, whole_patches), ops.pad(weights, whole_patches)


@keras.saving.register_keras_serializable("zoo", "pretrained_loss")
def loss(targets: Tensor, predicted: Tensor) -> Tensor:
    """The pinball loss of each step, averaged over the quantiles."""
    errors = targets[:, :, None] - predicted
    pinball = tf.maximum(_LEVELS * errors, (_LEVELS - 1) * errors)
    return tf.reduce_mean(_LEVEL_WEIGHTS * pinball, axis=2)
