"""The builders. Each returns a built, uncompiled model; `stack` describes the shared options."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Unpack

import keras

from zoo import layers
from zoo._arguments import check_count
from zoo._types import Config, Shape

from .network import Network
from .registry import list_models, register
from .stack import Activation, Options, check_shape, stack


def _qrnn_layer(units: int, *, name: str, window: int = 2, **kwargs: Any) -> keras.Layer:
    """Only the first layer looks back: above it, the pooled state holds the past."""
    return layers.QRNN(units, window=window if name == "rnn_0" else 1, name=name, **kwargs)


def _min_gru_block(units: int, *, name: str, window: int, **kwargs: Any) -> keras.Layer:
    """A gate that only decays cannot pick out one recent step, so the first block convolves."""
    return layers.MinGRUBlock(units, window=window if name == "rnn_0" else 1, name=name, **kwargs)


CELLS: dict[str, Callable[..., keras.Layer]] = {
    "lstm": layers.LSTM,
    "gru": layers.GRU,
    "simple_rnn": layers.SimpleRNN,
    "qrnn": _qrnn_layer,
    "min_gru": layers.MinGRU,
    "slstm": layers.SLSTM,
    "lru": layers.LRU,
}


def cell_named(name: str | Callable[..., keras.Layer]) -> Callable[..., keras.Layer]:
    if callable(name):
        return name
    if name not in CELLS:
        raise ValueError(f"Expected cell to be one of {', '.join(CELLS)}; received {name!r}.")
    return CELLS[name]


def register_cell(name: str) -> Callable[[type], type]:
    """Enrol a recurrent layer class: as `cell=name`, as a builder of that name, and for loading."""

    def enrol(layer: type) -> type:
        def builder(input_shape: Shape, outputs: int | None = 1, **options: Any) -> keras.Model:
            own = {key: options.pop(key) for key in options.keys() - Options.__annotations__.keys()}
            return stack(name, functools.partial(layer, **own), input_shape, outputs, **options)

        again = getattr(CELLS.get(name), "__module__", None) == layer.__module__  # as in a notebook
        if name in (*CELLS, *list_models()) and not again:
            raise ValueError(f"There is already a cell or a model called {name!r}. Choose another.")
        builder.__name__ = name
        builder.__doc__ = layer.__doc__
        CELLS[name] = layer
        register()(builder)
        return keras.saving.register_keras_serializable("zoo.cells", name)(layer)

    return enrol


def both_ways(cell: str) -> Callable[..., keras.Layer]:
    def make(units: int, *, name: str, **kwargs: Any) -> keras.Layer:
        return layers.Bidirectional(cell_named(cell)(units, name=name, **kwargs), name=name)

    return make


@register()
def simple_rnn(
    input_shape: Shape, outputs: int | None = 1, **options: Unpack[Options]
) -> keras.Model:
    """Elman's network: one tanh layer that feeds back its state."""
    return stack("simple_rnn", layers.SimpleRNN, input_shape, outputs, **options)


@register()
def stacked_lstm(
    input_shape: Shape, outputs: int | None = 1, **options: Unpack[Options]
) -> keras.Model:
    """Long short-term memory; by default 4 layers of 50 units with dropout 0.2."""
    defaults = Options(units=50, dropout=0.2)
    if not isinstance(options.get("units"), list | tuple):
        defaults["num_layers"] = 4
    return stack("stacked_lstm", layers.LSTM, input_shape, outputs, **(defaults | options))


@register()
def gru(input_shape: Shape, outputs: int | None = 1, **options: Unpack[Options]) -> keras.Model:
    """Gated recurrent units: most of an LSTM's memory for three quarters of its weights."""
    return stack("gru", layers.GRU, input_shape, outputs, **options)


@register()
def jordan(input_shape: Shape, outputs: int | None = 1, **options: Unpack[Options]) -> keras.Model:
    """Jordan's network: each layer feeds back its projected output, not its hidden state."""
    return stack("jordan", layers.Jordan, input_shape, outputs, **options)


@register()
def qrnn(
    input_shape: Shape, outputs: int | None = 1, *, window: int = 2, **options: Unpack[Options]
) -> keras.Model:
    """Quasi-recurrent network: a convolution makes the gates, so long sequences are cheap."""
    layer = functools.partial(_qrnn_layer, window=window)
    return stack("qrnn", layer, input_shape, outputs, **options)


