"""Raw memory and C calls for Numba.

An *address* here is a plain integer that counts floats, not bytes, so `row + 3` is the fourth
float of a row. Zero means absent. Byte pointers appear only at the border with C.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import from_dtype, njit, types
from numba.core import cgutils
from numba.extending import intrinsic

FLOAT, INT, INT32 = ir.FloatType(), ir.IntType(64), ir.IntType(32)
word = types.int64

_OPTIONS: dict[str, Any] = {
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "error_model": "numpy",
    "_nrt": False,
}
kernel: Callable[..., Any] = njit(**_OPTIONS)
inline: Callable[..., Any] = njit(**_OPTIONS, forceinline=True)


def primitive(result: Any, *parameters: Any) -> Callable[..., Any]:
    """Make `emit(builder, *values)`, which writes LLVM instructions, callable from kernels."""

    def define(emit: Callable[..., Any]) -> Any:
        def typer(_: Any, *arguments: Any) -> Any:
            def generate(context: Any, builder: Any, _: Any, packed: Any) -> Any:
                values = [
                    context.cast(builder, value, given, wanted)
                    for value, given, wanted in zip(
                        cgutils.unpack_tuple(builder, packed[0]), arguments, parameters, strict=True
                    )
                ]
                value = emit(builder, *values)
                return context.get_dummy_value() if result is types.void else value

            return result(types.StarArgTuple.from_types(arguments)), generate

        return intrinsic(typer)

    return define


def pointer(builder: Any, address: Any, to: Any = FLOAT) -> Any:
    """The LLVM pointer for an address."""
    return builder.inttoptr(builder.shl(address, INT(2)), to.as_pointer())


def c_function(name: str, result: Any, *parameters: Any) -> Any:
    """A C function that is looked up by name when the kernels load."""
    return types.ExternalFunction(name, result(*parameters))


def record(*names: str) -> tuple[Any, Any]:
    """A structure of whole numbers: its dtype, and a function that views one at a byte pointer."""
    dtype = np.dtype([(name, np.int64) for name in names])

    @primitive(from_dtype(dtype), word)
    def view(builder: Any, location: Any) -> Any:
        return builder.inttoptr(location, ir.ArrayType(ir.IntType(8), dtype.itemsize).as_pointer())

    return dtype, view


def c_string(text: str) -> Any:
    """A function that gives the byte pointer of a constant string."""

    @primitive(word)
    def constant(builder: Any) -> Any:
        data = cgutils.make_bytearray(text.encode() + b"\0")
        return builder.ptrtoint(cgutils.global_constant(builder.module, "text", data), INT)

    return constant


def stack_space(words: int) -> Any:
    """A function that gives the byte pointer of zeroed space in its caller's frame."""

    @primitive(word)
    def reserve(builder: Any) -> Any:
        space = cgutils.alloca_once(builder, ir.ArrayType(INT, words), zfill=True)
        return builder.ptrtoint(space, INT)

    return reserve


def _slot(builder: Any, table: Any, index: Any) -> Any:
    return builder.gep(builder.inttoptr(table, INT.as_pointer()), [index])


@primitive(word, word, word)
def read(builder: Any, table: Any, index: Any) -> Any:
    """Entry `index` of a table of whole numbers at a byte pointer."""
    return builder.load(_slot(builder, table, index))


@primitive(types.void, word, word, word)
def write(builder: Any, table: Any, index: Any, value: Any) -> None:
    builder.store(value, _slot(builder, table, index))


@primitive(word, word, word, word)
def exchange(builder: Any, table: Any, index: Any, value: Any) -> Any:
    """Write an entry and return what it held, atomically."""
    return builder.atomic_rmw("xchg", _slot(builder, table, index), value, "acq_rel")


@primitive(types.uint8, word)
def read_byte(builder: Any, location: Any) -> Any:
    return builder.load(builder.inttoptr(location, ir.IntType(8).as_pointer()))


@primitive(types.void, word, word)
def copy_float(builder: Any, target: Any, source: Any) -> None:
    builder.store(builder.load(pointer(builder, source)), pointer(builder, target))


@primitive(types.void, word, word)
def clear(builder: Any, target: Any, count: Any) -> None:
    """Set `count` floats to zero."""
    cgutils.memset(builder, pointer(builder, target, ir.IntType(8)), builder.shl(count, INT(2)), 0)


@primitive(types.void, word, word)
def invoke(builder: Any, function: Any, argument: Any) -> None:
    """Call the C function of one argument at a byte pointer."""
    builder.call(builder.inttoptr(function, ir.FunctionType(INT, [INT]).as_pointer()), [argument])


@primitive(word, word, word)
def ceil_div(builder: Any, count: Any, size: Any) -> Any:
    return builder.udiv(builder.add(count, builder.sub(size, INT(1))), size)
