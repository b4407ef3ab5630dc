"""Operations that run in NumPy on arrays, and in TensorFlow if any argument is a tensor.

So the inputs are made by one piece of code: in a graph for exports and `tf.data`, and otherwise in
NumPy, where an operation on a few series costs a fiftieth as much. Every export format has all of
the TensorFlow operations here.
"""

import math
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from zoo._types import Nested, Tensor

Operation = Callable[..., Tensor]


def _either(in_numpy: Operation, in_tensorflow: Operation) -> Operation:
    def operation(*arguments: Nested, **options: Nested) -> Tensor:
        operands = arguments[0] if isinstance(arguments[0], list) else arguments
        has_tensor = any(isinstance(operand, tf.Tensor) for operand in operands)
        return (in_tensorflow if has_tensor else in_numpy)(*arguments, **options)

    return operation


cast = _either(np.asarray, tf.cast)
concat = _either(np.concat, tf.concat)
cumsum = _either(np.cumsum, tf.cumsum)
equal = _either(np.equal, tf.equal)
exp = _either(np.exp, tf.exp)
floor = _either(np.floor, tf.floor)
log = _either(np.log, tf.math.log)
matmul = _either(np.matmul, tf.matmul)
maximum = _either(np.maximum, tf.maximum)
minimum = _either(np.minimum, tf.minimum)
reshape = _either(np.reshape, tf.reshape)
sqrt = _either(np.sqrt, tf.sqrt)
stack = _either(np.stack, tf.stack)
take = _either(np.take, tf.gather)
total = _either(np.sum, tf.reduce_sum)
transpose = _either(np.transpose, tf.transpose)
where = _either(np.where, tf.where)
zeros_like = _either(np.zeros_like, tf.zeros_like)
pad = _either(np.pad, tf.pad)

# LiteRT has no operators for these three.
asinh = _either(np.arcsinh, lambda x: tf.sign(x) * tf.math.log(tf.abs(x) + tf.sqrt(x * x + 1)))
sinh = _either(np.sinh, lambda x: (tf.exp(x) - tf.exp(-x)) / 2)
is_finite = _either(np.isfinite, lambda x: tf.abs(x) < tf.constant(math.inf, x.dtype))

# Of each row, the largest `count` values, from the largest down.
largest = _either(
    lambda x, count: np.sort(x, axis=1)[:, ::-1][:, :count],
    lambda x, count: tf.math.top_k(x, count).values,
)
# `x` where `condition` holds, and a number elsewhere.
keep = _either(
    np.where, lambda condition, x, other: tf.where(condition, x, tf.constant(other, x.dtype))
)


def clip(x: Tensor, low: float, high: float) -> Tensor:
    return maximum(minimum(x, high), low)
