"""The running means that Keras's Adam keeps for each weight."""

import keras
import numpy as np
import tensorflow as tf

from .capability import Capability, expect


def moments_of(adam: keras.optimizers.Adam, weight: tf.Variable) -> tuple[tf.Variable, tf.Variable]:
    """The means of the gradient and of its square. Ask `MOMENTS` first."""
    index = adam._get_variable_index(weight)
    return adam._momentums[index].value, adam._velocities[index].value


def _check() -> None:
    weight = keras.Variable(np.zeros(1, "float32"))
    adam = keras.optimizers.Adam(1.0, beta_1=0.5, beta_2=0.75)
    adam.apply([tf.constant([4.0])], [weight])
    mean, square = moments_of(adam, weight.value)
    found = [mean[0], square[0], weight[0]]
    expect(np.allclose(found, [2, 4, -1], atol=1e-4), "the textbook's first step of Adam")


MOMENTS = Capability(
    "the insides of Keras's Adam", _check, "It takes Keras's own update, which is a little slower."
)
