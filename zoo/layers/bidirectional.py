"""Keras's `Bidirectional`, passing its mask on."""

from typing import Any

import keras

from zoo._types import Nested, Tensor


@keras.saving.register_keras_serializable("zoo")
class Bidirectional(keras.layers.Bidirectional):
    """`keras.layers.Bidirectional`: the same arguments and weights, right with padding."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.supports_masking = True

    def call(
        self,
        sequences: Tensor,
        initial_state: Nested = None,
        mask: Tensor | None = None,
        training: bool | None = None,
        sequences_mask: Tensor
        | None = None,  # where Keras puts the mask when a state is passed too
    ) -> Nested:
        mask = sequences_mask if mask is None else mask
        return super().call(sequences, initial_state=initial_state, mask=mask, training=training)

    def compute_mask(self, _: Tensor, mask: Nested) -> Nested:
        mask = keras.tree.flatten(mask)[0] if self.return_sequences else None
        masks = [mask] * (1 if self.merge_mode else 2)
        if self.return_state:
            masks += [None] * 2 * len(self.forward_layer.state_size)
        return masks if len(masks) > 1 else mask
