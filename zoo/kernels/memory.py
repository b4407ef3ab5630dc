"""Memory for the kernels, with no lock and no Python in the way."""

from numba import types

from .machine import c_function, exchange, kernel, read, word, write

_KEPT = 16  # free blocks kept of each size
_LARGEST = 28  # blocks above 2**28 bytes go back to the system at once
POOL_WORDS = (_LARGEST + 1) * _KEPT
_HEADER = 64  # bytes before a block: its size class and its pool
_HUGE_PAGE = 1 << 21
_MADV_HUGEPAGE = 14

_aligned_alloc = c_function("aligned_alloc", word, word, word)
_free = c_function("free", types.void, word)
_madvise = c_function("madvise", types.int32, word, word, types.int32)


@kernel
def acquire(pool: int, floats: int) -> int:
    """The address of a block, or 0. Blocks are reused: fresh pages cost more than small layers."""
    size_class = 10
    while 1 << size_class < 4 * floats + _HEADER:
        size_class += 1
    if size_class <= _LARGEST:
        for slot in range(size_class * _KEPT, (size_class + 1) * _KEPT):
            block = exchange(pool, slot, 0) if read(pool, slot) else 0
            if block:
                return block
    size = 1 << size_class
    start = _aligned_alloc(_HUGE_PAGE if size >= _HUGE_PAGE else _HEADER, size)
    if not start:
        return 0
    if size >= _HUGE_PAGE:
        _madvise(start, size, _MADV_HUGEPAGE)  # only advice: a system without it says no
    write(start, 0, size_class)
    write(start, 1, pool)
    return (start + _HEADER) >> 2


@kernel
def release(block: int) -> None:
    size_class, pool = read(4 * block - _HEADER, 0), read(4 * block - _HEADER, 1)
    if size_class <= _LARGEST:
        for slot in range(size_class * _KEPT, (size_class + 1) * _KEPT):
            block = exchange(pool, slot, block)  # the newest goes first: it is still in cache
            if not block:
                return
    _free(4 * block - _HEADER)
