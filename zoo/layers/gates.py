"""The biases of gates that lie side by side in one weight."""

import keras
import numpy as np

from zoo._types import Array


def set_gate_biases(bias: keras.Variable, gates: dict[int, Array]) -> None:
    """Overwrite some gates, given by their place in the weight."""
    values = np.array(keras.ops.convert_to_numpy(bias))
    for index, gate in gates.items():
        values.reshape(-1, len(gate))[index] = gate
    bias.assign(values)
