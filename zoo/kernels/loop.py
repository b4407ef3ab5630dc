"""The one loop over time, and its reverse, shared by every cell.

A block of sequences is sorted by length and only its real steps are visited, so padding on
either side, holes and `go_backwards` are all just a table of positions. Products that do not
depend on the state are done for a chunk of steps at once.
"""

from typing import Any

from .cells import GRU, backward_row, forward_row
from .job import job_at
from .machine import ceil_div, clear, inline, kernel, read, read_byte, record, stack_space, write
from .matmul import PANEL, add_outer, multiply, pack, packed_size, unpack_sum
from .vectors import accumulate, copy, padded

PACK, FORWARD, PACK_TRANSPOSED, BACKWARD, COLLECT = range(5)

# Tables: `order` gives a row's place in the batch, `lengths` its real steps, `positions` their
# places in time. Buffers: `h` and `c` hold a row a sequence, the others a row a pair of a chunk.
# fmt: off
_BLOCK, _block_at = record(
    "rows", "order", "lengths", "positions", "h", "c", "x", "old_h", "zx", "zh", "panel", "spare",
)
# fmt: on
_block_space = stack_space(len(_BLOCK))


@kernel
def _time(job: Any, position: int) -> int:
    return job.steps - 1 - position if job.reverse else position


@kernel
def _is_real(job: Any, sequence: int, position: int) -> bool:
    return not job.mask or read_byte(4 * job.mask + sequence * job.steps + _time(job, position)) > 0


@kernel
def _open(job: Any, block: Any, index: int, scratch: int, h: int, c: int) -> int:
    """Fill a block's tables, longest sequence first, and its states. Returns its real steps."""
    block.rows = rows = ceil_div(job.batch - index, job.blocks)
    block.order = 4 * scratch
    block.lengths = block.order + 8 * rows
    block.positions = block.lengths + 8 * rows
    block.h = scratch + padded(2 * rows * (job.steps + 3))
    block.c = block.h + rows * job.h_row
    block.x = block.c + rows * job.h_row
    block.old_h = block.x + job.chunk * job.x_row
    block.zx = block.old_h + job.chunk * job.h_row
    block.zh = block.zx + job.chunk * job.z_row
    block.panel = block.zh + job.chunk * job.z_row
    block.spare = block.panel + job.chunk * PANEL
    for row in range(rows):
        sequence, length, place = index + row * job.blocks, 0, row
        for position in range(job.steps):
            length += _is_real(job, sequence, position)
        while place and read(block.lengths, place - 1) < length:
            write(block.lengths, place, read(block.lengths, place - 1))
            write(block.order, place, read(block.order, place - 1))
            place -= 1
        write(block.lengths, place, length)
        write(block.order, place, sequence)
    clear(block.h, 2 * rows * job.h_row)
    pairs = 0
    for row in range(rows):
        sequence, step = read(block.order, row), 0
        for position in range(job.steps + 1):
            if position == job.steps or _is_real(job, sequence, position):
                write(block.positions, step * rows + row, position)
                step += 1
        pairs += step - 1
        copy(block.h + row * job.h_row, h + sequence * job.units, job.units)
        if c:
            copy(block.c + row * job.h_row, c + sequence * job.units, job.units)
    return pairs


@kernel
def _close(job: Any, block: Any, h: int, c: int) -> None:
    for row in range(block.rows):
        place = read(block.order, row) * job.units
        copy(h + place, block.h + row * job.h_row, job.units)
        if c:
            copy(c + place, block.c + row * job.h_row, job.units)


@kernel
def _active(block: Any, step: int) -> int:
    """How many sequences are still running: the first so many rows."""
    rows = block.rows
    while rows and read(block.lengths, rows - 1) <= step:
        rows -= 1
    return rows


@inline
def _input_offset(job: Any, block: Any, row: int, step: int) -> int:
    time = _time(job, read(block.positions, step * block.rows + row))
    return (read(block.order, row) * job.steps + time) * job.features


@inline
def _output_offsets(job: Any, block: Any, row: int, step: int) -> tuple[int, int]:
    """The span of `y` that shows this step: Keras repeats an output over padding, or zeroes it."""
    first = read(block.positions, step * block.rows + row)
    end = first + 1 if job.zero_masked else read(block.positions, (step + 1) * block.rows + row)
    unseen = job.steps - job.y_steps
    origin = read(block.order, row) * job.y_steps - unseen
    return (origin + max(first, unseen)) * job.units, (origin + end) * job.units


@kernel
def _clear_rows(job: Any, block: Any, tensor: int, size: int) -> None:
    """Zero the sequences that have padding, where the loop writes nothing."""
    for row in range(block.rows):
        if read(block.lengths, row) < max(job.steps, 1):
            clear(tensor + read(block.order, row) * size, size)


