"""A step as a graph of values, each a row of floats for every sequence.

Equal expressions are the same object. A slice is pushed down to what it is cut from, and an
operation on joined values is done piece by piece. So gates that a cell splits and joins become
plain elementwise trees over parts of inputs, states and products.
"""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Node:
    """A value. Build one with the functions below, never directly.

    Leaves: "input", "state", "given" (constant through a sequence, such as a dropout mask),
    "vector" (a parameter), "constant", and going backward "upstream" and "state_gradient".
    Structure: "part", "join", "product", "total" (a row's sum) and "spread" (its opposite).
    Every other kind is an elementwise operation. Truth values are 0 and 1.
    """

    kind: str
    width: int
    operands: tuple["Node", ...]
    detail: Any  # a leaf's index or value, a part's start, or a product's matrices

    def __add__(self, other: "Operand") -> "Node":
        return apply("add", self, other)

    def __sub__(self, other: "Operand") -> "Node":
        return apply("subtract", self, other)

    def __rsub__(self, other: float) -> "Node":
        return apply("subtract", other, self)

    def __mul__(self, other: "Operand") -> "Node":
        return apply("multiply", self, other)

    def __truediv__(self, other: "Operand") -> "Node":
        return apply("divide", self, other)

    def __rtruediv__(self, other: float) -> "Node":
        return apply("divide", other, self)

    def __neg__(self) -> "Node":
        return apply("negative", self)

    def __gt__(self, other: "Operand") -> "Node":
        return apply("greater", self, other)

    def __lt__(self, other: "Operand") -> "Node":
        return apply("greater", other, self)

    def __ge__(self, other: "Operand") -> "Node":
        return apply("greater_equal", self, other)

    def __le__(self, other: "Operand") -> "Node":
        return apply("greater_equal", other, self)


Operand = Node | float
BARRIERS = ("product", "total", "spread")  # each needs the whole of its operands' rows first


class Matrix(NamedTuple):
    parameter: int
    transposed: bool = False


Term = tuple[Node, Matrix]


@dataclasses.dataclass(frozen=True)
class Step:
    """One step of a cell. Parameters are tensors made from its weights alone."""

    features: int
    output: Node
    states: tuple[Node, ...]  # the new ones
    given_widths: tuple[int, ...]
    parameter_count: int


_nodes: dict[tuple, Node] = {}


def _node(kind: str, width: int, operands: tuple[Node, ...], detail: Any) -> Node:
    fields = (kind, width, operands, detail)
    return _nodes.setdefault(fields, Node(*fields))  # atomic, so threads agree on the object


def leaf(kind: str, width: int, index: int = 0) -> Node:
    return _node(kind, width, (), index)


def constant(value: float, width: int) -> Node:
    return _node("constant", width, (), float(value))


def apply(kind: str, *operands: Operand) -> Node:
    """An elementwise operation on values of one width, and numbers."""
    width = next(operand.width for operand in operands if isinstance(operand, Node))
    nodes = tuple(one if isinstance(one, Node) else constant(one, width) for one in operands)
    if kind == "multiply" and constant(1, width) in nodes:
        return nodes[1] if nodes[0] is constant(1, width) else nodes[0]
    edges = sorted({start for node in nodes for start, _ in pieces(node)} | {width})
    if len(edges) == 2:
        return _node(kind, width, nodes, None)
    return join(
        apply(kind, *(part(node, start, end - start) for node in nodes))
        for start, end in itertools.pairwise(edges)
    )


def select(condition: Node, if_true: Operand, if_false: Operand) -> Node:
    return apply("select", condition, if_true, if_false)


def pieces(node: Node) -> list[tuple[int, Node]]:
    """What a value is joined from, each piece with its start."""
    nodes = node.operands if node.kind == "join" else (node,)
    starts = itertools.accumulate((piece.width for piece in nodes), initial=0)
    return list(zip(starts, nodes, strict=False))


def join(nodes: Iterable[Node]) -> Node:
    flat = tuple(piece for node in nodes for _, piece in pieces(node))
    if len(flat) == 1:
        return flat[0]
    return _node("join", sum(piece.width for piece in flat), flat, None)


@functools.cache
def part(node: Node, start: int, width: int) -> Node:
    """`width` columns of a value, from `start` on."""
    if width == node.width:
        return node
    if node.kind == "constant":
        return constant(node.detail, width)
    if node.kind == "spread":
        return spread(node.operands[0], width)
    if node.kind == "part":
        return part(node.operands[0], node.detail + start, width)
    if node.kind == "join":
        overlaps = []
        for at, piece in pieces(node):
            first = max(start, at)
            end = min(start + width, at + piece.width)
            if first < end:
                overlaps.append(part(piece, first - at, end - first))
        return join(overlaps)
    if node.kind == "product" or not node.operands:
        return _node("part", width, (node,), start)
    return apply(node.kind, *(part(operand, start, width) for operand in node.operands))


def total(node: Node) -> Node:
    """The sum of a row."""
    sums = [
        piece if piece.width == 1 else _node("total", 1, (piece,), None)
        for _, piece in pieces(node)
    ]
    return sum(sums[1:], sums[0])


def spread(node: Node, width: int) -> Node:
    """A value of width 1, repeated."""
    if node.width == width:
        return node
    if node.kind == "constant":
        return constant(node.detail, width)
    return _node("spread", width, (node,), None)


def product(terms: Sequence[Term], width: int, start: Node | None = None) -> Node:
    """`start` plus the sum of each term's value times its matrix."""
    operands = [value for value, _ in terms]
    if start is not None:
        operands.append(start)
    return _node("product", width, tuple(operands), tuple(matrix for _, matrix in terms))


def terms_of(node: Node) -> list[Term]:
    return list(zip(node.operands, node.detail, strict=False))


def start_of(node: Node) -> Node | None:
    return node.operands[-1] if len(node.operands) > len(node.detail) else None


def in_order(roots: Iterable[Node], stop: Callable[[Node], bool] | None = None) -> list[Node]:
    """All that `roots` are made from, operands first. It does not look inside a node at `stop`."""
    seen: dict[Node, None] = {}

    def visit(node: Node) -> None:
        if node not in seen:
            if stop is None or not stop(node):
                for operand in node.operands:
                    visit(operand)
            seen[node] = None

    for root in roots:
        visit(root)
    return list(seen)
