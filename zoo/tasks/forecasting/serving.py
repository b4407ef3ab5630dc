"""A fitted forecaster as something to export."""

from typing import Any

import numpy as np
import tensorflow as tf

from zoo.series.panel import Schema
from zoo.serving.servable import Servable

from .blending import Blend
from .inference import Inference, blended


def servable(inference: Inference, blend: Blend, schema: Schema, format: str) -> Servable:
    layout, dtype = inference.layout, "float32" if format == "litert" else "float64"
    steps = {"past": [layout.window], "future": [layout.window + layout.horizon], "static": []}
    shapes = {"history": [layout.window, layout.targets]}
    notes: dict[str, Any] = {"history": schema.names("target")}
    for kind, length in steps.items():
        if layout.columns(kind):
            shapes[kind], notes[kind] = [*length, layout.columns(kind)], schema.names(kind)
    if layout.cycles:
        shapes["time"] = [layout.horizon]
        notes["time"] = "Each forecast step, in seconds from 1970-01-01 00:00 on the local clock."
    if layout.negatives:
        shapes["never_negative"] = [layout.targets]
        notes["never_negative"] = "1 to keep a series' forecasts at or above zero, else 0."

    def function(*tensors: Any) -> dict[str, Any]:
        raw = dict(zip(shapes, tensors, strict=True))
        return blended(inference.candidates(raw), blend, layout.levels)

    def example(rng: np.random.Generator, batch: int, length: int) -> list[np.ndarray]:
        raw = {name: rng.normal(size=(batch, *shape)) for name, shape in shapes.items()}
        raw["history"] = 10 + raw["history"].cumsum(axis=1)
        raw["history"][:, : min(length, layout.window - 2)] = np.nan
        for kind in steps.keys() & raw.keys():
            raw[kind] = raw[kind] * layout.scalers[kind][1] + layout.scalers[kind][0]
        if "time" in raw:
            raw["time"] = 3600 * np.round(1e4 * raw["time"])
        return [array.astype(dtype) for array in raw.values()]

    card = {
        "kind": "forecaster",
        "frequency": schema.calendar.name,
        "columns": notes,
        "notes": "Raw values, oldest first, with NaN for what is missing. A column NAME=LABEL is 1 "
        "where NAME has that label, else 0. Outputs are (batch, horizon, targets).",
    }
    return Servable(
        function,
        [tf.TensorSpec((None, *shape), dtype, name) for name, shape in shapes.items()],
        example,
        lambda *arrays: function(*(tf.constant(array, "float64") for array in arrays)),
        list(inference.networks.values()),
        card,
    )
