"""Read one step of a cell from a TensorFlow graph.

What depends on the input or the states becomes expressions. What depends on the weights alone,
such as a slice of a kernel or a decay rate, is a *parameter*: those ops are run again, once a
sequence and under the caller's tape, so they may be anything that TensorFlow can differentiate.
"""

import dataclasses
import inspect
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from zoo._types import Tensor

from ..records import MOST_TENSORS
from . import expressions as ex
from .expressions import Matrix, Node, Step, apply, select

_SELU_SCALE, _SELU_ALPHA = 1.0507009873554805, 1.6732632423543772  # Klambauer et al., 2017
_HIGHEST_POWER = 8  # whole powers up to this are multiplied out

# TensorFlow's name for each elementwise primitive.
PRIMITIVES = {
    "add": "AddV2",
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "RealDiv",
    "negative": "Neg",
    "maximum": "Maximum",
    "minimum": "Minimum",
    "select": "SelectV2",
    "abs": "Abs",
    "relu": "Relu",
    "relu6": "Relu6",
    "sigmoid": "Sigmoid",
    "tanh": "Tanh",
    "exp": "Exp",
    "log": "Log",
    "log1p": "Log1p",
    "softplus": "Softplus",
    "sqrt": "Sqrt",
    "erf": "Erf",
    "sin": "Sin",
    "cos": "Cos",
    "greater": "Greater",
    "greater_equal": "GreaterEqual",
    "equal": "Equal",
    "stop_gradient": "StopGradient",
}
_KINDS = {name: kind for kind, name in PRIMITIVES.items()}
_COMPOSITES: dict[str, Callable[..., Node]] = {
    "Identity": lambda a: a,
    "Cast": lambda a: a,  # from truth values; `_Reader.value` refuses other types
    "AddN": lambda first, *others: sum(others, first),
    "Square": lambda a: a * a,
    "SquaredDifference": lambda a, b: (a - b) * (a - b),
    "Reciprocal": lambda a: 1 / a,
    "Rsqrt": lambda a: 1 / apply("sqrt", a),
    "Erfc": lambda a: 1 - apply("erf", a),
    "Sign": lambda a: (a > 0) - (a < 0),
    "Softsign": lambda a: a / (apply("abs", a) + 1),
    "Elu": lambda a: _elu(a, 1.0),
    "Selu": lambda a: _elu(a, _SELU_ALPHA) * _SELU_SCALE,
    "Less": lambda a, b: a < b,
    "LessEqual": lambda a, b: a <= b,
    "NotEqual": lambda a, b: 1 - apply("equal", a, b),
    "LogicalNot": lambda a: 1 - a,
    "LogicalAnd": lambda a, b: a * b,
    "LogicalOr": lambda a, b: select(a, 1, b),
    "ZerosLike": lambda a: ex.constant(0, a.width),
    "OnesLike": lambda a: ex.constant(1, a.width),
}


def _elu(a: Node, alpha: float) -> Node:
    return select(a >= 0, a, (apply("exp", apply("minimum", a, 0)) - 1) * alpha)


class Untraceable(Exception):
    """The step does something that the compiler cannot express. The message says what."""


class _Parameter(NamedTuple):
    tensor: Tensor
    finish: Callable[[Tensor], Tensor]


@dataclasses.dataclass(frozen=True)
class Trace:
    step: Step
    givens_used: tuple[int, ...]  # indices of those that the step reads, in the step's order
    _weights: Sequence[Tensor]
    _captured: dict[str, Tensor]
    _parameters: Sequence[_Parameter]

    def parameters(self, weights: Sequence[Tensor]) -> list[Tensor]:
        """The step's parameters, for these values of the weights."""
        known = dict(self._captured)
        for placeholder, weight in zip(self._weights, weights, strict=True):
            known[placeholder.name] = tf.convert_to_tensor(weight)
        return [finish(_replay(tensor, known)) for tensor, finish in self._parameters]


