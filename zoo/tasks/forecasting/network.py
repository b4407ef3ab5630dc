"""The network: a builder's model reads the window in segments; all steps are decoded at once."""

import math
from typing import Any

import keras
import numpy as np
from keras import ops
from keras.layers import Concatenate, Dense, Dropout

from zoo import models
from zoo._types import Config, Shape, Tensor, Tensors

from .layout import Layout
from .settings import Builder

UNITS = 64
_STEP_UNITS = 32
_DROPOUT = 0.2


@keras.saving.register_keras_serializable("zoo")
class SeasonalDecoder(keras.Layer):
    """Forecasts as the latest level, plus a weighted mean of past seasons' shapes, corrected.

    The output is (rows, 1 + 2 * intervals, horizon): the point, then the distances from it to the
    lower ends and to the upper ends. Each distance adds to the last, so intervals cannot cross.
    """

    def __init__(self, horizon: int, intervals: int, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.horizon, self.intervals, self.units = horizon, intervals, units

    def build(self, shapes: dict[str, tuple]) -> None:
        context, lags = shapes["context"][-1], shapes["profiles"][1]

        def weight(name: str, *shape: int, start: str = "zeros") -> keras.Variable:
            return self.add_weight(shape=shape, initializer=start, name=name)

        self.sizes = [lags, 2 * self.intervals] + [self.horizon] * 4
        self.heads = weight("heads", context, sum(self.sizes))
        self.linear = weight("linear", shapes["recent"][-1], self.horizon)
        if "ahead" in shapes:
            start = "glorot_uniform"
            self.from_ahead = weight("from_ahead", shapes["ahead"][-1], self.units, start=start)
            self.from_context = weight("from_context", context, self.units, start=start)
            self.effect = weight("effect", self.units, 2)

    def call(self, inputs: Tensors) -> Tensor:
        context, profiles, recent = inputs["context"] / 2, inputs["profiles"], inputs["recent"]
        level, noise, latest = ops.split(inputs["anchors"], 3, axis=-1)
        _, lags, season = profiles.shape
        # Which seasons to trust; the intervals' widths; then, for each step, a shift, a gain on the
        # seasonal shape, how much of the last surprise carries over, and how the widths have grown.
        heads = ops.split(ops.matmul(context, self.heads), np.cumsum(self.sizes[:-1]).tolist(), -1)
        scores, widths, shift, gain, carry, reach = heads
        scores -= 0.5 * np.arange(lags, dtype="float32")
        weights = ops.exp(8 * ops.tanh(scores / 8))[:, None]
        shape = ops.matmul(weights, profiles) / (ops.matmul(weights, inputs["present"]) + 1e-6)
        shape = ops.reshape(shape, (-1, season))
        carried = (latest - shape[:, -1:]) * carry
        shape = ops.tile(shape, (1, math.ceil(self.horizon / season)))[:, : self.horizon]
        shift += ops.matmul(recent, self.linear) / recent.shape[-1] ** 0.5
        if "ahead" in inputs:
            hidden = ops.matmul(inputs["ahead"], self.from_ahead)
            hidden = ops.relu(hidden + ops.matmul(context, self.from_context)[:, None])
            effects = ops.unstack(ops.matmul(hidden, self.effect), 2, axis=-1)
            shift, gain = shift + effects[0], gain + effects[1]
        point = level + shape + carried + ops.minimum(noise, 1.0) * (shift + shape * gain)
        running = np.kron(np.eye(2), np.triu(np.ones((self.intervals,) * 2))).astype("float32")
        widths = ops.matmul(ops.softplus(widths), running) * noise
        gaps = widths[..., None] * ops.softplus(reach)[:, None]
        return ops.concatenate([point[:, None], gaps], 1)

    def compute_output_shape(self, shapes: dict[str, tuple]) -> tuple:
        return (shapes["context"][0], 1 + 2 * self.intervals, self.horizon)

    def get_config(self) -> Config:
        names = ("horizon", "intervals", "units")
        return {**super().get_config(), **{name: getattr(self, name) for name in names}}


def _encoder(model: Builder, shape: tuple) -> keras.Model:
    if callable(model):
        encoder = model(shape, UNITS)
        if not isinstance(encoder, keras.Model) or len(encoder.output_shape) != 2:
            raise ValueError(
                "model= must be a function (input_shape, outputs) that returns a Keras model with "
                "one vector for each sequence."
            )
        return encoder
    return models.build(model, shape, None, units=UNITS)


def network(name: str, model: Builder, layout: Layout, shapes: dict[str, Shape]) -> keras.Model:
    """With model="dense", this is the same network with its recurrent layers removed."""
    inputs = {key: keras.Input(shape, name=key) for key, shape in shapes.items()}
    segments = inputs["segments"]
    if segments.shape[-1] < UNITS // 2:  # widen short segments; never squeeze long ones
        segments = Dense(UNITS // 2, "relu", name="embedding")(segments)
    encoded = Dropout(_DROPOUT)(_encoder(model, segments.shape[1:])(segments))
    context = Dense(2 * UNITS, "relu", name="context")(Concatenate()([encoded, inputs["summary"]]))
    rest = {key: inputs[key] for key in inputs if key not in ("segments", "summary")}
    decoder = SeasonalDecoder(
        layout.horizon, len(layout.quantiles) // 2, _STEP_UNITS, name="decoder"
    )
    return keras.Model(inputs, decoder({"context": context, **rest}), name=name)
