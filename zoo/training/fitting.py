"""`zoo.fit`."""

import copy
import os
import tempfile
from typing import Any

import keras
import tensorflow as tf

from zoo.training.epochs import Epochs
from zoo.training.steps import steps_for

from .checkpoints import Checkpoint
from .replicas import replica_steps, total
from .strategies import is_chief

_LOGGERS = (keras.callbacks.TensorBoard, keras.callbacks.CSVLogger)


def fit(
    model: keras.Model, *args: Any, checkpoint: str | os.PathLike | None = None, **kwargs: Any
) -> keras.callbacks.History:
    """`model.fit`, with the same result under every strategy.

    Build and compile the model inside the strategy's scope. `batch_size` is the global batch, and
    every worker is given the same data. With `checkpoint`, a folder, the run is saved after each
    epoch, and the same call resumes it.
    """
    run, strategy = Epochs(model, *args, **kwargs), model.distribute_strategy
    chief, replicas = is_chief(strategy), strategy.num_replicas_in_sync
    if replicas > 1 and any(getattr(layer, "stateful", False) for layer in model._flatten_layers()):
        raise ValueError("A stateful model keeps one state a row, so it trains on one device only.")
    if not chief:
        run.callbacks, run.verbose = _without_outputs(run.callbacks), 0
    if checkpoint is not None:
        run.callbacks.append(Checkpoint(checkpoint, run, writes=chief))
    if model._distribute_strategy is None:
        return run.run(steps_for)
    try:
        if strategy.extended._in_multi_worker_mode():
            _agree(run, strategy, chief)
        return run.run(replica_steps)
    except (
        tf.errors.UnavailableError,
        tf.errors.DeadlineExceededError,
        tf.errors.AbortedError,
    ) as error:
        raise ConnectionError(
            "A worker was lost, so training stopped. Start all the workers again; with a "
            "checkpoint they resume."
        ) from error


def _agree(run: Epochs, strategy: tf.distribute.Strategy, chief: bool) -> None:
    """Take the chief's shuffling seed, and check that all workers start at the same epoch."""
    own = tf.constant([run.seed * chief, chief, run.initial_epoch, run.initial_epoch**2], tf.int64)
    seeds, chiefs, epochs, squares = map(int, total(strategy, own))
    run.seed = seeds // chiefs
    if epochs**2 != squares * strategy.num_replicas_in_sync:
        raise ValueError(
            "The workers found different checkpoints. Name a folder that all of them can read."
        )


def _without_outputs(callbacks: list) -> list:
    """Saving a model reads variables across the workers, so each must save, if only to scratch."""
    kept = [callback for callback in callbacks if not isinstance(callback, _LOGGERS)]
    for index, callback in enumerate(kept):
        if isinstance(callback, keras.callbacks.ModelCheckpoint):
            kept[index] = twin = copy.copy(callback)
            twin.scratch = tempfile.TemporaryDirectory()
            twin.filepath = os.path.join(twin.scratch.name, os.path.basename(callback.filepath))
    return kept
