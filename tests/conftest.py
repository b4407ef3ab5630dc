import os
import textwrap
from pathlib import Path

import numpy as np
import processes
import pytest

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")


def pytest_configure(config):
    """Only `-m gpu` sees a GPU, so that every other test means the same on every host."""
    if config.option.markexpr != "gpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = "-1"


@pytest.fixture(scope="session")
def python():
    """Run a script in a new process, and give what it printed.

    TensorFlow is imported already, unless there are environment variables or `fresh=True`.
    """

    def run(script, *arguments, fresh=False, **environment):
        start = processes.fresh if fresh or environment else processes.forked
        done = start("-c", textwrap.dedent(script), *arguments, **environment)
        assert done.returncode == 0, done.stderr[-4000:]
        return done.stdout

    return run


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("ZOO_DATA"):
        pytest.skip("set ZOO_DATA to the folder of real data sets")
    return Path(os.environ["ZOO_DATA"])


@pytest.fixture(scope="session")
def tiny():
    """A small model of a registered builder, with weights off their initial values, and a batch."""
    import keras

    import zoo

    def make(name, any_length=False, **options):
        keras.utils.set_random_seed(0)
        entry, rng = zoo.models.entry(name), np.random.default_rng(0)
        shape = entry.example_shape[:1] if "vocab_size" in options else entry.example_shape
        pair = entry.shape != "many_to_one"
        if entry.recurrent or pair:
            options = {"units": 6 if pair else 5, "num_layers": 2, **options}
        free = (None, *shape[1:]) if any_length else shape
        model = zoo.models.build(name, free, 7 if pair else 2, **options)
        for weight in model.trainable_weights:
            weight.assign_add(rng.normal(0, 0.2, weight.shape).astype("float32"))
        if "vocab_size" in options:
            x = rng.integers(1, options["vocab_size"], (4, *shape), dtype="int32")
        else:
            x = rng.normal(size=(4, *shape)).astype("float32")
        return model, [x, rng.integers(3, 7, (4, 6), dtype="int32")] if pair else x

    return make
