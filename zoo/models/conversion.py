"""Move an existing Keras model onto zoo's layers, and back."""

from typing import Any

import keras

from zoo.layers import GRU, LSTM, Bidirectional, Masking, SimpleRNN, TimeDistributed
from zoo.layers.states import state_variables

from .network import Network

_TO_KERAS = {
    ours: getattr(keras.layers, ours.__name__)
    for ours in (SimpleRNN, LSTM, GRU, Bidirectional, Masking, TimeDistributed)
}
_TO_ZOO = {theirs: ours for ours, theirs in _TO_KERAS.items()}


def convert(model: keras.Model, to: str = "zoo") -> keras.Model:
    """A copy of a Functional or Sequential model, with the same names and weights.

    `to="zoo"` swaps Keras's recurrent layers for zoo's, at any depth, which also passes masks on
    between them. `to="keras"` swaps them back; layers that Keras lacks stay as they are.
    """
    if to not in ("zoo", "keras"):
        raise ValueError(f"convert: expected to='zoo' or to='keras', received {to!r}.")
    if not isinstance(model, (keras.Sequential, keras.Function)):
        raise ValueError(
            f"convert: expected a Functional or Sequential model, received {type(model).__name__}. "
            "Open a file with zoo.load first. In a subclassed model, write zoo.layers.LSTM for "
            "keras.layers.LSTM, and so on."
        )
    classes = _TO_ZOO if to == "zoo" else _TO_KERAS
    copies: dict[int, keras.Layer] = {}

    def copy(layer: Any) -> Any:
        if id(layer) not in copies:  # a shared layer stays shared
            copies[id(layer)] = build_copy(layer)
        return copies[id(layer)]

    def build_copy(layer: Any) -> Any:
        if isinstance(layer, keras.Sequential):
            return keras.models.clone_model(layer, clone_function=copy)
        if isinstance(layer, keras.Model) and isinstance(layer, keras.Function):
            clone = keras.models.clone_model(layer, clone_function=copy)
            return (Network if to == "zoo" else keras.Model)(
                clone.input, clone.output, name=layer.name
            )
        kind: Any = classes.get(type(layer), type(layer))
        config = layer.get_config()
        inner = {
            key: keras.saving.serialize_keras_object(copy(getattr(layer, attribute)))
            for key, attribute in _wrapped(layer).items()
        }
        if isinstance(layer, (keras.layers.LSTM, keras.layers.GRU)):
            config["use_cudnn"] = layer.use_cudnn
        if isinstance(layer, keras.layers.Lambda):
            return layer  # no weights, and its config cannot be read back safely
        return kind.from_config({**config, **inner})

    converted = copy(model)
    if model.built:
        for new, old in zip(_weights(converted), _weights(model), strict=True):
            new.assign(old)
        _refresh(converted)
    return converted


def _wrapped(layer: keras.Layer) -> dict[str, str]:
    """Config keys that hold a layer, with the attribute that holds it."""
    if isinstance(layer, keras.layers.Bidirectional):
        return {"layer": "forward_layer", "backward_layer": "backward_layer"}
    return {"layer": "layer"} if isinstance(layer, keras.layers.TimeDistributed) else {}


def _weights(model: keras.Model) -> list[keras.Variable]:
    return [*model.weights, *state_variables(model)]


def copy_layer(layer: keras.Layer, input_shape: tuple, **changes: Any) -> keras.Layer:
    """A built copy of one layer, zoo's where there is one, with changes to its config."""
    kind: Any = _TO_ZOO.get(type(layer), type(layer))
    copy = kind.from_config(layer.get_config() | changes)
    copy.build(input_shape)
    for new, old in zip(copy.weights, layer.weights, strict=False):  # a kept state comes last
        new.assign(old)
    _refresh(copy)
    return copy


def _refresh(owner: keras.Layer) -> None:
    """`Normalization` works from a cached copy of its weights."""
    for layer in owner._flatten_layers():
        if isinstance(layer, keras.layers.Normalization):
            layer.finalize_state()
