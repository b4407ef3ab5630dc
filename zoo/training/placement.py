"""Whether a model runs faster on the CPU kernels than on the GPU that holds its weights.

cuDNN walks through time one launch after another, so one step of one layer took at least 49
microseconds on an H100, however narrow the layer. Two CPU cores took 71 picoseconds for each weight
and row of that step. docs/training.md has the measurements.
"""

import math
import sys
import weakref

import keras

from zoo._compat.structure import all_layers
from zoo.layers import paths, probes

_GPU_SECONDS_A_STEP = 49e-6
_CPU_SECONDS_A_PRODUCT = 71e-12
_announced: weakref.WeakSet[keras.Model] = weakref.WeakSet()
_gpu_demanded = False


def demand_gpu(demanded: bool) -> None:
    """With True, every model runs on the GPU, whatever its size."""
    global _gpu_demanded
    _gpu_demanded = demanded


def faster_on_cpu(model: keras.Model, rows: int) -> bool:
    """Whether batches of `rows` belong on the CPU, though a GPU is visible. Says so, once."""
    if _gpu_demanded or not model.built or not probes.gpu_visible():
        return False
    recurrent = [layer for layer in all_layers(model) if isinstance(layer, keras.layers.RNN)]
    shapes = [weight.shape for weight in model.weights]
    # A convolution uses each weight many times, so their number says nothing of its cost.
    if not recurrent or any(len(shape) > 2 for shape in shapes):
        return False
    products = rows * sum(map(math.prod, shapes))
    if products * _CPU_SECONDS_A_PRODUCT > len(recurrent) * _GPU_SECONDS_A_STEP:
        return False
    with probes.on_cpu():
        if any(path.name != "kernel" for path in paths(model, training=True).values()):
            return False
    if model not in _announced:
        _announced.add(model)
        print(
            f"zoo: {model.name!r} is small, so batches of {rows} run on the CPU kernels, which "
            "should be faster than the GPU. zoo.strategy('gpu') overrides this.",
            file=sys.stderr,
        )
    return True
