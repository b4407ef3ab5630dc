"""The Imputer, on two machines. It has no recurrent layers here, which would take long to trace;
its own tests have them."""

import numpy as np
import pandas as pd

import zoo

READINGS = pd.concat(
    [zoo.datasets.machine(120, 2, season=6, seed=seed).assign(id=f"m{seed}") for seed in (0, 1)],
    ignore_index=True,
)
READINGS.loc[[0, 50, 51, 52, 130], "sensor_0"] = np.nan
FORMATS = ["saved_model", "onnx", "litert"]
EXPORT_OPTIONS = {"litert": {"steps": 20}}


def make(**options):
    return zoo.Imputer(gap=4, season=6, units=0, budget=0.1, verbose=False, **options)


def fit(task, **options):
    return task.fit(READINGS, **options)


def answers(task):
    return task.predict(READINGS)


def table():
    return READINGS


def check_table(task, frame):
    np.testing.assert_allclose(frame["sensor_0"], answers(task)["sensor_0"], rtol=1e-6)
    assert np.flatnonzero(frame["sensor_0_filled"]).tolist() == [0, 50, 51, 52, 130]
