"""The Forecaster's example for the conformance suite."""

import numpy as np
from series_examples import hidden, shops

import zoo

FORMATS = ("saved_model", "onnx", "litert")
SAVE_OPTIONS = {"history": True}


def table():
    return hidden(shops("ab", days=50), 3)[0]


def make(**options):
    return zoo.Forecaster(3, **{"model": "gru", "window": 14, "budget": 0.05, **options})


def fit(task, **options):
    return task.fit(table(), target="y", id="shop", future="promo", past="visits", **options)


def answers(task):
    return task.predict()


def check_table(task, printed):
    np.testing.assert_allclose(printed["forecast"], task.predict()["forecast"], rtol=1e-6)
