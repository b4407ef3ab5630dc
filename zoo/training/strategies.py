"""Pick the devices to train on."""

import contextlib
import functools
import json
import os
import sys

import tensorflow as tf

from zoo._types import Config

from . import placement

NAMES = ("auto", "cpu", "gpu", "mirrored", "multi_worker")
_WORKER_TIMEOUT_SECONDS = 120.0


def _cluster() -> Config:
    try:
        config = json.loads(os.environ.get("TF_CONFIG") or "{}")
        return config if config.get("cluster") and config.get("task") else {}
    except (ValueError, AttributeError) as error:
        raise ValueError(f"TF_CONFIG is not a JSON object ({error}). Mend or unset it.") from None


@functools.cache
def _multi_worker() -> tf.distribute.Strategy:
    seconds = float(os.environ.get("ZOO_WORKER_TIMEOUT", _WORKER_TIMEOUT_SECONDS))
    options = tf.distribute.experimental.CommunicationOptions(timeout_seconds=seconds)
    try:
        return tf.distribute.MultiWorkerMirroredStrategy(communication_options=options)
    except RuntimeError as error:
        raise ValueError(
            f"Could not join the workers ({error}). Call zoo.strategy first in the program."
        ) from None


def strategy(name: str = "auto") -> tf.distribute.Strategy:
    """A strategy to build and compile under. Says on standard error what it picked.

    "auto" takes the workers in `TF_CONFIG` if there are any, else every GPU, else the CPU; with one
    GPU, small recurrent models still run on the CPU kernels. "cpu" hides the GPUs and "gpu" insists
    on one. Call this before TensorFlow runs anything, as devices are fixed from then on.
    """
    if name not in NAMES:
        raise ValueError(f"Expected a strategy among {', '.join(NAMES)}; received {name!r}.")
    if name == "multi_worker" and not _cluster():
        raise ValueError(
            "Strategy 'multi_worker' needs TF_CONFIG to name the cluster and the task."
        )
    if name == "cpu":
        _hide_gpus()
    gpus = _prepare_gpus()
    if name == "gpu" and not gpus:
        raise ValueError(
            "Strategy 'gpu': TensorFlow sees no GPU. Install the gpu extra and check the driver, "
            "or use 'auto'."
        )
    placement.demand_gpu(name == "gpu")

    if name == "multi_worker" or (name == "auto" and _cluster()):
        chosen = _multi_worker()
        words = f"{chosen.num_replicas_in_sync} replicas across the workers in TF_CONFIG"
    elif name == "mirrored" or (name == "auto" and gpus > 1):
        kind = "GPU" if gpus else "CPU"
        chosen = tf.distribute.MirroredStrategy(tf.config.list_logical_devices(kind))
        words = f"{chosen.num_replicas_in_sync} mirrored {kind} device(s)"
    else:
        chosen = tf.distribute.get_strategy()  # one device needs no more than the default
        words = "one GPU" if gpus else "the CPU"
    print(f"zoo: training on {words}", file=sys.stderr)
    return chosen


def _hide_gpus() -> None:
    if not tf.config.get_visible_devices("GPU"):
        return
    try:
        tf.config.set_visible_devices([], "GPU")
    except RuntimeError:
        raise ValueError(
            "TensorFlow already holds the GPUs. Call zoo.strategy('cpu') first in the program."
        ) from None


def _prepare_gpus() -> int:
    """Let the visible GPUs take memory as they need it. Returns the number of logical GPUs."""
    count = 0
    for gpu in tf.config.get_visible_devices("GPU"):
        if parts := tf.config.get_logical_device_configuration(gpu):
            count += len(parts)  # each has been given its memory, so growth would be an error
            continue
        count += 1
        with contextlib.suppress(RuntimeError):  # too late to change, and harmless
            tf.config.experimental.set_memory_growth(gpu, True)
    return count


def has_workers(strategy: tf.distribute.Strategy) -> bool:
    return isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy)


def is_chief(strategy: tf.distribute.Strategy) -> bool:
    """Whether this process is the one that writes results."""
    return not has_workers(strategy) or strategy.extended.should_checkpoint
