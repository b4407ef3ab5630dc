import pandas as pd

import zoo

SOURCES = ["un", "deux", "un deux", "deux un"]
FORMATS = ["saved_model"]
PREDICT_FLAGS = ["--text", "french"]


def make(**options):
    return zoo.Translator(units=8, beam_width=1, budget=0.2, verbose=False, **options)


def fit(task, **options):
    return task.fit(SOURCES, ["a", "b", "ab", "ba"], **options)


def answers(task):
    return task.predict(SOURCES)


def table():
    return pd.DataFrame({"row": range(4), "french": SOURCES})


def check_table(task, frame):
    assert frame["prediction"].fillna("").tolist() == answers(task)
