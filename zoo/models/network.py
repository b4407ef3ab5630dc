"""The model class that builders return."""

import sys
from typing import Any

import keras


@keras.saving.register_keras_serializable("zoo")
class Network(keras.Model):
    """A Functional model whose `fit` and `predict` skip Keras's overhead on a CPU.

    Arguments, callbacks and results are Keras's; anywhere else, so is the code.
    """

    def fit(self, *args: Any, **kwargs: Any) -> keras.callbacks.History:
        if keras.backend.backend() == "tensorflow":
            from zoo.training.epochs import Epochs
            from zoo.training.steps import runs_lean

            if runs_lean(self):
                return Epochs(self, *args, **kwargs).run()
        return super().fit(*args, **kwargs)

    def predict(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: Any = "auto",
        steps: int | None = None,
        callbacks: Any = None,
    ) -> Any:
        result = None if steps or callbacks else self._predict_directly(x, batch_size, 32, verbose)
        return (
            super().predict(x, batch_size, verbose, steps, callbacks) if result is None else result
        )

    def predict_on_batch(self, x: Any) -> Any:
        result = self._predict_directly(x, None, sys.maxsize, 0)
        return super().predict_on_batch(x) if result is None else result

    def compute_mask(self, inputs: Any, mask: Any) -> None:
        """The layers inside get the mask and set the outputs', so Keras need not warn of it."""

    def reset_state(self) -> None:
        """Forget what stateful layers have seen."""
        for layer in self._flatten_layers(include_self=False):
            if getattr(layer, "stateful", False):
                layer.reset_state()

    def _predict_directly(self, x: Any, batch_size: int | None, default: int, verbose: Any) -> Any:
        if keras.backend.backend() != "tensorflow":
            return None
        from zoo.training import prediction

        arrays = prediction.as_inputs(self, x)
        if arrays is None:
            return None
        fixed = self.inputs[0].shape[0]
        if fixed and (len(arrays[0]) % fixed or batch_size not in (None, fixed)):
            return None
        size = fixed or batch_size or prediction.rows_at_once(self, arrays) or default
        return prediction.predict(self, arrays, size, verbose)
