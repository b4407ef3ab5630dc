"""`zoo.fit`."""

import copy
import os
import tempfile

import keras
import tensorflow as tf

from zoo._compat.distribution import DISTRIBUTION
from zoo._compat.structure import all_layers
from zoo._types import Nested, PathLike

from .checkpoints import Checkpoint
from .epochs import Epochs, can_reproduce
from .replicas import replica_steps, total
from .steps import is_distributed
from .strategies import has_workers, is_chief

_LOGGERS = (keras.callbacks.TensorBoard, keras.callbacks.CSVLogger)
_LOST_WORKER = (tf.errors.UnavailableError, tf.errors.DeadlineExceededError, tf.errors.AbortedError)


def fit(
    model: keras.Model, *args: Nested, checkpoint: PathLike | None = None, **kwargs: Nested
) -> keras.callbacks.History:
    """`model.fit`, with the same result under every strategy.

    Build and compile the model inside the strategy's scope. `batch_size` is the global batch, and
    every worker is given the same data. With `checkpoint`, a folder, the run is saved after each
    epoch, and the same call resumes it.
    """
    if checkpoint is None and _is_for_keras(model, args, kwargs):
        return model.fit(*args, **kwargs)
    if keras.backend.backend() != "tensorflow":
        raise ValueError(
            f"zoo.fit keeps checkpoints on TensorFlow only; the backend is "
            f"{keras.backend.backend()}. Set KERAS_BACKEND=tensorflow, or leave checkpoint out."
        )
    run = Epochs(model, *args, **kwargs)
    strategy = model.distribute_strategy
    chief = is_chief(strategy)
    if is_distributed(model):
        DISTRIBUTION.require()
        run.make_steps = replica_steps
    stateful = any(getattr(layer, "stateful", False) for layer in all_layers(model))
    if stateful and strategy.num_replicas_in_sync > 1:
        raise ValueError("A stateful model keeps one state a row, so it trains on one device only.")
    if not chief:
        run.callbacks = _without_outputs(run.callbacks)
        run.verbose = 0
    if checkpoint is not None:
        if not any(isinstance(callback, keras.callbacks.History) for callback in run.callbacks):
            run.callbacks.append(keras.callbacks.History())  # Keras would put it last
        run.callbacks.append(Checkpoint(checkpoint, run, writes=chief))
    if is_distributed(model):
        run.build()  # inside the strategy's scope, before a callback can do so outside it
    return _run_on_workers(run, strategy) if has_workers(strategy) else run.run()


def _is_for_keras(model: keras.Model, args: tuple, kwargs: dict[str, Nested]) -> bool:
    if keras.backend.backend() != "tensorflow":
        return True
    if is_distributed(model):
        return not DISTRIBUTION.works()
    return not can_reproduce(model, args, kwargs)


def _run_on_workers(run: Epochs, strategy: tf.distribute.Strategy) -> keras.callbacks.History:
    try:
        _agree(run, strategy)
        return run.run()
    except _LOST_WORKER as error:
        raise ConnectionError(
            "A worker was lost, so training stopped. Start all the workers again; with a "
            "checkpoint they resume."
        ) from error


def _agree(run: Epochs, strategy: tf.distribute.Strategy) -> None:
    """Take the chief's shuffling seed, and check that all workers start at the same epoch."""
    seed_and_count = [run.seed, 1] if is_chief(strategy) else [0, 0]
    own = tf.constant([*seed_and_count, run.initial_epoch, run.initial_epoch**2], tf.int64)
    seeds, chiefs, epochs, squares = map(int, total(strategy, own))
    run.seed = seeds // chiefs
    if epochs**2 != squares * strategy.num_replicas_in_sync:  # their variance is not 0
        raise ValueError(
            "The workers found different checkpoints. Name a folder that all of them can read."
        )


def _without_outputs(callbacks: list[keras.callbacks.Callback]) -> list[keras.callbacks.Callback]:
    """Saving a model reads variables across the workers, so each must save, if only to scratch."""
    kept = [callback for callback in callbacks if not isinstance(callback, _LOGGERS)]
    for index, callback in enumerate(kept):
        if isinstance(callback, keras.callbacks.ModelCheckpoint):
            twin = copy.copy(callback)
            twin.scratch = tempfile.TemporaryDirectory()
            twin.filepath = os.path.join(twin.scratch.name, os.path.basename(callback.filepath))
            kept[index] = twin
    return kept
