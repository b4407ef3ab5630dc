"""From raw windows to forecasts in the user's units: one graph for `predict` and for exports."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from scipy.special import ndtri

from zoo.layers import probes

from .blending import Blend
from .features import scale
from .layout import Layout
from .windows import Raw, Windows

_CELLS_AT_ONCE = 1 << 19


def interval_names(levels: list[float]) -> list[str]:
    return [f"{side}_{level:g}" for level in levels for side in ("lower", "upper")]


class Inference:
    def __init__(self, layout: Layout, networks: dict[str, keras.Model]) -> None:
        self.layout, self.networks, self.traced = layout, networks, None

    def candidates(self, raw: dict[str, Any]) -> dict[str, Any]:
        """Every forecast that a blend may use, (batch, horizon, targets), and the raw `gaps`."""
        layout, scaled = self.layout, scale(self.layout, raw)
        outputs = {name: net(scaled.inputs, training=False) for name, net in self.networks.items()}
        groups = {
            "network": [y for name, y in outputs.items() if name != "dense"],
            "dense": [y for name, y in outputs.items() if name == "dense"],
        }
        means = {
            name: tf.transpose(tf.add_n(group) / len(group), (0, 2, 1))
            for name, group in groups.items()
            if group
        }
        if means:
            gaps = next(iter(means.values()))[..., 1:]
        else:  # a random walk's
            reach = np.sqrt(np.arange(1, layout.horizon + 1) * np.pi / 2)[:, None]
            normal = np.abs(ndtri(layout.quantiles or [0.1, 0.9]))
            gaps = scaled.step_size[..., None] * (reach * normal).astype("float32")

        def by_target(rows: Any) -> Any:
            table = tf.reshape(rows, (-1, layout.targets, *rows.shape[1:]))
            return tf.transpose(table, (0, 2, 1, 3)[: table.shape.rank])

        level, spread = scaled.level, scaled.spread
        points = scaled.baselines | {
            name: level + spread * tf.cast(y[..., 0], level.dtype) for name, y in means.items()
        }
        results = points | {"gaps": spread[..., None] * tf.cast(gaps, level.dtype)}
        results = {name: by_target(rows) for name, rows in results.items()}

        history = raw["history"]
        known = tf.equal(history, history)
        signed = tf.reduce_min(tf.where(known, history, 0), 1, keepdims=True) < 0
        if "never_negative" in raw:
            signed |= raw["never_negative"][:, None] < 0.5
        floor = tf.where(signed, tf.constant(-np.inf, history.dtype), 0)
        empty = tf.reduce_sum(tf.cast(known, tf.float32), 1, keepdims=True) < 1
        for name in points:
            nothing = tf.constant(np.nan, history.dtype)
            results[name] = tf.where(empty, nothing, tf.maximum(results[name], floor))
        return results | {"floor": floor}

    def run(self, windows: Windows, series: np.ndarray, origins: np.ndarray) -> Raw:
        """`candidates` at these origins, a few at a time."""
        layout = self.layout
        size = max(_CELLS_AT_ONCE // ((layout.width + layout.horizon) * layout.targets), 1)
        parts = []
        for start in range(0, len(series), size):
            raw = windows.for_forecast(series[start : start + size], origins[start : start + size])
            if self.traced is None:
                spec = {
                    name: tf.TensorSpec((None, *x.shape[1:]), x.dtype) for name, x in raw.items()
                }
                self.traced = probes.step_function(self.candidates, input_signature=[spec])
            parts.append(self.traced(raw))  # type: ignore[misc]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def blended(candidates: dict[str, Any], blend: Blend, levels: list[float]) -> dict[str, Any]:
    """The forecast and its intervals, as tensors."""
    (first, _), *others = blend.weights.items()
    base = point = tf.convert_to_tensor(candidates[first])
    for name, weight in others:  # so that equal candidates give exactly their value
        point += weight * (candidates[name] - base)
    gaps, floor = candidates["gaps"], candidates["floor"]
    results, lower, upper = [], point, point
    for index, stretch in enumerate(blend.stretch):
        lower = tf.minimum(lower, point - stretch * gaps[..., index])
        upper = tf.maximum(upper, point + stretch * gaps[..., len(levels) + index])
        results += [tf.where(lower < floor, floor, lower), upper]
    return {"forecast": point, **dict(zip(interval_names(levels), results, strict=True))}
