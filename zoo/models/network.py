"""The model classes that builders and `zoo.convert` return."""

import sys
from collections.abc import Sequence

import keras

from zoo._compat.structure import all_layers
from zoo._types import Nested

_KERAS_BATCH_SIZE = 32


def _on_tensorflow() -> bool:
    """Training's modules import TensorFlow, which the other backends do without."""
    return keras.backend.backend() == "tensorflow"


class LeanLoops:
    """Makes a Keras model's `fit` and `predict` skip Keras's overhead on one device.

    Arguments, callbacks and results are Keras's; where they could not be, so is the code.
    """

    def fit(self: keras.Model, *args: Nested, **kwargs: Nested) -> keras.callbacks.History:
        if _on_tensorflow():
            from zoo.training.epochs import Epochs, can_reproduce
            from zoo.training.steps import is_distributed, runs_eagerly

            plain = not (runs_eagerly(self) or self.jit_compile or is_distributed(self))
            if plain and can_reproduce(self, args, kwargs):
                return Epochs(self, *args, **kwargs).run()
        return super().fit(*args, **kwargs)  # type: ignore[misc]

    def predict(
        self,
        x: Nested,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        steps: int | None = None,
        callbacks: Sequence[keras.callbacks.Callback] | None = None,
    ) -> Nested:
        if _on_tensorflow() and not steps and not callbacks:
            from zoo.training import prediction

            result = prediction.predict(self, x, batch_size, _KERAS_BATCH_SIZE, verbose)
            if result is not None:
                return result
        return super().predict(x, batch_size, verbose, steps, callbacks)  # type: ignore[misc]

    def predict_on_batch(self, x: Nested) -> Nested:
        if _on_tensorflow():
            from zoo.training import prediction

            result = prediction.predict(self, x, None, sys.maxsize, verbose=0)
            if result is not None:
                return result
        return super().predict_on_batch(x)  # type: ignore[misc]

    def reset_state(self) -> None:
        """Forget what stateful layers have seen."""
        for layer in all_layers(self)[1:]:
            if getattr(layer, "stateful", False):
                layer.reset_state()


@keras.saving.register_keras_serializable("zoo")
class Network(LeanLoops, keras.Model):
    """A Functional model with the lean `fit` and `predict`."""

    def compute_mask(self, inputs: Nested, mask: Nested) -> None:
        """The layers inside get the mask and set the outputs', so Keras need not warn of it."""


@keras.saving.register_keras_serializable("zoo")
class Sequential(LeanLoops, keras.Sequential):
    """A Sequential model with the lean `fit` and `predict`."""
