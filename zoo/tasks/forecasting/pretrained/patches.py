"""The network: GRU blocks over patches of steps. It reads the future as steps with no value."""

import weakref
from collections.abc import Callable
from importlib import resources
from typing import IO

import keras
import numpy as np
import tensorflow as tf

from zoo import layers
from zoo._types import Array, Arrays, Config, PathLike, Tensor, Tensors

from .either import asinh, sinh

QUANTILES = (0.01, 0.025, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.975, 0.99)
PATCH = 8  # steps
CHANNELS = 27  # of a step, as `encoding` makes them
ANCHORS = 10
_EACH_SIDE = len(QUANTILES) // 2
_MOST_SHIFT = 8.0  # of the median from its anchors, under asinh
_GAP_OFFSET = 2.0  # so that a head of zeros gives gaps of softplus(-2), about an eighth
_CALLS_BEFORE_TRACING = 12  # by then, eager calls have wasted about what a trace costs
_INPUTS = {
    "steps": tf.TensorSpec((None, None, CHANNELS)),
    "begun": tf.TensorSpec((None, None)),
    "anchors": tf.TensorSpec((None, None, ANCHORS)),
}
# Kept outside the networks, where neither Keras nor pickle tries to save them.
_eager_calls: weakref.WeakKeyDictionary[keras.Model, int] = weakref.WeakKeyDictionary()
_traced: weakref.WeakKeyDictionary[keras.Model, Callable] = weakref.WeakKeyDictionary()


def _dense(inputs: int, outputs: int, name: str, activation: str | None = None) -> keras.Layer:
    layer = keras.layers.Dense(outputs, activation, kernel_initializer="zeros", name=name)
    layer.build((None, inputs))
    return layer


def _norm(width: int, name: str) -> keras.Layer:
    layer = keras.layers.LayerNormalization(epsilon=1e-5, name=name)
    layer.build((None, width))
    return layer


class Block(keras.Layer):
    """A GRU and a feed-forward layer, each added to what it reads."""

    def __init__(self, width: int, name: str) -> None:
        super().__init__(name=name)
        zeros = {"kernel_initializer": "zeros", "recurrent_initializer": "zeros"}
        self.gru_norm = _norm(width, "gru_norm")
        self.gru = layers.GRU(width, return_sequences=True, name="gru", **zeros)
        self.gru.build((None, None, width))
        self.mix = _dense(width, width, "mix")
        self.norm = _norm(width, "norm")
        self.widen = _dense(width, 2 * width, "widen", "silu")
        self.narrow = _dense(2 * width, width, "narrow")
        self.built = True

    def call(self, x: Tensor, begun: Tensor, wanted: Tensor = None) -> Tensor:
        """The outputs for all the patches, or for the last `wanted` of each row.

        They come and go as (rows * patches, width), on which a Dense layer is one operation.
        """
        width = self.gru.units
        by_row = (*keras.ops.shape(begun), width)
        states = self.gru(tf.reshape(self.gru_norm(x), by_row), mask=begun)
        if wanted is not None:
            x = tf.reshape(tf.reshape(x, by_row)[:, -wanted:], (-1, width))
            states = states[:, -wanted:]
        x += self.mix(tf.reshape(states, (-1, width)))
        return x + self.narrow(self.widen(self.norm(x)))


@keras.saving.register_keras_serializable("zoo")
class PatchNetwork(keras.Model):
    """From `encode`'s inputs to the QUANTILES of asinh((future - centre) / scale).

    Its weights start at zero, as random ones are slow to make and nearly always replaced.
    """

    def __init__(self, width: int = 256, depth: int = 4, **options: object) -> None:
        super().__init__(**options)
        self.width = width
        self.depth = depth
        self.embed = _dense(PATCH * CHANNELS, width, "embed")
        self.widen = _dense(PATCH * CHANNELS, 2 * width, "widen", "silu")
        self.narrow = _dense(2 * width, width, "narrow")
        self.blocks = [Block(width, f"block_{index}") for index in range(depth)]
        self.norm = _norm(width, "norm")
        self.head = _dense(width, PATCH * (ANCHORS + len(QUANTILES)), "head")
        self.built = True

    def call(self, inputs: Tensors) -> Tensor:
        anchors, begun = inputs["anchors"], inputs["begun"] > 0
        rows, horizon = keras.ops.shape(anchors)[:2]
        x = tf.reshape(inputs["steps"], (-1, PATCH * CHANNELS))
        x = self.embed(x) + self.narrow(self.widen(x))
        for block in self.blocks[:-1]:
            x = block(x, begun)
        x = self.blocks[-1](x, begun, wanted=horizon // PATCH)
        outputs = tf.reshape(self.head(self.norm(x)), (rows, horizon, ANCHORS + len(QUANTILES)))

        gates, shift, below, above = tf.split(outputs, [ANCHORS, 1, _EACH_SIDE, _EACH_SIDE], 2)
        anchored = tf.reduce_sum(gates * anchors, axis=2, keepdims=True) / 2
        median = asinh(anchored + sinh(tf.clip_by_value(shift, -_MOST_SHIFT, _MOST_SHIFT)))
        below = tf.cumsum(tf.nn.softplus(below - _GAP_OFFSET), axis=2)
        above = tf.cumsum(tf.nn.softplus(above - _GAP_OFFSET), axis=2)
        return tf.concat([median - below[:, :, ::-1], median, median + above], axis=2)

    def on_arrays(self, inputs: Arrays) -> Array:
        """The outputs as an array. The first calls are eager, so a small job traces nothing."""
        _eager_calls[self] = _eager_calls.get(self, 0) + 1
        tensors = {name: tf.constant(array) for name, array in inputs.items()}
        if _eager_calls[self] <= _CALLS_BEFORE_TRACING:
            return self.call(tensors).numpy()
        if self not in _traced:
            network = weakref.proxy(self)  # or the graph would keep its own key alive
            function = layers.step_function(lambda tensors: network.call(tensors))
            _traced[self] = function.get_concrete_function(_INPUTS)
        return _traced[self](tensors).numpy()

    def get_config(self) -> Config:
        return {"name": self.name, "width": self.width, "depth": self.depth}

    def write_weights(self, path: PathLike) -> None:
        """As they are shipped: an .npz file in float16, in the order of `weights`."""
        np.savez(path, *[weight.astype("float16") for weight in self.get_weights()])


def read_network(file: PathLike | IO[bytes]) -> PatchNetwork:
    """The network whose weights `write_weights` wrote."""
    with np.load(file) as archive:
        weights = [weight.astype("float32") for weight in archive.values()]
    width = weights[0].shape[1]
    depth = sum(weight.shape == (2, 3 * width) for weight in weights)  # a GRU's pair of biases
    network = PatchNetwork(width, depth, name="pretrained")
    network.set_weights(weights)
    return network


def load_network() -> PatchNetwork:
    """A new network with the shipped weights."""
    with (resources.files("zoo") / "presets" / "forecaster" / "weights.npz").open("rb") as file:
        return read_network(file)