def _replay(tensor: Tensor, known: dict[str, Tensor]) -> Tensor:
    """Run the op that made `tensor` again, in the present graph or eagerly."""
    op = tensor.op
    if tensor.name in known:
        return known[tensor.name]
    if op.type == "Const":
        return tf.constant(tf.get_static_value(tensor), tensor.dtype)
    function = getattr(tf.raw_ops, op.type)
    inputs = iter([_replay(one, known) for one in op.inputs])
    arguments = {}
    names = iter(inspect.signature(function).parameters)
    for argument in op.op_def.input_arg:
        if argument.number_attr:
            count = op.get_attr(argument.number_attr)
            arguments[next(names)] = [next(inputs) for _ in range(count)]
        else:
            arguments[next(names)] = next(inputs)
    arguments |= {name: op.get_attr(name) for name in names if name in op.node_def.attr}
    for output, result in zip(op.outputs, tf.nest.flatten(function(**arguments)), strict=True):
        known[output.name] = result
    return known[tensor.name]


def trace(
    function: Callable[..., tuple[Tensor, Sequence[Tensor]]],
    features: int,
    state_widths: Sequence[int],
    given_widths: Sequence[int],
    weights: Sequence[tf.TensorSpec],
) -> Trace:
    """Trace `function(x, states, givens, weights)`, which returns an output and the new states."""
    found: list = []

    def record(*arguments: Tensor) -> None:
        found.extend([*arguments, *function(*arguments)])

    def rows(widths: Sequence[int]) -> list[tf.TensorSpec]:
        return [tf.TensorSpec((None, width), tf.float32) for width in widths]

    specs = [*rows([features]), rows(state_widths), rows(given_widths), list(weights)]
    # AutoGraph stays off, so that a branch on a tensor fails here and is not silently fixed.
    graph = tf.function(record, autograph=False).get_concrete_function(*specs).graph
    x, states, givens, placeholders, output, new_states = found[-6:]

    reader = _Reader(graph, x, states, givens)
    results = [reader.value(tensor) for tensor in (output, *new_states)]
    if any(tensor.shape.rank != 2 for tensor in (output, *new_states)):
        raise Untraceable("its output and states are not all of shape (batch, width)")
    if [state.width for state in results[1:]] != list(state_widths):
        raise Untraceable("its new states are not as wide as state_size says")
    # Going backward, an op takes each state twice, and `without_output` doubles them.
    if 4 * len(states) + len(givens) + len(reader.parameters) > MOST_TENSORS - 8:
        raise Untraceable(f"it has more states and weights than the {MOST_TENSORS} an op can take")
    used = tuple(reader.givens_used)
    widths = tuple(given_widths[index] for index in used)
    step = Step(features, results[0], tuple(results[1:]), widths, len(reader.parameters))
    captured = {inner.name: outer for outer, inner in graph.captures}
    return Trace(step, used, placeholders, captured, reader.parameters)


