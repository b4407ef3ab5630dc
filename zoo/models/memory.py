"""Start a network's gates so that it can learn across long distances."""

import keras
import numpy as np

from zoo import layers
from zoo._compat.structure import all_layers

_TWINS = {keras.layers.LSTM: layers.LSTM, keras.layers.GRU: layers.GRU}


def long_memory(model: keras.Model, steps: int, seed: int = 0) -> keras.Model:
    """Spread the units' memories from 1 to `steps` steps, before training. Returns the model.

    This is the chrono initialization of Tallec and Ollivier (2018). By default a gated unit
    forgets in a few steps, so no gradient reaches anything further back.
    """
    if steps < 2:
        raise ValueError(f"Expected steps of at least 2, received {steps!r}.")
    rng = np.random.default_rng(seed)
    found = False
    for layer in all_layers(model):
        kind = next(
            (ours for stock, ours in _TWINS.items() if isinstance(layer, stock)), type(layer)
        )
        recurrent = isinstance(layer, keras.layers.RNN) and getattr(layer, "use_bias", True)
        if recurrent and hasattr(kind, "set_memory"):
            kind.set_memory(layer, rng.uniform(1, steps, layer.units))
            found = True
    if not found:
        raise ValueError(
            "long_memory needs a layer with gate biases or decay rates: LSTM, GRU, QRNN, MinGRU, "
            "SLSTM, LRU, or your own with a set_memory method. This model has none."
        )
    return model
