"""Machine code for an elementwise stage.

The code holds the stage's arithmetic and no size: widths and offsets are arguments. So a cell
compiles once, however many units it has, and cells share the stages that they have in common.
"""

import functools
from typing import NamedTuple

from llvmlite import ir

from .. import native
from ..records import KEPT, NEXT_ROW, ROW, WEIGHTS
from . import expressions as ex
from .emitting import FLOAT, INT32, Function
from .scheduling import Stage
from .vectors import PRIMITIVES, Vector

_NAME = "stage"
_READS = ("load", "spread")
_WRITES = ("padded", "exact", "total")
_LANES_WITH_MASKS = 16  # AVX-512 has fast masked stores; AVX2's are slow on some CPUs


class _Line(NamedTuple):
    """One operation. Operands are the numbers of earlier lines."""

    kind: str
    operands: tuple[int, ...] = ()
    detail: float = 0  # a constant, or the space that is read or written


def compiled(stage: Stage) -> tuple[int, list[int]]:
    """The function's byte pointer, and the offsets that it takes."""
    lines: list[_Line] = []
    numbers: dict[ex.Node, int] = {}
    offsets = []
    stored = [store.node for store in stage.stores]
    for node in ex.in_order(stored, stop=stage.loads.__contains__):
        numbers[node] = len(lines)
        if node in stage.loads:
            place = stage.loads[node]
            lines.append(_Line("spread" if node.kind == "spread" else "load", (), place.space))
            offsets.append(place.offset)
        else:
            operands = tuple(numbers[operand] for operand in node.operands)
            lines.append(_Line(node.kind, operands, node.detail or 0))
    for node, place, how in stage.stores:
        lines.append(_Line(how, (numbers[node],), place.space))
        offsets.append(place.offset)
    return _function(tuple(lines), native.target()), offsets


@functools.cache
def _function(lines: tuple[_Line, ...], target: native.Target) -> int:
    def build() -> bytes:
        return native.machine_code([str(_emit(lines, target.lanes))], [_NAME], target)

    return native.load(("stage", lines, target), build)(_NAME)


def _emit(lines: tuple[_Line, ...], lanes: int) -> ir.Module:
    """stage(offsets, each space's address, row_size, kept_size, rows, width)."""
    module = ir.Module()
    code = Function(module, _NAME, 6, lanes)
    offsets, spaces, row_size, kept_size, rows, width = code.arguments
    strides = {ROW: row_size, NEXT_ROW: row_size, KEPT: kept_size, WEIGHTS: 0}
    bases = {space: code.floats(code.word(spaces, space)) for space in strides}
    in_memory = [number for number, line in enumerate(lines) if line.kind in _READS + _WRITES]
    offset_of = {number: code.word(offsets, index) for index, number in enumerate(in_memory)}
    lane_numbers = ir.VectorType(INT32, lanes)(list(range(lanes)))

    with code.loop(rows) as row:

        def pointer(number: int, column: ir.Value | int = 0) -> ir.Value:
            space = int(lines[number].detail)
            start = code.at(code.at(bases[space], row, strides[space]), column)
            return code.at(start, offset_of[number])

        zero = Vector(code, 0)
        totals = {n: code.variable(zero.value) for n in in_memory if lines[n].kind == "total"}
        with code.loop(width, lanes) as column:
            left = code.splat(code.trunc(code.sub(width, column), INT32))
            real = code.icmp_signed("<", lane_numbers, left)
            values: dict[int, Vector] = {}
            for number, (kind, operands, detail) in enumerate(lines):
                arguments = [values[operand] for operand in operands]
                if kind == "constant":
                    values[number] = Vector(code, detail)
                elif kind == "load":
                    values[number] = Vector(code, code.load_vector(pointer(number, column)))
                elif kind == "spread":
                    values[number] = Vector(code, code.splat(code.load(pointer(number))))
                elif kind == "padded":
                    code.store_vector(zero.where(real, *arguments).value, pointer(number, column))
                elif kind == "exact":
                    _store_exactly(code, arguments[0].value, pointer(number, column), real)
                elif kind == "total":
                    so_far = Vector(code, code.load(totals[number]))
                    code.store((so_far + zero.where(real, *arguments)).value, totals[number])
                else:
                    values[number] = PRIMITIVES[kind](*arguments)
        for number, total in totals.items():
            name = f"llvm.vector.reduce.fadd.v{lanes}f32"
            added = code.intrinsic(name, FLOAT, FLOAT(0), code.load(total), fastmath=("reassoc",))
            code.store_vector(code.splat(added), pointer(number))
    code.ret_void()
    return module


def _store_exactly(code: Function, value: ir.Value, pointer: ir.Value, real: ir.Value) -> None:
    """Gates lie side by side, so that no product is spent on padding: leave the next one alone."""
    if code.lanes == _LANES_WITH_MASKS:
        name = f"llvm.masked.store.v{code.lanes}f32.p0"
        code.intrinsic(name, ir.VoidType(), value, pointer, INT32(4), real)
    else:
        code.store_vector(code.select(real, value, code.load_vector(pointer)), pointer)
