"""The elementwise primitives, on a vector as wide as the CPU's registers. NaN always stays NaN."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from llvmlite import ir

from .emitting import INT32, Function

FUSABLE = ("contract",)  # allows fused multiply-add, and nothing that would lose a NaN

# tanh(x) = x P(x^2) / Q(x^2): a minimax fit on [0, 9], within 2.2e-8 relative before rounding.
_TANH_ABOVE = (1.34198241e-8, 2.0661264e-5, 3.49899616e-3, 0.133839803, 1.0)
_TANH_BELOW = (7.80473024e-7, 3.29103851e-4, 2.58902067e-2, 0.467173018, 1.0)
_TANH_LIMIT = 10.0  # the fit is just above 1 here, so saturation is exact
_EXP_SERIES = [1 / math.factorial(power) for power in range(6, -1, -1)]  # for |x| <= log(2) / 2
_EXP_LIMITS = (-88.0, 89.0)  # the exponent's bits are all zeros at one, and all ones at the other
_LOG2_HIGH = 355 / 512  # few enough bits that its multiples are exact
_ATANH_SERIES = [2 / power for power in (9, 7, 5, 3, 1)]
# erfc(x) = t P(t) exp(-x^2), t = 1 / (1 + p x): Abramowitz and Stegun's 7.1.26, within 1.5e-7.
_ERFC_FIT = (1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592)
_ERFC_SCALE = 0.3275911
_FRACTION_BITS, _EXPONENT_BIAS = 23, 127
_ROUNDER = 1.5 * 2**_FRACTION_BITS  # adding this leaves a whole number in a float's lowest bits


class Vector:
    """An LLVM value with Python's operators. Comparisons give masks, for `where`."""

    def __init__(self, code: Function, value: ir.Value | float) -> None:
        self.code = code
        if not isinstance(value, ir.Value):
            value = code.vector([float(np.float32(value))] * code.lanes)
        self.value = value

    def like(self, other: "Vector | ir.Value | float") -> "Vector":
        return other if isinstance(other, Vector) else Vector(self.code, other)

    def _arithmetic(self, instruction: str, other: "Vector | float") -> "Vector":
        emit = getattr(self.code, instruction)
        return self.like(emit(self.value, self.like(other).value, flags=FUSABLE))

    def __add__(self, other: "Vector | float") -> "Vector":
        return self._arithmetic("fadd", other)

    def __sub__(self, other: "Vector | float") -> "Vector":
        return self._arithmetic("fsub", other)

    def __mul__(self, other: "Vector | float") -> "Vector":
        return self._arithmetic("fmul", other)

    def __truediv__(self, other: "Vector | float") -> "Vector":
        return self._arithmetic("fdiv", other)

    def __neg__(self) -> "Vector":
        return self.like(self.code.fneg(self.value))

    def compare(self, relation: str, other: "Vector | float") -> ir.Value:
        """False where either is NaN."""
        return self.code.fcmp_ordered(relation, self.value, self.like(other).value)

    def where(self, mask: ir.Value, other: "Vector | float") -> "Vector":
        """`other` where the mask is set, and this elsewhere."""
        return self.like(self.code.select(mask, self.like(other).value, self.value))

    def at_least(self, bound: "Vector | float") -> "Vector":
        return self.where(self.compare("<", bound), bound)

    def at_most(self, bound: "Vector | float") -> "Vector":
        return self.where(self.compare(">", bound), bound)

    def call(self, name: str, *others: "Vector") -> "Vector":
        values = [vector.value for vector in (self, *others)]
        name = f"llvm.{name}.v{self.code.lanes}f32"
        return self.like(self.code.intrinsic(name, self.code.vector, *values))

    def polynomial(self, coefficients: Sequence[float]) -> "Vector":
        """Highest power first."""
        total = self.like(coefficients[0])
        for coefficient in coefficients[1:]:
            total = total * self + coefficient
        return total

    def bits(self) -> ir.Value:
        return self.code.bitcast(self.value, self.integers(0).type)

    def from_bits(self, bits: ir.Value) -> "Vector":
        return self.like(self.code.bitcast(bits, self.code.vector))

    def integers(self, value: int) -> ir.Value:
        return ir.VectorType(INT32, self.code.lanes)([value] * self.code.lanes)


