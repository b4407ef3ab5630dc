"""Train networks side by side on the same windows, in two rounds.

The first round leaves the end of each series out, to pick each network's epoch, the blend and the
intervals. The second, shorter and gentler, adds that end, which matters most to the forecast.
"""

import dataclasses
import math
from collections.abc import Callable, Iterator

import keras
import numpy as np
import tensorflow as tf

from zoo._types import Array, Arrays, Shape, Tensor, Tensors
from zoo.evaluation.scores import naive_errors
from zoo.series.panel import Panel
from zoo.training import buckets
from zoo.training.driver import Driver

from . import guards
from .features import network_inputs
from .holdout import HeldOut
from .layout import LARGE_PANEL
from .loss import PointAndPinball
from .members import Trained
from .origins import covariates_at, draw_origins, history_at, outcomes_at
from .scaling import scaled

_RATE = 8e-3
_GENTLE = 0.3  # of the rate and of the steps, in the second round
_WEIGHT_DECAY = 0.1
_PASSES = 12
_STEPS = (200, 2400)  # the fewest, and the most for windows and horizons of 100 steps together
_BATCHES = (32, 128)
_CELLS_A_BATCH = 1 << 17  # rows times horizon
_MIXED = 0.6  # the share of windows that have another series mixed in,
_SHORTENED = 0.7  # that lose their start,
_BROKEN = 0.1  # and that are given a break in level
_MOST_WEIGHT = 100.0


