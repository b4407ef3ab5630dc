"""How one run is shared among threads, and its working memory."""

from zoo._compat.numba_code import kernel

from ..records import JOB, LINE
from .machine import FLOAT_BYTES, Record, ceil_div, least, most, read_byte, viewer, write

job_at = viewer(JOB)

_BLOCK_ROWS = 48  # sequences that go through time together, so that their gates stay in cache
_WORK_PER_THREAD = 500_000  # multiply-adds that repay a hand-over
# A thread reads all the weights at every step and has its own sums of their gradients, however
# few its sequences. With less than this, another thread only adds to that traffic.
_ROWS_PER_THREAD, _PAIRS_PER_THREAD = 2, 16
_WORDS_IN_A_LINE = LINE // 2


@kernel
def plan(job: Record) -> int:
    """Split the batch into blocks and size the buffers. Returns the floats that `place` needs.

    Both passes get the same blocks, as the backward pass reads what the forward pass kept.
    """
    pairs = job.batch * job.steps
    useful = least(job.batch // _ROWS_PER_THREAD, pairs // _PAIRS_PER_THREAD)
    useful = least(useful, pairs * job.cost // _WORK_PER_THREAD)
    job.threads = most(1, least(job.threads, useful))
    job.blocks = job.threads * most(1, ceil_div(job.batch, job.threads * _BLOCK_ROWS))
    job.block_rows = rows = ceil_div(job.batch, job.blocks)
    job.chunk = least(most(job.chunk, rows), rows * job.steps)
    job.y_steps = job.steps if job.sequences else 1
    table_words = 2 * rows + (job.steps + 1) * (1 + job.masked * rows)
    job.tables_size = ceil_div(table_words, _WORDS_IN_A_LINE) * LINE
    job.scratch_size = job.tables_size + (job.chunk + rows) * job.row_size
    starts_size = ceil_div(job.blocks + 1, _WORDS_IN_A_LINE) * LINE
    return job.weights_size + job.threads * (job.sums_size + job.scratch_size) + starts_size


@kernel
def length_of(job: Record, sequence: int) -> int:
    """How many of a sequence's steps are real."""
    if not job.masked:
        return job.steps
    length = 0
    for time in range(job.steps):
        length += read_byte(job.mask + sequence * job.steps + time) != 0
    return length


@kernel
def place(job: Record, memory: int) -> int:
    """Divide working memory, and count the real pairs before each block. Returns their total."""
    job.weights = memory
    job.accumulators = job.weights + job.weights_size
    job.scratch = job.accumulators + job.threads * job.sums_size
    job.starts = FLOAT_BYTES * (job.scratch + job.threads * job.scratch_size)
    pairs = 0
    for index in range(job.blocks):
        write(job.starts, index, pairs)
        for row in range(ceil_div(job.batch - index, job.blocks)):
            pairs += length_of(job, index + row * job.blocks)
    write(job.starts, job.blocks, pairs)
    return pairs
