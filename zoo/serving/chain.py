"""A model as a chain of causal layers that take their state as an argument."""

from collections.abc import Iterator
from typing import Any

import keras
from keras import layers as stock
from keras import ops

from zoo import layers
from zoo.layers.masks import zero_padding
from zoo.models.conversion import copy_layer

State = dict[str, Any]
_IDENTITIES = (
    *(stock.InputLayer, stock.Identity, stock.Dropout),
    *(stock.GaussianNoise, stock.GaussianDropout),
)
_STEPWISE = (
    *(stock.Dense, stock.Embedding, stock.Masking, stock.TimeDistributed, stock.Rescaling),
    *(stock.Activation, stock.ReLU, stock.LeakyReLU, stock.ELU, stock.Softmax),
    *(stock.Normalization, stock.LayerNormalization, stock.BatchNormalization),
)


def _flatten(model: keras.Model) -> Iterator[keras.Layer]:
    graph = model._functional if isinstance(model, keras.Sequential) else model
    if not isinstance(graph, keras.Function):
        raise ValueError(
            f"Cannot stream {model.name!r}: expected a Functional model, or a Sequential one that "
            "starts with keras.Input."
        )
    for _, nodes in sorted(graph._nodes_by_depth.items(), reverse=True):
        layer = nodes[0].operation
        if len(nodes) > 1 or len(nodes[0].input_tensors) > 1 or len(graph.outputs) > 1:
            raise ValueError(f"Cannot stream {layer.name!r}: the model is not a single chain.")
        if isinstance(layer, keras.Model):
            yield from _flatten(layer)
        elif not isinstance(layer, _IDENTITIES):
            yield layer


def _objection(layer: keras.Layer, rank: int, windowed: bool) -> str | None:
    if isinstance(layer, stock.Bidirectional) or getattr(layer, "go_backwards", False):
        return "it looks ahead"
    if isinstance(layer, stock.Conv1D):
        if layer.padding != "causal" and layer.kernel_size != (1,):
            return "it looks ahead; use padding='causal'"
        return None if layer.strides == (1,) else "it skips steps; use strides=1"
    if isinstance(layer, stock.Flatten) and windowed:
        return None
    if isinstance(layer, _STEPWISE):
        axes = keras.tree.flatten(getattr(layer, "axis", -1))
        over_time = any(axis is not None and axis % rank == 1 for axis in axes)
        return "it looks ahead, along the time axis" if over_time else None
    known = (stock.RNN, layers.AttentionPooling, layers.LastValue)
    return None if isinstance(layer, known) else "zoo cannot tell whether it looks ahead"


class Chain:
    """Copies of a model's layers, with its weights as they are now, giving an output a step."""

    def __init__(self, model: keras.Model, windowed: bool) -> None:
        self.layers: list[keras.Layer] = []
        self.sizes: dict[str, tuple[int, ...]] = {}  # of each part of the state, less the batch
        self.parts: list[list[str]] = []
        self.in_time: list[bool] = []  # whether the original layer saw a time axis
        originals = list(_flatten(model))
        shape, in_time, masked = (None, *model.inputs[0].shape[1:]), True, False
        for original in originals:
            remembers = isinstance(original, stock.RNN | layers.AttentionPooling)
            reason = "it runs over a sequence other than the input" if remembers else None
            if in_time:
                reason = _objection(original, max(len(shape), 3), windowed)
            if reason:
                kind = type(original).__name__
                raise ValueError(f"Cannot stream the layer {original.name!r} ({kind}): {reason}.")
            changes = {"return_sequences": True, "stateful": False} if remembers else {}
            if isinstance(original, stock.RNN):
                changes["return_state"] = True
            layer = copy_layer(original, shape, **changes)
            masked |= isinstance(layer, stock.Masking) or getattr(layer, "mask_zero", False)
            if masked and isinstance(layer, stock.Conv1D):
                raise ValueError(f"Cannot stream the layer {layer.name!r}: Conv1D ignores padding.")
            self._add(layer, shape, in_time, masked)
            shape = original.compute_output_shape(shape)
            in_time = in_time and len(shape) > 2

    def _add(self, layer: keras.Layer, shape: tuple, in_time: bool, masked: bool) -> None:
        sizes = [(size,) for size in getattr(layer, "state_size", ())]
        if isinstance(layer, stock.RNN) and masked:  # the output that padding repeats
            sizes.append(layer.compute_output_shape(shape)[0][2:])
        if isinstance(layer, stock.Conv1D) and layer.kernel_size != (1,):
            sizes = [((layer.kernel_size[0] - 1) * layer.dilation_rate[0], shape[-1])]
        names = [f"state_{len(self.sizes) + index}" for index in range(len(sizes))]
        self.sizes.update(zip(names, sizes, strict=True))
        self.layers.append(layer)
        self.parts.append(names)
        self.in_time.append(in_time)

    def __call__(self, x: Any, state: State, mask: Any = None) -> tuple[Any, State]:
        """Outputs for each step of `x`, and the next state. `mask` hides steps before the first."""
        state = dict(state)
        for layer, names, in_time in zip(self.layers, self.parts, self.in_time, strict=True):
            parts = [state[name] for name in names]
            if not in_time:
                rows = layer(ops.reshape(x, (-1, *x.shape[2:])), training=False)
                x = ops.reshape(rows, (-1, ops.shape(x)[1], *rows.shape[1:]))
            elif isinstance(layer, stock.RNN):
                x, parts = _recur(layer, x, parts, mask)
            elif isinstance(layer, layers.AttentionPooling):
                x, *parts = layer.attend(x, mask, *parts)
            elif isinstance(layer, stock.Conv1D) and parts:
                span, line = parts[0].shape[1], ops.concatenate([*parts, zero_padding(x, mask)], 1)
                x, parts = layer(line)[:, span:], [line[:, -span:]]
            elif isinstance(layer, layers.LastValue):
                x = ops.tile(x[..., layer.column, None], (1, 1, layer.repeats))
            elif isinstance(layer, stock.Flatten):
                x = ops.expand_dims(layer(zero_padding(x, mask)), 1)
            else:
                if isinstance(layer, stock.Masking) or getattr(layer, "mask_zero", False):
                    own = layer.compute_mask(x)
                    mask = own if mask is None else ops.logical_and(mask, own)
                x = layer(x, training=False) * 1  # a new tensor, without the mask Keras attaches
            state.update(zip(names, parts, strict=True))
        return x, state


def _recur(layer: Any, x: Any, parts: list[Any], mask: Any) -> tuple[Any, list[Any]]:
    count = len(layer.state_size)
    y, *states = layer.call(x, initial_state=parts[:count], mask=mask)
    if len(parts) == count:
        return y, states
    if not layer.zero_output_for_mask:
        started = ops.cumsum(ops.cast(mask, "int32"), axis=1)[..., None] > 0
        y = ops.where(started, y, parts[-1][:, None])
    return y, [*states, y[:, -1]]