def _stack_of_blocks(
    name: str,
    block: Callable[..., keras.Layer],
    shape: Shape,
    outputs: int | None,
    options: Options,
) -> keras.Model:
    """A block holds its own norms and skips, so it takes those two options, which start on."""
    switches = {
        "layer_norm": options.pop("layer_norm", True),
        "residual": options.pop("residual", True),
    }
    return stack(name, functools.partial(block, **switches), shape, outputs, **options)


@register()
def min_gru(
    input_shape: Shape, outputs: int | None = 1, *, window: int = 4, **options: Unpack[Options]
) -> keras.Model:
    """Residual blocks of minimal GRUs, whose gates see only the input: cheap on long sequences."""
    block = functools.partial(_min_gru_block, window=window)
    return _stack_of_blocks("min_gru", block, input_shape, outputs, options)


@register()
def slstm(
    input_shape: Shape,
    outputs: int | None = 1,
    *,
    heads: int | None = None,
    **options: Unpack[Options],
) -> keras.Model:
    """Residual blocks of xLSTM's sLSTM, whose exponential gate can overrule what it has stored."""
    block = functools.partial(layers.SLSTMBlock, heads=heads)
    return _stack_of_blocks("slstm", block, input_shape, outputs, options)


@register()
def lru(
    input_shape: Shape,
    outputs: int | None = 1,
    *,
    state_units: int | None = None,
    radii: tuple[float, float] | None = None,
    max_phase: float | None = None,
    **options: Unpack[Options],
) -> keras.Model:
    """Residual blocks of linear recurrent units: damped oscillators, for the longest memories."""
    own = {"state_units": state_units, "radii": radii, "max_phase": max_phase}
    given: Config = {name: value for name, value in own.items() if value is not None}
    block = functools.partial(layers.LRUBlock, **given)
    return _stack_of_blocks("lru", block, input_shape, outputs, options)


@register(causal=False)
def bidirectional(
    input_shape: Shape, outputs: int | None = 1, *, cell: str = "lstm", **options: Unpack[Options]
) -> keras.Model:
    """Reads each sequence both ways and joins the two states."""
    if options.get("stateful_batch") is not None:
        raise ValueError(
            "bidirectional: the backward direction cannot carry state into the next batch. "
            "Leave stateful_batch out, or use a causal builder such as gru."
        )
    return stack("bidirectional", both_ways(cell), input_shape, outputs, **options)


@register()
def attention_rnn(
    input_shape: Shape, outputs: int | None = 1, *, cell: str = "lstm", **options: Unpack[Options]
) -> keras.Model:
    """Pools its states with learned attention; with return_sequences, over the past only."""
    pool = layers.AttentionPooling
    return stack("attention_rnn", cell_named(cell), input_shape, outputs, pool=pool, **options)


@register(recurrent=False, trainable=False)
def naive(input_shape: Shape, outputs: int = 1, *, column: int = 0) -> keras.Model:
    """Baseline: repeats the last value of one feature."""
    inputs = keras.Input(check_shape("naive", input_shape), name="inputs")
    features = inputs.shape[-1]
    if not -features <= column < features:
        raise ValueError(f"naive: expected a column from 0 to {features - 1}, received {column!r}.")
    last = layers.LastValue(check_count("naive", "outputs", outputs), column, name="head")
    return Network(inputs, last(inputs), name="naive")


@register(recurrent=False, any_length=False)
def dense(
    input_shape: Shape,
    outputs: int | None = 1,
    *,
    units: int | Sequence[int] = (),
    activation: Activation = None,
) -> keras.Model:
    """Baseline: Flatten, a ReLU layer for each of `units` (none: a linear model), and a head."""
    shape = check_shape("dense", input_shape)
    if shape[0] is None:
        raise ValueError("dense: expected a fixed number of steps, received None. Give the window.")
    inputs = keras.Input(shape, name="inputs")
    x = keras.layers.Flatten(name="flatten")(inputs)
    for index, width in enumerate(units if isinstance(units, Sequence) else [units]):
        width = check_count("dense", "units", width)
        x = keras.layers.Dense(width, "relu", name=f"dense_{index}")(x)
    if outputs is not None:
        x = keras.layers.Dense(check_count("dense", "outputs", outputs), activation, name="head")(x)
    return Network(inputs, x, name="dense")
