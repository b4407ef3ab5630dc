"""The operations of the detector's step in TensorFlow, for exports. TensorFlow Lite Micro has
them all. A tensor is (streams, rows, columns); `Program` has the same operations."""

import tensorflow as tf

from zoo._types import Array, Tensor

_MOST_PARTS = 10  # that Micro can join at once

absolute = tf.abs
exp = tf.exp
log = tf.math.log
maximum = tf.maximum
minimum = tf.minimum
sigmoid = tf.sigmoid
sqrt = tf.sqrt
tanh = tf.tanh


def where(condition: Tensor, chosen: Tensor, otherwise: Tensor) -> Tensor:
    return tf.where(condition, tf.cast(chosen, tf.float32), tf.cast(otherwise, tf.float32))


def flag(condition: Tensor) -> Tensor:
    return tf.cast(condition, tf.float32)


def join(*parts: Tensor) -> Tensor:
    """The converter would merge nested joins again, but not through the `maximum` between them."""
    if len(parts) <= _MOST_PARTS:
        return tf.concat(parts, axis=-1)
    first = tf.maximum(join(*parts[:_MOST_PARTS]), tf.float32.min)
    return join(first, *parts[_MOST_PARTS:])


def reshape(x: Tensor, rows: int, columns: int) -> Tensor:
    return tf.reshape(x, (-1, rows, columns))


def dot(x: Tensor, matrix: Array) -> Tensor:
    flat = tf.matmul(tf.reshape(x, (-1, len(matrix))), tf.constant(matrix, tf.float32))
    return reshape(flat, x.shape[1], matrix.shape[1])


def total(x: Tensor) -> Tensor:
    return tf.reduce_sum(x, axis=-1, keepdims=True)


def largest(x: Tensor) -> Tensor:
    return tf.reduce_max(x, axis=-1, keepdims=True)
