"""Padding: marking it, and moving real steps to the front for loops that need them there."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import keras
from keras import ops

Loop = Callable[[Any, list[Any], Any], tuple[Any, Any, Sequence[Any]]]


@keras.saving.register_keras_serializable("zoo")
class Masking(keras.layers.Masking):
    """Masks the steps whose features all equal `mask_value`, which may be NaN."""

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        if math.isnan(self.mask_value):
            return ops.any(ops.logical_not(ops.isnan(inputs)), axis=-1)
        return super().compute_mask(inputs, mask)

    def call(self, inputs: Any) -> Any:
        mask = self.compute_mask(inputs)
        outputs = zero_padding(inputs, mask)
        keras.src.backend.common.masking.set_keras_mask(outputs, mask)
        return outputs


@keras.saving.register_keras_serializable("zoo")
class TimeDistributed(keras.layers.TimeDistributed):
    """Keras's `TimeDistributed`, passing its mask on, and running all the steps as one batch.

    Keras's own loop over the steps fails in a graph whose length is free.
    """

    def __init__(self, layer: keras.Layer, **kwargs: Any) -> None:
        super().__init__(layer, **kwargs)
        self.supports_masking = True

    def call(self, inputs: Any, training: bool | None = None, mask: Any = None) -> Any:
        def merged(values: Any) -> Any:
            return ops.reshape(values, (-1, *ops.shape(values)[2:]))

        inner = mask is not None and len(mask.shape) > 2 and self.layer._call_has_mask_arg
        outputs = self.layer(merged(inputs), **({"mask": merged(mask)} if inner else {}))
        return ops.reshape(outputs, (*ops.shape(inputs)[:2], *ops.shape(outputs)[1:]))


def zero_padding(values: Any, mask: Any) -> Any:
    """Zero `values` where `mask`, which lacks their last axis, is false. NaN is cleared too."""
    return values if mask is None else ops.where(ops.expand_dims(mask, -1), values, 0)


def take_steps(sequences: Any, steps: Any) -> Any:
    """`sequences[b, steps[b, t]]` for each b and t."""
    shape = ops.shape(sequences)
    flat = ops.reshape(sequences, (-1, shape[2]))
    return ops.take(flat, steps + ops.arange(shape[0], dtype="int32")[:, None] * shape[1], axis=0)


def to_front(sequences: Any, mask: Any) -> Any:
    """Move each row's real steps to the front, in order."""
    steps = ops.shape(mask)[1]
    keys = ops.arange(steps, dtype="int32") + steps * ops.cast(ops.logical_not(mask), "int32")
    return take_steps(sequences, ops.cast(ops.argsort(keys, axis=1), "int32"))


def run_right_padded(
    layer: Any, loop: Loop, sequences: Any, states: list[Any], mask: Any
) -> tuple[Any, Any, list[Any]]:
    """Give Keras's results for any mask from a loop, like cuDNN's, that needs right padding.

    `loop(sequences, states, mask)` is as `RNN.inner_loop`, and never gets an empty row.
    """
    real = ops.cast(mask, "int32")
    lengths, seen = ops.sum(real, axis=1, keepdims=True), ops.cumsum(real, axis=1)
    front = ops.arange(ops.shape(mask)[1], dtype="int32") < ops.maximum(lengths, 1)
    _, outputs, final = loop(to_front(sequences, mask), states, front)
    final = [ops.where(lengths > 0, new, old) for new, old in zip(final, states, strict=True)]
    if layer.go_backwards:  # outputs come last step first
        real = ops.flip(real, 1)
        seen = ops.cumsum(real, axis=1)
        source = ops.shape(mask)[1] - ops.maximum(lengths, 1) + ops.maximum(seen - 1, 0)
    else:
        source = ops.maximum(seen - 1, 0)
    shown = (real if layer.zero_output_for_mask else seen) > 0
    last = zero_padding(final[0], shown[:, -1])
    if not layer.return_sequences:
        return last, ops.expand_dims(last, 1), final
    return last, zero_padding(take_steps(outputs, source), shown), final
