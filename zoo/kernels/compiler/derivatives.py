"""Reverse-mode differentiation of a step, and what its forward pass must keep for that."""

import collections
import functools
import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

from . import expressions as ex
from .expressions import Matrix, Node, Step, apply, select

_DEPTH_WORTH_REPEATING = 16  # so shallow a product costs less than a trip to memory and back

# From the result's gradient g, the result y and the operands, to each operand's gradient. Where a
# function has a corner, the slope there is TensorFlow's. A rule uses y in preference to an operand,
# as later operations need y kept anyway.
_RULES: dict[str, Callable[..., list[Node | None]]] = {
    "add": lambda g, y, a, b: [g, g],
    "subtract": lambda g, y, a, b: [g, -g],
    "multiply": lambda g, y, a, b: [g * b, g * a],
    "divide": lambda g, y, a, b: [g / b, -(g / b * y)],
    "negative": lambda g, y, a: [-g],
    "maximum": lambda g, y, a, b: [select(a >= b, g, 0), select(a >= b, 0, g)],
    "minimum": lambda g, y, a, b: [select(a <= b, g, 0), select(a <= b, 0, g)],
    "select": lambda g, y, condition, a, b: [
        None,
        select(condition, g, 0),
        select(condition, 0, g),
    ],
    "abs": lambda g, y, a: [g * ((a > 0) - (a < 0))],
    "relu": lambda g, y, a: [select(y > 0, g, 0)],
    "relu6": lambda g, y, a: [select(y > 0, select(y < 6, g, 0), 0)],
    "sigmoid": lambda g, y, a: [g * (y * (1 - y))],
    "tanh": lambda g, y, a: [g * (1 - y * y)],
    "exp": lambda g, y, a: [g * y],
    "log": lambda g, y, a: [g / a],
    "log1p": lambda g, y, a: [g / (a + 1)],
    "softplus": lambda g, y, a: [g * apply("sigmoid", a)],
    "sqrt": lambda g, y, a: [g * 0.5 / y],
    "erf": lambda g, y, a: [g * apply("exp", -(a * a)) * (2 / math.sqrt(math.pi))],
    "sin": lambda g, y, a: [g * apply("cos", a)],
    "cos": lambda g, y, a: [-(g * apply("sin", a))],
    "greater": lambda g, y, a, b: [None, None],
    "greater_equal": lambda g, y, a, b: [None, None],
    "equal": lambda g, y, a, b: [None, None],
    "stop_gradient": lambda g, y, a: [None],
    "total": lambda g, y, a: [ex.spread(g, a.width)],
    "spread": lambda g, y, a: [ex.total(g)],
}


class Outer(NamedTuple):
    """A parameter's gradient gains left.T @ right, over all pairs. A vector's left is ones."""

    parameter: int
    left: Node | None
    right: Node


class Gradient(NamedTuple):
    """From "upstream" (of the output) and "state_gradient" (of the new states) to these."""

    input: Node
    states: tuple[Node, ...]
    outers: tuple[Outer, ...]
    kept: tuple[Node, ...]  # values of the forward pass that are read and not computed again


class _Contributions:
    """What a value's uses add to its gradient."""

    def __init__(self) -> None:
        self.pieces: list[tuple[int, Node]] = []
        self.terms: list[ex.Term] = []

    def added_up(self, width: int) -> Node:
        start = self._sum_of_pieces(width) if self.pieces else None
        if self.terms:
            return ex.product(self.terms, width, start)
        return start or ex.constant(0, width)

    def _sum_of_pieces(self, width: int) -> Node:
        edges = {0, width}
        for at, piece in self.pieces:
            edges |= {at, at + piece.width}
        spans = []
        for first, end in itertools.pairwise(sorted(edges)):
            parts = [
                ex.part(piece, first - at, end - first)
                for at, piece in self.pieces
                if at <= first < at + piece.width
            ]
            spans.append(sum(parts[1:], parts[0]) if parts else ex.constant(0, end - first))
        return ex.join(spans)


@functools.cache
def differentiate(step: Step) -> Gradient:
    uses: dict[Node, _Contributions] = collections.defaultdict(_Contributions)
    uses[step.output].pieces.append((0, ex.leaf("upstream", step.output.width)))
    for index, state in enumerate(step.states):
        uses[state].pieces.append((0, ex.leaf("state_gradient", state.width, index)))

    forward = ex.in_order([step.output, *step.states])
    outers = []
    for node in reversed(forward):
        if node not in uses or node.kind in ("input", "state", "given", "constant"):
            continue
        gradient = uses[node].added_up(node.width)
        if node.kind == "vector":
            outers.append(Outer(node.detail, None, gradient))
        elif node.kind == "part":
            uses[node.operands[0]].pieces.append((node.detail, gradient))
        elif node.kind == "join":
            for at, piece in ex.pieces(node):
                uses[piece].pieces.append((0, ex.part(gradient, at, piece.width)))
        elif node.kind == "product":
            for value, matrix in ex.terms_of(node):
                uses[value].terms.append((gradient, Matrix(matrix.parameter, transposed=True)))
                outers.append(Outer(matrix.parameter, value, gradient))
            if start := ex.start_of(node):
                uses[start].pieces.append((0, gradient))
        else:
            shares = _RULES[node.kind](gradient, node, *node.operands)
            for operand, share in zip(node.operands, shares, strict=True):
                if share is not None:
                    uses[operand].pieces.append((0, share))

    of_input = uses[ex.leaf("input", step.features)].added_up(step.features)
    of_states = tuple(
        uses[ex.leaf("state", state.width, index)].added_up(state.width)
        for index, state in enumerate(step.states)
    )
    results = [of_input, *of_states, *(outer.right for outer in outers)]
    results += [outer.left for outer in outers if outer.left]
    return Gradient(of_input, of_states, tuple(outers), _worth_keeping(forward, results))


def _cheap(node: Node) -> bool:
    if node.kind == "product":
        return sum(value.width for value, _ in ex.terms_of(node)) <= _DEPTH_WORTH_REPEATING
    return node.kind not in ("state", "total")


def _worth_keeping(forward: list[Node], results: list[Node]) -> tuple[Node, ...]:
    """The forward values that `results` use, but for those that follow cheaply from others.

    Memory is slower than arithmetic: an LSTM keeps its gates, and works out tanh(c) again.
    """
    candidates = {node for node in forward if node.kind not in ("join", "spread")}
    used = set(ex.in_order(results, stop=candidates.__contains__))
    at_hand: set[Node] = set()
    kept = []
    for node in forward:
        if _cheap(node) and at_hand.issuperset(node.operands):
            at_hand.add(node)
        elif node in used and node in candidates:
            at_hand.add(node)
            kept.append(node)
    return tuple(kept)
