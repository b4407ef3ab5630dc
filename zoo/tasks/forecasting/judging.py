"""Choose the blend and calibrate the intervals on held-out windows."""

import math

import numpy as np
from scipy.special import stdtrit

from zoo._types import Array, Arrays
from zoo.evaluation.scores import naive_errors
from zoo.evaluation.weighing import weigh
from zoo.series.panel import Panel

from .blending import Blend, Weights
from .holdout import HeldOut
from .members import Prediction
from .origins import outcomes_at
from .predictor import Predictor

_PULL = 6.0  # to the prior: a member needs about 20 windows at 10% less error for a tenth's weight
_SUM_TO_ONE = 1e4  # a pull so strong that the weights' total stays put
_LEAST_WEIGHT = 0.03  # below this a member is not worth running
_SMOOTHING = 0.01  # of the mean error: where the absolute error is rounded off, to have a slope
_WINDOWS_A_PERIOD = 60  # series share their surprises, so one period is worth no more than this,
_INTERVAL_WINDOWS_A_PERIOD = 10  # and still less as evidence of how rough the future will be
_STRETCHES = (0.5, 10.0)  # a calm or wild held-out period can move the intervals this far
_MISSES_TO_SEE = 10  # for a quantile to be read off; rarer ones are extrapolated,
_TAIL_FREEDOM = 4  # as in Student's t with this many degrees of freedom


def judge(
    predictor: Predictor, panel: Panel, held: HeldOut, prior: Weights, mean_prior: Weights
) -> Blend:
    """`panel` has no effects left in it, and `predictor` applies none."""
    layout = predictor.layout
    each = predictor.run_members(panel, held.series, held.origins)
    actual = outcomes_at(panel, held.series, held.origins, layout.horizon).reshape(
        -1, layout.horizon
    )
    units = naive_errors(held.known, layout.season)[held.series].reshape(-1, 1)
    periods = max(held.independent / len(panel.lengths), 1)
    evidence = min(held.independent * math.sqrt(layout.targets), _WINDOWS_A_PERIOD * periods)

    def errors(part: str) -> Arrays:
        return {name: (getattr(one, part) - actual) / units for name, one in each.items()}

    median = _weights(errors("median"), prior, evidence, squared=False)
    mean = _weights(errors("mean"), mean_prior, evidence, squared=True)
    members = predictor.members
    intervals = _shares({name: median[name] for name in median if members[name].trust}) or prior
    blend = Blend(median, mean, intervals, [1.0] * (len(layout.quantiles) // 2), 1.0)

    blended = Prediction(*map(np.asarray, blend.combine(each)))
    trust = sum(share * members[name].trust for name, share in intervals.items())
    caution = members[max(intervals, key=intervals.__getitem__)].caution
    evidence = min(held.independent, _INTERVAL_WINDOWS_A_PERIOD * periods)
    belief = evidence / (evidence + max(trust, 1))

    def believed(found: float) -> float:
        if not found > 0:
            return caution
        return float(np.clip(found, *_STRETCHES) ** belief * caution ** (1 - belief))

    room = (
        blended.median - predictor.run(predictor.rules, panel, held.series, held.origins)["floor"]
    )
    for index, level in enumerate(layout.levels or [80.0]):
        gaps = blended.gaps[..., index :: len(blend.stretch)]
        blend.stretch[index] = believed(_needed_stretch(actual - blended.median, gaps, room, level))
    misses = (actual - blended.mean) / units
    blend.widening = believed(_needed_widening(misses, blended.deviation / units))
    return blend


def _weights(errors: Arrays, prior: Weights, evidence: float, squared: bool) -> Weights:
    """The loss is a log, so only its ratios count, and an exact member can take all the weight."""
    errors = {name: np.nan_to_num(error, posinf=0, neginf=0) for name, error in errors.items()}
    usual = np.abs(sum(share * errors[name] for name, share in prior.items())).mean()
    if len(errors) == 1 or not usual > 0:
        return prior
    errors = {name: error / usual for name, error in errors.items()}

    def loss(error: Array) -> tuple[float, Array]:
        if squared:  # of each step and of the window's total, which a mean is there to get right
            bias = error.mean(axis=1, keepdims=True)
            size = np.sqrt(np.mean(error**2, 1, keepdims=True) + 4 * bias**2 + _SMOOTHING**2)
            slope = (error + 4 * bias) / size
        else:
            size = np.sqrt(error**2 + _SMOOTHING**2)
            slope = error / size
        return evidence * math.log(size.mean()), evidence * slope / (size.mean() * error.size)

    weights, _ = weigh(errors, loss, prior, pull=_PULL, total_pull=_SUM_TO_ONE)
    return _shares({name: weight for name, weight in weights.items() if weight >= _LEAST_WEIGHT})


def _shares(weights: Weights) -> Weights:
    return {name: weight / sum(weights.values()) for name, weight in weights.items()}


def _needed_stretch(misses: Array, gaps: Array, room: Array, level: float) -> float:
    """What would have made an interval hold its share; 0 if the windows cannot tell.

    `room` is how far the median lies above its floor. An interval that reaches the floor cannot be
    missed below, and its upper end must not make up for that: it is a quantile in its own right.
    """
    gap = np.where(misses < 0, gaps[..., 0], gaps[..., 1])
    known = np.isfinite(misses) & (gap > 0)
    if not known.any():
        return 0.0
    open_below = np.mean((room > gaps[..., 0])[known])
    share = 1 - (1 - level / 100) * (1 + open_below) / 2
    seen = min(share, max(1 - _MISSES_TO_SEE / known.sum(), 0.8))
    tail = stdtrit(_TAIL_FREEDOM, 0.5 + share / 2) / stdtrit(_TAIL_FREEDOM, 0.5 + seen / 2)
    return float(np.quantile(np.abs(misses[known]) / gap[known], seen) * tail)


def _needed_widening(misses: Array, deviations: Array) -> float:
    """The misses' size over the size that was expected. No single miss counts for too much."""
    known = np.isfinite(misses) & (deviations > 0)
    if not known.any():
        return 0.0
    sizes = np.minimum(np.abs(misses[known]), _STRETCHES[1] * deviations[known])
    return float(np.sqrt(np.sum(sizes**2) / np.sum(deviations[known] ** 2)))
