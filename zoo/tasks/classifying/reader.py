"""What the estimator needs from each kind of input."""

import abc
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np
import tensorflow as tf

from zoo.layers import probes
from zoo.training.buckets import Ragged

from .training import Folds


class Reader(abc.ABC):
    """Everything that it has learned is in `arrays`, and it applies them in TensorFlow ops."""

    name: ClassVar[str]
    passes: ClassVar[int]  # over the data, for a network, when time allows
    fewest_steps: ClassVar[int]
    rate: ClassVar[float]

    def __init__(self, arrays: dict[str, Any]) -> None:
        self.arrays = arrays

    @property
    @abc.abstractmethod
    def spec(self) -> tf.TensorSpec:
        """A raw batch."""

    @staticmethod
    @abc.abstractmethod
    def parse(X: Any) -> Any:
        """A user's input in the form that `batches` takes."""

    def check(self, X: Any) -> Any:
        """The same, for input that must be like what was learned from."""
        return self.parse(X)

    @abc.abstractmethod
    def batches(self, raw: Any, rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """These rows, in any order, as (row numbers, raw batch)."""

    @abc.abstractmethod
    def example(self, rng: np.random.Generator, batch: int, steps: int) -> np.ndarray:
        """A raw batch on which to check an export."""

    @abc.abstractmethod
    def read(self, raw: Any) -> dict[str, Any]:
        """The networks' padded input, as "sequence", and whatever `linear` needs."""

    @abc.abstractmethod
    def linear(self, read: dict[str, Any]) -> dict[str, Any]:
        """The linear models' scores."""

    @abc.abstractmethod
    def fit_linear(self, raw: Any, y: np.ndarray, folds: Folds, labels: bool) -> dict[str, Any]:
        """Fit the linear models. Returns their held-out scores on `folds.judged`."""

    @abc.abstractmethod
    def network(self, step: tuple) -> tuple[Any, Any]:
        """An input with steps of this shape, and the masked sequence for the recurrent layers."""

    @abc.abstractmethod
    def pool(self, front: Any, states: Any) -> Any:
        """One vector from that sequence and from the recurrent states, which may be None."""

    @abc.abstractmethod
    def cost(self, lengths: np.ndarray) -> float:
        """About the microseconds of one core that a row takes to train on. Never measured, so
        that a seed gives the same model on every machine."""

    def traced(self, function: Callable[[Any], Any]) -> Any:
        return probes.step_function(function).get_concrete_function(self.spec)

    def run(self, function: Any, raw: Any, rows: np.ndarray) -> Any:
        """A traced function's outputs for these rows, in their order."""
        done = [(part, function(tf.constant(x))) for part, x in self.batches(raw, rows)]
        order = np.argsort(np.concatenate([part for part, _ in done]))[np.argsort(np.argsort(rows))]
        return tf.nest.map_structure(lambda *x: np.concatenate(x)[order], *(y for _, y in done))

    def sequences(self, raw: Any) -> Ragged:
        """Every row as the networks read it."""
        function = self.traced(lambda x: self.read(x)["sequence"])
        found: dict[int, np.ndarray] = {}
        for rows, batch in self.batches(raw, np.arange(len(raw))):
            x = function(tf.constant(batch)).numpy()
            lengths = np.sum(x != 0 if x.ndim == 2 else ~np.isnan(x[..., 0]), 1)
            found |= {row: one[:length] for row, one, length in zip(rows, x, lengths, strict=True)}
        return Ragged.of([found[row] for row in range(len(raw))])
