"""The one way to weigh an ensemble's members: by held-out loss, held back by a prior."""

from collections.abc import Callable

import numpy as np
from scipy import optimize

from zoo._types import Array, Arrays

Loss = Callable[[Array], tuple[float, Array]]  # of a weighted sum: its value and its gradient


def weigh(
    predictions: Arrays,
    loss: Loss,
    prior: dict[str, float],
    *,
    pull: float,
    total_pull: float,
    bias_pull: float | None = None,
    least: float = 0.0,
) -> tuple[dict[str, float], Array]:
    """Weights for a sum of members' held-out predictions, each (rows, outputs), and a bias.

    Args:
        loss: should grow with the evidence, as a sum over rows does, so that much evidence
            overrules the prior and little does not.
        prior: the weights to use without evidence; 0 for a member that it leaves out.
        pull: the cost of a squared unit by which the weights' proportions leave the prior's.
        total_pull: the same for the weights' total.
        bias_pull: the same for a bias on each output. With None the bias stays 0.
        least: the lowest weight.
    """
    stacked = np.stack(list(predictions.values())).astype(float)
    members, outputs = len(stacked), stacked.shape[-1]
    start = np.array([prior.get(name, 0.0) for name in predictions])
    biases = 0 if bias_pull is None else outputs

    def objective(values: Array) -> tuple[float, Array]:
        weights, bias = values[:members], values[members:]
        summed = np.tensordot(weights, stacked, 1)
        value, slope = loss(summed + bias if biases else summed)
        moved = weights - start
        apart, excess = moved - moved.mean(), moved.sum()
        value += pull * (apart @ apart) + total_pull * excess**2
        gradient = np.tensordot(stacked, slope, 2) + 2 * pull * apart + 2 * total_pull * excess
        if bias_pull is None:
            return value, gradient
        return value + bias_pull * (bias @ bias), np.r_[
            gradient, slope.sum(0) + 2 * bias_pull * bias
        ]

    bounds = [(least, None)] * members + [(None, None)] * biases
    best = optimize.minimize(objective, np.r_[start, np.zeros(biases)], jac=True, bounds=bounds).x
    weights = dict(zip(predictions, best[:members].tolist(), strict=True))
    return weights, best[members:] if biases else np.zeros(outputs)
