"""Run a plain chain on the kernels without TensorFlow, whose call costs more than a step."""

import functools
import threading
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import layers as stock

from zoo.kernels.standalone import Run
from zoo.layers import Recurrent

from .chain import Chain, State

_MOST_PAIRS = 256  # rows times steps; above this TensorFlow's threads win its cost back


def _affine(layer: Any) -> Callable[[np.ndarray], np.ndarray] | None:
    if layer.compute_dtype != "float32":
        return None
    if type(layer) is stock.Dense and layer.activation is keras.activations.linear:
        kernel, bias = np.array(layer.kernel), np.array(layer.bias) if layer.use_bias else 0
        return lambda x: x @ kernel + bias
    if type(layer) is stock.Rescaling:
        scale, offset = (np.asarray(value, "float32") for value in (layer.scale, layer.offset))
        return lambda x: x * scale + offset
    if type(layer) is stock.Normalization and not layer.invert:
        mean = np.ravel(layer.mean)
        spread = np.maximum(np.sqrt(np.ravel(layer.variance)), keras.config.epsilon())
        return lambda x: (x - mean) / spread
    return None


def _on_kernel(layer: Any) -> bool:
    usable = isinstance(layer, Recurrent) and not layer.why_no_kernel()
    return usable and len(layer.state_size) <= 2


class Direct:
    def __init__(self, chain: Chain) -> None:
        self.chain, self.lock = chain, threading.Lock()
        self.maps = [_affine(layer) for layer in chain.layers]
        self.usable = all(
            affine or _on_kernel(layer)
            for affine, layer in zip(self.maps, chain.layers, strict=True)
        )
        self.runs = functools.lru_cache(4)(self._runs)

    def takes(self, x: np.ndarray) -> bool:
        return self.usable and x.shape[0] * x.shape[1] <= _MOST_PAIRS

    def _runs(self, batch: int, steps: int) -> list[tuple[Any, list[str]]]:
        links = zip(self.maps, self.chain.layers, self.chain.parts, strict=True)
        return [(affine or Run(layer, batch, steps), names) for affine, layer, names in links]

    def __call__(self, x: np.ndarray, state: State) -> tuple[np.ndarray, State]:
        after: State = {}
        with self.lock:  # the runs own their buffers
            for run, names in self.runs(*x.shape[:2]):
                if names:
                    x, states = run(x, [state[name] for name in names])
                    after.update(zip(names, states, strict=True))
                else:
                    x = run(x)
            return x.copy(), after
