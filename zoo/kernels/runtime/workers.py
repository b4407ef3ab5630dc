"""Native worker threads, shared by every model in the process.

A layer's pass often takes under a millisecond, less than the scheduler needs to move a new or
woken thread to a free core. So a worker that has just worked keeps yielding for a few
milliseconds before it sleeps. A share that no worker takes is done by the caller: nobody waits
for a worker that is busy, slow to wake or lost in a fork.
"""

from zoo._compat.numba_code import kernel

from ..records import MOST_THREADS, WORKER_WORDS
from .machine import (
    WORD_BYTES,
    c_function,
    exchange,
    int32,
    invoker,
    read,
    stack_space,
    word,
    write,
)

_PATIENCE = 5000  # yields before a worker sleeps

# A worker's slot: four words, then POSIX's objects at these bytes. The table's first slot holds
# only the workers' main function.
_OWNED, _TASK, _DONE, _STARTED = range(4)
_MUTEX, _CONDITION = 64, 192
_TASK_WORDS = 4
JOB, SHARE, _FUNCTION, _WORKER = range(_TASK_WORDS)

_create = c_function("pthread_create", int32, word, word, word, word)
_new_mutex = c_function("pthread_mutex_init", int32, word, word)
_new_condition = c_function("pthread_cond_init", int32, word, word)
_lock = c_function("pthread_mutex_lock", int32, word)
_unlock = c_function("pthread_mutex_unlock", int32, word)
_wait = c_function("pthread_cond_wait", int32, word, word)
_signal = c_function("pthread_cond_signal", int32, word)
_yield = c_function("sched_yield", int32)
_task_space = stack_space(_TASK_WORDS * MOST_THREADS)
_invoke = invoker(1)


def serve(slot: int) -> int:
    """A worker's life."""
    idle = 0
    while True:
        task = exchange(slot, _TASK, 0) if read(slot, _TASK) else 0
        if task:
            _invoke(read(task, _FUNCTION), task)
            exchange(slot, _DONE, 1)
            idle = 0
        elif idle < _PATIENCE:
            _yield()
            idle += 1
        else:
            _lock(slot + _MUTEX)
            if not read(slot, _TASK):
                _wait(slot + _CONDITION, slot + _MUTEX)
            _unlock(slot + _MUTEX)
            idle = 0


@kernel
def _offer(table: int, slot: int, task: int) -> None:
    if not read(slot, _STARTED):
        _new_mutex(slot + _MUTEX, 0)
        _new_condition(slot + _CONDITION, 0)
        _create(slot + WORD_BYTES * _STARTED, 0, read(table, 0), slot)
    exchange(slot, _TASK, task)
    _lock(slot + _MUTEX)
    _signal(slot + _CONDITION)
    _unlock(slot + _MUTEX)


@kernel
def run_shares(table: int, function: int, job: int, shares: int) -> None:
    """Call `function` on a (job, share) pair for each share, and wait for them all."""
    tasks = _task_space()
    for share in range(shares):
        task = tasks + WORD_BYTES * _TASK_WORDS * share
        slot = table + WORD_BYTES * WORKER_WORDS * share
        write(task, JOB, job)
        write(task, SHARE, share)
        write(task, _FUNCTION, function)
        write(task, _WORKER, 0)
        if share and not exchange(slot, _OWNED, 1):
            write(task, _WORKER, slot)
            _offer(table, slot, task)
    for share in range(shares):
        task = tasks + WORD_BYTES * _TASK_WORDS * share
        slot = read(task, _WORKER)
        if not slot or exchange(slot, _TASK, 0):
            _invoke(function, task)
        else:
            while not exchange(slot, _DONE, 0):
                _yield()
        if slot:
            exchange(slot, _OWNED, 0)
