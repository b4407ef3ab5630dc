"""The Detector, on two channels."""

import numpy as np

import zoo

READINGS = zoo.datasets.machine(900, 2, season=20)
FAULTY = zoo.datasets.with_fault(READINGS[600:], "stuck", "sensor_1", 150)
FORMATS = ["saved_model", "onnx", "litert"]


def make(**options):
    return zoo.Detector(season=20, units=4, budget=0.2, verbose=False, **options)


def fit(task, **options):
    return task.fit(READINGS[:600], **options)


def answers(task):
    return task.predict(FAULTY)


def table():
    return FAULTY


def check_table(task, frame):
    np.testing.assert_allclose(frame["score"], answers(task)["score"], atol=1e-6)
    assert frame.loc[frame["alarm"], "channel"].iloc[0] == "sensor_1"
