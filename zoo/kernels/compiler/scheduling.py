"""Order one pass of a step into products and elementwise stages, and give each value a place.

The runtime works on a chunk of (sequence, step) pairs, with a row of memory for each. Only what
links one step to the next runs *during* the steps. Products that need no state run *before* them,
and those that no state needs run *after* them, on the whole chunk at once. Between two products,
all elementwise work of one width is a single stage, whose values stay in registers.
"""

import dataclasses
import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..records import KEPT, NEXT_ROW, ROW, WEIGHTS, ZEROS_AT
from . import expressions as ex
from .derivatives import Outer
from .expressions import BARRIERS, Matrix, Node

BEFORE, DURING, AFTER = range(3)
_CARRIED = ("state", "state_gradient")
# A shallower product with the input is added on to that with the state, in registers: doing it
# beforehand would cost more in a pass through memory than it saves in reading weights.
_DEPTH_WORTH_HOISTING = 32


class Place(NamedTuple):
    space: int
    offset: int

    def shifted(self, by: int) -> "Place":
        return Place(self.space, self.offset + by)


class Store(NamedTuple):
    """`how` is "padded" (zeros fill the last vector), "exact", or "total" (the row's sum)."""

    node: Node
    place: Place
    how: str


@dataclasses.dataclass(eq=False)
class Stage:
    width: int
    phase: int
    computed: set[Node] = dataclasses.field(default_factory=set)
    loads: dict[Node, Place] = dataclasses.field(default_factory=dict)
    stores: list[Store] = dataclasses.field(default_factory=list)


class Product(NamedTuple):
    width: int
    result: Place
    start: Place
    terms: list[tuple[int, int, int]]  # offsets in the row and in the weights, and the depth


class Accumulation(NamedTuple):
    """An `Outer`, with its operands' offsets in the row."""

    outer: Outer
    left: int | None
    right: int


Instruction = Stage | Product | Accumulation


class Area:
    """Hands out room in whole vectors."""

    def __init__(self, space: int, lanes: int, size: int = 0) -> None:
        self.space = space
        self.lanes = lanes
        self.size = size

    def take(self, floats: int) -> Place:
        place = Place(self.space, self.size)
        self.size += math.ceil(floats / self.lanes) * self.lanes
        return place


class _Task(NamedTuple):
    """Something to do once the barriers under `node` have run."""

    node: Node
    run: Callable[[], object]


