"""The cache of machine code, the pool of memory, and the number of threads."""

import ctypes
import gc
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import zoo
from zoo.kernels import native, ops


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Loads a function that returns a number, through an empty cache. Gives what it returns."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))

    def load(number, sources=()):
        text = f"define i64 @answer() {{ ret i64 {number} }}"
        find = native.load(
            "answer", lambda: native.machine_code([text], ["answer"], native.GENERIC), sources
        )
        return ctypes.CFUNCTYPE(ctypes.c_int64)(find("answer"))()

    return load


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-9],
        lambda data: bytes(len(data)),
        lambda data: data + b"0",
    ],
    ids=["empty", "truncated", "zeroed", "longer"],
)
def test_a_damaged_entry_is_built_again(damage, load):
    assert [load(1), load(2)] == [1, 1]
    (entry,) = native.cache_folder().iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [load(3), load(4)] == [3, 3]


def test_a_change_to_any_source_is_noticed(load, tmp_path, monkeypatch):
    monkeypatch.setattr(native, "_PACKAGE", tmp_path)
    monkeypatch.setattr(native, "_digest", native._digest.__wrapped__)
    for number, name in enumerate(["entry.py", "callee.py", "callee.py"]):
        (tmp_path / name).write_text(f"VERSION = {number}")
        assert load(number, ("*.py",)) == number


def test_a_cache_that_cannot_be_written(load, tmp_path):
    (tmp_path / "zoo").write_text("a file in the folder's place")
    assert [load(1), load(2)] == [1, 2]


def test_a_warm_start_needs_no_numba(python):
    script = """
        import sys
        sys.modules["numba"] = None
        import numpy as np, zoo
        layer = zoo.layers.GRU(2)
        layer(np.ones((1, 2, 1)))
        print(layer.path().name)
    """
    assert zoo.layers.GRU(2).path().name == "kernel"
    assert python(script) == "kernel\n"


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_goes_back_with_the_model():
    def megabytes():
        return int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 2**20

    gc.collect()
    model = zoo.models.stacked_lstm((1000, 1), units=64, num_layers=1)
    model.compile("sgd", "mse")
    model.fit(np.ones((100, 1000, 1)), np.ones(100), batch_size=100, verbose=0)
    before = megabytes()
    del model
    gc.collect()
    assert before - megabytes() > 140  # six values for each unit, step and row are 146 MB


def test_no_stale_memory_shows_at_padding():
    layer = zoo.layers.LSTM(5, return_sequences=True)
    x = tf.ones((4, 6, 3))

    def gradient(x, mask=None):
        with tf.GradientTape() as tape:
            y = layer(x, mask=mask)
        return tape.gradient(y, layer.cell.kernel)

    assert np.isnan(gradient(x * np.nan)).all()  # which leaves NaN all over the pool
    tf.debugging.enable_check_numerics()
    try:
        assert np.isfinite(gradient(x, tf.sequence_mask([6, 5, 6, 3], 6))).all()
    finally:
        tf.debugging.disable_check_numerics()


@pytest.mark.parametrize(
    ("tensorflow", "openmp", "expected"),
    [("", "", 8), ("", "3,1", 3), ("2", "3", 2), ("0", "99", 8), ("", "x", 8)],
)
def test_thread_settings(tensorflow, openmp, expected, monkeypatch):
    monkeypatch.setattr(ops, "_cores", lambda: 8)
    monkeypatch.setattr(tf.config.threading, "get_intra_op_parallelism_threads", lambda: 0)
    monkeypatch.setenv("TF_NUM_INTRAOP_THREADS", tensorflow)
    monkeypatch.setenv("OMP_NUM_THREADS", openmp)
    assert ops.thread_count() == expected
