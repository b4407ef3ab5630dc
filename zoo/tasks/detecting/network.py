"""The second part of `fit`: a GRU that corrects the linear prediction, and says how sure it is."""

from collections.abc import Iterator

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from zoo._types import Array, Tensor
from zoo.models import gru
from zoo.series.windows import take_steps
from zoo.training.buckets import dataset
from zoo.training.driver import Driver

from .faults import normal_steps
from .learned import FEATURES
from .running import Trace
from .step import CORRECTION, MOST_LOG_SCALE

_WINDOW = 48
_BATCH = 32
_STEPS_A_ROW = 0.08
_FEWEST_STEPS = 100
_MOST_STEPS = 1000
_RATE = 1e-2
_FINE_TUNING_RATE = 1e-3
_MOST_ERROR = 10.0  # in noises: a fault teaches no more than an error of this size
_HUBER = 2.0  # the loss is a Gaussian's out to here, and grows in a straight line beyond
_DEAD_SHARE = 0.05  # of the channels in a window are blanked, as if their sensor had failed
_MOST_HELD_OUT = 256  # windows


def build(channels: int, units: int) -> keras.Model:
    """Its two outputs a channel start at 0, which leaves the linear prediction as it is."""
    model = gru((None, channels * FEATURES), 2 * channels, units=units, return_sequences=True)
    head = model.get_layer("head")
    head.kernel.assign(ops.zeros_like(head.kernel))
    return model


def loss(errors: Tensor, outputs: Tensor) -> Tensor:
    """The negative log likelihood of the linear prediction's errors, where they are not NaN."""
    known = ops.logical_not(ops.isnan(errors))
    log_scale = MOST_LOG_SCALE * ops.tanh(outputs[..., 1::2])
    left = ops.where(known, errors, 0) - CORRECTION * outputs[..., ::2]
    size = ops.abs(left) * ops.exp(-log_scale)
    near = ops.minimum(size, _HUBER)
    return ops.where(known, log_scale + near * (size - near / 2), 0)


def train(
    driver: Driver, model: keras.Model, trace: Trace, held_out: Array, budget: float, warm: bool
) -> None:
    """On windows of the steps that are not `held_out`. A window may span two series, as the
    features of a warm-up say that nothing is known."""
    steps, channels = trace.error.shape
    errors = np.where(normal_steps(trace), trace.error.clip(-_MOST_ERROR, _MOST_ERROR), np.nan)
    features = trace.features.reshape(steps, -1).astype("float32")
    taught = np.where(held_out[:, None], np.nan, errors).astype("float32")
    tested = np.where(held_out[:, None], errors, np.nan).astype("float32")
    unknown = np.eye(FEATURES, dtype="float32")[-1]

    def windows(starts: Array, targets: Array) -> tuple[Array, Array]:
        place = (
            np.zeros_like(starts),
            np.full_like(starts, steps),
            starts[:, None] + np.arange(_WINDOW),
        )
        return np.nan_to_num(take_steps(features, *place)), take_steps(targets, *place)

    def batches() -> Iterator[tuple[Array, Array]]:
        rng = driver.rng(1)
        starts = np.flatnonzero(np.isfinite(taught).any(axis=1))
        while True:
            x, y = windows(rng.choice(starts, _BATCH), taught)
            if channels > 1:
                dead = rng.random((_BATCH, 1, channels)) < _DEAD_SHARE
                x = np.where(dead[..., None], unknown, x.reshape(*y.shape, -1)).reshape(x.shape)
                y = np.where(dead, np.float32("nan"), y)
            yield x, y

    firsts = np.flatnonzero(held_out)[::_WINDOW]
    firsts = firsts[:: len(firsts) // _MOST_HELD_OUT + 1]
    driver.train(
        "detector",
        model,
        loss,
        dataset(batches, free_length=0),
        tf.data.Dataset.from_tensors(windows(firsts, tested)),
        steps=budget * np.clip(_STEPS_A_ROW * steps, _FEWEST_STEPS, _MOST_STEPS),
        rate=_FINE_TUNING_RATE if warm else _RATE,
        source=[features, taught],
        noise=0,
    )


def held_out_errors(model: keras.Model, trace: Trace, held_out: Array) -> tuple[Array, Array]:
    """The sizes of the errors with the network and without it, as it runs on in a stream."""
    features = trace.features.reshape(1, len(trace.features), -1).astype("float32")
    corrections = CORRECTION * np.asarray(model(features))[0, :, ::2]
    scored = held_out[:, None] & normal_steps(trace)
    errors = trace.error[scored].clip(-_MOST_ERROR, _MOST_ERROR)
    return np.abs(errors - corrections[scored]), np.abs(errors)
