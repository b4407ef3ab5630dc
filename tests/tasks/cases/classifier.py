"""The Classifier, on texts. The Regressor's case has series."""

import numpy as np
import pandas as pd

import zoo

TEXTS = [f"{word} number {row}" for row, word in enumerate(["good", "bad"] * 10)]
FORMATS = ["saved_model"]


def make(**options):
    return zoo.Classifier(budget=0.05, verbose=False, **options)


def fit(task, **options):
    return task.fit(TEXTS, ["for", "against"] * 10, **options)


def answers(task):
    return task.predict_proba(TEXTS)


def table():
    return pd.DataFrame({"review": ["bad day", "good day"]})


def check_table(task, frame):
    assert frame["prediction"].tolist() == ["against", "for"]
    expected = task.predict_proba(frame["review"])
    np.testing.assert_allclose(frame[["p_against", "p_for"]], expected, atol=1e-5)
