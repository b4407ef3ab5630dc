"""A SIMD vector of floats for Numba, as wide as the target CPU's registers."""

import operator
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import lower_cast, models, overload, register_model

from .machine import (
    FLOAT,
    INT,
    INT32,
    ceil_div,
    copy_float,
    inline,
    kernel,
    pointer,
    primitive,
    word,
)

_ASKED = config.CPU_FEATURES  # type: ignore[attr-defined]
_FEATURES = get_host_cpu_features() if _ASKED is None else _ASKED
LANES = 16 if "+avx512f" in _FEATURES else 8 if "+avx" in _FEATURES else 4
REGISTERS = 32 if "+avx512f" in _FEATURES or "+neon" in _FEATURES else 16
VECTOR = ir.VectorType(FLOAT, LANES)
FUSABLE = ("contract",)  # allows fused multiply-add, and nothing that would lose a NaN

# tanh(x) = x P(x^2) / Q(x^2): a minimax fit on [0, 9], within 2.2e-8 relative before rounding.
_NUMERATOR = (1.34198241e-8, 2.0661264e-5, 3.49899616e-3, 0.133839803, 1.0)
_DENOMINATOR = (7.80473024e-7, 3.29103851e-4, 2.58902067e-2, 0.467173018, 1.0)


class Vector(types.Type):
    def __init__(self) -> None:
        super().__init__("zoo_vector")


vector = Vector()


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, VECTOR)


def emit_splat(builder: Any, value: Any) -> Any:
    lanes = ir.VectorType(value.type, LANES)
    first = builder.insert_element(lanes(ir.Undefined), value, INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(INT32, LANES)(None))


@lower_cast(types.Number, vector)
def _broadcast(context: Any, builder: Any, given: Any, _: Any, value: Any) -> Any:
    return emit_splat(builder, context.cast(builder, value, given, types.float32))


def _define(operation: Any, instruction: str) -> None:
    @primitive(vector, vector, vector)
    def apply(builder: Any, left: Any, right: Any) -> Any:
        return getattr(builder, instruction)(left, right, flags=FUSABLE)

    def choose(left, right):  # type: ignore[no-untyped-def]
        if vector in (left, right):
            return lambda left, right: apply(left, right)

    overload(operation, inline="always")(choose)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")


@primitive(vector, word)
def load(builder: Any, source: Any) -> Any:
    return builder.load(pointer(builder, source, VECTOR), align=4)


@primitive(vector, word, word)
def load_first(builder: Any, source: Any, count: Any) -> Any:
    """Load at most `count` floats and fill up with zeros: for rows that have no slack."""
    lanes = ir.VectorType(INT32, LANES)(list(range(LANES)))
    wanted = builder.icmp_signed("<", lanes, emit_splat(builder, builder.trunc(count, INT32)))
    arguments = [pointer(builder, source, VECTOR), INT32(4), wanted, VECTOR(None)]
    signature = ir.FunctionType(VECTOR, [argument.type for argument in arguments])
    name = f"llvm.masked.load.v{LANES}f32.p0"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


@primitive(types.void, word, vector)
def store(builder: Any, target: Any, value: Any) -> None:
    builder.store(value, pointer(builder, target, VECTOR), align=4)


def _constant(value: float) -> Any:
    return VECTOR([value] * LANES)


def _clamp(builder: Any, x: Any, limit: float) -> Any:
    for comparison, bound in ((">", _constant(limit)), ("<", _constant(-limit))):
        x = builder.select(builder.fcmp_ordered(comparison, x, bound), bound, x)  # NaN stays
    return x


def _polynomial(builder: Any, x: Any, coefficients: tuple[float, ...]) -> Any:
    total = _constant(coefficients[0])
    for coefficient in coefficients[1:]:
        product = builder.fmul(total, x, flags=FUSABLE)
        total = builder.fadd(product, _constant(coefficient), flags=FUSABLE)
    return total


def _tanh(builder: Any, x: Any) -> Any:
    x = _clamp(builder, x, 10.0)  # the fit is just above 1 here, so saturation is exact
    square = builder.fmul(x, x)
    above = builder.fmul(x, _polynomial(builder, square, _NUMERATOR))
    return _clamp(builder, builder.fdiv(above, _polynomial(builder, square, _DENOMINATOR)), 1.0)


tanh = primitive(vector, vector)(_tanh)


@primitive(vector, vector)
def sigmoid(builder: Any, x: Any) -> Any:
    return _polynomial(builder, _tanh(builder, builder.fmul(x, _constant(0.5))), (0.5, 0.5))


@primitive(word, word)
def padded(builder: Any, count: Any) -> Any:
    """`count` rounded up to whole vectors."""
    return builder.and_(builder.add(count, INT(LANES - 1)), INT(-LANES))


@kernel
def row_stride(count: int) -> int:
    """Room for `count` floats and a vector of slack, in an odd number of cache lines.

    Rows an even number of lines apart would crowd into a few of the cache's sets.
    """
    return (ceil_div(count + LANES, 16) | 1) * 16


@inline
def copy(target: int, source: int, count: int) -> None:
    """Copy exactly `count` floats."""
    if count < LANES:
        for at in range(count):
            copy_float(target + at, source + at)
        return
    at = 0
    while at < count - LANES:
        store(target + at, load(source + at))
        at += LANES
    store(target + count - LANES, load(source + count - LANES))


@inline
def accumulate(target: int, source: int, count: int) -> None:
    """Add `count` floats to a row that is padded to whole vectors."""
    at = 0
    while at + LANES <= count:
        store(target + at, load(target + at) + load(source + at))
        at += LANES
    if at < count:
        store(target + at, load(target + at) + load_first(source + at, count - at))
