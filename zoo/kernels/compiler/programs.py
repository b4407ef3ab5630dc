"""The forward and backward programs of a step, as the tables that `records` describes."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .. import native, records
from ..records import ABSENT, KEPT, LINE
from . import expressions as ex
from . import stages
from .derivatives import differentiate
from .expressions import Node, Step
from .scheduling import AFTER, BEFORE, Area, Instruction, Product, Schedule, Stage

# Pairs in a chunk. A product over more of them reads its weights less often; fewer stay in a
# nearer cache. Going backward, every chunk also reads and writes all of the weights' gradients.
_PLAIN_CHUNK, _HOISTED_CHUNK, _BACKWARD_CHUNK = 32, 96, 192
_ELEMENTWISE_COST = 8  # an operation takes about as long as so many multiply-adds in a product


class Program(NamedTuple):
    table: np.ndarray  # with zeros for the settings and services
    summed: tuple[int, ...]  # the parameters whose gradients it gives, in order


@functools.cache
def forward(step: Step, keep: bool) -> Program:
    """With `keep`, it also stores what the backward program reads."""
    writer = _Writer(step, "state")
    for offset, state in zip(writer.state_offsets, step.states, strict=True):
        writer.schedule.carry(state, offset)
    writer.schedule.give(step.output)
    if keep:
        for node in differentiate(step).kept:
            writer.schedule.keep(node, writer.kept.take(node.width).offset)
    writer.schedule.run()
    hoisted = writer.schedule.phases[BEFORE] or writer.schedule.phases[AFTER]
    chunk = _HOISTED_CHUNK if hoisted else _PLAIN_CHUNK
    return writer.program(backward=False, chunk=chunk, upstream_at=ABSENT)


@functools.cache
def backward(step: Step, of_input: bool, of_parameters: frozenset[int]) -> Program:
    """It gives the gradients of the states, and those others that are asked for."""
    writer = _Writer(step, "state_gradient")
    gradient = differentiate(step)
    upstream = writer.schedule.place(ex.leaf("upstream", step.output.width))
    for node in gradient.kept:
        writer.schedule.place(node, writer.kept.take(node.width))
    for offset, state in zip(writer.state_offsets, gradient.states, strict=True):
        writer.schedule.carry(state, offset)
    if of_input:
        writer.schedule.give(gradient.input)
    for outer in gradient.outers:
        if outer.parameter in of_parameters:
            writer.schedule.accumulate(outer)
    writer.schedule.run()
    return writer.program(backward=True, chunk=_BACKWARD_CHUNK, upstream_at=upstream.offset)


@functools.cache
def without_output(step: Step) -> Step | None:
    """A step that only moves the states on, if that saves a product.

    After the step's own states, it has a copy of each from before the step, and then of the input:
    all that is needed to take the last step again in full.
    """
    for_states = set(ex.in_order(step.states))
    if all(node in for_states for node in ex.in_order([step.output]) if node.kind == "product"):
        return None
    before = [ex.leaf("state", state.width, index) for index, state in enumerate(step.states)]
    states = (*step.states, *before, ex.leaf("input", step.features))
    return dataclasses.replace(step, output=ex.constant(0, 1), states=states)


def cost(nodes: Sequence[Node]) -> int:
    """Multiply-adds, or their like in time, to compute these values for one pair."""
    total = 0
    for node in ex.in_order(nodes):
        if node.kind == "product":
            total += node.width * sum(value.width for value, _ in ex.terms_of(node))
        else:
            total += node.width * _ELEMENTWISE_COST
    return total


class _Writer:
    """Lays out what both passes have in a row, and encodes a finished schedule."""

    def __init__(self, step: Step, carried_kind: str) -> None:
        self.step = step
        self.target = native.target()
        widest = max(node.width for node in ex.in_order([step.output, *step.states]))
        self.schedule = Schedule(self.target.lanes, self.target.panel, max(widest, step.features))
        self.kept = Area(KEPT, self.target.lanes)
        self.sums: dict[int, list[int]] = {}  # a row of the table for each parameter
        self.sums_size = 0

        states = [ex.leaf(carried_kind, s.width, index) for index, s in enumerate(step.states)]
        self.state_offsets = [self.schedule.place(state).offset for state in states]
        self.carried_size = self.schedule.row.size
        givens = [ex.leaf("given", width, index) for index, width in enumerate(step.given_widths)]
        offsets = self.state_offsets + [self.schedule.place(given).offset for given in givens]
        self.slots = [[n.width, at] for n, at in zip(states + givens, offsets, strict=True)]
        self.x_at = self.schedule.place(ex.leaf("input", step.features)).offset
        self.first_parameter = 1 + len(self.slots)  # among the op's tensors

    def program(self, backward: bool, chunk: int, upstream_at: int) -> Program:
        schedule = self.schedule
        phases = [[self._encode(one) for one in phase] for phase in schedule.phases]
        packs = [
            [self.first_parameter + matrix.parameter, at.offset, depth, columns, matrix.transposed]
            for matrix, (at, depth, columns) in schedule.packs.items()
        ]
        # A vector of slack for loads that run over, and an odd number of cache lines: rows an even
        # number apart would crowd into a few of the cache's sets.
        row_lines = math.ceil((schedule.row.size + self.target.lanes) / LINE) | 1
        header = dict.fromkeys(records.HEADER, 0) | {
            "backward": backward,
            "features": self.step.features,
            "output_width": self.step.output.width,
            "state_count": len(self.step.states),
            "cost": cost([self.step.output, *self.step.states]),
            "lanes": self.target.lanes,
            "panel": self.target.panel,
            "chunk": chunk,
            "row_size": row_lines * LINE,
            "carried_size": self.carried_size,
            "kept_size": self.kept.size,
            "weights_size": _whole_lines(schedule.weights.size + self.target.lanes),
            "zeros_size": schedule.zeros_size,
            "sums_size": _whole_lines(self.sums_size),
            "x_at": self.x_at,
            "upstream_at": upstream_at,
            "result_at": schedule.result.offset if schedule.result else ABSENT,
        }
        words: list[int] = []
        sections = [self.slots, packs, list(self.sums.values()), *phases, []]
        for name, entries in zip(records.SECTIONS, sections, strict=True):
            header[name] = len(header) + len(words)
            words += [word for entry in entries for word in entry]
        return Program(np.array([*header.values(), *words], np.int64), tuple(self.sums))

    def _encode(self, instruction: Instruction) -> list[int]:
        if isinstance(instruction, Stage):
            function, offsets = stages.compiled(instruction)
            kind, words = records.STAGE, [instruction.width, function, *offsets]
        elif isinstance(instruction, Product):
            terms = [word for term in instruction.terms for word in term]
            kind = records.PRODUCT
            words = [instruction.width, *instruction.result, *instruction.start, *terms]
        else:
            outer = instruction.outer
            depth = outer.left.width if outer.left else 1
            sums_at = self._sums_of(outer.parameter, depth, outer.right.width)
            left = ABSENT if instruction.left is None else instruction.left
            kind = records.OUTER
            words = [outer.right.width, sums_at, left, instruction.right, depth]
        return [kind, 2 + len(words), *words]

    def _sums_of(self, parameter: int, depth: int, columns: int) -> int:
        if parameter not in self.sums:
            index = self.first_parameter + parameter
            self.sums[parameter] = [index, self.sums_size, depth, columns, False]
            self.sums_size += depth * math.ceil(columns / self.target.panel) * self.target.panel
        return self.sums[parameter][1]


def _whole_lines(floats: int) -> int:
    return math.ceil(floats / LINE) * LINE
