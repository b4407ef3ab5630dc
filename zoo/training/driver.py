"""The one way that tasks and recipes train: seeding, devices, callbacks, progress and resuming."""

import contextlib
import hashlib
import math
import random
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import keras
import numpy as np
import tensorflow as tf

from zoo._types import Array, Nested, PathLike

from . import fitting, strategies
from .optimizers import adam
from .progress import Progress
from .schedules import Cycles
from .stopping import KeepBest

EPOCHS = 10  # equal parts of a cycle, after each of which a network is judged and checkpointed
Callbacks = Sequence[keras.callbacks.Callback]
Strategy: TypeAlias = tf.distribute.Strategy | str | None  # a text is a name for `zoo.strategy`
Loss = str | Callable | dict

_GENERATORS = threading.RLock()


@contextlib.contextmanager
def borrowed_generators() -> Iterator[None]:
    """Keras draws a new layer's seed from the generators that the whole process shares. Use them
    in one thread at a time, and give them back as they were."""
    with _GENERATORS:
        python_state, numpy_state = random.getstate(), np.random.get_state()
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)


def copy_of(model: keras.Model) -> keras.Model:
    """An uncompiled model with weights of its own."""
    with borrowed_generators():
        copy = type(model).from_config(model.get_config())
    copy.set_weights(model.get_weights())
    return copy


def one_cycle(rate: float, steps: int, weight_decay: float | None = None) -> keras.Optimizer:
    """Adam at a rate that rises to `rate` and falls to nothing over `steps`."""
    return adam(Cycles([rate], [steps]), weight_decay)


class Driver:
    """Trains the networks of one run. The same seed gives the same result in any thread."""

    def __init__(
        self,
        seed: int = 0,
        *,
        strategy: Strategy = None,
        callbacks: Callbacks | None = None,
        checkpoint: PathLike | None = None,
        verbose: bool = True,
    ) -> None:
        if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**32:
            raise ValueError(f"Expected a whole seed from 0 to 2**32 - 1, received {seed!r}.")
        if isinstance(strategy, str):
            strategy = strategies.strategy(strategy)
        self.seed = int(seed)
        self.strategy: tf.distribute.Strategy = strategy or tf.distribute.get_strategy()
        self.callbacks = list(callbacks or ())
        self.checkpoint = checkpoint
        self.verbose = verbose
        self._states: tuple | None = None  # of the shared generators, when this run last had them

    def rng(self, *stream: int) -> np.random.Generator:
        """A generator that starts afresh, at the same place for the same seed and `stream`."""
        return np.random.default_rng([self.seed, *stream])

    @contextlib.contextmanager
    def building(self) -> Iterator[None]:
        """Make and compile models inside this. Other threads wait, so do no training here."""
        with self.seeded(), self.strategy.scope():
            yield

    def fit(
        self,
        label: str,
        model: keras.Model,
        x: Nested,
        y: Nested = None,
        *,
        source: Iterable[Array] = (),
        callbacks: Callbacks = (),
        **options: Any,
    ) -> keras.callbacks.History:
        """`zoo.fit` of a compiled model, with the run's callbacks, progress and checkpoint.

        `source` is the arrays that the batches are drawn from: other data gets another checkpoint.
        """
        callbacks = [*callbacks, *self.callbacks]
        if self.verbose:
            callbacks.append(Progress(label))
        folder = self._checkpoint_folder(label, source)
        with contextlib.ExitStack() as setting_up:
            setting_up.enter_context(self.seeded())  # `fit` draws the seed that it shuffles by
            begun = keras.callbacks.LambdaCallback(on_train_begin=lambda _: setting_up.close())
            return fitting.fit(
                model, x, y, callbacks=[begun, *callbacks], checkpoint=folder, verbose=0, **options
            )

    def train(
        self,
        label: str,
        model: keras.Model,
        loss: Loss,
        batches: tf.data.Dataset,
        held_out: tf.data.Dataset | None = None,
        *,
        steps: float,
        rate: float,
        weight_decay: float = 0.05,
        source: Iterable[Array] = (),
        networks: dict[str, keras.Model] | None = None,
        noise: float = 0.01,
        patience: float = math.inf,
    ) -> keras.callbacks.History:
        """Compile and fit for about `steps` endless `batches`, in one cycle of the rate.

        With `held_out`, the model ends at its best epoch, or each of `networks` (its parts, by the
        names of its outputs) at its own. `KeepBest` explains `noise` and `patience`.
        """
        steps_per_epoch = max(round(steps / EPOCHS), 1)
        with self.building():
            model.compile(one_cycle(rate, EPOCHS * steps_per_epoch, weight_decay), loss)
        callbacks = []
        if held_out is not None:
            callbacks.append(KeepBest(networks or {"network": model}, noise, patience))
        return self.fit(
            label,
            model,
            batches,
            source=source,
            callbacks=callbacks,
            validation_data=held_out,
            epochs=EPOCHS,
            steps_per_epoch=steps_per_epoch,
        )

    @contextlib.contextmanager
    def seeded(self) -> Iterator[None]:
        """`building`, without the strategy. The generators go on from this run's last draw."""
        with borrowed_generators():
            if self._states is None:
                keras.utils.set_random_seed(self.seed)
            else:
                random.setstate(self._states[0])
                np.random.set_state(self._states[1])
            yield
            self._states = random.getstate(), np.random.get_state()

    def _checkpoint_folder(self, label: str, source: Iterable[Array]) -> Path | None:
        if self.checkpoint is None:
            return None
        digest = hashlib.sha256()
        for array in source:
            digest.update(np.asarray(array).tobytes())
        return Path(self.checkpoint, f"{label}-{digest.hexdigest()[:12]}")