class Schedule:
    """Say where the leaves are with `place`, what is wanted with the other methods, then `run`."""

    def __init__(self, lanes: int, panel: int, widest: int) -> None:
        self.row = Area(ROW, lanes)
        self.weights = Area(WEIGHTS, panel, ZEROS_AT)
        self.weights.take(widest)
        self.zeros_size = self.weights.size - ZEROS_AT
        self.packs: dict[Matrix, tuple[Place, int, int]] = {}  # with its depth and columns
        self.phases: tuple[list[Instruction], ...] = ([], [], [])
        self.result: Place | None = None
        self._places: dict[Node, Place] = {}
        self._in_row: dict[Node, Place] = {}
        self._homes: dict[Node, Stage] = {}
        self._carries: dict[Place, Node] = {}
        self._tasks: list[_Task] = []
        self._outers: list[Outer] = []
        self._stages: dict[int, Stage] = {}  # those still open, by width
        self._phase = BEFORE

    def place(self, node: Node, place: Place | None = None) -> Place:
        self._places[node] = place or self.row.take(node.width)
        return self._places[node]

    def carry(self, node: Node, offset: int) -> None:
        """Hand a value on to the following step."""
        self._carries[Place(NEXT_ROW, offset)] = node

    def keep(self, node: Node, offset: int) -> None:
        self._tasks.append(_Task(node, lambda: self._store(node, Place(KEPT, offset))))

    def give(self, node: Node) -> None:
        """Leave a value in the row, at `result`."""

        def run() -> None:
            self.result = self._find_in_row(node)

        self._tasks.append(_Task(node, run))

    def accumulate(self, outer: Outer) -> None:
        self._outers.append(outer)
        for node in filter(None, (outer.left, outer.right)):
            self._want_in_row(node)

    def run(self) -> None:
        roots = [*self._carries.values(), *(task.node for task in self._tasks)]
        nodes = self._under(roots)
        barriers = [node for node in nodes if node.kind in BARRIERS and node not in self._places]
        level: dict[Node, int] = {}
        carried: set[Node] = set()
        for node in nodes:
            operands = () if node in self._places else node.operands
            level[node] = max((level[one] for one in operands), default=0) + (node in barriers)
            kept = node in self._places and self._places[node].space == KEPT
            if (node.kind in _CARRIED and not kept) or carried.intersection(operands):
                carried.add(node)
        needed_next = set(self._under(list(self._carries.values())))

        def turn(node: Node) -> tuple[int, int]:
            if node not in carried:
                return BEFORE, level[node]
            return DURING if node in needed_next else AFTER, level[node]

        direct = self._plan_carries(nodes, roots, lambda node: turn(node)[0])
        for phase in (BEFORE, DURING, AFTER):
            self._phase = phase
            now = sorted((node for node in barriers if turn(node)[0] == phase), key=turn)
            if phase == DURING:
                for node in barriers:
                    if turn(node)[0] == AFTER and node.kind == "product":
                        for value, _ in ex.terms_of(node):
                            self._want_in_row(value)
            for _, group in itertools.groupby(now, key=turn):
                self._round(list(group), direct)
            if phase != BEFORE:
                self._run_ready_tasks(only_in_open_stages=False)
                self._close_stages()
        for outer in self._outers:
            left = self._find_in_row(outer.left).offset if outer.left else None
            right = self._find_in_row(outer.right).offset
            self.phases[AFTER].append(Accumulation(outer, left, right))

    def _plan_carries(
        self, nodes: list[Node], roots: list[Node], phase_of: Callable[[Node], int]
    ) -> dict[Node, Place]:
        """A product that is only carried on is written straight to the following step's row."""
        uses = [*roots, *(one for node in nodes for one in node.operands)]
        direct = {}
        for place, node in self._carries.items():
            if node.kind == "product" and phase_of(node) == DURING and uses.count(node) == 1:
                direct[node] = place
            else:
                self._want_stored(node, place)
        return direct

    def _want_stored(self, node: Node, place: Place) -> None:
        self._tasks.append(_Task(node, lambda: self._store(node, place)))

    def _want_in_row(self, node: Node) -> None:
        self._tasks.append(_Task(node, lambda: self._find_in_row(node)))

    def _under(self, roots: Sequence[Node]) -> list[Node]:
        return ex.in_order(roots, stop=self._places.__contains__)

    def _round(self, barriers: list[Node], direct: dict[Node, Place]) -> None:
        """Barriers that do not depend on each other, after the stages that feed them."""
        products = []
        results = {}
        for node in barriers:
            if node.kind == "spread":
                results[node] = self._find(node.operands[0])
            elif node.kind == "total":
                results[node] = self.row.take(1)
                self._store(node.operands[0], results[node], "total")
            else:
                results[node] = direct.get(node) or self.row.take(node.width)
                products.append(self._product(node, results[node]))
        if self._phase != BEFORE:
            self._run_ready_tasks(only_in_open_stages=True)
        self._close_stages()
        self.phases[self._phase].extend(products)
        self._places |= results

    def _product(self, node: Node, result: Place) -> Product:
        start = Place(WEIGHTS, ZEROS_AT)
        if value := ex.start_of(node):
            start = self._find(value) if value.kind == "vector" else self._find_in_row(value)
        early, late = [], []
        for value, matrix in ex.terms_of(node):
            weights = self._packed(matrix, value.width, node.width)
            term = (self._find_in_row(value).offset, weights.offset, value.width)
            hoistable = self._phase == DURING and start.space == WEIGHTS and result.space == ROW
            if hoistable and value.kind == "input" and value.width >= _DEPTH_WORTH_HOISTING:
                early.append(term)
            else:
                late.append(term)
        if early:
            self.phases[BEFORE].append(Product(node.width, result, start, early))
            start = result
        return Product(node.width, result, start, late)

    def _packed(self, matrix: Matrix, depth: int, columns: int) -> Place:
        if matrix not in self.packs:
            panel = self.weights.lanes
            place = self.weights.take(depth * math.ceil(columns / panel) * panel)
            self.packs[matrix] = (place, depth, columns)
        return self.packs[matrix][0]

    def _run_ready_tasks(self, only_in_open_stages: bool) -> None:
        waiting = []
        for task in self._tasks:
            nodes = self._under([task.node])
            ready = all(node in self._places for node in nodes if node.kind in BARRIERS)
            at_no_cost = all(piece.width in self._stages for _, piece in ex.pieces(task.node))
            if ready and (at_no_cost or not only_in_open_stages):
                task.run()
            else:
                waiting.append(task)
        self._tasks = waiting

    def _close_stages(self) -> None:
        self.phases[self._phase].extend(self._stages.values())
        self._stages = {}

    def _in_memory(self, node: Node) -> bool:
        return node in self._places or node.kind in ("part", "vector")

    def _find(self, node: Node) -> Place:
        """Where a value can be read, having it stored first if it is nowhere yet."""
        if node in self._places:
            return self._places[node]
        if node.kind == "part":
            return self._find(node.operands[0]).shifted(node.detail)
        if node.kind == "vector":
            return self._packed(Matrix(node.detail), 1, node.width)
        return self._find_in_row(node)

    def _find_in_row(self, node: Node) -> Place:
        """Likewise, as a whole row in the chunk, which is where products read."""
        if self._in_memory(node) and node.kind != "spread" and self._find(node).space == ROW:
            return self._find(node)
        if node not in self._in_row:
            self._store(node, self.row.take(node.width))
        return self._in_row[node]

    def _store(self, node: Node, place: Place, how: str = "padded") -> None:
        if node.kind == "join":
            for at, piece in ex.pieces(node):
                self._store(piece, place.shifted(at), "exact")
        else:
            stage = self._homes.get(node)
            if stage is None or (place.space == NEXT_ROW and stage.phase != DURING):
                stage = self._stages.setdefault(node.width, Stage(node.width, self._phase))
                self._compute(node, stage)
            stage.stores.append(Store(node, place, how))
        if place.space == ROW and how != "total":
            self._in_row.setdefault(node, place)

    def _compute(self, node: Node, stage: Stage) -> None:
        """A value is computed in the first stage that needs it, and loaded in any other."""
        if node in stage.computed or node in stage.loads:
            return
        if self._in_memory(node) or node in self._homes:
            stage.loads[node] = self._find(node)
            return
        for operand in node.operands:
            self._compute(operand, stage)
        stage.computed.add(node)
        if node.kind != "constant":
            self._homes[node] = stage
