"""The loop over epochs: `keras.Model.fit`'s arguments and callbacks, around any kind of steps."""

import inspect
import math
import random
import time
import warnings
from collections.abc import Sequence

import keras

from zoo._compat import adapters, executor
from zoo._types import Nested, Tensors

from .batches import Batches, batches
from .steps import MakeSteps, Steps, is_overridden, one_device_steps, steps_for, symbolic

_SECONDS_UNSEEN = 0.1  # how long steps may run before the progress bar and Ctrl-C get a turn
_CALLED_BY_KERAS = ("evaluate", "make_train_function", "make_test_function")


def can_reproduce(model: keras.Model, args: tuple, kwargs: dict[str, Nested]) -> bool:
    """Whether `Epochs` does all that Keras's own `fit` would do with this model and arguments."""
    try:
        arguments = inspect.signature(Epochs).bind(model, *args, **kwargs).arguments
    except TypeError:  # a newer Keras may know the argument
        return False
    return (
        not isinstance(arguments.get("callbacks"), keras.callbacks.CallbackList)
        and not is_overridden(model, *_CALLED_BY_KERAS)
        and adapters.ADAPTERS.works()
        and executor.EXECUTOR.works()
    )


class Epochs:
    """One call of `fit`. The arguments are Keras's."""

    def __init__(
        self,
        model: keras.Model,
        x: Nested = None,
        y: Nested = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: int | str = "auto",
        callbacks: Sequence[keras.callbacks.Callback] | None = None,
        validation_split: float = 0.0,
        validation_data: Nested = None,
        shuffle: bool | str = True,
        class_weight: dict[int, float] | None = None,
        sample_weight: Nested = None,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        validation_steps: int | None = None,
        validation_batch_size: int | None = None,
        validation_freq: int | Sequence[int] = 1,
    ) -> None:
        if not model.compiled:
            raise ValueError("You must call `compile()` before `fit()`.")
        most_epochs = keras.config.max_epochs()
        if most_epochs and most_epochs < epochs:
            warnings.warn(f"Limiting epochs to {most_epochs}", stacklevel=3)
            epochs = most_epochs
        if validation_split and validation_data is None:
            training_data, validation_data = adapters.split((x, y, sample_weight), validation_split)
            x, y, sample_weight = training_data
        self.train = batches(
            x,
            y,
            sample_weight,
            batch_size=batch_size,
            shuffle=shuffle,
            steps=steps_per_epoch,
            class_weight=class_weight,
            steps_per_execution=model.steps_per_execution,
        )
        self.train.restart()
        self.validation: Batches | None = None
        if validation_data is not None:
            self.validation = batches(
                *keras.utils.unpack_x_y_sample_weight(validation_data),
                batch_size=validation_batch_size or batch_size,
                steps=validation_steps,
                steps_per_execution=model.steps_per_execution,
            )
        if isinstance(callbacks, keras.callbacks.CallbackList):
            callbacks = callbacks.callbacks
        self.model = model
        self.callbacks = keras.tree.flatten(callbacks or [])
        self.verbose = verbose
        self.epochs = epochs
        self.initial_epoch = initial_epoch
        self.validation_freq = validation_freq
        self.seed = random.getrandbits(31)  # keras.utils.set_random_seed fixes this
        self.make_steps: MakeSteps = one_device_steps
        self._last_logs: Tensors = {}  # of a training step; they stand for an epoch that had none

    def build(self) -> None:
        """Make the variables of the model and its optimizer. This fixes which weights train."""
        model = self.model
        self._steps(True, self.train)  # most kinds of steps are traced here, which builds all
        if not model.built:
            x = keras.utils.unpack_x_y_sample_weight(self.train.spec)[0]
            model(symbolic(x))
        if not model.optimizer.built:
            model.optimizer.build(model.trainable_weights)

    def _steps(self, training: bool, data: Batches) -> Steps:
        return steps_for(self.model, training, data.spec, self.make_steps)

    def run(self) -> keras.callbacks.History:
        try:
            return self._run()
        finally:
            self.train.close()
            if self.validation is not None:
                self.validation.close()

    def _run(self) -> keras.callbacks.History:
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
        model.stop_training = False
        callbacks.on_train_begin()
        logs = None
        for epoch in range(adapters.restored_epoch(model) or self.initial_epoch, self.epochs):
            model.reset_metrics()
            callbacks.on_epoch_begin(epoch)
            self._last_logs = self._pass("train", self.train, epoch, callbacks) or self._last_logs
            logs = self._results(self._last_logs)
            if self.validation is not None and self._validates(epoch):
                logs |= self._validate(self.validation, epoch, callbacks)
            callbacks.on_epoch_end(epoch, logs)
            if model.stop_training:
                break
        if isinstance(model.optimizer, keras.optimizers.Optimizer) and self.epochs > 0:
            model.optimizer.finalize_variable_values(model.trainable_weights)
        callbacks.on_train_end(logs)
        return model.history

    def _validates(self, epoch: int) -> bool:
        if isinstance(self.validation_freq, Sequence):
            return epoch + 1 in self.validation_freq
        return (epoch + 1) % self.validation_freq == 0

    def _validate(
        self, data: Batches, epoch: int, callbacks: keras.callbacks.CallbackList
    ) -> Tensors:
        data.restart()
        self.model.stop_evaluating = False
        callbacks.on_test_begin()
        self.model.reset_metrics()
        scores = self._results(self._pass("test", data, epoch, callbacks))
        callbacks.on_test_end(scores)
        return {f"val_{name}": score for name, score in scores.items()}

    def _results(self, logs: Tensors) -> Tensors:
        """The metrics' results, unless a custom step logs other things."""
        metrics = self.model.get_metrics_result()
        return _flattened(metrics if metrics.keys() == logs.keys() else logs)

    def _pass(
        self, phase: str, data: Batches, epoch: int, callbacks: keras.callbacks.CallbackList
    ) -> Tensors:
        """One epoch of steps, many at a time unless a callback wants to see each. The last logs."""
        model = self.model
        training = phase == "train"
        stop_flag = "stop_training" if training else "stop_evaluating"
        on_begin = getattr(callbacks, f"on_{phase}_batch_begin")
        on_end = getattr(callbacks, f"on_{phase}_batch_end")
        watched = any(_watches_batches(callback, phase) for callback in callbacks.callbacks)
        execution = model.steps_per_execution  # callbacks count steps in whole executions
        source, limit = data.begin(self.seed, epoch)
        steps = None
        asked = 0
        logs: Tensors = {}
        while asked < limit:
            on_begin(asked)
            steps = steps or self._steps(training, data)  # after callbacks could freeze a layer
            count = execution
            if not watched and not getattr(model, stop_flag):
                count *= math.ceil(min(steps.pace, limit - asked) / execution)
            started = time.perf_counter()
            done, latest = steps.run(source, count)
            if not done:
                data.end(asked + execution, ran_out=True)
                return logs
            steps.pace = math.ceil(_SECONDS_UNSEEN * done / (time.perf_counter() - started))
            asked += execution * math.ceil(done / execution)
            logs = latest
            on_end(asked - 1, logs)
            if getattr(model, stop_flag):
                return logs
        data.end(asked, ran_out=False)
        return logs


def _watches_batches(callback: keras.callbacks.Callback, phase: str) -> bool:
    if type(callback) is keras.callbacks.ProgbarLogger:
        return False
    hooks = [f"on_{part}batch_{edge}" for part in ("", f"{phase}_") for edge in ("begin", "end")]
    return any(
        getattr(getattr(callback, hook), "__func__", None)
        is not getattr(keras.callbacks.Callback, hook)
        for hook in hooks
    )


def _flattened(logs: Tensors) -> Tensors:
    flat: Tensors = {}
    for name, value in logs.items():
        flat |= _flattened(value) if isinstance(value, dict) else {name: value}
    return flat
