"""Record the detector's step once, as a list of instructions, and replay it with Numba.

A step is about 200 operations on tiny arrays. NumPy spends a microsecond on each, a call into
TensorFlow costs more than the whole step may, and Numba would need a minute to compile them as
array expressions. The one loop here compiles in seconds, and serves every detector.
"""

import contextlib
import functools
import math
from collections.abc import Callable
from typing import TypeAlias

import numba
import numpy as np

from zoo._types import Array

_ADD, _SUBTRACT, _MULTIPLY, _DIVIDE, _LESS, _MAXIMUM, _MINIMUM, _WHERE = range(8)
_ABSOLUTE, _EXP, _LOG, _SQRT, _TANH, _DOT = range(8, 14)


def _operator(code: int, reflected: bool = False) -> Callable[["Cells", "Operand"], "Cells"]:
    if reflected:
        return lambda cells, other: cells.program.apply(code, other, cells)
    return lambda cells, other: cells.program.apply(code, cells, other)


class Cells:
    """A matrix of numbers that are not known yet, held as their places in a program's memory.

    Slicing, joining and broadcasting only rearrange the places, so they cost nothing in a run.
    """

    __array_ufunc__ = None  # so that NumPy leaves `array * cells` to the methods here
    __add__ = __radd__ = _operator(_ADD)
    __mul__ = __rmul__ = _operator(_MULTIPLY)
    __sub__ = _operator(_SUBTRACT)
    __rsub__ = _operator(_SUBTRACT, reflected=True)
    __truediv__ = _operator(_DIVIDE)
    __rtruediv__ = _operator(_DIVIDE, reflected=True)
    __lt__ = _operator(_LESS)
    __gt__ = _operator(_LESS, reflected=True)

    def __init__(self, program: "Program", places: Array) -> None:
        self.program = program
        self.places = places

    def __getitem__(self, index: tuple) -> "Cells":
        return Cells(self.program, self.places[index])


Operand: TypeAlias = Cells | Array | float


class Program:
    """Has the operations of `tensor_ops`, for one stream and in float64."""

    def __init__(self) -> None:
        self._memory: list[Array] = []
        self._size = 0
        self._operands: list[Array] = []
        self._operand_count = 0
        self._instructions: list[tuple[int, ...]] = []

    def cells(self, values: Operand) -> Cells:
        """Room in memory, which starts out holding these values."""
        if isinstance(values, Cells):
            return values
        array = np.atleast_2d(values).astype(float)
        places = self._size + np.arange(array.size).reshape(array.shape)
        self._memory.append(array.ravel())
        self._size += array.size
        return Cells(self, places)

    def apply(self, code: int, *operands: Operand) -> Cells:
        """An operation on each cell in turn. An instruction always has three operands."""
        places = np.broadcast_arrays(*(self.cells(operand).places for operand in operands))
        triples = np.stack([*places, *places, *places][:3], axis=-1)
        return self._record(code, triples, places[0].shape)

    absolute = functools.partialmethod(apply, _ABSOLUTE)
    exp = functools.partialmethod(apply, _EXP)
    log = functools.partialmethod(apply, _LOG)
    maximum = functools.partialmethod(apply, _MAXIMUM)
    minimum = functools.partialmethod(apply, _MINIMUM)
    sqrt = functools.partialmethod(apply, _SQRT)
    tanh = functools.partialmethod(apply, _TANH)
    where = functools.partialmethod(apply, _WHERE)

    def sigmoid(self, x: Cells) -> Cells:
        return 1 / (1 + self.exp(0 - x))

    def flag(self, condition: Cells) -> Cells:
        """1 where the condition holds, else 0."""
        return condition

    def join(self, *parts: Cells) -> Cells:
        """The columns of all the parts, side by side."""
        return Cells(self, np.hstack([part.places for part in parts]))

    def reshape(self, x: Cells, rows: int, columns: int) -> Cells:
        return Cells(self, x.places.reshape(rows, columns))

    def dot(self, x: Cells, matrix: Array) -> Cells:
        first = self.cells(matrix).places[0, 0]
        return self._record(_DOT, x.places, (len(x.places), matrix.shape[1]), first, *matrix.shape)

    def total(self, x: Cells) -> Cells:
        """Of each row, as a column."""
        return self.dot(x, np.ones((x.places.shape[1], 1)))

    def largest(self, x: Cells) -> Cells:
        """Of each row, as a column."""
        while (width := x.places.shape[1]) > 1:
            half = math.ceil(width / 2)
            x = self.maximum(x[:, :half], x[:, -half:])
        return x

    def loop(self, x: Cells, state: Cells, y: Cells, next_state: Cells) -> Callable:
        """A function of inputs (streams, steps, x) and states (streams, state), both C-ordered
        float64. It gives (streams, steps, y), and leaves the last states in place of the first."""
        places = [cells.places.ravel().astype(np.uint32) for cells in (x, state, y, next_state)]
        operands = np.concatenate(self._operands).astype(np.uint32)
        memory = np.concatenate(self._memory)
        return functools.partial(_replay, np.array(self._instructions), operands, memory, *places)

    def _record(
        self,
        code: int,
        operands: Array,
        shape: tuple[int, ...],
        matrix: int = 0,
        inner: int = 0,
        width: int = 0,
    ) -> Cells:
        result = self.cells(np.zeros(shape))
        first, count = result.places[0, 0], result.places.size
        self._instructions.append((code, first, count, self._operand_count, matrix, inner, width))
        self._operands.append(operands.ravel())
        self._operand_count += operands.size
        return result


