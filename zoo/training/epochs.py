"""The loop over epochs: `keras.Model.fit`'s arguments and callbacks, around any kind of steps."""

import random
import time
import warnings
from collections.abc import Callable
from typing import Any

import keras
from keras.src.trainers.data_adapters import array_slicing
from keras.src.utils.python_utils import pythonify_logs

from .batches import Batches, batches
from .steps import Logs, Steps, steps_for

_SECONDS_UNSEEN = 0.1  # how long steps may run before the progress bar and Ctrl-C get a turn


def _watches_batches(callback: keras.callbacks.Callback, phase: str) -> bool:
    hooks = [f"on_{part}batch_{edge}" for part in ("", f"{phase}_") for edge in ("begin", "end")]
    return not isinstance(callback, keras.callbacks.ProgbarLogger) and any(
        getattr(getattr(callback, hook), "__func__", None)
        is not getattr(keras.callbacks.Callback, hook)
        for hook in hooks
    )


class Epochs:
    """One call of `fit`. The arguments are Keras's."""

    def __init__(
        self,
        model: keras.Model,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: Any = "auto",
        callbacks: Any = None,
        validation_split: float = 0.0,
        validation_data: Any = None,
        shuffle: Any = True,
        class_weight: Any = None,
        sample_weight: Any = None,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        validation_steps: int | None = None,
        validation_batch_size: int | None = None,
        validation_freq: Any = 1,
    ) -> None:
        model._assert_compile_called("fit")
        if validation_split and validation_data is None:
            (x, y, sample_weight), validation_data = array_slicing.train_validation_split(
                (x, y, sample_weight), validation_split
            )
        self.train = batches(
            x, y, sample_weight, batch_size, shuffle, steps_per_epoch, class_weight
        )
        self.validation = None
        if validation_data is not None:
            held_out = keras.utils.unpack_x_y_sample_weight(validation_data)
            size = validation_batch_size or batch_size
            self.validation = batches(*held_out, batch_size=size, steps=validation_steps)  # type: ignore[misc]
        if isinstance(callbacks, keras.callbacks.CallbackList):
            callbacks = callbacks.callbacks
        self.callbacks = keras.tree.flatten(callbacks or [])
        self.model, self.epochs, self.verbose = model, epochs, verbose
        self.initial_epoch, self.validation_freq = initial_epoch, validation_freq
        self.seed = random.getrandbits(31)  # keras.utils.set_random_seed fixes this

    def run(
        self, make_steps: Callable[[keras.Model, bool, Any], Steps] = steps_for
    ) -> keras.callbacks.History:
        model = self.model
        callbacks = keras.callbacks.CallbackList(
            self.callbacks,
            add_history=True,
            add_progbar=self.verbose != 0,
            verbose=self.verbose,
            epochs=self.epochs,
            steps=self.train.count,
            model=model,
        )
        make_steps(model, True, self.train.spec)  # builds the optimizer before callbacks look
        model.stop_training = False
        callbacks.on_train_begin()
        logs = None
        for epoch in range(model._initial_epoch or self.initial_epoch, self.epochs):
            if model.stop_training:
                break
            model.reset_metrics()
            callbacks.on_epoch_begin(epoch)
            steps = make_steps(model, True, self.train.spec)
            logs = self._pass(steps, self.train, epoch, callbacks, "train")
            if self.validation is not None and model._should_eval(epoch, self.validation_freq):
                steps = make_steps(model, False, self.validation.spec)
                model.stop_evaluating = False
                callbacks.on_test_begin()
                model.reset_metrics()
                scores = self._pass(steps, self.validation, epoch, callbacks, "test")
                callbacks.on_test_end(scores)
                logs.update({f"val_{name}": score for name, score in scores.items()})
            callbacks.on_epoch_end(epoch, logs)
        if isinstance(model.optimizer, keras.optimizers.Optimizer) and self.epochs > 0:
            model.optimizer.finalize_variable_values(model.trainable_weights)
        callbacks.on_train_end(logs)
        return model.history

    def _pass(self, steps: Steps, data: Batches, epoch: int, callbacks: Any, phase: str) -> Logs:
        """One epoch of steps, several at a time unless a callback wants to see each."""
        model, cursor, limit = self.model, data.epoch(self.seed, epoch), data.count or 2**62
        watched = any(_watches_batches(callback, phase) for callback in callbacks.callbacks)
        stop = "stop_training" if phase == "train" else "stop_evaluating"
        step, logs = 0, {}
        while step < limit and not getattr(model, stop):
            count = min(model.steps_per_execution if watched else steps.pace, limit - step)
            getattr(callbacks, f"on_{phase}_batch_begin")(step)
            started = time.perf_counter()
            done, latest = steps.run(cursor, count)
            if not done:
                break
            steps.pace = max(1, int(_SECONDS_UNSEEN * done / (time.perf_counter() - started)))
            step, logs = step + done, latest
            getattr(callbacks, f"on_{phase}_batch_end")(step - 1, logs)
        if step < (data.count or 1) and not getattr(model, stop):
            warnings.warn(
                f"The {phase} data ran out after {step} batches. Repeat the dataset, or ask for "
                "fewer steps.",
                stacklevel=2,
            )
        return pythonify_logs(model._get_metrics_result_or_logs(logs))
