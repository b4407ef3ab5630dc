"""What pretraining and fine-tuning minimise."""

import keras
import numpy as np
import tensorflow as tf

from zoo._types import Tensor, Tensors

from .cleaning import without_wild_values
from .encoding import encode
from .patches import PATCH, QUANTILES
from .reading import Seasons
from .statistics import is_known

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

    Missing targets, and rows with a constant history, have a weight of 0.
    """
    horizon = future.shape[1]
    encoded = encode(without_wild_values(history, seasons), seasons, horizon)
    counts = is_known(future) & (encoded.scale > 0)
    relative = tf.where(counts, (future - encoded.centre) / encoded.scale, tf.zeros_like(future))
    targets = tf.clip_by_value(tf.cast(tf.asinh(relative), tf.float32), -_MOST_TARGET, _MOST_TARGET)

    by_step = (1 + np.arange(horizon, dtype="float32") / _NEAR_STEPS) ** -0.5
    by_series = tf.clip_by_value(encoded.naive_error**_SERIES_POWER, *_SERIES_WEIGHTS)
    weights = tf.cast(counts, tf.float32) * by_series * (by_step / by_step.mean())
    whole_patches = [(0, 0), (0, -horizon % PATCH)]
    return encoded.inputs, tf.pad(targets, whole_patches), tf.pad(weights, whole_patches)


@keras.saving.register_keras_serializable("zoo", "pretrained_loss")
def loss(targets: Tensor, predicted: Tensor) -> Tensor:
    """The pinball loss of each step, averaged over the quantiles."""
    errors = targets[:, :, None] - predicted
    pinball = tf.maximum(_LEVELS * errors, (_LEVELS - 1) * errors)
    return tf.reduce_mean(_LEVEL_WEIGHTS * pinball, axis=2)
