"""The forward kernel on NumPy arrays, with the weights packed once."""

import math
from collections.abc import Sequence

import numpy as np

from zoo._types import Array

from . import library, ops, records
from .compiler import programs
from .compiler.expressions import Step

_FLOAT_BYTES = 4


class PackedStep:
    """A step at one batch size and length, on one thread. The next call reuses the output."""

    def __init__(self, step: Step, parameters: Sequence[Array], batch: int, steps: int) -> None:
        self._x = np.zeros((batch, steps, step.features), "float32")
        self._y = np.zeros((batch, steps, step.output.width), "float32")
        self._states = [np.zeros((batch, state.width), "float32") for state in step.states]
        parameters = [np.array(parameter, "float32", order="C") for parameter in parameters]
        # A sequence's last state is written after its first is read, so one buffer serves both.
        self._inputs = _addresses([self._x, *self._states, *parameters])
        self._outputs = _addresses([self._y, *self._states])
        with ops.compiling:
            program = programs.forward(step, False)
        settings = ops.Settings(
            sequences=True, reverse=False, zero_masked=False, masked=False, threads=1
        )
        self._table = ops.table_for(step, program, settings)

        self._job = job = np.zeros(1, records.JOB)
        job.view(np.int64)[: len(records.HEADER)] = self._table[: len(records.HEADER)]
        job["table"] = self._table.ctypes.data
        job["inputs"] = self._inputs.ctypes.data
        job["outputs"] = self._outputs.ctypes.data
        job["batch"] = batch
        job["steps"] = steps
        runtime = library.load()
        self._memory = np.zeros(runtime.prepare(job.ctypes.data, 0) + records.LINE, "float32")
        first_line = math.ceil(_addresses([self._memory])[0] / records.LINE)
        runtime.prepare(job.ctypes.data, first_line * records.LINE)

        self._task = np.array([job.ctypes.data, 0])
        self._task_location = self._task.ctypes.data
        self._work = runtime.work
        job["phase"] = records.PACK
        self._work(self._task_location)
        job["phase"] = records.RUN

    def __call__(self, x: Array, states: Sequence[Array]) -> tuple[Array, list[Array]]:
        self._x[...] = x
        for buffer, state in zip(self._states, states, strict=True):
            buffer[...] = state
        self._work(self._task_location)
        return self._y, [buffer.copy() for buffer in self._states]


def _addresses(arrays: Sequence[Array]) -> Array:
    return np.array([array.ctypes.data // _FLOAT_BYTES for array in arrays], np.int64)
