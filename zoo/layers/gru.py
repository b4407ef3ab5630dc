"""The gated recurrent unit (Cho et al., 2014)."""

import keras
import numpy as np

from zoo._types import Array

from .gates import set_gate_biases
from .standard import Standard

_UPDATE, _RESET, _CANDIDATE = range(3)  # Keras's order of the gates


@keras.saving.register_keras_serializable("zoo")
class GRU(Standard, keras.layers.GRU):
    """`keras.layers.GRU`: the same arguments, weights and numbers, faster on a CPU."""

    onnx_gates = (_UPDATE, _RESET, _CANDIDATE)

    def set_memory(self, spans: Array) -> None:
        """Make each unit remember for about so many steps."""
        set_gate_biases(self.cell.bias, {_UPDATE: np.log(spans)})
