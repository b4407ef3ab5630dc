"""Start a network's gates so that it can learn across long distances."""

from typing import Any

import keras
import numpy as np

from zoo import layers


def long_memory(model: keras.Model, steps: int, seed: int = 0) -> keras.Model:
    """Spread the units' memories from 1 to `steps` steps, before training. Returns the model.

    This is the chrono initialization of Tallec and Ollivier (2018). By default a gated unit
    forgets in a few steps, so no gradient reaches anything further back.
    """
    if steps < 2:
        raise ValueError(f"Expected steps of at least 2, received {steps!r}.")
    rng = np.random.default_rng(seed)
    kinds: Any = (keras.layers.LSTM, keras.layers.GRU, layers.QRNN)
    gated = [
        one
        for one in model._flatten_layers()
        if isinstance(one, kinds) and one.cell.bias is not None
    ]
    if not gated:
        raise ValueError("long_memory sets the biases of LSTM, GRU and QRNN; this model has none.")
    for layer in gated:
        keep = np.log(rng.uniform(1, steps, layer.cell.units))
        bias = np.array(keras.ops.convert_to_numpy(layer.cell.bias))
        gates = bias.reshape(-1, len(keep))
        if isinstance(layer, keras.layers.LSTM):
            gates[0], gates[1] = -keep, keep
        else:
            gates[0 if isinstance(layer, keras.layers.GRU) else 1] = keep
        layer.cell.bias.assign(bias)
    return model
