"""The state that stateful layers keep between batches."""

import keras

from zoo._compat.structure import all_layers


def state_variables(model: keras.Layer) -> list[keras.Variable]:
    """The states of stateful layers. Keras leaves a recurrent layer's out of `model.variables`."""
    layers = (layer for layer in all_layers(model) if getattr(layer, "stateful", False))
    return [state for layer in layers for state in getattr(layer, "states", None) or ()]
