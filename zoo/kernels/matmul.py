"""A register-blocked matrix product, for the small and skinny matrices of a recurrence.

A BLAS packs both operands on every call, which at these sizes costs as much as the product.
Here the weights are packed once a sequence, and the other operand is read where it lies.
"""

from typing import Any

from numba import types
from numba.core import cgutils

from .machine import INT, ceil_div, clear, copy_float, kernel, pointer, primitive, word
from .vectors import FUSABLE, LANES, REGISTERS, VECTOR, copy, emit_splat, load, store

TILE_ROWS = 6
TILE_VECTORS = REGISTERS // 8  # the tile's sums fill three quarters of the registers
PANEL = TILE_VECTORS * LANES


def _emit_tile(builder: Any, rows: int, vectors: int, operands: tuple[Any, ...]) -> None:
    c, c_row, start, start_row, a, a_row, a_step, b, b_step, depth = operands

    def at(base: Any, index: Any, stride: Any, column: int = 0) -> Any:
        offset = builder.add(builder.mul(index, stride), INT(column * LANES))
        return builder.gep(base, [offset])

    def vector_at(*place: Any) -> Any:
        return builder.bitcast(at(*place), VECTOR.as_pointer())

    c, start, a, b = (pointer(builder, address) for address in (c, start, a, b))
    sums = {
        (i, j): cgutils.alloca_once_value(
            builder, builder.load(vector_at(start, INT(i), start_row, j), align=4)
        )
        for i in range(rows)
        for j in range(vectors)
    }
    with cgutils.for_range(builder, depth) as k:
        right = [builder.load(vector_at(b, k.index, b_step, j), align=4) for j in range(vectors)]
        for i in range(rows):
            left = emit_splat(builder, builder.load(at(at(a, INT(i), a_row), k.index, a_step)))
            for j in range(vectors):
                product = builder.fmul(left, right[j], flags=FUSABLE)
                total = builder.fadd(builder.load(sums[i, j]), product, flags=FUSABLE)
                builder.store(total, sums[i, j])
    for (i, j), total in sums.items():
        builder.store(builder.load(total), vector_at(c, INT(i), c_row, j), align=4)


@primitive(types.void, *[word] * 12)
def _tile(builder: Any, rows: Any, vectors: Any, *operands: Any) -> None:
    """One tile of the result, held in registers throughout; each size gets its own loop."""
    done = builder.append_basic_block("done")
    sizes = builder.switch(builder.add(builder.mul(rows, INT(8)), vectors), done)
    for height in range(1, TILE_ROWS + 1):
        for width in range(1, TILE_VECTORS + 1):
            block = builder.append_basic_block("tile")
            sizes.add_case(height * 8 + width, block)
            builder.position_at_end(block)
            _emit_tile(builder, height, width, operands)
            builder.branch(done)
    builder.position_at_end(done)


@kernel
def _panel(
    c: int,
    c_row: int,
    start: int,
    start_row: int,
    a: int,
    a_row: int,
    a_step: int,
    b: int,
    rows: int,
    columns: int,
    depth: int,
) -> None:
    vectors = min(TILE_VECTORS, ceil_div(columns, LANES))
    tiles = ceil_div(rows, TILE_ROWS)
    while rows:
        height = TILE_ROWS if rows > 3 * TILE_ROWS else ceil_div(rows, tiles)  # no thin last tile
        _tile(height, vectors, c, c_row, start, start_row, a, a_row, a_step, b, PANEL, depth)
        c, start, a = c + height * c_row, start + height * start_row, a + height * a_row
        rows, tiles = rows - height, tiles - 1


@kernel
def multiply(
    c: int,
    c_row: int,
    start: int,
    start_row: int,
    a: int,
    a_row: int,
    packed: int,
    rows: int,
    columns: int,
    depth: int,
) -> None:
    """c = start + a @ packed. A `start_row` of 0 adds one row, such as a bias, to every row."""
    for j in range(0, columns, PANEL):
        b = packed + j * depth
        _panel(c + j, c_row, start + j, start_row, a, a_row, 1, b, rows, columns - j, depth)


@kernel
def add_outer(
    c: int, a: int, a_row: int, b: int, b_row: int, rows: int, columns: int, depth: int, spare: int
) -> None:
    """c += a.T @ b, with c laid out as `pack` does it. `spare` has room for a panel of b."""
    for j in range(0, columns, PANEL):
        for k in range(depth):
            for at in range(0, PANEL, LANES):
                store(spare + k * PANEL + at, load(b + k * b_row + j + at))
        target = c + j * rows
        _panel(target, PANEL, target, PANEL, a, 1, a_row, spare, rows, columns - j, depth)


@kernel
def packed_size(depth: int, columns: int) -> int:
    return ceil_div(columns, PANEL) * PANEL * depth


@kernel
def _share_of(columns: int, share: int, shares: int) -> tuple[int, int]:
    """Where one thread's columns start and end, in whole panels."""
    panels = ceil_div(columns, PANEL)
    return panels * share // shares * PANEL, panels * (share + 1) // shares * PANEL


@kernel
def pack(
    packed: int, b: int, depth: int, columns: int, transposed: int, share: int, shares: int
) -> None:
    """Lay out one share of b, or of its transpose, as contiguous panels of PANEL columns."""
    first, end = _share_of(columns, share, shares)
    for j in range(first, end, PANEL):
        target, width = packed + j * depth, min(PANEL, columns - j)
        if width < PANEL:
            clear(target, PANEL * depth)
        for k in range(depth):
            if transposed:
                for at in range(width):
                    copy_float(target + k * PANEL + at, b + (j + at) * depth + k)
            else:
                copy(target + k * PANEL, b + k * columns + j, width)


@kernel
def unpack_sum(
    b: int, packed: int, apart: int, depth: int, columns: int, share: int, shares: int
) -> None:
    """One share of b = the sum of `shares` packed matrices that lie `apart` floats apart."""
    first, end = _share_of(columns, share, shares)
    for j in range(first, end, PANEL):
        source = packed + j * depth
        for other in range(1, shares):
            for at in range(source, source + PANEL * depth, LANES):
                store(at, load(at) + load(at + other * apart))
        for k in range(depth):
            copy(b + k * columns + j, source + k * PANEL, min(PANEL, columns - j))
