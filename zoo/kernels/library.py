"""Compile the kernels, or load them from Numba's cache, and register them with TensorFlow."""

import ctypes
import functools
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite.binding
import numpy as np
import tensorflow as tf
from numba import cfunc, types
from numba.core import event

from . import entry, loop, workers
from .job import GRADIENTS, INPUTS, OUTPUTS, UPSTREAM
from .machine import word
from .memory import POOL_WORDS

FORWARD_OP, BACKWARD_OP = "ZooRecurrence", "ZooRecurrenceGradient"


class Library(NamedTuple):
    work: Any
    prepare: Any
    services: tuple[int, ...]  # as `job.SERVICES` names them


class _Notice(event.Listener):
    """Says once that Numba is compiling. A load from the cache raises no such event."""

    said = False

    def on_start(self, _: Any) -> None:
        if not self.said:
            print("zoo: compiling the CPU kernels, once for this install...", file=sys.stderr)
            self.said = True

    def on_end(self, _: Any) -> None:
        pass


def _compile(function: Callable[..., Any], signature: Any) -> Any:
    options: dict[str, Any] = {"error_model": "numpy", "_nrt": False}
    try:
        return cfunc(signature, cache=True, **options)(function)
    except (RuntimeError, OSError):  # nowhere to keep a cache, not even the user's home
        return cfunc(signature, **options)(function)


def _register(api: ctypes.CDLL, name: str, inputs: tuple, outputs: tuple, compute: int) -> None:
    def call(function: str, *arguments: Any) -> ctypes.c_void_p:
        prototype = ctypes.CFUNCTYPE(ctypes.c_void_p, *[ctypes.c_void_p] * len(arguments))
        return prototype((function, api))(*arguments)

    status = call("TF_NewStatus")
    op = call("TF_NewOpDefinitionBuilder", name.encode())
    call("TF_OpDefinitionBuilderAddInput", op, b"settings: int64")
    for tensor in inputs:
        dtype = "bool" if tensor == "mask" else "float"
        call("TF_OpDefinitionBuilderAddInput", op, f"{tensor}: {dtype}".encode())
    for tensor in outputs:
        call("TF_OpDefinitionBuilderAddOutput", op, f"{tensor}: float".encode())
    unknown_shapes = api.TF_ShapeInferenceContextSetUnknownShape
    call("TF_OpDefinitionBuilderSetShapeInferenceFunction", op, unknown_shapes)
    call("TF_RegisterOpDefinition", op, status)
    builder = call("TF_NewKernelBuilder", name.encode(), b"CPU", None, compute, None)
    call("TF_RegisterKernelBuilder", name.encode(), builder, status)
    call("TF_DeleteStatus", status)


def _forever(value: Any) -> Any:
    """TensorFlow may free a tensor while Python shuts down, so what it calls must outlive that."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))
    return value


@functools.cache
def load() -> Library:
    framework = str(min(Path(tf.sysconfig.get_lib()).glob("libtensorflow_framework.*")))
    llvmlite.binding.load_library_permanently(framework)
    with event.install_listener("numba:run_pass", _Notice()):
        work = _forever(_compile(loop.work, word(word)))
        compute = _forever(_compile(entry.compute, types.void(word, word)))
        recycle = _forever(_compile(entry.recycle, types.void(word, word, word)))
        serve = _forever(_compile(workers.serve, word(word)))
        prepare = _compile(entry.prepare, word(word, word))
    api = ctypes.CDLL(framework)
    _register(api, FORWARD_OP, INPUTS, OUTPUTS, compute.address)
    _register(api, BACKWARD_OP, (*INPUTS, "kept", *UPSTREAM), GRADIENTS, compute.address)
    pool = _forever(np.zeros(POOL_WORDS, np.int64))
    table = _forever(np.zeros(workers.TABLE_WORDS, np.int64))
    table[0] = serve.address
    return Library(
        work, prepare, (pool.ctypes.data, table.ctypes.data, work.address, recycle.address)
    )
