"""Ridge regression with the exact predictions that each group of rows gets when it is left out.

scikit-learn's RidgeCV does this for single rows only, and overlapping windows leak through that.
"""

import numpy as np
from scipy import linalg

from zoo._types import Array

PENALTIES = np.logspace(-5, 2, 12)  # for rows of about unit length


def ridge(x: Array, y: Array, groups: Array) -> tuple[Array, Array, Array]:
    """The weights, the bias and the left-out predictions, at the penalty where those err least."""
    y_mean = y.mean(0, dtype=float)
    x_mean = x.mean(0)
    x, y = x - x_mean, y - y_mean
    variances, directions = _spectrum(x)
    along = directions.T @ y
    sizes = np.bincount(groups)[groups]
    blocks = [np.flatnonzero(groups == group) for group in np.unique(groups[sizes > 1])]
    squares = directions**2

    def left_out_errors(penalty: float) -> Array:
        """A group's errors in the fit, undone of the pull that its own rows had on that fit."""
        kept = variances / (variances + penalty)
        errors = y - directions @ (kept[:, None] * along)
        leverages = squares @ kept + 1 / len(y)
        left_out = errors / (1 - leverages)[:, None]
        for rows in blocks:
            hat = (directions[rows] * kept) @ directions[rows].T + 1 / len(y)
            left_out[rows] = np.linalg.solve(np.eye(len(rows)) - hat, errors[rows])
        return left_out

    penalty = min(PENALTIES, key=lambda penalty: np.sum(left_out_errors(penalty) ** 2))
    duals = directions @ (along / (variances + penalty)[:, None])
    weights = x.T @ duals.astype(x.dtype)
    return weights, y_mean - x_mean @ weights, y + y_mean - left_out_errors(penalty)


def _spectrum(x: Array) -> tuple[Array, Array]:
    """The eigenvalues and eigenvectors of `x @ x.T`, for centred `x`."""
    rows, features = x.shape
    if features < rows:
        centred = x - x.mean(0, dtype=float)
        directions, lengths, _ = linalg.svd(centred, full_matrices=False)
        return lengths**2, directions
    gram = (x @ x.T).astype(float)
    gram -= gram.mean(0)  # again, now in float64: the bias must not be fitted a second time
    gram -= gram.mean(1, keepdims=True)
    variances, directions = np.linalg.eigh(gram)
    return np.maximum(variances, 0), directions
