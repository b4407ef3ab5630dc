"""The mask that Keras attaches to a tensor."""

import inspect

import keras

from zoo._types import Tensor

from .capability import Capability, expect


def mask_of(tensor: Tensor) -> Tensor | None:
    """The mask that the layer which made `tensor` gave it."""
    MASKS.require()  # to guess that there is none would give wrong results
    from keras.src.backend.common.masking import get_keras_mask

    return get_keras_mask(tensor)


def set_mask(tensor: Tensor, mask: Tensor | None) -> None:
    """Attach a mask inside `call`. Keras otherwise asks `compute_mask` for it afterwards."""
    if MASKS.works():
        from keras.src.backend.common.masking import set_keras_mask

        set_keras_mask(tensor, mask)


def takes_mask(layer: keras.Layer) -> bool:
    return "mask" in inspect.signature(layer.call).parameters


def _check() -> None:
    masked = keras.layers.Masking()(keras.ops.ones((1, 1, 1)))
    expect(mask_of(masked) is not None, "a mask on the output of Masking")
    set_mask(masked, None)
    expect(mask_of(masked) is None, "no mask once it is cleared")


MASKS = Capability(
    "the masks that Keras attaches to tensors",
    _check,
    "Layers still pass masks on, but decoding and training on several devices need to read them; "
    "for those, upgrade zoo or install an earlier Keras.",
)
