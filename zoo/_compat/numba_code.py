"""Numba as a compiler of plain C functions, with no Python objects and no reference counts.

`zoo.layers.acceleration` checks the result, and its way back is the portable path. Only the
kernels' runtime imports this module, and only while it is being compiled.
"""

import inspect
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import cfunc, njit, types
from numba.extending import intrinsic

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}
_NO_WRAPPERS: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
kernel: Callable[..., Any] = njit(**_OPTIONS, **_NO_WRAPPERS)


def primitive(result: types.Type, *parameters: types.Type) -> Callable[..., Any]:
    """Make `emit(builder, *values)`, which writes LLVM instructions, callable from kernels."""

    def define(emit: Callable[..., ir.Value | None]) -> Any:
        def typer(_: object, *arguments: types.Type) -> tuple:
            def generate(context: Any, builder: ir.IRBuilder, _: object, packed: list) -> ir.Value:
                values = [
                    context.cast(builder, builder.extract_value(packed[0], index), given, wanted)
                    for index, (given, wanted) in enumerate(zip(arguments, parameters, strict=True))
                ]
                value = emit(builder, *values)
                return context.get_dummy_value() if result is types.void else value

            return result(types.StarArgTuple.from_types(arguments)), generate

        return intrinsic(typer)

    return define


def assembly(name: str, function: Callable[..., int]) -> str:
    """LLVM's assembly for a function from whole numbers to a whole number, under a C name."""
    words = [types.int64] * len(inspect.signature(function).parameters)
    compiled = cfunc(types.int64(*words), **_OPTIONS)(function)
    return compiled.inspect_llvm().replace(compiled.native_name, name)