class _Reader:
    """Turns a graph's tensors into expressions, from the results back."""

    def __init__(
        self, graph: tf.Graph, x: Tensor, states: Sequence[Tensor], givens: Sequence[Tensor]
    ) -> None:
        self.parameters: list[_Parameter] = []
        self.givens_used: list[int] = []
        self._numbers: dict[tuple, int] = {}
        self._givens = [given.name for given in givens]
        self._nodes = {x.name: ex.leaf("input", x.shape[1])}
        for index, state in enumerate(states):
            self._nodes[state.name] = ex.leaf("state", state.shape[1], index)

        self._by_row = {*self._nodes, *self._givens}
        for op in graph.get_operations():
            if op.op_def.is_stateful:
                raise Untraceable(
                    f"it uses {op.type}: a step may not draw random numbers, have side effects, "
                    "or read a variable that is not among the cell's weights"
                )
            if any(tensor.name in self._by_row for tensor in op.inputs):
                self._by_row.update(tensor.name for tensor in op.outputs)
        if any(tf.is_symbolic_tensor(outer) for outer, _ in graph.captures):
            raise Untraceable("it reads a tensor that is not its input, its state or a weight")

    def value(self, tensor: Tensor) -> Node:
        """The expression for a tensor of (batch, width), or of (batch,), whose width is 1."""
        if tensor.name not in self._nodes:
            shape, name = tensor.shape, tensor.op.type
            if tensor.dtype not in (tf.float32, tf.bool):
                raise Untraceable(f"its {name} gives {tensor.dtype.name}, not float32")
            by_row = shape.rank in (1, 2) and shape[0] is None and shape[1:].num_elements()
            if not by_row or tensor.name not in self._by_row:
                raise Untraceable(f"its {name} gives the shape {shape}, not (batch, width)")
            self._nodes[tensor.name] = self._read(tensor, shape[1:].num_elements())
        return self._nodes[tensor.name]

    def _read(self, tensor: Tensor, width: int) -> Node:
        op = tensor.op
        inputs = list(op.inputs)
        if tensor.name in self._givens:
            self.givens_used.append(self._givens.index(tensor.name))
            return ex.leaf("given", width, len(self.givens_used) - 1)
        match op.type:
            case "MatMul":
                return self._product(op, width)
            case "Add" | "AddV2" | "BiasAdd":
                return self._sum(tensor)
            case "Split" | "SplitV" if _last_axis(inputs[0 if op.type == "Split" else 2]):
                whole = self.value(inputs[1 if op.type == "Split" else 0])
                start = sum(earlier.shape[1] for earlier in op.outputs[: tensor.value_index])
                return ex.part(whole, start, width)
            case "StridedSlice":
                return ex.part(self.value(inputs[0]), _first_column(op), width)
            case "ConcatV2" if _last_axis(inputs[-1]) and tensor.shape.rank == 2:
                return ex.join(map(self.value, inputs[:-1]))
            case "Sum" | "Mean" if _last_axis(inputs[1]) and inputs[0].shape.rank == 2:
                row = self.value(inputs[0])
                return ex.total(row) * (1 / row.width if op.type == "Mean" else 1)
            case "Reshape" | "ExpandDims" | "Squeeze" if self.value(inputs[0]).width == width:
                return self.value(inputs[0])
            case "Fill" | "BroadcastTo":
                return self._operand(inputs[1 if op.type == "Fill" else 0], tensor)
            case "LeakyRelu":
                a = self.value(inputs[0])
                return select(a > 0, a, a * op.get_attr("alpha"))
            case "Pow":
                return _power(self._operand(inputs[0], tensor), self._operand(inputs[1], tensor))
            case "IdentityN":
                return self._silu(tensor)
            case "Cast" if tensor.dtype == tf.bool:
                return 1 - apply("equal", self.value(inputs[0]), 0)
            case name if name in _KINDS:
                return apply(_KINDS[name], *(self._operand(one, tensor) for one in inputs))
            case name if name in _COMPOSITES:
                return _COMPOSITES[name](*(self._operand(one, tensor) for one in inputs))
        raise Untraceable(f"it uses {op.type} in a way that the compiler lacks")

    def _operand(self, tensor: Tensor, result: Tensor) -> Node:
        """An operand of an elementwise op, broadcast to the width of its result."""
        width = result.shape[1:].num_elements()
        if tensor.name in self._by_row:
            if tensor.shape.rank != result.shape.rank:
                raise Untraceable(f"its {result.op.type} mixes the sequences of a batch")
            return ex.spread(self.value(tensor), width)
        size = tensor.shape.num_elements()
        if size not in (1, width):
            raise Untraceable(f"its {result.op.type} takes a weight of the shape {tensor.shape}")
        number = tf.get_static_value(tensor) if size == 1 else None
        if number is not None:
            return ex.constant(np.ravel(number)[0], width)

        def finish(vector: Tensor) -> Tensor:
            vector = tf.cast(vector, tf.float32)
            return vector if size == width else tf.broadcast_to(vector, (1, width))

        return ex.leaf("vector", width, self._parameter(tensor, width, finish))

    def _parameter(self, tensor: Tensor, use: object, finish: Callable[[Tensor], Tensor]) -> int:
        if (tensor.name, use) not in self._numbers:
            _check_replayable(tensor.op, set())
            self._numbers[tensor.name, use] = len(self.parameters)
            self.parameters.append(_Parameter(tensor, finish))
        return self._numbers[tensor.name, use]

    def _product(self, op: tf.Operation, width: int) -> Node:
        left, right = op.inputs
        if right.name in self._by_row or op.get_attr("transpose_a"):
            raise Untraceable("it has a matrix product that is not of a value with a weight")
        if op.get_attr("transpose_b"):
            number = self._parameter(right, "transposed", tf.transpose)
        else:
            number = self._parameter(right, "matrix", tf.convert_to_tensor)
        return ex.product([(self.value(left), Matrix(number))], width)

    def _sum(self, tensor: Tensor) -> Node:
        """Products and a bias that are only added up become one product."""
        operands = [self._operand(one, tensor) for one in tensor.op.inputs]
        terms: list[ex.Term] = []
        others: list[Node] = []
        for source, node in zip(tensor.op.inputs, operands, strict=True):
            if node.kind == "product" and len(source.consumers()) == 1:
                terms += ex.terms_of(node)
                others += filter(None, [ex.start_of(node)])
            else:
                others.append(node)
        if terms and [node.kind for node in others] in ([], ["vector"]):
            return ex.product(terms, operands[0].width, *others)
        return operands[0] + operands[1]

    def _silu(self, tensor: Tensor) -> Node:
        """`tf.custom_gradient` leaves this op. TensorFlow's SiLU has one, only to save memory."""
        result, *arguments = tensor.op.inputs
        if arguments and tensor.value_index == 0:
            x = self.value(arguments[0])
            if self.value(result) is x * apply("sigmoid", x):
                return self.value(result)
        raise Untraceable("it has a custom gradient")