@numba.njit(error_model="numpy", inline="always")
def _result(code: int, a: float, b: float, c: float) -> float:
    if code == _MULTIPLY:
        return a * b
    if code == _ADD:
        return a + b
    if code == _SUBTRACT:
        return a - b
    if code == _MAXIMUM:
        return max(a, b)
    if code == _MINIMUM:
        return min(a, b)
    if code == _DIVIDE:
        return a / b
    if code == _LESS:
        return 1.0 if a < b else 0.0
    if code == _WHERE:
        return b if a else c
    if code == _ABSOLUTE:
        return abs(a)
    if code == _EXP:
        return math.exp(a)
    if code == _LOG:
        return math.log(a)
    if code == _SQRT:
        return math.sqrt(a)
    return math.tanh(a)


@numba.njit(error_model="numpy")
def _execute(instructions: Array, operands: Array, memory: Array) -> None:
    for line in instructions:
        code, first, count, start, matrix, inner, width = line
        results = memory[first : first + count]
        places = operands[start:]
        if code != _DOT:
            for i in range(count):
                a, b, c = places[3 * i], places[3 * i + 1], places[3 * i + 2]
                results[i] = _result(code, memory[a], memory[b], memory[c])
            continue
        for i in range(count):
            results[i] = 0.0
        for row in range(count // width):
            sums = results[row * width :]
            for k in range(inner):
                factor = memory[places[row * inner + k]]
                weights = memory[matrix + k * width :]
                for column in range(width):
                    sums[column] += factor * weights[column]


@numba.njit(nogil=True)
def _replay(
    instructions: Array,
    operands: Array,
    blank_memory: Array,
    x_places: Array,
    state_places: Array,
    y_places: Array,
    next_state_places: Array,
    x: Array,
    states: Array,
) -> Array:
    memory = blank_memory.copy()
    y = np.empty((x.shape[0], x.shape[1], len(y_places)))
    for stream in range(x.shape[0]):
        for step in range(x.shape[1]):
            for i in range(len(x_places)):
                memory[x_places[i]] = x[stream, step, i]
            for i in range(len(state_places)):
                memory[state_places[i]] = states[stream, i]
            _execute(instructions, operands, memory)
            for i in range(len(y_places)):
                y[stream, step, i] = memory[y_places[i]]
            for i in range(len(state_places)):
                states[stream, i] = memory[next_state_places[i]]
    return y


with contextlib.suppress(RuntimeError):  # nowhere to keep a cache, not even the user's home
    _replay.enable_caching()
