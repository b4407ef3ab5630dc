"""Run a plain chain on the kernels without TensorFlow, whose call costs more than a step."""

import functools
import threading
from collections.abc import Callable

import keras
import numpy as np
from keras import layers as stock

from zoo._types import Array, Arrays
from zoo.kernels.compiler.tracing import Trace
from zoo.kernels.standalone import PackedStep
from zoo.layers import Recurrent

from .chain import Chain

_MOST_PAIRS = 256  # rows times steps; above this TensorFlow's threads win its cost back
_SHAPES_KEPT = 4


def _affine(layer: keras.Layer) -> Callable[[Array], Array] | None:
    if layer.compute_dtype != "float32":
        return None
    if type(layer) is stock.Dense and layer.activation is keras.activations.linear:
        kernel = np.array(layer.kernel)
        bias = np.array(layer.bias) if layer.use_bias else 0
        return lambda x: x @ kernel + bias
    if type(layer) is stock.Rescaling:
        scale = np.asarray(layer.scale, "float32")
        offset = np.asarray(layer.offset, "float32")
        return lambda x: x * scale + offset
    if type(layer) is stock.Normalization and not layer.invert:
        mean = np.ravel(layer.mean)
        spread = np.maximum(np.sqrt(np.ravel(layer.variance)), keras.config.epsilon())
        return lambda x: (x - mean) / spread
    return None


def _packer(layer: keras.Layer) -> Callable[[int, int], PackedStep] | None:
    """What packs a recurrent layer for a batch size and a length."""
    if not isinstance(layer, Recurrent) or layer.why_no_kernel():
        return None
    trace = layer.trace()
    if not isinstance(trace, Trace) or trace.givens_used:
        return None
    return functools.partial(PackedStep, trace.step, trace.parameters(layer.cell.weights))


class KernelChain:
    """For a chain of recurrent layers and affine maps, and for small chunks: see `takes`."""

    def __init__(self, chain: Chain) -> None:
        self._names = [link.state_names for link in chain.links]
        self._makers = [_affine(link.layer) or _packer(link.layer) for link in chain.links]
        self._usable = all(self._makers)
        self._lock = threading.Lock()
        self._runs = functools.lru_cache(_SHAPES_KEPT)(self._make_runs)

    def takes(self, x: Array) -> bool:
        return self._usable and x.shape[0] * x.shape[1] <= _MOST_PAIRS

    def _make_runs(self, batch: int, steps: int) -> list[tuple[Callable, list[str]]]:
        makers: list[Callable] = list(filter(None, self._makers))
        return [
            (maker(batch, steps) if names else maker, names)
            for maker, names in zip(makers, self._names, strict=True)
        ]

    def __call__(self, x: Array, state: Arrays) -> tuple[Array, Arrays]:
        after: Arrays = {}
        with self._lock:  # the runs own their buffers
            for run, names in self._runs(*x.shape[:2]):
                if names:
                    x, states = run(x, [state[name] for name in names])
                    after.update(zip(names, states, strict=True))
                else:
                    x = run(x)
            return x.copy(), after