@dataclasses.dataclass
class Lessons:
    """The batches and the loss for trained members that share one layout."""

    member: Trained  # any of them
    panel: Panel
    held: HeldOut
    budget: float

    def __post_init__(self) -> None:
        self.layout = layout = self.member.layout
        self.weights = np.nan_to_num(1 / naive_errors(self.held.known, layout.season))  # as MASE
        windows = int(self.panel.lengths.sum()) * layout.targets
        self.most_rows = max(_CELLS_A_BATCH // layout.horizon, 8)
        self.batch = min(int(np.clip(windows // 16, *_BATCHES)), self.most_rows)
        fewest, most = _STEPS
        affordable = most * min(math.sqrt(100 / (layout.width + layout.horizon)), 1)
        self.steps = self.budget * max(min(_PASSES * windows / self.batch, affordable), fewest)

    def shapes(self) -> dict[str, Shape]:
        """Of the networks' inputs."""
        first = np.zeros(1, int)
        rows = self._cut(self.panel, first, self.panel.lengths[:1], first)
        inputs, _ = self._example({name: tf.constant(x) for name, x in rows.items()})
        return {name: tuple(x.shape[1:]) for name, x in inputs.items()}

    def first_round(self, driver: Driver, networks: dict[str, keras.Model], gentle: bool) -> None:
        driver.train(
            "training",
            self._side_by_side(driver, networks),
            dict.fromkeys(networks, PointAndPinball(self.layout.quantiles)),
            self._drawn(self.held.known, list(networks), lambda: driver.rng(0)),
            self._held_out(list(networks)),
            steps=self.steps,
            rate=_RATE * (_GENTLE if gentle else 1),
            weight_decay=_WEIGHT_DECAY,
            source=[self.panel.y, self.panel.past, self.panel.future],
            networks=networks,
        )

    def second_round(self, driver: Driver, networks: dict[str, keras.Model]) -> None:
        driver.train(
            "finishing",
            self._side_by_side(driver, networks),
            dict.fromkeys(networks, PointAndPinball(self.layout.quantiles)),
            self._drawn(self.panel, list(networks), lambda: driver.rng(1)),
            steps=_GENTLE * self.steps,
            rate=_GENTLE * _RATE,
            weight_decay=_WEIGHT_DECAY,
            source=[self.panel.y, self.panel.past, self.panel.future],
        )

    def _side_by_side(self, driver: Driver, networks: dict[str, keras.Model]) -> keras.Model:
        with driver.building():
            inputs = {name: keras.Input(shape, name=name) for name, shape in self.shapes().items()}
            return keras.Model(inputs, {name: one(inputs) for name, one in networks.items()})

    def _cut(self, panel: Panel, series: Array, origins: Array, targets: Array) -> Arrays:
        each = np.arange(len(series))
        return covariates_at(panel, self.layout, series, origins) | {
            "history": history_at(panel, series, origins, self.layout.window)[each, :, targets],
            "target": targets.astype("int32"),
            "outcome": outcomes_at(panel, series, origins, self.layout.horizon)[each, targets],
            "weight": self.weights[series, targets, None],
        }

    def _varied(self, rng: np.random.Generator, rows: Arrays) -> Arrays:
        """Shorten windows, and mix in other series, or the networks learn the series by heart.

        A few series may show no lasting break in their level, so some windows are given one.
        Rows that want a mean keep their zeros, by which a network tells them.
        """
        layout, history, outcome, weight = (
            self.layout,
            rows["history"],
            rows["outcome"],
            rows["weight"],
        )
        steps, column = np.arange(layout.window), (len(history), 1)
        dense = np.mean(history == 0, 1, keepdims=True) < guards.SPARSE_SHARE / 2
        free = dense | (layout.point != "auto")
        spare = max(layout.window - max(2 * layout.season, layout.horizon), 0)
        history[steps < spare * (1 - rng.random(column) / _SHORTENED)] = np.nan
        if len(self.panel.lengths) < LARGE_PANEL:
            at = spare * rng.random(column) ** 0.25 * (rng.random(column) < _BROKEN) * free
            history += rng.normal(0, 6, column) / np.where(weight > 0, weight, 1) * (steps < at)
        if self.weights.size > 1 and not rows.keys() & {"past", "future", "static"}:
            share = (rng.random(column) < _MIXED) * rng.uniform(0, 0.5, column) * free

            def mixed(values: Array) -> Array:
                values = values * weight
                blend = (1 - share) * values + share * np.roll(values, 1, axis=0)
                return np.where(share > 0, blend, values)

            history, outcome = mixed(history), mixed(outcome)
            weight = (weight > 0) / np.hypot(share, 1 - share)
        return rows | {"history": history, "outcome": outcome, "weight": weight}

    def _example(self, rows: Tensors) -> tuple[Tensors, Tensor]:
        """The inputs, and for each step ahead its scaled value, weight and kind of point."""
        window = scaled(self.layout, rows["history"])
        usable = tf.math.is_finite(rows["outcome"]) & (window.spread > 0)
        parts = [
            (rows["outcome"] - window.level) / window.spread,
            tf.minimum(window.spread * rows["weight"], _MOST_WEIGHT),
            tf.cast(guards.wants_mean(rows["history"], self.layout.point), tf.float64),
        ]
        truth = tf.stack([tf.where(usable, part, 0) for part in parts], 1)
        return network_inputs(window, self.member.own_columns(rows)), tf.cast(truth, tf.float32)

    def _dataset(
        self, batches: Callable[[], Iterator[Arrays]], names: list[str]
    ) -> tf.data.Dataset:
        def for_each_network(rows: Tensors) -> tuple[Tensors, Tensors]:
            inputs, truth = self._example(rows)
            return inputs, dict.fromkeys(names, truth)

        return buckets.dataset(batches, free_length=0).map(for_each_network)

    def _drawn(
        self, panel: Panel, names: list[str], new_rng: Callable[[], np.random.Generator]
    ) -> tf.data.Dataset:
        def batches() -> Iterator[Arrays]:
            rng = new_rng()
            while True:
                drawn = draw_origins(panel, self.layout.season, rng, self.batch)
                yield self._varied(rng, self._cut(panel, *drawn))

        return self._dataset(batches, names).prefetch(2)

    def _held_out(self, names: list[str]) -> tf.data.Dataset:
        held, targets = self.held, self.layout.targets
        rows = np.arange(len(held.series) * targets)

        def batches() -> Iterator[Arrays]:
            for part in np.array_split(rows, math.ceil(len(rows) / min(self.most_rows, 256))):
                at, target = np.divmod(part, targets)
                yield self._cut(self.panel, held.series[at], held.origins[at], target)

        return self._dataset(batches, names).cache()
