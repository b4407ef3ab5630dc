"""The function that TensorFlow calls to run an op, through its C API for kernels.

The forward op takes a table of settings and INPUTS, and gives OUTPUTS. The backward op also
takes `kept` and UPSTREAM, and gives GRADIENTS. A tensor that a cell does not have is empty.
"""

from typing import Any

from numba import types

from .cells import GATES, GRU, LSTM, QRNN
from .job import GRADIENTS, INPUTS, JOB, OUTPUTS, SERVICES, SETTINGS, UPSTREAM, job_at, place, plan
from .loop import BACKWARD, COLLECT, FORWARD, PACK, PACK_TRANSPOSED
from .machine import c_function, c_string, kernel, read, stack_space, word, write
from .memory import acquire, release
from .workers import run_shares

_int, _void = types.int32, types.void
_input_count = c_function("TF_NumInputs", _int, word)
_get_input = c_function("TF_GetInput", _void, word, _int, word, word)
_set_output = c_function("TF_SetOutput", _void, word, _int, word, word)
_report = c_function("TF_OpKernelContext_Failure", _void, word, word)
_new_tensor = c_function("TF_NewTensor", word, _int, word, _int, word, word, word, word)
_delete_tensor = c_function("TF_DeleteTensor", _void, word)
_data = c_function("TF_TensorData", word, word)
_rank = c_function("TF_NumDims", _int, word)
_dimension = c_function("TF_Dim", word, word, _int)
_size = c_function("TF_TensorElementCount", word, word)
_new_status = c_function("TF_NewStatus", word)
_set_status = c_function("TF_SetStatus", _void, word, _int, word)
_delete_status = c_function("TF_DeleteStatus", _void, word)
_TF_FLOAT, _TF_INVALID_ARGUMENT, _TF_RESOURCE_EXHAUSTED = 1, 3, 8

_mismatch = c_string(
    "A recurrent layer received shapes that do not agree. Expected sequences of (batch, steps, "
    "features) with the features that it was built for, a mask of (batch, steps) and states of "
    "(batch, units). A stateful layer needs the same batch size in every call."
)
_no_memory = c_string("A recurrent layer ran out of memory. Use a smaller batch or fewer steps.")

_SETTINGS = len(SETTINGS + SERVICES)
_FORWARD_INPUTS = 1 + len(INPUTS)
_FIELDS = {name: index for index, name in enumerate(JOB.names or ())}
_INPUT_FIELDS = tuple(_FIELDS[name] for name in (*INPUTS, "kept", *UPSTREAM))
_FIRST_OUTPUT, _FIRST_GRADIENT = _FIELDS[OUTPUTS[0]], _FIELDS[GRADIENTS[0]]
_OUTPUT_COUNT, _GRADIENT_COUNT = len(OUTPUTS), len(GRADIENTS)
_X, _MASK, _KERNEL, _RECURRENT, _BIAS, _H0, _C0, _KEPT, _DY, _DH, _DC = range(1, 12)
_job_space, _tensor_space, _shape_space = stack_space(len(JOB)), stack_space(12), stack_space(3)


@kernel
def _measure(job: Any, tensors: int) -> bool:
    """Read the sizes, and check everything that the loop takes on trust."""
    x, weights = read(tensors, _X), read(tensors, _KERNEL)
    if _rank(x) != 3:
        return False
    job.batch, job.steps, job.features = _dimension(x, 0), _dimension(x, 1), _dimension(x, 2)
    job.units = _dimension(weights, 1) // GATES[job.cell]
    job.biases = 2 if job.cell == GRU else 1
    states = job.batch * job.units
    return (
        _dimension(weights, 0) == job.features
        and (not job.mask or _size(read(tensors, _MASK)) == job.batch * job.steps)
        and _size(read(tensors, _H0)) == states
        and _size(read(tensors, _C0)) == (states if job.cell == LSTM or job.cell == QRNN else 0)
    )


@kernel
def _run(job: Any, location: int, phase: int) -> None:
    job.phase = phase
    run_shares(job.workers, job.work, location, job.threads)


@kernel
def _shape_of_result(job: Any, tensors: int, index: int, backward: int, shape: int) -> int:
    """Write the shape of an op's output, and return its rank."""
    if index == 0 and backward and not job.want_dx:
        write(shape, 0, 0)
        return 1
    if index == _OUTPUT_COUNT - 1 and not backward:
        write(shape, 0, job.keep * job.blocks * job.block_rows * job.steps * job.kept_row)
        return 1
    if backward:
        model = read(tensors, _MASK + index if index else _X)
    else:
        model = read(tensors, _H0 + index - 1 if index else _X)
    for axis in range(_rank(model)):
        write(shape, axis, _dimension(model, axis))
    if index == 0 and not backward:
        write(shape, 1, job.y_steps)
        write(shape, 2, job.units)
    return _rank(model)


@kernel
def _compute(context: int, status: int, location: int, tensors: int, backward: int) -> int:
    """Returns 0, or TensorFlow's code for what went wrong."""
    job, shape = job_at(location), _shape_space()
    if not _measure(job, tensors):
        return _TF_INVALID_ARGUMENT
    floats = plan(job, backward)
    for index in range(_GRADIENT_COUNT if backward else _OUTPUT_COUNT):
        rank, size = _shape_of_result(job, tensors, index, backward, shape), 1
        for axis in range(rank):
            size *= read(shape, axis)
        block = acquire(job.pool, size)
        if not block:
            return _TF_RESOURCE_EXHAUSTED
        tensor = _new_tensor(_TF_FLOAT, shape, rank, 4 * block, 4 * size, job.recycle, 0)
        _set_output(context, index, tensor, status)
        _delete_tensor(tensor)
        write(
            location, (_FIRST_GRADIENT if backward else _FIRST_OUTPUT) + index, block * (size > 0)
        )
    memory = acquire(job.pool, floats)
    if not memory:
        return _TF_RESOURCE_EXHAUSTED
    place(job, memory)
    _run(job, location, PACK_TRANSPOSED if backward else PACK)
    _run(job, location, BACKWARD if backward else FORWARD)
    if backward:
        _run(job, location, COLLECT)
    release(memory)
    return 0


def compute(_: int, context: int) -> None:
    status, location, tensors = _new_status(), _job_space(), _tensor_space()
    count = _input_count(context)
    for index in range(count):
        _get_input(context, index, tensors + 8 * index, status)
        tensor = read(tensors, index)
        if index == 0:
            for field in range(_SETTINGS):
                write(location, field, read(_data(tensor), field))
        elif _size(tensor):
            write(location, _INPUT_FIELDS[index - 1], _data(tensor) >> 2)
    code = _compute(context, status, location, tensors, int(count > _FORWARD_INPUTS))
    if code:
        _set_status(status, code, _mismatch() if code == _TF_INVALID_ARGUMENT else _no_memory())
        _report(context, status)
    for index in range(count):
        _delete_tensor(read(tensors, index))
    _delete_status(status)


def recycle(data: int, _size: int, _argument: int) -> None:
    """TensorFlow calls this when it has finished with an output."""
    release(data >> 2)


def prepare(location: int, memory: int) -> int:
    """For a forward job run without TensorFlow: size its working memory, or place it."""
    job = job_at(location)
    floats = plan(job, 0)
    place(job, memory)
    return floats
