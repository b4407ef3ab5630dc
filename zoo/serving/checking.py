"""Compare an export, in its own runtime, with the original."""

import contextlib
import dataclasses
from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from zoo._types import Array, Arrays

from .servable import Runner, Servable, named

_SIZES = ((1, 7), (5, 3), (3, 40), (8, 12))  # batch sizes and lengths, wherever they are free
_SMALLEST_SCALE = 0.1  # errors in outputs near 0 are measured against this


@dataclasses.dataclass
class Case:
    """Inputs, and what the original made of them."""

    inputs: Arrays
    expected: Arrays


@dataclasses.dataclass
class Deviation:
    """How far one output of an export is from the original's, over all cases."""

    absolute: float = 0.0
    relative: float = 0.0  # to the largest value in the same case
    largest: float = _SMALLEST_SCALE  # value in any case
    changed: int = 0  # labels, texts or whole numbers that differ
    compared: int = 0


@contextlib.contextmanager
def full_precision() -> Iterator[None]:
    """Without TensorFloat-32, which moves a GPU's results by more than an export may differ."""
    before = tf.config.experimental.tensor_float_32_execution_enabled()
    tf.config.experimental.enable_tensor_float_32_execution(False)
    try:
        yield
    finally:
        tf.config.experimental.enable_tensor_float_32_execution(before)


def draw_cases(servable: Servable, rounds: int = 1) -> list[Case]:
    rng = np.random.default_rng(0)
    cases = []
    for batch, steps in _SIZES * rounds:
        arrays = servable.example(rng, batch, steps)
        try:
            outputs = named(servable.reference(*arrays))
        except (ValueError, tf.errors.InvalidArgumentError):  # too short for the model itself
            continue
        inputs = {spec.name: x for spec, x in zip(servable.inputs, arrays, strict=True)}
        cases.append(Case(inputs, {name: np.asarray(value) for name, value in outputs.items()}))
    return cases


def measure(run: Runner, cases: list[Case]) -> tuple[dict[str, Deviation], Arrays]:
    """Each output's deviation, and the export's last outputs."""
    deviations: dict[str, Deviation] = {}
    actual: Arrays = {}
    for case in cases:
        actual = {name: np.asarray(value) for name, value in run(case.inputs).items()}
        for name, expected in case.expected.items():
            _add(deviations.setdefault(name, Deviation()), actual[name], expected)
    if not any(deviation.compared for deviation in deviations.values()):
        raise ValueError(
            "The model gave no finite output to check its export against, so that was discarded. "
            "Look for NaN in its weights, or pass steps= a length that it takes."
        )
    return deviations, actual


def _add(deviation: Deviation, actual: Array, expected: Array) -> None:
    if actual.shape != expected.shape:
        deviation.absolute = deviation.relative = np.inf
        deviation.compared += 1
    elif expected.dtype.kind in "OSUbiu":
        deviation.changed += int(np.sum(actual != expected))
        deviation.compared += expected.size
    else:
        finite = np.isfinite(expected)
        wanted = expected[finite].astype(float)
        errors = np.nan_to_num(np.abs(actual[finite].astype(float) - wanted), nan=np.inf)
        error = float(errors.max(initial=0))
        scale = float(np.abs(wanted).max(initial=_SMALLEST_SCALE))
        deviation.absolute = max(deviation.absolute, error)
        deviation.relative = max(deviation.relative, error / scale)
        deviation.largest = max(deviation.largest, scale)
        deviation.compared += wanted.size
