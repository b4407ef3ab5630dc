"""Padding: marking it, and moving real steps to the front for loops that need them there."""

import math
from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from zoo._compat.masks import set_mask, takes_mask
from zoo._types import Tensor

SHUT_OUT = 1e4  # taken off a padded step's score, so that it wins no maximum and no softmax
Loop = Callable[[Tensor, list[Tensor], Tensor], tuple[Tensor, Tensor, list[Tensor]]]


@keras.saving.register_keras_serializable("zoo")
class Masking(keras.layers.Masking):
    """Masks the steps whose features all equal `mask_value`, which may be NaN."""

    def compute_mask(self, inputs: Tensor, mask: Tensor | None = None) -> Tensor:
        if math.isnan(self.mask_value):
            real = ops.logical_not(ops.isnan(inputs))
        else:
            real = ops.not_equal(inputs, self.mask_value)
        return ops.max(ops.cast(real, "float32"), axis=-1) > 0  # LiteRT Micro has no `any`

    def call(self, inputs: Tensor) -> Tensor:
        refuse_ragged(inputs)
        mask = self.compute_mask(inputs)
        outputs = zero_padding(inputs, mask)
        set_mask(outputs, mask)
        return outputs


@keras.saving.register_keras_serializable("zoo")
class TimeDistributed(keras.layers.TimeDistributed):
    """Keras's `TimeDistributed`, passing its mask on, and running all the steps as one batch.

    Keras's own loop over the steps fails in a graph whose length is free.
    """

    def __init__(self, layer: keras.Layer, **kwargs: Any) -> None:
        super().__init__(layer, **kwargs)
        self.supports_masking = True

    def call(
        self, inputs: Tensor, training: bool | None = None, mask: Tensor | None = None
    ) -> Tensor:
        def merged(values: Tensor) -> Tensor:
            return ops.reshape(values, (-1, *ops.shape(values)[2:]))

        inner = mask is not None and len(mask.shape) > 2 and takes_mask(self.layer)
        outputs = self.layer(merged(inputs), **({"mask": merged(mask)} if inner else {}))
        return ops.reshape(outputs, (*ops.shape(inputs)[:2], *ops.shape(outputs)[1:]))


def refuse_ragged(sequences: Tensor) -> None:
    if hasattr(sequences, "row_splits") or getattr(sequences, "ragged", False):
        raise ValueError(
            "Expected padded sequences, received a ragged tensor. Pad it with "
            "x.to_tensor(float('nan')) and build the model with mask_value=float('nan'); for "
            "token ids, use x.to_tensor() and vocab_size."
        )


def zero_padding(values: Tensor, mask: Tensor) -> Tensor:
    """Zero `values` where `mask`, which lacks their last axis, is false. NaN is cleared too."""
    return values if mask is None else ops.where(ops.expand_dims(mask, -1), values, 0)


def take_steps(sequences: Tensor, steps: Tensor) -> Tensor:
    """`sequences[b, steps[b, t]]` for each b and t."""
    shape = ops.shape(sequences)
    flat = ops.reshape(sequences, (-1, shape[2]))
    return ops.take(flat, steps + ops.arange(shape[0], dtype="int32")[:, None] * shape[1], axis=0)


def to_front(sequences: Tensor, mask: Tensor) -> Tensor:
    """Move each row's real steps to the front, in order."""
    steps = ops.shape(mask)[1]
    keys = ops.arange(steps, dtype="int32") + steps * ops.cast(ops.logical_not(mask), "int32")
    return take_steps(sequences, ops.cast(ops.argsort(keys, axis=1), "int32"))


def run_right_padded(
    layer: keras.layers.RNN, loop: Loop, sequences: Tensor, states: list[Tensor], mask: Tensor
) -> tuple[Tensor, Tensor, list[Tensor]]:
    """Give Keras's results for any mask from a loop, like cuDNN's, that needs right padding.

    `loop(sequences, states, mask)` is as `RNN.inner_loop`, and never gets an empty row.
    """
    real = ops.cast(mask, "int32")
    lengths = ops.sum(real, axis=1, keepdims=True)
    seen = ops.cumsum(real, axis=1)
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
