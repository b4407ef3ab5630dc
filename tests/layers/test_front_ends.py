"""Convolution, pooling and interpolation, against Keras's layers and NumPy."""

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

import zoo


@pytest.mark.parametrize(("steps", "pool"), [(7, 1), (7, 3), (8, 2), (1, 4)])
def test_a_padded_row_equals_keras_on_the_row_alone(steps, pool):
    x = np.random.default_rng(steps).normal(size=(2, steps, 3)).astype("float32")
    ours, stock = (
        zoo.layers.Convolution(4, 5, pool),
        keras.layers.Conv1D(4, 5, padding="same", activation="relu"),
    )
    padded = zoo.layers.Masking(np.nan)(np.pad(x, [(0, 0), (0, 5), (0, 0)], constant_values=np.nan))
    ours.build(x.shape), stock.build(x.shape)
    ours.bias.assign(np.ones(4))
    stock.set_weights(ours.get_weights())
    expected = np.array(
        keras.layers.MaxPooling1D(pool, padding="same")(stock(x)[:, : steps // pool * pool or 1])
    )
    if steps % pool and steps > pool:
        expected = np.concatenate(
            [expected, np.max(stock(x)[:, -(steps % pool) :], 1, keepdims=True)], 1
        )
    pooled = zoo.layers.Pooling()(ours(padded))
    assert_allclose(pooled, np.c_[expected.mean(1), expected.max(1)], atol=1e-5)


def test_interpolation_is_numpys():
    rng = np.random.default_rng(0)
    x = np.where(rng.random((6, 30, 2)) < 0.6, np.nan, rng.normal(size=(6, 30, 2)))
    x[0, :, 0] = np.nan
    filled, gaps = zoo.layers.Interpolation()(x)
    assert (np.array(gaps) == np.isnan(x)).all() and not np.any(filled[0, :, 0])
    for line, found in zip(x[1:, :, 1], np.array(filled)[1:, :, 1], strict=True):
        known = np.flatnonzero(~np.isnan(line))
        assert_allclose(found, np.interp(np.arange(30), known, line[known]), atol=1e-5)
