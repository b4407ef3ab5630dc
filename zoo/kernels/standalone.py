"""The forward kernel on NumPy arrays, with the weights packed once."""

from typing import Any

import numpy as np

from . import loop, ops
from .job import JOB


class Run:
    """One layer at one batch size and length, on one thread. The next call reuses the output."""

    def __init__(self, layer: Any, batch: int, steps: int) -> None:
        library, self.job = ops.load(), np.zeros(1, JOB)
        weights = dict(zip(("kernel", "recurrent", "bias"), layer.kernel_weights(), strict=True))
        arrays = {name: np.array(w, order="C") for name, w in weights.items() if w is not None}
        features, units, count = len(arrays["kernel"]), layer.units, len(layer.state_size)
        self.x = np.zeros((batch, steps, features), "float32")
        self.y = np.zeros((batch, steps, units), "float32")
        self.states = list(np.zeros((count, batch, units), "float32"))
        arrays |= {"x": self.x, "y": self.y}
        for name, state in zip("hc", self.states, strict=False):
            arrays[name] = arrays[f"{name}0"] = state
        fields = {name: array.ctypes.data // 4 for name, array in arrays.items()}
        fields |= {"batch": batch, "steps": steps, "features": features, "units": units}
        fields |= {"cell": ops.CELLS[layer.kernel_cell], "sequences": 1, "threads": 1}
        for name, value in (fields | {"biases": arrays["bias"].ndim, "phase": loop.PACK}).items():
            self.job[name] = value
        location = self.job.ctypes.data
        self.memory = np.zeros(library.prepare.ctypes(location, 0) + 16, "float32")
        library.prepare.ctypes(location, -(-self.memory.ctypes.data // 64) * 16)
        self.arrays, self.task = arrays, np.array([location, 0])
        self.work, self.task_location = library.work.ctypes, self.task.ctypes.data
        self.work(self.task_location)
        self.job["phase"] = loop.FORWARD

    def __call__(self, x: np.ndarray, states: list[np.ndarray]) -> tuple[np.ndarray, list]:
        self.x[...] = x
        for buffer, state in zip(self.states, states, strict=True):
            buffer[...] = state
        self.work(self.task_location)
        return self.y, [buffer.copy() for buffer in self.states]
