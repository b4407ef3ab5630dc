"""Which constants are rounded, and how."""

import numpy as np

from zoo._types import Array

_FEWEST_VALUES = 1024  # below this, the saving is not worth an operator and an error
_LARGEST = 127


def is_weight_matrix(values: Array) -> bool:
    """Biases, means and scales have one axis, and stay exact."""
    matrix = np.squeeze(values).ndim > 1 and values.size >= _FEWEST_VALUES
    return matrix and values.dtype == np.float32 and bool(np.isfinite(values).all())


def rounded(values: Array, axis: int | None = None) -> tuple[Array, Array]:
    """Integers, and scales that multiply them back: one along `axis`, or one for all."""
    largest = np.abs(values).max(axis, keepdims=True)
    scales = np.where(largest > 0, largest / _LARGEST, 1).astype("float32")
    return np.round(values / scales).astype("int8"), scales
