"""Saving, seeding and progress, on a task that is as small as one can be."""

import json
import os
import pickle
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import keras
import numpy as np
import pytest

import zoo
from zoo.tasks.base import Task
from zoo.tasks.saving import Saved
from zoo.training.driver import Driver


class Constant(Task):
    def __init__(self, count=0, callbacks=None, strategy=None, checkpoint=None):
        self.count = count
        self.callbacks = callbacks
        self.strategy = strategy
        self.checkpoint = checkpoint

    def fit(self, value):
        self.value_ = value
        self.models_ = {f"m{index}": zoo.models.dense((1, 1)) for index in range(self.count)}
        return self

    def servable(self, format):
        raise NotImplementedError

    def _to_saved(self, twice=False):
        value = np.array(2 * self.value_ if twice else self.value_)
        return Saved({"note": self.value_}, {"value": value}, self.models_)

    def _from_saved(self, saved):
        self.value_, self.version_, self.models_ = (
            saved.arrays["value"],
            saved.version,
            saved.models,
        )


def test_a_task_needs_no_models_and_may_take_options(tmp_path):
    loaded = zoo.load(Constant().fit(3).save(tmp_path, twice=True))
    assert (type(loaded), loaded.value_, loaded.version_, loaded.models_) == (Constant, 6, 2, {})


def test_saving_removes_only_what_zoo_wrote(tmp_path):
    (tmp_path / ".DS_Store").write_text("")
    Constant(2).fit(1).save(tmp_path)
    for name in ("mine.keras", "2.keras", "notes.txt"):
        (tmp_path / name).write_text("mine")
    with pytest.raises(ValueError, match=r"2\.keras is not zoo's"):
        Constant(3).fit(1).save(tmp_path)
    Constant().fit(2).save(tmp_path)
    left = ".DS_Store 2.keras arrays.npz mine.keras notes.txt task.json"
    assert sorted(os.listdir(tmp_path)) == left.split() and zoo.load(tmp_path).value_ == 2


@pytest.mark.parametrize("name", ["notes.txt", "task.json"])
def test_someone_elses_folder_is_refused(tmp_path, name):
    (tmp_path / name).write_text('{"to do": []}')
    with pytest.raises(ValueError, match="not a saved task"):
        Constant().fit(1).save(tmp_path)
    assert os.listdir(tmp_path) == [name]


@pytest.mark.parametrize("name", ["task.json", "arrays.npz", "0.keras"])
def test_a_file_from_another_folder_is_found_out(tmp_path, name):
    first, second = (Constant(1).fit(value).save(tmp_path / str(value)) for value in (1, 2))
    shutil.copy(second / name, first)
    with pytest.raises(ValueError, match="from another saved task"):
        zoo.load(first)


def test_a_save_that_was_cut_short_is_completed_on_loading(tmp_path, monkeypatch):
    Constant().fit(1).save(tmp_path)
    rename = Path.replace

    def interrupt_the_last(source, target):
        if target == tmp_path / "task.json":
            raise KeyboardInterrupt
        return rename(source, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", interrupt_the_last)
        Constant().fit(2).save(tmp_path)
    assert zoo.load(tmp_path).value_ == 2


def test_a_folder_names_no_module_and_no_place_to_write(tmp_path):
    path = Constant().fit(1).save(tmp_path) / "task.json"
    record = json.loads(path.read_text()) | {"format_version": 1}  # which has no checksums
    path.write_text(json.dumps(record | {"settings": {"checkpoint": "elsewhere"}}))
    assert zoo.load(tmp_path).checkpoint is None
    for name in ("antigravity.Task", "load", "Task"):
        path.write_text(json.dumps(record | {"task": name}))
        with pytest.raises(ValueError, match="No task is called"):
            zoo.load(tmp_path)


def test_a_new_process_finds_a_task_and_its_layers(python):
    script = """
        import sys, zoo
        assert not any(name.startswith("zoo.tasks.forecasting") for name in sys.modules)
        zoo.load(sys.argv[1] + "/0.keras")
        print(type(zoo.load(sys.argv[1])).__name__)
    """
    assert python(script, Path(__file__).parent.parent / "saved/forecaster-1") == "Forecaster\n"


def test_a_strategy_stays_behind_in_a_pickle():
    assert pickle.loads(pickle.dumps(Constant(strategy=zoo.strategy()))).strategy is None


def test_another_backend_is_named(monkeypatch, tmp_path):
    monkeypatch.setattr(keras.backend, "backend", lambda: "jax")
    for use in (lambda: zoo.Classifier().fit(["a", "b"], [0, 1]), lambda: zoo.load(tmp_path)):
        with pytest.raises(ValueError, match="KERAS_BACKEND=tensorflow"):
            use()


def test_fits_in_two_threads_keep_their_own_seeds(capsys):
    x = np.arange(8.0).reshape(8, 1, 1)

    def train(seed, wait=lambda: None):
        driver = Driver(seed)
        with driver.building():
            keras.layers.Dense(1)  # the other thread's turn comes between two of this one's draws
        wait()
        with driver.building():
            model = zoo.models.dense((1, 1))
            model.compile(keras.optimizers.SGD(0.01), "mse")
        wait()
        driver.fit("toy", model, x, x[:, 0], batch_size=2, epochs=30)
        return model.get_weights()[0].item()

    alone = [train(1), train(2)]
    with ThreadPoolExecutor(2) as pool:
        together = list(pool.map(train, [1, 2], [threading.Barrier(2, timeout=60).wait] * 2))
    assert together == alone and alone[0] != alone[1]
    log = capsys.readouterr().err  # which is no terminal, so it gets one line a run
    assert log.count("toy: epoch") == log.count("toy: epoch 30 of 30, loss") == 4
    assert "\r" not in log
