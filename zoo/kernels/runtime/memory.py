"""Memory for the kernels, with no lock and no Python in the way.

Blocks are reused, as fresh pages cost more than a small layer's whole pass. They come straight
from the system, so that one which is freed really goes back: `malloc` would hold on to it.
"""

import mmap

from zoo._compat.numba_code import kernel

from ..records import POOL_BLOCKS, POOL_CLASSES
from .machine import FLOAT_BYTES, c_function, exchange, int32, read, word, write

_SMALLEST_CLASS = 12  # a page
_HEADER = 64  # bytes before a block, which hold these:
_SIZE_CLASS, _POOL, _MAPPING, _MAPPED_SIZE = range(4)
_SLACK = 64  # bytes after a block, as a vector load may run past its last float
_HUGE_PAGE = 1 << 21
_ACCESS = mmap.PROT_READ | mmap.PROT_WRITE
_PRIVATE = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
_ADVICE = getattr(mmap, "MADV_HUGEPAGE", mmap.MADV_NORMAL)
_FAILED = -1

_map = c_function("mmap", word, word, word, int32, int32, int32, word)
_unmap = c_function("munmap", int32, word, word)
_advise = c_function("madvise", int32, word, word, int32)


@kernel
def acquire(pool: int, floats: int) -> int:
    """The address of a block, or 0."""
    size_class = _SMALLEST_CLASS
    while 1 << size_class < FLOAT_BYTES * floats + _HEADER + _SLACK:
        size_class += 1
    if size_class < POOL_CLASSES:
        for slot in range(size_class * POOL_BLOCKS, (size_class + 1) * POOL_BLOCKS):
            block = exchange(pool, slot, 0) if read(pool, slot) else 0
            if block:
                return block
    size = 1 << size_class
    room_to_align = _HUGE_PAGE if size >= _HUGE_PAGE else 0
    start = mapping = _map(0, size + room_to_align, _ACCESS, _PRIVATE, -1, 0)
    if mapping == _FAILED:
        return 0
    if room_to_align:
        start += -mapping % _HUGE_PAGE
        _advise(start, size, _ADVICE)
    write(start, _SIZE_CLASS, size_class)
    write(start, _POOL, pool)
    write(start, _MAPPING, mapping)
    write(start, _MAPPED_SIZE, size + room_to_align)
    return (start + _HEADER) // FLOAT_BYTES


@kernel
def _free(block: int) -> None:
    header = FLOAT_BYTES * block - _HEADER
    _unmap(read(header, _MAPPING), read(header, _MAPPED_SIZE))


@kernel
def release(block: int) -> None:
    header = FLOAT_BYTES * block - _HEADER
    size_class, pool = read(header, _SIZE_CLASS), read(header, _POOL)
    if size_class < POOL_CLASSES:
        for slot in range(size_class * POOL_BLOCKS, (size_class + 1) * POOL_BLOCKS):
            block = exchange(pool, slot, block)  # the newest goes first: it is still in cache
            if not block:
                return
    _free(block)


def drain(pool: int) -> int:
    """Give every idle block back to the system."""
    for slot in range(POOL_CLASSES * POOL_BLOCKS):
        block = exchange(pool, slot, 0)
        if block:
            _free(block)
    return 0