@kernel
def _forward(job: Any, block: Any, index: int, scratch: int) -> None:
    _open(job, block, index, scratch, job.h0, job.c0)
    _clear_rows(job, block, job.y, job.y_steps * job.units)
    units, width, h_row, z_row = job.units, job.width, job.h_row, job.z_row
    kept = job.kept + index * job.block_rows * job.steps * job.kept_row if job.keep else block.spare
    second_bias = job.packed_bias + packed_size(1, width)
    first = 0
    while _active(block, first):
        end, pairs = first, 0
        while 0 < _active(block, end) <= job.chunk - pairs:
            for row in range(_active(block, end)):
                source = job.x + _input_offset(job, block, row, end)
                copy(block.x + pairs * job.x_row, source, job.features)
                pairs += 1
            end += 1
        zx, zh = block.zx, block.zh
        multiply(
            zx, z_row, job.packed_bias, 0, block.x, job.x_row, job.packed_kernel,
            pairs, width, job.features,
        )  # fmt: skip
        for step in range(first, end):
            rows = _active(block, step)
            if job.recurrent:
                multiply(
                    zh, z_row, second_bias, 0, block.h, h_row, job.packed_recurrent,
                    rows, width, units,
                )  # fmt: skip
            for row in range(rows):
                h, c = block.h + row * h_row, block.c + row * h_row
                forward_row(job.cell, zx, zh + row * z_row, units, h, c, kept)
                zx += z_row
                kept += job.kept_row * job.keep
            for row in range(rows):
                at, stop = _output_offsets(job, block, row, step)
                while at < stop:
                    copy(job.y + at, block.h + row * h_row, units)
                    at += units
        first = end
    _close(job, block, job.h, job.c)


@kernel
def _backward(job: Any, block: Any, index: int, scratch: int, sums: int) -> None:
    left = _open(job, block, index, scratch, job.dh, job.dc)
    if job.dx:
        _clear_rows(job, block, job.dx, job.steps * job.features)
    units, features, width = job.units, job.features, job.width
    x_row, h_row, z_row = job.x_row, job.h_row, job.z_row
    dzx, dzh = block.zx, block.zh if job.cell == GRU else block.zx
    recurrent_sums = sums + packed_size(features, width)
    bias_sums = recurrent_sums + packed_size(units, width)
    zeros = block.spare
    clear(zeros, x_row)
    step = read(block.lengths, 0) if left else 0
    while left:
        end, pairs = step, 0
        while step and _active(block, step - 1) <= job.chunk - pairs:
            step -= 1
            rows = _active(block, step)
            left -= rows
            kept = job.kept + (index * job.block_rows * job.steps + left) * job.kept_row
            for row in range(rows):
                dh, dc, z = block.h + row * h_row, block.c + row * h_row, (pairs + row) * z_row
                at, stop = _output_offsets(job, block, row, step)
                while at < stop:
                    accumulate(dh, job.dy + at, units)
                    at += units
                backward_row(job.cell, dzx + z, dzh + z, units, dh, dc, kept)
                accumulate(bias_sums, dzx + z, width)
                if job.biases == 2:
                    accumulate(bias_sums + packed_size(1, width), dzh + z, width)
                source = job.x + _input_offset(job, block, row, step)
                copy(block.x + (pairs + row) * x_row, source, features)
                copy(block.old_h + (pairs + row) * h_row, kept, units)
                kept += job.kept_row
            if job.recurrent:
                multiply(
                    block.h, h_row, block.h, h_row, dzh + pairs * z_row, z_row,
                    job.packed_recurrent, rows, units, width,
                )  # fmt: skip
            pairs += rows
        add_outer(sums, block.x, x_row, dzx, z_row, features, width, pairs, block.panel)
        if job.recurrent:
            add_outer(
                recurrent_sums, block.old_h, h_row, dzh, z_row, units, width, pairs, block.panel
            )
        if job.dx:
            dx = block.x
            multiply(dx, x_row, zeros, 0, dzx, z_row, job.packed_kernel, pairs, features, width)
            for done in range(end - 1, step - 1, -1):
                for row in range(_active(block, done)):
                    copy(job.dx + _input_offset(job, block, row, done), dx, features)
                    dx += x_row
    _close(job, block, job.dh0, job.dc0)


@kernel
def _pack(job: Any, share: int) -> None:
    features, units, width, shares = job.features, job.units, job.width, job.threads
    turned = int(job.phase == PACK_TRANSPOSED)
    if job.dx or not turned:
        depth, columns = (width, features) if turned else (features, width)
        pack(job.packed_kernel, job.kernel, depth, columns, turned, share, shares)
    if job.recurrent:
        depth, columns = (width, units) if turned else (units, width)
        pack(job.packed_recurrent, job.recurrent, depth, columns, turned, share, shares)
    if not share:
        clear(job.packed_bias, packed_size(2, width))
        for row in range(job.biases):
            copy(job.packed_bias + packed_size(row, width), job.bias + row * width, width)


@kernel
def _collect(job: Any, share: int) -> None:
    """Add up the threads' weight gradients, always in the same order."""
    sums, apart, width, shares = job.sums, job.sums_size, job.width, job.threads
    unpack_sum(job.dkernel, sums, apart, job.features, width, share, shares)
    sums += packed_size(job.features, width)
    if job.recurrent:
        unpack_sum(job.drecurrent, sums, apart, job.units, width, share, shares)
    for row in range(job.biases):
        source = sums + packed_size(job.units + row, width)
        unpack_sum(job.dbias + row * width, source, apart, 1, width, share, shares)


def work(task: int) -> int:
    """Do one thread's share of a job's current phase."""
    job, share = job_at(read(task, 0)), read(task, 1)
    block = _block_at(_block_space())
    scratch, sums = job.scratch + share * job.scratch_size, job.sums + share * job.sums_size
    if job.phase == FORWARD:
        for index in range(share, job.blocks, job.threads):
            _forward(job, block, index, scratch)
    elif job.phase == BACKWARD:
        clear(sums, job.sums_size)
        for index in range(share, job.blocks, job.threads):
            _backward(job, block, index, scratch, sums)
    elif job.phase == COLLECT:
        _collect(job, share)
    else:
        _pack(job, share)
    return 0
