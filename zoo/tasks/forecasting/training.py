"""Train several networks side by side on the same windows, in two rounds.

The first round leaves the end of each series out, to pick each network's epoch, the blend and the
intervals. The second, shorter and gentler, adds that end, which matters most to the forecast.
"""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from zoo.evaluation.scores import naive_errors
from zoo.series.panel import Panel
from zoo.training import buckets
from zoo.training.schedules import Cycles, adam

from .features import scale
from .layout import LARGE_PANEL, Layout
from .windows import Raw, Windows

Batch = tuple[Raw, np.ndarray, np.ndarray, np.ndarray]  # inputs, target, outcome, weight
EPOCHS = 10  # in the first round
_RATE, _SECOND_RATE, _SECOND_SHARE = 8e-3, 0.3, 0.3
_PASSES, _FEWEST_STEPS, _MOST_STEPS = 12, 200, 2400
_MIXED, _SHORTENED, _BROKEN = 0.6, 0.7, 0.1  # shares of the training windows
_INDEPENDENT_WINDOWS, _MOST_HELD_OUT = 300, 2048


@dataclasses.dataclass
class HeldOut:
    known: Panel  # the history before it
    series: np.ndarray
    origins: np.ndarray
    independent: float  # how many windows would fit in it without overlap


def hold_out(panel: Panel, horizon: int) -> HeldOut:
    """One horizon from each of many series, or up to a fifth from each of few."""
    lengths = panel.lengths
    wanted = horizon * -(-_INDEPENDENT_WINDOWS // len(lengths))
    sizes = np.maximum(np.minimum(wanted, lengths // 5), np.minimum(horizon, lengths // 3))
    counts = np.where(sizes > 0, np.maximum(sizes - horizon, 0) + 1, 0)
    series = np.repeat(np.arange(len(lengths)), counts)
    origins = (lengths - sizes - counts.cumsum() + counts)[series] + np.arange(counts.sum())
    most = max(_MOST_HELD_OUT // panel.y.shape[1], 256)
    chosen = np.sort(np.random.default_rng(0).permutation(len(series))[:most])
    independent = min(np.ceil(sizes / horizon).sum(), len(chosen))
    return HeldOut(panel.cut(lengths - sizes), series[chosen], origins[chosen], float(independent))


class Trainer:
    """The batches, the loss and the schedule for one panel."""

    def __init__(self, panel: Panel, layout: Layout, held_out: HeldOut, budget: float) -> None:
        self.panel, self.layout, self.held_out = panel, layout, held_out
        errors = naive_errors(held_out.known, layout.season)
        self.weights = np.nan_to_num(1 / errors)  # as MASE weights a series
        windows = int(panel.lengths.sum()) * layout.targets
        self.batch = int(np.clip(windows // 16, 32, 128))
        most = _MOST_STEPS * min((100 / (layout.width + layout.horizon)) ** 0.5, 1)  # as they cost
        steps = budget * max(min(_PASSES * windows / self.batch, most), _FEWEST_STEPS)
        self.steps_per_epoch = max(round(steps / EPOCHS), 1)
        self.second_epochs = round(_SECOND_SHARE * EPOCHS)

    def model(self, networks: dict[str, keras.Model], gentle: bool) -> keras.Model:
        """One compiled model over all the networks."""
        first = next(iter(networks.values()))
        inputs = {name: keras.Input(x.shape[1:], name=name) for name, x in first.input.items()}
        model = keras.Model(inputs, {name: network(inputs) for name, network in networks.items()})
        peak = _RATE * (_SECOND_RATE if gentle else 1)
        lengths = [epochs * self.steps_per_epoch for epochs in (EPOCHS, self.second_epochs)]
        rate = Cycles([peak, _RATE * _SECOND_RATE], lengths)
        model.compile(adam(rate, weight_decay=0.1), dict.fromkeys(networks, self.loss))
        return model

    def loss(self, truth: Any, output: Any) -> Any:
        """Absolute or squared error of the point, plus pinball losses of the intervals' ends."""
        error, weight = truth[:, :1] - output[:, :1], truth[:, 1:]
        point = ops.square(error * weight) if self.layout.mean else ops.abs(error * weight)
        quantiles = np.array(self.layout.quantiles or [0.1, 0.9], "float32")[:, None]
        misses = ops.stop_gradient(error) - output[:, 1:] * np.sign(quantiles - 0.5)
        pinball = (quantiles * misses + ops.relu(-misses)) * weight
        return (ops.sum(point, (1, 2)) + ops.sum(pinball, (1, 2)) / len(quantiles)) / output.shape[
            2
        ]

    def _cut(
        self, windows: Windows, series: np.ndarray, origins: np.ndarray, target: np.ndarray
    ) -> Batch:
        raw = windows.inputs(series, origins, target)
        outcome = windows.outcomes(series, origins, target)[..., 0]
        return raw, target.astype("int32"), outcome, self.weights[series, target, None]

    def _varied(self, rng: np.random.Generator, batch: Batch) -> Batch:
        """Shorten windows, and mix in other series, or the networks learn the series by heart.

        A few series may show no lasting break in their level, so some windows are given one.
        """
        (raw, target, outcome, weight), layout = batch, self.layout
        history, rows = raw["history"][..., 0], len(target)
        spare = max(layout.window - max(2 * layout.season, layout.horizon), 0)
        hidden = spare * (1 - rng.random((rows, 1)) / _SHORTENED)
        history[np.arange(layout.window) < hidden] = np.nan
        if len(self.panel.lengths) < LARGE_PANEL:
            at = spare * rng.random((rows, 1)) ** 0.25 * (rng.random((rows, 1)) < _BROKEN)
            jump = rng.normal(0, 6, (rows, 1)) / np.where(weight > 0, weight, 1)
            history += jump * (np.arange(layout.window) < at)
        if self.weights.size > 1 and not raw.keys() & {"past", "future", "static"}:
            share = (rng.random((rows, 1)) < _MIXED) * rng.uniform(0, 0.5, (rows, 1))
            history, outcome = (
                np.where(share > 0, (1 - share) * part + share * np.roll(part, 1, axis=0), part)
                for part in (history * weight, outcome * weight)
            )
            weight = (weight > 0) / np.hypot(share, 1 - share)
        return raw | {"history": history[..., None]}, target, outcome, weight

    def _dataset(self, batches: Callable[[], Iterator[Batch]], names: list[str]) -> tf.data.Dataset:
        def prepare(raw: dict, target: Any, outcome: Any, weight: Any) -> tuple:
            scaled = scale(self.layout, raw, target)
            usable = tf.math.is_finite(outcome) & (scaled.spread > 0)
            truth = [
                (outcome - scaled.level) / scaled.spread,
                tf.minimum(scaled.spread * weight, 100),
            ]
            truth = tf.cast(tf.stack([tf.where(usable, part, 0) for part in truth], 1), tf.float32)
            return scaled.inputs, dict.fromkeys(names, truth)

        return buckets.dataset(batches, free_length=0).map(prepare)

    def drawn(self, panel: Panel, names: list[str], seed: list[int]) -> tf.data.Dataset:
        windows = Windows(panel, self.layout)

        def batches() -> Iterator[Batch]:
            rng = np.random.default_rng(seed)
            while True:
                yield self._varied(rng, self._cut(windows, *windows.draw(rng, self.batch)))

        return self._dataset(batches, names).prefetch(2)

    def validation(self, names: list[str]) -> tf.data.Dataset:
        held, targets = self.held_out, self.layout.targets
        windows, rows = Windows(self.panel, self.layout), np.arange(len(held.series) * targets)

        def batches() -> Iterator[Batch]:
            for part in np.array_split(rows, -(-len(rows) // 256)):
                at = part // targets
                yield self._cut(windows, held.series[at], held.origins[at], part % targets)

        return self._dataset(batches, names).cache()