def _last_axis(axis: Tensor) -> bool:
    return np.ravel(tf.get_static_value(axis)).tolist() in ([1], [-1])


def _first_column(op: tf.Operation) -> int:
    """Of a slice `value[:, a:b]`."""
    begin, _, strides = (tf.get_static_value(one) for one in op.inputs[1:])
    masks = {name: op.get_attr(f"{name}_mask") for name in ("begin", "end", "ellipsis")}
    all_rows = (masks["ellipsis"] | masks["begin"] & masks["end"]) & 1
    plain = begin is not None and np.array_equal(strides, [1, 1]) and op.inputs[0].shape.rank
    if not (all_rows and plain):
        raise Untraceable("it takes a slice other than value[:, start:end]")
    start = None if (masks["begin"] | masks["ellipsis"]) & 2 else int(begin[1])
    return slice(start, None).indices(op.inputs[0].shape[1:].num_elements())[0]


def _power(base: Node, exponent: Node) -> Node:
    power = exponent.detail if exponent.kind == "constant" else None
    if power in (0.5, -0.5):
        result = apply("sqrt", base)
    elif power and abs(power) in range(_HIGHEST_POWER + 1):
        result = base
        for _ in range(int(abs(power)) - 1):
            result = result * base
    else:
        raise Untraceable("it raises to a power other than a half or a small whole number")
    return result if power > 0 else 1 / result


def _check_replayable(op: tf.Operation, seen: set[str]) -> None:
    kinds = {attribute.type for attribute in op.op_def.attr}
    if kinds & {"func", "list(func)", "list(type)"}:
        raise Untraceable(f"it passes a weight through {op.type}")
    seen.add(op.name)
    for tensor in op.inputs:
        if tensor.op.name not in seen:
            _check_replayable(tensor.op, seen)
