"""The runtime, compiled or from the cache, and registered with TensorFlow."""

import ctypes
import functools
import importlib.metadata
import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from zoo._compat import custom_ops

from . import native, records
from .compiler import tiles

FORWARD_OP, BACKWARD_OP = "ZooRecurrence", "ZooRecurrenceGradient"
_SOURCES = ("runtime/*.py", "../_compat/numba_code.py")


class Library(NamedTuple):
    work: Callable[[int], int]
    prepare: Callable[[int, int], int]
    drain: Callable[[], int]
    services: tuple[int, ...]  # as `records.SERVICES` names them


def _compile_runtime() -> bytes:
    """The runtime has no vector code of its own, so one build serves every CPU of its kind."""
    print("zoo: compiling the CPU kernels, once for this version...", file=sys.stderr)
    from zoo._compat import numba_code

    from .runtime.entry import EXPORTS

    modules = [numba_code.assembly(name, function) for name, function in EXPORTS.items()]
    return native.machine_code(modules, list(EXPORTS), native.GENERIC)


def _callable(address: int, arguments: int) -> Callable[..., int]:
    return ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * arguments)(address)


@functools.cache
def load() -> Library:
    target = native.target()
    find = native.load(("tiles", target), lambda: tiles.machine_code(target))
    for name in tiles.NAMES:
        native.provide(name, find(name))
    for name, address in custom_ops.kernel_api().items():
        native.provide(name, address)
    find = native.load(("runtime", importlib.metadata.version("numba")), _compile_runtime, _SOURCES)
    for name in (FORWARD_OP, BACKWARD_OP):
        custom_ops.register(name, find("zoo_compute"))

    pool = native.forever(np.zeros((records.POOL_CLASSES, records.POOL_BLOCKS), np.int64))
    workers = native.forever(np.zeros((records.MOST_THREADS, records.WORKER_WORDS), np.int64))
    workers[0, 0] = find("zoo_serve")
    return Library(
        work=_callable(find("zoo_work"), 1),
        prepare=_callable(find("zoo_prepare"), 2),
        drain=functools.partial(_callable(find("zoo_drain"), 1), pool.ctypes.data),
        services=(pool.ctypes.data, workers.ctypes.data, find("zoo_work"), find("zoo_recycle")),
    )
