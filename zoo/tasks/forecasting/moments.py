"""Small statistics of rows that have gaps, in ops that every export format has."""

import tensorflow as tf

from zoo._types import Tensor


def is_known(x: Tensor) -> Tensor:
    return tf.equal(x, x)


def zero_filled(x: Tensor) -> Tensor:
    return tf.where(is_known(x), x, tf.zeros_like(x))


def count(flags: Tensor) -> Tensor:
    """How many are true in each row: (rows, 1)."""
    return tf.reduce_sum(tf.cast(flags, tf.float32), 1, keepdims=True)


def mean_where(x: Tensor, flags: Tensor) -> Tensor:
    """Each row's mean over the flagged steps, or 0 if there are none: (rows, 1)."""
    total = tf.reduce_sum(tf.where(flags, x, tf.zeros_like(x)), 1, keepdims=True)
    return total / tf.cast(tf.maximum(count(flags), 1), x.dtype)


def known_mean(x: Tensor) -> Tensor:
    return mean_where(x, is_known(x))


def first_known(values: Tensor, seen: Tensor) -> Tensor:
    """Along axis 1, the value at the first step where `seen` is 1; 0 if there is none."""
    first = seen * tf.cast(tf.cumsum(seen, axis=1) < 1.5, tf.float32)
    return tf.reduce_sum(values * tf.cast(first, values.dtype), 1)


def pad_left(x: Tensor, steps: int) -> Tensor:
    """With zeros before the first step."""
    if not steps:
        return x
    return tf.pad(x, [(0, 0), (steps, 0)] + [(0, 0)] * (x.shape.rank - 2))


def missing_where(flags: Tensor, x: Tensor) -> Tensor:
    return tf.where(flags, tf.constant(float("nan"), x.dtype), x)
