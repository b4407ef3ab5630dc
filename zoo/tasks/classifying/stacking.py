"""Weigh the models by their held-out scores. For labels, this also calibrates."""

import numpy as np
from scipy import optimize, special

_FLOOR = 0.02  # of a weight for labels, so that a ranking survives where held-out rows say little


def stack(
    scores: dict[str, np.ndarray], y: np.ndarray, counts: np.ndarray | None
) -> tuple[dict[str, float], np.ndarray]:
    """Weights of at least zero, and a bias, for a sum of the scores.

    With `counts`, the classes' sizes, the sum is a vector of logits and `y` is positive at the true
    class. A prior pulls the weights together and the bias to the classes' shares, as a few rows
    cannot tell more.
    """
    prior = np.zeros(y.shape[1]) if counts is None else np.log((counts + 0.1) / counts.mean())
    if not scores:
        return {}, prior.astype("float32")
    x, units = np.stack(list(scores.values())).astype(float), np.ones(len(scores))
    if counts is not None:
        x -= x.mean(2, keepdims=True)
        units = np.maximum(x.std((1, 2)), 0.2)
        learnable = (y > 0) @ counts > 1  # holding out a class's only row says nothing
        x, y = x[:, learnable] / units[:, None, None], y[learnable] > 0
        y = y + (np.exp(prior) / len(prior) - y) * 2 / (len(y) + 4)  # never certain, after Platt
    models, total = len(scores), 1 if counts is None else 2

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        weights, share, shifts = values[:models], values[models], values[models + 1 :]
        z = np.tensordot(weights, x, 1) + share * prior + shifts
        if counts is None:
            value, slope = np.sum((z - y) ** 2) / 2, z - y
        else:
            logs = special.log_softmax(z, 1)
            value, slope = -np.sum(y * logs), np.exp(logs) - y
        apart, excess = weights - weights.mean(), weights.sum() - total
        value += apart @ apart + 0.02 * excess**2 + 2 * shifts @ shifts
        for_weights = np.tensordot(x, slope, 2) + 2 * apart + 0.04 * excess
        return value, np.r_[for_weights, slope.sum(0) @ prior, slope.sum(0) + 4 * shifts]

    start = np.r_[np.full(models, total / models), 1, 0 * prior]
    bounds = [(0 if counts is None else _FLOOR, None)] * models + [(None, None)] * (len(prior) + 1)
    best = optimize.minimize(loss, start, jac=True, bounds=bounds).x
    weights = dict(zip(scores, (best[:models] / units).tolist(), strict=True))
    return weights, (best[models] * prior + best[models + 1 :]).astype("float32")
