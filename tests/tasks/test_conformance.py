"""What every task must do. Each has a file in cases/, named after it in lower case, with:

make(**options)            a tiny task that trains a network
fit(task, **options)       fit it, always on the same data
answers(task)              its predictions on some input: whatever pd.DataFrame takes
FORMATS                    those that it exports to
table()                    a frame for `zoo predict`, or None if the task takes arrays
check_table(task, frame)   assert that `zoo predict` printed the right frame
SAVE_OPTIONS, PREDICT_FLAGS and EXPORT_OPTIONS (by format), if it needs any
"""

import copy
import io
import json
import pickle
import random
import runpy
from pathlib import Path
from types import SimpleNamespace

import keras
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import zoo
from zoo.cli import main
from zoo.tasks import registry

CASES = Path(__file__).parent / "cases"


class EpochCounter(keras.callbacks.Callback):
    """Counts the epochs of all of a task's networks, and may interrupt one."""

    def __init__(self, interrupt_after=None):
        super().__init__()
        self.count = 0
        self.interrupt_after = interrupt_after

    def on_epoch_begin(self, epoch, logs=None):
        if self.count == self.interrupt_after:
            raise KeyboardInterrupt
        self.count += 1


def assert_same(found, expected):
    pd.testing.assert_frame_equal(pd.DataFrame(found), pd.DataFrame(expected), rtol=1e-4, atol=1e-5)


def weights_of(task):
    return np.concatenate([w.ravel() for m in task.models_.values() for w in m.get_weights()])


@pytest.fixture(scope="module", params=sorted(registry.built_in()))
def case(request):
    path = CASES / f"{request.param.lower()}.py"
    assert path.exists(), f"The task {request.param} needs an example in {path}."
    defaults = {"SAVE_OPTIONS": {}, "PREDICT_FLAGS": [], "EXPORT_OPTIONS": {}}
    return SimpleNamespace(name=request.param, **defaults | runpy.run_path(str(path)))


@pytest.fixture(scope="module")
def task(case):
    task = case.make(callbacks=[EpochCounter()])
    python_state, numpy_state = random.getstate(), np.random.get_state()[1].copy()
    assert case.fit(task) is task and type(task).__name__ == case.name
    assert random.getstate() == python_state and (np.random.get_state()[1] == numpy_state).all()
    return task


@pytest.fixture(scope="module")
def answers(case, task):
    return case.answers(task)


@pytest.fixture(scope="module")
def folder(case, task, tmp_path_factory):
    return task.save(tmp_path_factory.mktemp("saved") / "task", **case.SAVE_OPTIONS)


def test_a_clone_is_unfitted_and_has_the_settings(case, task, tmp_path):
    twin = clone(task)
    assert twin.get_params() == task.get_params() and twin.callbacks is task.callbacks
    for use in (case.answers, lambda t: t.save(tmp_path), lambda t: zoo.export(t, tmp_path)):
        with pytest.raises(NotFittedError):
            use(twin)


def test_bad_training_options_are_named(case):
    for name, value in (("budget", 0), ("seed", -1), ("strategy", "abacus")):
        with pytest.raises(ValueError, match=name):
            case.fit(case.make().set_params(**{name: value}))


def test_pickle(case, task, answers):
    assert_same(case.answers(pickle.loads(pickle.dumps(task))), answers)


def test_save_and_load(case, task, answers, folder):
    loaded = zoo.load(folder)
    assert type(loaded) is type(task) and loaded.budget == task.budget
    assert_same(case.answers(loaded), answers)


def test_a_resumed_fit_equals_one_that_ran_through(case, task, answers, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        case.fit(case.make(checkpoint=tmp_path, callbacks=[EpochCounter(interrupt_after=2)]))
    counter = EpochCounter()
    resumed = case.fit(case.make(checkpoint=tmp_path, callbacks=[counter]))
    assert counter.count == task.callbacks[0].count - 2
    assert_same(case.answers(resumed), answers)


def test_warm_start_moves_a_deep_copy_a_little(case, task):
    before, twin = weights_of(task), copy.deepcopy(task)
    np.testing.assert_array_equal(weights_of(twin), before)
    case.fit(twin.set_params(seed=task.seed + 1, callbacks=None), warm_start=True)
    np.testing.assert_array_equal(weights_of(task), before)
    after = weights_of(twin)
    assert (after != before).any()
    assert np.median(np.abs(after - before)) < np.median(np.abs(before)) / 2


def test_export(case, task, tmp_path):
    """`zoo.export` runs each export in its own runtime, and refuses one that differs."""
    for format in ("saved_model", "onnx", "litert"):
        path = tmp_path / format
        if format not in case.FORMATS:
            with pytest.raises(ValueError, match="saved_model"):
                zoo.export(task, path, format)
            continue
        zoo.export(task, path, format, **case.EXPORT_OPTIONS.get(format, {}))
        card = path / "card.json" if path.is_dir() else Path(f"{path}.json")
        assert json.loads(card.read_text())["kind"] == case.name.lower()


def test_the_command_line(case, task, folder, tmp_path, capsys):
    table, file = case.table(), tmp_path / "table.csv"
    command = ["predict", str(folder), str(file), *case.PREDICT_FLAGS]
    if table is None:
        with pytest.raises(SystemExit):
            main(command)
        assert "use it from Python" in capsys.readouterr().err
        return
    table.to_csv(file, index=False)
    main(command)
    case.check_table(task, pd.read_csv(io.StringIO(capsys.readouterr().out)))


def test_a_notebook_shows_a_table(case, task):
    assert f"{case.name}, fitted" in task._repr_mimebundle_()["text/html"]
    assert "&lt;b&gt;" in clone(task).set_params(seed="<b>")._repr_html_()
