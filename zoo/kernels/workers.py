"""Native worker threads, shared by every model in the process.

A layer's pass often takes under a millisecond, less than the scheduler needs to move a new or
woken thread to a free core. So a worker that has just worked keeps yielding for a few
milliseconds before it sleeps. A share that no worker takes is done by the caller: nobody waits
for a worker that is busy, slow to wake or lost in a fork.
"""

from numba import types

from .machine import c_function, exchange, invoke, kernel, read, stack_space, word, write

MAX_THREADS = 64
_PATIENCE = 5000  # yields before a worker sleeps

# A worker's slot, in words. The table's first slot holds only the workers' main function.
_OWNED, _TASK, _DONE, _STARTED = range(4)
_MUTEX, _CONDITION, _SLOT_WORDS = 8, 24, 40
TABLE_WORDS = MAX_THREADS * _SLOT_WORDS
_JOB, _SHARE, _FUNCTION, _WORKER = range(4)  # a task

_int = types.int32
_create = c_function("pthread_create", _int, word, word, word, word)
_new_mutex = c_function("pthread_mutex_init", _int, word, word)
_new_condition = c_function("pthread_cond_init", _int, word, word)
_lock = c_function("pthread_mutex_lock", _int, word)
_unlock = c_function("pthread_mutex_unlock", _int, word)
_wait = c_function("pthread_cond_wait", _int, word, word)
_signal = c_function("pthread_cond_signal", _int, word)
_yield = c_function("sched_yield", _int)
_task_space = stack_space(4 * MAX_THREADS)


def serve(slot: int) -> int:
    """A worker's life."""
    idle = 0
    while True:
        task = exchange(slot, _TASK, 0) if read(slot, _TASK) else 0
        if task:
            invoke(read(task, _FUNCTION), task)
            exchange(slot, _DONE, 1)
            idle = 0
        elif idle < _PATIENCE:
            _yield()
            idle += 1
        else:
            _lock(slot + 8 * _MUTEX)
            if not read(slot, _TASK):
                _wait(slot + 8 * _CONDITION, slot + 8 * _MUTEX)
            _unlock(slot + 8 * _MUTEX)
            idle = 0


@kernel
def _offer(table: int, slot: int, task: int) -> None:
    if not read(slot, _STARTED):
        _new_mutex(slot + 8 * _MUTEX, 0)
        _new_condition(slot + 8 * _CONDITION, 0)
        _create(slot + 8 * _STARTED, 0, read(table, 0), slot)
    exchange(slot, _TASK, task)
    _lock(slot + 8 * _MUTEX)
    _signal(slot + 8 * _CONDITION)
    _unlock(slot + 8 * _MUTEX)


@kernel
def run_shares(table: int, function: int, job: int, shares: int) -> None:
    """Call `function` on a (job, share) pair for each share, and wait for them all."""
    tasks = _task_space()
    for share in range(shares):
        task, slot = tasks + 32 * share, table + 8 * _SLOT_WORDS * share
        write(task, _JOB, job)
        write(task, _SHARE, share)
        write(task, _FUNCTION, function)
        if share and not exchange(slot, _OWNED, 1):
            write(task, _WORKER, slot)
            _offer(table, slot, task)
    for share in range(shares):
        task = tasks + 32 * share
        slot = read(task, _WORKER)
        if not slot or exchange(slot, _TASK, 0):
            invoke(function, task)
        else:
            while not exchange(slot, _DONE, 0):
                _yield()
        if slot:
            exchange(slot, _OWNED, 0)
