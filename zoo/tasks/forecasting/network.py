"""The network: a builder's model reads the window in segments; all steps are decoded at once."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops
from keras.layers import Concatenate, Dense, Dropout

from zoo import models

from .layout import Layout

UNITS, _STEP_UNITS = 64, 32


@keras.saving.register_keras_serializable("zoo")
class SeasonalDecoder(keras.Layer):
    """Forecasts as the latest level, plus a weighted mean of past seasons' shapes, corrected.

    The output is (rows, horizon, 1 + 2 * intervals): the point, then the distances from it to the
    lower ends and to the upper ends. Each distance adds to the last, so intervals cannot cross.
    """

    def __init__(self, horizon: int, intervals: int, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.horizon, self.intervals, self.units = horizon, intervals, units

    def build(self, shapes: dict[str, tuple]) -> None:
        context, (_, season, lags) = shapes["context"][-1], shapes["profiles"]

        def weight(name: str, *shape: int, start: Any = "glorot_uniform") -> Any:
            return self.add_weight(shape=shape, initializer=start, name=name)

        self.phases = np.arange(self.horizon) % season
        self.choose = weight("choose", context, lags, start="zeros")
        self.direct = weight("direct", context, self.horizon, start="zeros")
        self.from_context = weight("from_context", context, self.units)
        self.from_step = weight("from_step", self.horizon, self.units)
        self.from_phase = weight("from_phase", lags + 1, self.units)
        if "ahead" in shapes:
            self.from_ahead = weight("from_ahead", shapes["ahead"][-1], self.units)
        self.out = weight("out", self.units, 3 + 2 * self.intervals, start="zeros")

    def call(self, inputs: dict[str, Any]) -> Any:
        context, profiles, present = inputs["context"], inputs["profiles"], inputs["present"]
        level, noise = ops.split(inputs["anchors"][:, None], 2, axis=-1)
        scores = ops.matmul(context, self.choose) - 0.5 * np.arange(profiles.shape[-1], dtype="float32")
        weights = ops.exp(8 * ops.tanh(scores / 8))[:, None] * present
        shape = ops.sum(weights * profiles, -1, keepdims=True) / (ops.sum(weights, -1, keepdims=True) + 1e-6)
        surprises = ops.clip((profiles - shape) * present / noise, -4, 4)
        by_phase = ops.matmul(ops.concatenate([surprises, shape], -1), self.from_phase)
        hidden = ops.take(by_phase, self.phases, axis=1) + self.from_step
        hidden += ops.matmul(context, self.from_context)[:, None]
        if "ahead" in inputs:
            hidden += ops.matmul(inputs["ahead"], self.from_ahead)
        parts = ops.split(ops.matmul(ops.relu(hidden), self.out), [1, 2, 3], axis=-1)
        shift, shape_gain, level_gain, gaps = parts
        shape = ops.take(shape, self.phases, axis=1)
        correction = shift + ops.matmul(context, self.direct)[..., None]
        correction += shape * shape_gain + level * level_gain
        point = level + shape + ops.minimum(noise, 1.0) * correction
        running = np.kron(np.eye(2), np.triu(np.ones((self.intervals,) * 2))).astype("float32")
        return ops.concatenate([point, ops.matmul(ops.softplus(gaps), running) * noise], -1)

    def compute_output_shape(self, shapes: dict[str, tuple]) -> tuple:
        return (shapes["context"][0], self.horizon, 1 + 2 * self.intervals)

    def get_config(self) -> dict[str, Any]:
        names = ("horizon", "intervals", "units")
        return {**super().get_config(), **{name: getattr(self, name) for name in names}}


def _encoder(model: str | Callable[..., keras.Model], shape: tuple) -> keras.Model:
    if callable(model):
        encoder = model(shape, UNITS)
        if not isinstance(encoder, keras.Model) or len(encoder.output_shape) != 2:
            raise ValueError(
                "model= must be a function (input_shape, outputs) that returns a Keras model with "
                "one vector for each sequence."
            )
        return encoder
    return models.build(model, shape, None, units=UNITS)


def network(
    name: str, model: str | Callable[..., keras.Model], layout: Layout, shapes: dict[str, tuple]
) -> keras.Model:
    """With model="dense", this is the same network with its recurrent layers removed."""
    inputs = {key: keras.Input(shape, name=key) for key, shape in shapes.items()}
    segments = Dense(UNITS // 2, "relu", name="embedding")(inputs["segments"])
    encoded = Dropout(0.05)(_encoder(model, segments.shape[1:])(segments))
    context = Dense(2 * UNITS, "relu", name="context")(Concatenate()([encoded, inputs["summary"]]))
    rest = {key: inputs[key] for key in inputs if key not in ("segments", "summary")}
    decoder = SeasonalDecoder(layout.horizon, max(len(layout.levels), 1), _STEP_UNITS, name="decoder")
    return keras.Model(inputs, decoder({"context": context, **rest}), name=name)
