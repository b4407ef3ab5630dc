"""The tables of whole numbers through which Python tells the runtime what to do.

A job's table is a header, with the fields below, and then the sections that the header points to.
Sizes and offsets count floats; a section's start counts words from the start of the table.
"""

import numpy as np

# Of one call.
SETTINGS = ("sequences", "reverse", "zero_masked", "masked", "threads")
# Of the process: byte pointers.
SERVICES = ("pool", "workers", "work", "recycle")
# Of one pass of one cell.
SIZES = (
    "backward",
    "step_number",  # for Python, which finds the step again when a gradient is asked for
    "features",
    "output_width",
    "state_count",
    "cost",  # multiply-adds in one forward step of one sequence
    "lanes",
    "panel",  # columns in a panel of packed weights
    "chunk",  # (sequence, step) pairs that are worked on together
    "row_size",  # of a pair's row in the chunk
    "carried_size",  # the start of a row, which holds the states or their gradients
    "kept_size",  # of a pair's row in what the forward pass keeps for the backward pass
    "weights_size",
    "zeros_size",
    "sums_size",
    # Offsets in a row, or ABSENT. Going backward, they are those of x, dy and dx.
    "x_at",
    "upstream_at",
    "result_at",
)
# Where each section starts; it ends where the next one does.
SECTIONS = ("slots", "packs", "sums", "before", "during", "after", "end")
HEADER = (*SETTINGS, *SERVICES, *SIZES, *SECTIONS)
# What the runtime adds to its copy of the header.
# fmt: off
WORKING = (
    "table", "inputs", "outputs", "mask", "batch", "steps", "dy", "kept",
    "y_steps", "blocks", "block_rows", "tables_size", "scratch_size",
    "starts", "weights", "accumulators", "scratch", "phase",
)
# fmt: on
JOB = np.dtype([(name, np.int64) for name in (*HEADER, *WORKING)])
PACK, RUN, COLLECT = range(3)  # a job's phases

ABSENT = -1
SLOT_WORDS = 2  # a state or a given: width, offset in a row
MATRIX_WORDS = 5  # in packs and sums: input's index, offset, depth, columns, whether transposed

# An instruction is its kind, its length in words, its width, and then:
STAGE = 0  # the function, and an offset for each value that it loads or stores
PRODUCT = 1  # the result's and the start's space and offset; for each term, two offsets and a depth
OUTER = 2  # offsets of the sums, the left operand (ABSENT for ones) and the right one; the depth
TERM_WORDS = 3

# Spaces: a pair's row, the same sequence's row at the following step, its kept row, the weights.
ROW, NEXT_ROW, KEPT, WEIGHTS = range(4)
# The weights begin with a cache line that holds a 1, and then `zeros_size` zeros.
LINE = 16
ONE_AT, ZEROS_AT = 0, LINE

TILE_ROWS = 6  # with four vectors a row, or two, a tile's sums fill three quarters of the registers
MOST_TENSORS = 256  # that an op takes; the runtime has room for so many on its stack
MOST_THREADS = 64
WORKER_WORDS = 40
POOL_CLASSES, POOL_BLOCKS = 29, 16  # blocks of 2**0 to 2**28 bytes are kept, so many of each size
