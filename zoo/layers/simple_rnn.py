"""Elman's network (1990)."""

import keras

from .standard import Standard


@keras.saving.register_keras_serializable("zoo")
class SimpleRNN(Standard, keras.layers.SimpleRNN):
    """`keras.layers.SimpleRNN`: the same arguments, weights and numbers, faster on a CPU."""

    onnx_gates = (0,)
