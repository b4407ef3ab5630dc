"""What the forward op computes, in TensorFlow's own ops, which can be differentiated again."""

import inspect
from collections.abc import Sequence

import tensorflow as tf

from zoo._types import Tensor

from .compiler import expressions as ex
from .compiler.expressions import Node, Step
from .compiler.tracing import PRIMITIVES


def recur(
    step: Step,
    x: Tensor,
    mask: Tensor | None,
    states: Sequence[Tensor],
    constants: Sequence[Tensor],
    *,
    reverse: bool,
    zero_masked: bool,
) -> tuple[Tensor, list[Tensor]]:
    """Every step's output, and the last states."""
    real = tf.ones(tf.shape(x)[:2], tf.bool) if mask is None else mask
    real = real[..., None]
    in_time = [tf.transpose(tensor, (1, 0, 2)) for tensor in (tf.where(real, x, 0.0), real)]
    if reverse:
        in_time = [tensor[::-1] for tensor in in_time]

    def advance(before: list[Tensor], now: list[Tensor]) -> list[Tensor]:
        last_output, *old = before
        inputs, is_real = now
        new = _evaluate(step, inputs, old, constants)
        at_padding = [tf.zeros_like(last_output) if zero_masked else last_output, *old]
        return [
            tf.ensure_shape(tf.where(is_real, value, other), other.shape)
            for value, other in zip(new, at_padding, strict=True)
        ]

    blank = tf.zeros((tf.shape(x)[0], step.output.width))
    outputs, *history = tf.scan(advance, in_time, [blank, *states])
    return tf.transpose(outputs, (1, 0, 2)), [state[-1] for state in history]


def _evaluate(
    step: Step, x: Tensor, states: Sequence[Tensor], constants: Sequence[Tensor]
) -> list[Tensor]:
    """The output and the new states of one step."""
    parameters = constants[len(step.given_widths) :]
    rows = tf.shape(x)[0]
    values: dict[Node, Tensor] = {}
    for node in ex.in_order([step.output, *step.states]):
        operands = [values[operand] for operand in node.operands]
        match node.kind:
            case "input":
                value = x
            case "state":
                value = states[node.detail]
            case "given":
                value = constants[node.detail]
            case "constant":
                value = tf.fill((rows, node.width), node.detail)
            case "vector":
                value = tf.tile(tf.reshape(parameters[node.detail], (1, -1)), (rows, 1))
            case "part":
                value = operands[0][:, node.detail : node.detail + node.width]
            case "join":
                value = tf.concat(operands, axis=1)
            case "total":
                value = tf.reduce_sum(operands[0], axis=1, keepdims=True)
            case "spread":
                value = tf.tile(operands[0], (1, node.width))
            case "product":
                terms = [values[left] @ parameters[m.parameter] for left, m in ex.terms_of(node)]
                value = tf.add_n(terms + operands[len(terms) :])
            case "select":
                value = tf.where(operands[0] != 0, *operands[1:])
            case kind:
                function = getattr(tf.raw_ops, PRIMITIVES[kind])
                named = zip(inspect.signature(function).parameters, operands, strict=False)
                value = tf.cast(function(**dict(named)), tf.float32)
        values[node] = value
    return [values[node] for node in (step.output, *step.states)]
