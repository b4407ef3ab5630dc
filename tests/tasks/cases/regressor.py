"""The Regressor, on series. The Classifier's case has texts."""

import numpy as np

import zoo

SERIES = np.random.default_rng(0).normal(size=(30, 12, 2))
FORMATS = ["saved_model", "onnx", "litert"]
EXPORT_OPTIONS = {"litert": {"steps": 12}}


def make(**options):
    return zoo.Regressor(budget=0.03, verbose=False, **options)


def fit(task, **options):
    return task.fit(SERIES, SERIES.mean((1, 2)), **options)


def answers(task):
    return task.predict_intervals(SERIES)


def table():
    return None