def _tanh(x: Vector) -> Vector:
    x = x.at_most(_TANH_LIMIT).at_least(-_TANH_LIMIT)
    square = x * x
    ratio = x * square.polynomial(_TANH_ABOVE) / square.polynomial(_TANH_BELOW)
    return ratio.at_most(1).at_least(-1)


def _exp(x: Vector) -> Vector:
    """exp(x) = 2^n exp(x - n log 2), with n written straight into a float's exponent."""
    x = x.at_least(_EXP_LIMITS[0]).at_most(_EXP_LIMITS[1])
    biased = x * math.log2(math.e) + (_ROUNDER + _EXPONENT_BIAS)
    n = biased - (_ROUNDER + _EXPONENT_BIAS)
    rest = x - n * _LOG2_HIGH - n * (math.log(2) - _LOG2_HIGH)
    power = x.from_bits(x.code.shl(biased.bits(), x.integers(_FRACTION_BITS)))
    return rest.polynomial(_EXP_SERIES) * power


def _log(x: Vector) -> Vector:
    """log(2^n m) = n log 2 + 2 atanh((m - 1) / (m + 1)), with m within a factor of √2 of 1."""
    code, fraction_bits = x.code, x.integers(_FRACTION_BITS)
    n = code.ashr(code.sub(x.bits(), x.like(math.sqrt(0.5)).bits()), fraction_bits)
    m = x.from_bits(code.sub(x.bits(), code.shl(n, fraction_bits)))
    s = (m - 1) / (m + 1)
    result = x.like(code.sitofp(n, code.vector)) * math.log(2)
    result = result + s * (s * s).polynomial(_ATANH_SERIES)
    result = x.like(math.nan).where(x.compare(">", 0), result)
    return result.where(x.compare("==", 0), -math.inf).where(x.compare("==", math.inf), x)


def _log1p(x: Vector) -> Vector:
    """The logarithm of the rounded sum, corrected by what rounding lost."""
    rounded = x + 1
    correction = (x - (rounded - 1)) / rounded
    return _log(rounded) + x.like(0).where(correction.compare("==", correction), correction)


def _erf(x: Vector) -> Vector:
    t = x.like(1) / (x.call("fabs") * _ERFC_SCALE + 1)
    return (x.like(1) - t * t.polynomial(_ERFC_FIT) * _exp(-(x * x))).call("copysign", x)


def _truth(relation: str) -> Callable[[Vector, Vector], Vector]:
    return lambda a, b: a.like(0).where(a.compare(relation, b), 1)


def _or_nan(result: Vector, operand: Vector) -> Vector:
    return operand.where(operand.compare("==", operand), result)


PRIMITIVES: dict[str, Callable[..., Vector]] = {
    "add": lambda a, b: a + b,
    "subtract": lambda a, b: a - b,
    "multiply": lambda a, b: a * b,
    "divide": lambda a, b: a / b,
    "negative": lambda a: -a,
    "maximum": lambda a, b: _or_nan(a.at_least(b), b),
    "minimum": lambda a, b: _or_nan(a.at_most(b), b),
    "select": lambda condition, a, b: a.where(condition.compare("==", 0), b),
    "abs": lambda a: a.call("fabs"),
    "relu": lambda a: a.at_least(0),
    "relu6": lambda a: a.at_least(0).at_most(6),
    "sigmoid": lambda a: a.like(1) / (_exp(-a) + 1),
    "tanh": _tanh,
    "exp": _exp,
    "log": _log,
    "log1p": _log1p,
    "softplus": lambda a: a.at_least(0) + _log1p(_exp(-a.call("fabs"))),
    "sqrt": lambda a: a.call("sqrt"),
    "erf": _erf,
    "sin": lambda a: a.call("sin"),
    "cos": lambda a: a.call("cos"),
    "greater": _truth(">"),
    "greater_equal": _truth(">="),
    "equal": _truth("=="),
    "stop_gradient": lambda a: a,
}
