"""What one run of a layer needs: sizes, the addresses of its tensors, and its working memory."""

from typing import Any

from .cells import GATES, SLOTS
from .machine import ceil_div, kernel, record
from .matmul import PANEL, packed_size
from .vectors import padded, row_stride

BLOCK_ROWS = 48  # sequences that go through time together, so that their gates stay in cache
FORWARD_CHUNK, BACKWARD_CHUNK = 96, 192  # (sequence, step) pairs in one non-recurrent product
_WORK_PER_THREAD = 500_000  # multiply-adds that repay a hand-over

SETTINGS = ("cell", "sequences", "reverse", "zero_masked", "keep", "want_dx", "threads")
SERVICES = ("pool", "workers", "work", "recycle")
INPUTS = ("x", "mask", "kernel", "recurrent", "bias", "h0", "c0")
OUTPUTS = ("y", "h", "c", "kept")
UPSTREAM = ("dy", "dh", "dc")
GRADIENTS = ("dx", "dkernel", "drecurrent", "dbias", "dh0", "dc0")

# fmt: off
JOB, job_at = record(
    *SETTINGS, *SERVICES, *INPUTS, *OUTPUTS, *UPSTREAM, *GRADIENTS,
    "batch", "steps", "features", "units", "biases",
    # set by `plan`
    "width", "y_steps", "blocks", "block_rows", "kept_row", "x_row", "h_row", "z_row", "chunk",
    "sums_size", "scratch_size",
    # set by `place`
    "packed_kernel", "packed_recurrent", "packed_bias", "sums", "scratch",
    "phase",
)
# fmt: on


@kernel
def plan(job: Any, backward: int) -> int:
    """Split the batch into blocks and size the buffers. Returns the floats that `place` needs.

    Both directions get the same blocks, as the backward pass reads what the forward pass kept.
    """
    units, features = job.units, job.features
    job.width = width = GATES[job.cell] * units
    job.y_steps = job.steps if job.sequences else 1
    work = job.batch * job.steps * width * (features + units + 64)  # 64: an activation's cost
    job.threads = max(1, min(job.threads, job.batch // 2, work // _WORK_PER_THREAD))
    job.blocks = job.threads * max(1, ceil_div(job.batch, job.threads * BLOCK_ROWS))
    job.block_rows = rows = ceil_div(job.batch, job.blocks)
    job.kept_row = SLOTS[job.cell] * padded(units)
    job.x_row, job.h_row = row_stride(features), row_stride(units)
    job.z_row = row_stride(width + PANEL)
    job.chunk = chunk = min(rows * job.steps, BACKWARD_CHUNK if backward else FORWARD_CHUNK)
    job.sums_size = packed_size(features + units + 2, width) if backward else 0
    tables = padded(2 * rows * (job.steps + 3))
    chunked = chunk * (job.x_row + job.h_row + 2 * job.z_row + PANEL)
    job.scratch_size = tables + 2 * rows * job.h_row + chunked + job.kept_row + job.x_row
    weights = packed_size(features + units + 2, width + PANEL) + 2 * PANEL * width
    return weights + job.threads * (job.sums_size + job.scratch_size)


@kernel
def place(job: Any, memory: int) -> None:
    """Divide working memory. Packed weights get room for either orientation."""
    job.packed_kernel = memory
    job.packed_recurrent = memory + packed_size(job.features, job.width + PANEL) + PANEL * job.width
    job.packed_bias = (
        job.packed_recurrent + packed_size(job.units, job.width + PANEL) + PANEL * job.width
    )
    job.sums = job.packed_bias + packed_size(2, job.width + PANEL)
    job.scratch = job.sums + job.threads * job.sums_size
