"""Each capability works here, and zoo gives the same results without it."""

import importlib
import pkgutil
import random
import sys
import warnings

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import zoo
from zoo import _compat
from zoo._compat import adapters, distribution, executor, moments, structure, tracing
from zoo._compat.capability import Capability, CompatibilityWarning, expect
from zoo.training.optimizers import Adam


def test_every_capability_works():
    names = [module.name for module in pkgutil.walk_packages(_compat.__path__, "zoo._compat.")]
    values = [value for name in names for value in vars(importlib.import_module(name)).values()]
    capabilities = {value for value in values if isinstance(value, Capability)}
    assert executor.EXECUTOR in capabilities
    assert [reason for one in capabilities if (reason := one.why_not())] == []


def test_a_check_runs_once_and_unnoticed():
    def check():
        calls.append(keras.layers.Dense(1).name)
        expect(tf.executing_eagerly() and capability.works(), "no graph, and no second check")
        raise ImportError("it has moved")

    calls, capability = [], Capability("a thing", check, "It does without.")
    generator_state = random.getstate()
    with pytest.warns(
        CompatibilityWarning, match="a thing with keras .*moved.*does without"
    ) as seen:
        tf.function(lambda: capability.works(), autograph=False)()
        assert not capability.works()
    assert len(calls) == len(seen) == 1 and random.getstate() == generator_state
    with pytest.raises(ValueError, match="does without"):
        capability.require()


@pytest.fixture
def unchecked(monkeypatch):
    """Have a capability checked again, and put its verdict back afterwards."""

    def forget(capability):
        monkeypatch.setattr(capability, "checked", False)
        monkeypatch.setattr(capability, "reason", None)
        return capability

    return forget


@pytest.fixture(scope="module")
def train(tiny):
    def run(fit=lambda model, *args, **kwargs: model.fit(*args, **kwargs), **options):
        model, x = tiny("simple_rnn", num_layers=1)
        model.compile(Adam(0.1), "mse")
        fit(model, x, x[:, 0, :2], epochs=2, shuffle=False, verbose=0, **options)
        return model, model.predict(x, verbose=0)

    run.expected = run()[1]
    return run


def test_a_missing_module_leads_to_keras_fit(train, unchecked, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "keras.src.trainers.data_adapters.array_slicing", None)
    unchecked(adapters.ADAPTERS)
    with pytest.warns(CompatibilityWarning, match="Keras's own fit"):
        assert_allclose(train(zoo.fit)[1], train.expected, atol=1e-5)
    with warnings.catch_warnings(action="error", category=CompatibilityWarning):
        assert_allclose(train(zoo.fit, checkpoint=tmp_path)[1], train.expected, atol=1e-5)


def test_a_wrong_result_leads_to_keras_fit(train, unchecked, monkeypatch):
    monkeypatch.setattr(executor, "unchecked", lambda *_: lambda batch: [0.0])
    monkeypatch.setattr(moments, "moments_of", lambda *_: ([0.0], [0.0]))
    unchecked(executor.EXECUTOR)
    unchecked(moments.MOMENTS)
    with pytest.warns(CompatibilityWarning) as seen:
        assert_allclose(train()[1], train.expected, atol=1e-5)
    assert sum(one.category is CompatibilityWarning for one in seen) == 2


def test_graphs_are_portable_when_their_purpose_is_unknown(train, unchecked, monkeypatch):
    monkeypatch.setattr(tracing, "compiling_with_xla", lambda: False)
    unchecked(tracing.TRACING)
    with pytest.warns(CompatibilityWarning, match="portable path"):
        model, predictions = train()
    assert_allclose(predictions, train.expected, atol=1e-5)
    path = zoo.layers.paths(model, training=True)["rnn_0"]
    assert path.name == "portable" and "expected to see XLA" in path.reason


def test_a_strategy_falls_back_on_keras_fit(unchecked, monkeypatch, tmp_path):
    monkeypatch.setattr(distribution, "record_loss", lambda *_: None)
    unchecked(distribution.DISTRIBUTION)
    with tf.distribute.OneDeviceStrategy("/CPU:0").scope():
        model = zoo.models.dense((1, 1))
        model.compile("sgd", "mse")
    data = np.ones((2, 1, 1)), np.ones(2)
    with pytest.warns(CompatibilityWarning, match="Keras's own fit"):
        zoo.fit(model, *data, verbose=0)
    assert model.optimizer.iterations == 1
    with pytest.raises(ValueError, match="no checkpoint"):
        zoo.fit(model, *data, checkpoint=tmp_path)


def test_layers_are_found_without_keras_lists(tiny, unchecked, monkeypatch):
    model = keras.Sequential([keras.Input((6, 3)), tiny("bidirectional")[0]])
    expected = {layer for layer in structure.all_layers(model) if layer.weights}
    for capability in (structure.LAYER_LISTS, structure.GRAPHS):
        monkeypatch.setattr(unchecked(capability), "check", lambda: 1 / 0)
    with pytest.warns(CompatibilityWarning):
        assert {layer for layer in structure.all_layers(model) if layer.weights} == expected
        assert structure.graph_of(model).input is model.inputs[0]
