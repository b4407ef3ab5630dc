"""What all tasks share: training options, and the state of being fitted."""

import functools
import hashlib
import os
import random
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import keras
import numpy as np
import tensorflow as tf
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from zoo.training import fitting, strategies
from zoo.training.progress import Progress

from . import saving

Fit = TypeVar("Fit", bound=Callable[..., Any])


def own_randomness(fit: Fit) -> Fit:
    """Keras is seeded through the global generators, so give the caller theirs back afterwards."""

    @functools.wraps(fit)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        states = random.getstate(), np.random.get_state()
        try:
            return fit(*args, **kwargs)
        finally:
            random.setstate(states[0])
            np.random.set_state(states[1])

    return cast(Fit, wrapped)


def copy_of(model: keras.Model) -> keras.Model:
    copy = type(model).from_config(model.get_config())
    copy.set_weights(model.get_weights())
    return copy


class Task(BaseEstimator):
    """A scikit-learn estimator around Keras models. Subclasses take these options:

    budget: scales the number of training steps; 1 is the default effort.
    callbacks: Keras callbacks for each `zoo.fit`.
    strategy: a `tf.distribute` strategy, or a name for `zoo.strategy`.
    checkpoint: a folder from which an interrupted `fit` on the same data resumes.
    verbose: show progress on standard error.
    """

    seed: int
    budget: float
    callbacks: Any
    strategy: Any
    checkpoint: str | os.PathLike | None
    verbose: bool
    models_: dict[str, keras.Model]
    _traced: dict[Any, Any]  # functions that predict, traced on first use

    def save(self, path: str | os.PathLike) -> Path:
        """Write a folder that `zoo.load` opens."""
        self._require_fitted()
        return saving.save_task(self, path)

    def __sklearn_clone__(self) -> "Task":
        """A strategy and callbacks are shared with the clone, as they cannot be copied."""
        return type(self)(**self.get_params(deep=False))

    def __getstate__(self) -> dict[str, Any]:
        """For joblib's workers. A traced function cannot be sent, and is made again."""
        return {name: {} if name == "_traced" else x for name, x in super().__getstate__().items()}

    def _require_fitted(self) -> None:
        if not hasattr(self, "models_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted. Call fit first.")

    def _saved_model_only(self, format: str) -> None:
        if format != "saved_model":
            raise ValueError(
                f"A {type(self).__name__} reads raw input with TensorFlow's ops, so it exports as "
                "saved_model only. Its networks, in `models_`, can be exported one by one."
            )

    def _begin(self) -> tf.distribute.Strategy:
        """Seed everything, and give the strategy to build under."""
        if not self.budget > 0:
            raise ValueError(f"Expected budget > 0, received {self.budget!r}; 1 is the default.")
        if not isinstance(self.seed, int | np.integer) or not 0 <= self.seed < 2**32:
            raise ValueError(f"Expected a whole seed from 0 to 2**32 - 1, received {self.seed!r}.")
        strategy = self.strategy or tf.distribute.get_strategy()
        if isinstance(strategy, str):
            strategy = strategies.strategy(strategy)
        keras.utils.set_random_seed(int(self.seed))
        return strategy

    def _train(
        self,
        label: str,
        model: keras.Model,
        data: Any,
        source: list,
        callbacks: list,
        **options: Any,
    ) -> None:
        """`zoo.fit` with the task's options. Other `source` arrays get another checkpoint."""
        folder = None
        if self.checkpoint is not None:
            digest = hashlib.sha256()
            for array in source:
                digest.update(np.ascontiguousarray(array).data)
            folder = Path(self.checkpoint, f"{label}-{digest.hexdigest()[:12]}")
        callbacks = [*callbacks, *(self.callbacks or ()), *[Progress(label)] * bool(self.verbose)]
        fitting.fit(model, data, callbacks=callbacks, checkpoint=folder, verbose=0, **options)
