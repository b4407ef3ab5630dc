"""A predictor as something to export."""

import numpy as np
import tensorflow as tf

from zoo._types import Array, Arrays, Config, Tensor, Tensors
from zoo.series.panel import Schema
from zoo.serving.servable import Servable

from .origins import as_rows
from .predictor import Predictor, moved

_NOTES = (
    "Raw values, oldest first, with NaN for what is missing and before a short history. A column "
    "NAME=LABEL is 1 where NAME has that label, else 0. Outputs are (batch, horizon, targets)."
)
_TOLERANCES = {"float64": 1e-4, "float32": 1e-3}  # in float32 the scaling itself is rounded


def servable(predictor: Predictor, schema: Schema, reconciled: bool, format: str) -> Servable:
    layout, dtype = predictor.layout, "float32" if format == "litert" else "float64"
    shapes, about = _inputs(predictor, schema, reconciled)

    def function(*tensors: Tensor) -> Tensors:
        rows = as_rows(dict(zip(shapes, tensors, strict=True)))
        estimate = predictor.estimate(rows)
        if reconciled:
            estimate = moved(estimate, rows["reconciliation"])
        return {
            name: tf.transpose(tf.reshape(values, (-1, layout.targets, layout.horizon)), (0, 2, 1))
            for name, values in predictor.reported(estimate).items()
        }

    def example(rng: np.random.Generator, batch: int, length: int) -> list[Array]:
        raw: Arrays = {name: rng.normal(size=(batch, *shape)) for name, shape in shapes.items()}
        raw["history"] = 10 + raw["history"].cumsum(axis=1)
        raw["history"][:, : min(length, layout.window - 2)] = np.nan
        for kind in layout.scalers.keys() & raw.keys():
            centres, spreads = layout.scalers[kind]
            raw[kind] = raw[kind] * spreads + centres
        if "time" in raw:
            raw["time"] = 3600 * np.round(1e4 * raw["time"])
        if "holidays" in raw:
            raw["holidays"] = raw["holidays"] > 2.5
        if "series" in raw:
            raw["series"] = raw["series"] > 0
        return [array.astype(dtype) for array in raw.values()]

    return Servable(
        function,
        [tf.TensorSpec((None, *shape), dtype, name) for name, shape in shapes.items()],
        example,
        lambda *arrays: function(*(tf.cast(array, "float64") for array in arrays)),
        list(predictor.models.values()),
        {
            "kind": "forecaster",
            "frequency": schema.calendar.name,
            "columns": about,
            "notes": _NOTES,
        },
        tolerance=_TOLERANCES[dtype],
    )


def _inputs(
    predictor: Predictor, schema: Schema, reconciled: bool
) -> tuple[dict[str, list[int]], Config]:
    """Each input's shape after the batch, and what the card says of it."""
    layout, effects = predictor.layout, predictor.effects
    both = layout.window + layout.horizon
    shapes = {"history": [layout.window, layout.targets]}
    about: Config = {"history": schema.names("target")}
    for kind, steps in {"past": [layout.window], "future": [both], "static": []}.items():
        if layout.columns(kind):
            shapes[kind] = [*steps, layout.columns(kind)]
            about[kind] = schema.names(kind)
    if layout.cycles:
        shapes["time"] = [layout.horizon]
        about["time"] = "Each forecast step, in seconds from 1970-01-01 00:00 on the local clock."
    if layout.negatives:
        shapes["never_negative"] = [layout.targets]
        about["never_negative"] = "0 if a series has ever been negative, else 1."
    if effects and schema.columns.id:
        shapes["series"] = [1]
        about["series"] = {"a series with the common effects": 0} | effects.numbers
    if effects and effects.design.marks:
        shapes["holidays"] = [both, len(effects.design.marks)]
        about["holidays"] = [mark._asdict() for mark in effects.design.marks]
    if reconciled:
        shapes["reconciliation"] = [layout.horizon, layout.targets]
        about["reconciliation"] = "Added to the base. With zeros, each series is forecast alone."
    return shapes, about
