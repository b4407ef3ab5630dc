"""Which rows each network holds out, and for how long it trains."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np

from zoo.training import buckets
from zoo.training.buckets import Ragged
from zoo.training.schedules import Cycles, adam

EPOCHS = 10  # equal parts of a network's training, after each of which it is judged
_MOST_NETWORKS, _MOST_HELD, _MOST_JUDGED = 5, 1000, 1500
_MICROSECONDS = 60e6  # of one core, for all the networks, unless two passes need more
_STEP_COST = 1500


class Folds:
    """Each network holds out its own fifth of the rows, at most 1,000, with the classes' shares.

    So a small data set is all trained on, and all judged by models that have not seen it.
    """

    def __init__(self, strata: np.ndarray, count: int, rng: np.random.Generator) -> None:
        rows = len(strata)
        dealt = np.lexsort((rng.random(rows), strata))
        parts = min(max(_MOST_NETWORKS, -(-rows // _MOST_HELD)), rows)
        self.held = [dealt[index::parts] for index in range(min(count, parts))]
        # Rare classes first, so that a sample from the front has them all.
        sizes = np.bincount(strata)[strata]
        self.order = np.argsort(rng.random(rows) * np.sqrt(sizes))
        self.judged = rng.permutation(np.concatenate(self.held))[:_MOST_JUDGED]

    def __iter__(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """(training rows, held-out rows) for each network."""
        return ((np.setdiff1d(self.order, held), held) for held in self.held)


@dataclasses.dataclass
class Plan:
    networks: int
    batch: int
    steps_per_epoch: int
    rate: float

    @classmethod
    def of(cls, reader: Any, lengths: np.ndarray, budget: float) -> "Plan":
        rows, batch = len(lengths), int(np.clip(len(lengths) // 12, 16, 64))
        affordable = _MICROSECONDS / (_STEP_COST + batch * reader.cost(lengths))
        steps = max(reader.passes * 0.8 * rows / batch, reader.fewest_steps)
        steps = max(min(steps, max(affordable / 2, reader.fewest_steps)), 2 * rows / batch)
        most = _MOST_NETWORKS if rows < 2 * _MOST_JUDGED and budget > 0.2 else 2
        networks = int(np.clip(affordable / steps, 1, most))
        return cls(networks, batch, max(round(budget * steps / EPOCHS), 1), reader.rate)


class Trainer:
    """Trains one network after another in the same compiled model, so that it is traced once."""

    def __init__(
        self, model: keras.Model, plan: Plan, x: Ragged, y: np.ndarray, labels: bool
    ) -> None:
        self.model, self.plan, self.x = model, plan, x
        self.y, self.weights, loss = y, np.ones(len(y), "float32"), keras.losses.Huber(2.0)
        if labels:  # rare classes count for more; stacking restores their true odds
            self.y = (y > 0).astype("float32")
            self.weights = self.y @ np.maximum(self.y.sum(0), 1) ** -0.5
            self.weights /= self.weights.mean()
            loss = keras.losses.CategoricalCrossentropy(from_logits=True, label_smoothing=0.05)
        rate = Cycles([plan.rate], [EPOCHS * plan.steps_per_epoch])
        model.compile(adam(rate, weight_decay=0.05), loss)

    def start_from(self, network: keras.Model) -> None:
        self.model.set_weights(network.get_weights())
        for variable in self.model.optimizer.variables:
            variable.assign(keras.ops.zeros_like(variable))

    def _batch(self, rows: np.ndarray) -> tuple:
        return self.x.padded(rows), self.y[rows], self.weights[rows]

    def data(self, training: np.ndarray, held: np.ndarray, seed: list[int]) -> dict[str, Any]:
        """The arguments of `fit` for one network."""
        lengths, size = self.x.lengths, self.plan.batch

        def drawn() -> Iterator[tuple]:
            rng = np.random.default_rng(seed)
            return map(self._batch, buckets.shuffled(lengths, training, size, rng))

        parts = buckets.by_length(lengths, held, 1 << 15)
        return {
            "data": buckets.dataset(drawn),
            "validation_data": buckets.dataset(lambda: map(self._batch, parts)).cache(),
            "steps_per_epoch": self.plan.steps_per_epoch,
            "epochs": EPOCHS,
        }

    def predict(self, rows: np.ndarray, scores: np.ndarray) -> None:
        """Write the model's scores for these rows into `scores`."""
        for part in buckets.by_length(self.x.lengths, rows, 1 << 15):
            scores[part] = self.model.predict_on_batch(self.x.padded(part))
