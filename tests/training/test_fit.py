"""`zoo.fit` in real processes: replicas against one device, and resuming after SIGKILL."""

import json
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import keras
import numpy as np
import processes
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import zoo

SCENARIOS = ["plain", "clipped", "dataset", "idle", "forecaster"]


def launch(strategy, folder, scenarios, **env):
    """Run worker.py, twice over for multi_worker. Returns each process's status and errors."""
    environments = [{}]
    if strategy == "multi_worker":
        with (
            socket.create_server(("127.0.0.1", 0)) as a,
            socket.create_server(("127.0.0.1", 0)) as b,
        ):
            cluster = {"worker": [f"127.0.0.1:{server.getsockname()[1]}" for server in (a, b)]}
        tasks = [{"cluster": cluster, "task": {"type": "worker", "index": i}} for i in range(2)]
        environments = [{"TF_CONFIG": json.dumps(task)} for task in tasks]
    words = [Path(__file__).with_name("worker.py"), strategy, folder, *scenarios]
    with ThreadPoolExecutor() as threads:
        runs = threads.map(lambda own: processes.forked(*words, **env, **own), environments)
        return [(run.returncode, run.stderr) for run in runs]


def succeed(*arguments, **env):
    for status, errors in launch(*arguments, **env):
        assert status == 0, errors[-3000:]


def test_replicas_equal_one_device(tmp_path):
    succeed("cpu", tmp_path, SCENARIOS)
    for strategy in ("mirrored", "multi_worker"):
        succeed(strategy, tmp_path, SCENARIOS)
        for scenario in SCENARIOS:
            one, many = (np.load(tmp_path / f"{name}-{scenario}.npz") for name in ("cpu", strategy))
            for key in one:
                label = f"{strategy} {scenario} {key}"
                assert_allclose(
                    many[key],
                    one[key],
                    atol=0.5 if scenario == "forecaster" else 1e-5,
                    equal_nan=False,
                    err_msg=label,
                )
        assert list(tmp_path.glob(f"logs-{strategy}-True/train/events*"))
        assert (tmp_path / f"logs-{strategy}-True.keras").exists()
    assert not list(tmp_path.glob("logs-*-False*"))


@pytest.mark.parametrize("strategy", ["cpu", "multi_worker"])
def test_a_killed_run_resumes_exactly(strategy, tmp_path):
    result = tmp_path / f"{strategy}-resumable.npz"
    succeed(strategy, tmp_path, ["resumable"], CHECKPOINT=str(tmp_path / "whole"))
    whole = dict(np.load(result))
    env = {"CHECKPOINT": str(tmp_path / "killed"), "ZOO_WORKER_TIMEOUT": "30"}
    (status, _), *others = launch(strategy, tmp_path, ["resumable"], DIE="1", **env)
    assert status == -signal.SIGKILL
    for status, errors in others:
        assert status != 0 and "A worker was lost" in errors
    status, errors = launch(strategy, tmp_path, ["resumable"], **env)[0]
    assert status == 0 and "resuming after epoch 2" in errors
    for key, value in np.load(result).items():
        assert_array_equal(value, whole[key], err_msg=key)
    assert [path.name for path in (tmp_path / "killed").iterdir()] == ["checkpoint.npz"]


def test_a_checkpoint_is_never_resumed_silently(tiny, tmp_path):
    def run(scale=1.0, loss="mse", **options):
        model, x = tiny("dense", **options)
        model.compile("adam", loss)
        zoo.fit(model, x * scale, x[:, 0, :2], epochs=2, verbose=0, checkpoint=tmp_path)
        return model.get_weights()[0]

    first = run()
    with pytest.warns(UserWarning, match="finished at epoch 2"):
        assert_array_equal(run(), first)
    for change, cause in [
        ({"scale": 2}, "data"),
        ({"activation": "relu"}, "model"),
        ({"loss": "mae"}, "optimizer"),
    ]:
        with pytest.raises(ValueError, match=f"from another {cause}"):
            run(**change)
    (tmp_path / "checkpoint.npz").write_bytes(b"PK\x03\x04")
    with pytest.raises(ValueError, match="damaged"):
        run()


def test_strategy_says_what_it_picked(capsys):
    assert zoo.strategy("cpu").num_replicas_in_sync == 1
    assert "the CPU" in capsys.readouterr().err
    for name, message in (("tpu", "mirrored"), ("multi_worker", "TF_CONFIG")):
        with pytest.raises(ValueError, match=message):
            zoo.strategy(name)


@pytest.mark.parametrize("seed", [None, 1])
def test_a_shuffled_pipeline_resumes(seed, tiny, tmp_path):
    def interrupt(epoch, logs):
        if epoch == 2:
            raise KeyboardInterrupt

    def run(scale=1, **options):
        model, x = tiny("dense")
        model.compile("adam", "mse")
        tf.random.set_seed(seed)
        data = tf.data.Dataset.from_tensor_slices((x * scale, x[:, 0, :2])).shuffle(4).batch(1)
        zoo.fit(model, data, epochs=4, verbose=0, **options)
        return model.get_weights()[0]

    with pytest.raises(KeyboardInterrupt):
        run(
            checkpoint=tmp_path,
            callbacks=[keras.callbacks.LambdaCallback(on_epoch_begin=interrupt)],
        )
    with pytest.raises(ValueError, match="another data"):
        run(2, checkpoint=tmp_path)
    assert_allclose(run(checkpoint=tmp_path), run(), atol=0 if seed else 0.02)
