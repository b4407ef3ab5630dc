"""A register-blocked matrix product, for the small and skinny matrices of a recurrence.

A BLAS packs both operands on every call, which at these sizes costs as much as the product.
Here the weights are packed once a sequence, and the other operand is read where it lies.
"""

from zoo._compat.numba_code import kernel

from ..records import ABSENT, MATRIX_WORDS, ONE_AT, TERM_WORDS, TILE_ROWS, WEIGHTS, ZEROS_AT
from .machine import (
    WORD_BYTES,
    Record,
    c_function,
    ceil_div,
    clear,
    copy,
    least,
    load,
    read,
    stack_space,
    store,
    void,
    word,
    write,
)

_tile = c_function("zoo_tile", void, *[word] * 14)
_transpose = c_function("zoo_transpose", void, word, word, word, word)
_add = c_function("zoo_add", void, word, word, word)
_term_space = stack_space(TERM_WORDS)
_FIRST_TERM = 7  # in a product's instruction


@kernel
def _tile_height(rows: int) -> int:
    """Near the end, the rows left are shared evenly, so that no thin tile comes last."""
    return TILE_ROWS if rows > 3 * TILE_ROWS else ceil_div(rows, ceil_div(rows, TILE_ROWS))


@kernel
def multiply(job: Record, instruction: int, spaces: int, chunk: int, rows: int) -> None:
    """result = start + the sum of each term's value times its packed matrix."""
    columns, stride, panel = read(instruction, 2), job.row_size, job.panel
    result = read(spaces, read(instruction, 3)) + read(instruction, 4)
    start = read(spaces, read(instruction, 5)) + read(instruction, 6)
    start_stride = 0 if read(instruction, 5) == WEIGHTS else stride
    terms = instruction + WORD_BYTES * _FIRST_TERM
    term_count = (read(instruction, 1) - _FIRST_TERM) // TERM_WORDS
    column = 0
    while column < columns:
        row = 0
        while row < rows:
            height = _tile_height(rows - row)
            _tile(
                height, least(panel, columns - column),
                result + row * stride + column, stride,
                start + row * start_stride + column, start_stride,
                chunk + row * stride, stride, 1,
                job.weights, panel, column,
                terms, term_count,
            )  # fmt: skip
            row += height
        column += panel


@kernel
def add_outer(job: Record, instruction: int, sums: int, chunk: int, pairs: int) -> None:
    """sums += left.T @ right, with the sums laid out as packed weights are."""
    columns, depth, panel = read(instruction, 2), read(instruction, 6), job.panel
    left, left_stride = chunk + read(instruction, 4), job.row_size
    if read(instruction, 4) == ABSENT:
        left, left_stride = job.weights + ONE_AT, 0
    right = chunk + read(instruction, 5)
    term = _term_space()
    write(term, 0, 0)
    write(term, 1, 0)
    write(term, 2, pairs)
    column = 0
    while column < columns:
        row = 0
        while row < depth:
            height = _tile_height(depth - row)
            target = sums + read(instruction, 3) + column * depth + row * panel
            _tile(
                height, least(panel, columns - column),
                target, panel,
                target, panel,
                left + row, 1, left_stride,
                right + column, job.row_size, 0,
                term, 1,
            )  # fmt: skip
            row += height
        column += panel


@kernel
def _first_column(job: Record, columns: int, share: int) -> int:
    """Where one thread's columns start, in whole panels."""
    return ceil_div(columns, job.panel) * share // job.threads * job.panel


@kernel
def _pack_transposed(job: Record, target: int, source: int, depth: int, width: int) -> None:
    """Whole squares go through registers. The last ones overlap those before, to stay inside."""
    lanes = job.lanes
    if depth < lanes or width < lanes:
        for column in range(width):
            for k in range(depth):
                store(target + k * job.panel + column, load(source + column * depth + k))
        return
    for across in range(ceil_div(width, lanes)):
        column = least(across * lanes, width - lanes)
        for down in range(ceil_div(depth, lanes)):
            k = least(down * lanes, depth - lanes)
            _transpose(
                target + k * job.panel + column, job.panel, source + column * depth + k, depth
            )


@kernel
def pack(job: Record, share: int) -> None:
    """Lay out one share of each parameter, or of its transpose, as contiguous panels."""
    panel = job.panel
    if not share:
        store(job.weights + ONE_AT, 1.0)
        clear(job.weights + ZEROS_AT, job.zeros_size)
    for index in range((job.sums - job.packs) // MATRIX_WORDS):
        entry = job.table + WORD_BYTES * (job.packs + index * MATRIX_WORDS)
        source, depth, columns = read(job.inputs, read(entry, 0)), read(entry, 2), read(entry, 3)
        column = _first_column(job, columns, share)
        while column < _first_column(job, columns, share + 1):
            target = job.weights + read(entry, 1) + column * depth
            width = least(panel, columns - column)
            if width < panel:
                clear(target, panel * depth)
            if read(entry, 4):
                _pack_transposed(job, target, source + column * depth, depth, width)
            else:
                for k in range(depth):
                    copy(target + k * panel, source + k * columns + column, width)
            column += panel


@kernel
def collect(job: Record, share: int) -> None:
    """Add up one share of the threads' sums, always in the same order, and unpack it."""
    panel = job.panel
    for index in range((job.before - job.sums) // MATRIX_WORDS):
        entry = job.table + WORD_BYTES * (job.sums + index * MATRIX_WORDS)
        target = read(job.outputs, 1 + job.state_count + index)
        depth, columns = read(entry, 2), read(entry, 3)
        column = _first_column(job, columns, share)
        while column < _first_column(job, columns, share + 1):
            source = job.accumulators + read(entry, 1) + column * depth
            for other in range(1, job.threads):
                _add(source, source + other * job.sums_size, panel * depth)
            width = least(panel, columns - column)
            for k in range(depth):
                copy(target + k * columns + column, source + k * panel, width)
            column += panel
