"""Long short-term memory (Hochreiter and Schmidhuber, 1997)."""

import keras
import numpy as np

from zoo._types import Array

from .gates import set_gate_biases
from .standard import Standard

_INPUT, _FORGET, _CANDIDATE, _OUTPUT = range(4)  # Keras's order of the gates


@keras.saving.register_keras_serializable("zoo")
class LSTM(Standard, keras.layers.LSTM):
    """`keras.layers.LSTM`: the same arguments, weights and numbers, faster on a CPU."""

    onnx_gates = (_INPUT, _OUTPUT, _FORGET, _CANDIDATE)

    def set_memory(self, spans: Array) -> None:
        """Make each unit remember for about so many steps."""
        set_gate_biases(self.cell.bias, {_INPUT: -np.log(spans), _FORGET: np.log(spans)})
