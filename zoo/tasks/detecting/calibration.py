"""The last part of `fit`: how the channels relate, and each check's limit.

Each stage runs the step itself over the training series, with what the stages before it set.
"""

import copy

import numpy as np
import pandas as pd

from zoo._types import Array

from . import checks
from .checks import CHECKS
from .faults import is_tame, normal_steps
from .learned import NEVER, Learned
from .running import Trace
from .step import GAIN_CLIP, GAIN_STEPS
from .tails import gaussian_limit, robust_size, stuck_limit, tail_limit

_SPIKE_SHARE = 0.4  # of a channel's false alarms may be spikes
_OTHER_SHARE = 0.04  # and this share for each other check; an average errs for steps on end
_ERROR_CAP = 4.0  # in sizes of the signal: a single spike moves no average past its limit
_LEVEL_CAP = 12.0  # the same for signals that are smooth themselves
_JOINT_GAIN = 0.85  # the other channels' errors must cut a channel's to this to be worth a check
_RELATION_GAIN = 0.5  # the same for values, where chance relations are common
_RELATION_STEPS = 100
_RIDGE = 1e-4
_FAULT = 4.0
_WEAK_COUPLING = 0.05
_MARGIN = 0.025  # of a record's range; chosen on half of the Numenta Anomaly Benchmark
_USUAL_RATE = 1e-4  # the alarm rate that the next numbers suit
_ALARMING = 10.0  # margins; twice as many for each tenfold cut in the rate
_LEAST_ALARMING = 2.0
_MOST_FLATTERY = 1.5
# A limit rises after each weak alarm. It rises further, and after stronger ones too, where training
# showed a heavy tail, since a sample says little about where such a tail ends.
_NEAR_MISS = 1.3
_WARINESS = 0.06
_WILD_NEAR_MISS = 3.0
_WILD_WARINESS = 0.3
_OFTEN_STILL = 10  # a channel that may repeat itself this often is wild in that respect
_LEAST_SIZE = 0.1  # in noises: a limit is no tighter where training never varied
_GAIN_PRIOR = 4.0  # if the training series differ in noise, a new stream finds its own so quickly
_GAIN_SLACK = 0.9  # and errs on the high side


def calibrate(
    learned: Learned,
    network: list[Array],
    series: list[Array],
    gains: Array,
    held_out: Array,
    alarm_rate: float,
) -> Learned:
    """`learned` with all of its numbers set."""
    learned = copy.deepcopy(learned)
    rate = alarm_rate / learned.channels
    strictness = _USUAL_RATE / alarm_rate
    tenfolds = np.log10(_USUAL_RATE / rate)
    learned.alarming = np.array(max(_ALARMING * 2**tenfolds, _LEAST_ALARMING))
    if learned.channels > 1:
        _relate(learned, Trace.of(learned, network, series, gains), series, held_out)
    _set_caps(learned, Trace.of(learned, network, series, gains))
    trace = Trace.of(learned, network, series, gains)
    step_gains = np.exp(np.repeat(gains, [len(values) for values in series], axis=0))
    normal = normal_steps(trace)
    is_stuck = checks.watching("repeats")
    for channel, partners in enumerate(learned.coupling > 0):
        trusted = normal[:, channel] & ((normal | (trace.trust < 1))[:, partners]).all(axis=1)
        if trusted.sum() < normal[:, channel].sum() / 2:
            trusted = normal[:, channel]
        _set_records(learned, trace, channel)
        flattery = _flattery(trace.error[trusted, channel], held_out[trusted])
        in_units = checks.watching("misfit", "off_season")
        averages = trace.averages[trusted, channel] / step_gains[trusted, channel, None] ** in_units
        limits = flattery * _limits(learned, channel, averages, rate)
        stuck = stuck_limit([values[:, channel] for values in series], _OTHER_SHARE * rate)
        learned.limits[channel] = np.where(is_stuck, stuck, limits).clip(max=NEVER)
        is_wild = np.where(
            is_stuck, stuck > _OFTEN_STILL, not is_tame(trace.error[trusted, channel])
        )
        learned.near_misses[channel] = np.where(is_wild, _WILD_NEAR_MISS, _NEAR_MISS)
        learned.wariness[channel] = np.where(is_wild, _WILD_WARINESS, _WARINESS) * min(
            strictness, 1
        )

    linear = Trace.of(learned, [], series, gains) if network else trace
    sizes = np.where(normal, np.minimum(np.abs(linear.error), GAIN_CLIP), np.nan)
    usual = np.maximum(pd.DataFrame(sizes).mean().to_numpy(), 0.5)[:, None]
    differ = learned.least_gain < 0
    learned.usual_size = usual * np.where(differ, _GAIN_SLACK, 1)
    learned.gain_prior = np.where(differ, _GAIN_PRIOR, GAIN_STEPS)
    return learned


def _relate(learned: Learned, trace: Trace, series: list[Array], held_out: Array) -> None:
    errors = np.where(normal_steps(trace), trace.error, np.nan)
    joint = _unexplained(errors, held_out, _JOINT_GAIN)
    rests = []
    for values in series:
        frame = pd.DataFrame((values - learned.center.T) / learned.spread.T)
        rests.append(frame - frame.rolling(4 * _RELATION_STEPS, 1, center=True).median())
    learned.relation = _unexplained(np.concatenate(rests), held_out, _RELATION_GAIN)
    weights = np.maximum(np.abs(joint), np.abs(learned.relation))
    learned.coupling = np.where(weights > _WEAK_COUPLING, weights, 0)
    learned.joint = joint


def _unexplained(values: Array, held_out: Array, gain: float) -> Array:
    """A matrix whose row c takes from channel c what the others predict of it. The row is zeros
    if that does not cut the channel to `gain` of its size on the held-out steps."""
    channels = values.shape[1]
    sizes = np.array([robust_size(column) or 1 for column in values.T])
    values = values / sizes
    complete = np.isfinite(values).all(axis=1)
    taught, tested = values[complete & ~held_out], values[complete & held_out]
    if len(taught) < 10 * channels or not len(tested):
        return np.zeros((channels, channels))
    kept = taught[(np.abs(taught) < 2 * _FAULT).all(axis=1)]
    for _ in range(3):
        moments = kept.T @ kept / max(len(kept), 1)
        precision = np.linalg.inv(moments + _RIDGE * np.eye(channels))
        matrix = precision / np.diag(precision)[:, None]
        left = taught @ matrix.T
        kept = taught[(np.abs(left) <= [_FAULT * robust_size(c) for c in left.T]).all(axis=1)]
    useful = [
        robust_size(left) < gain * robust_size(whole)
        for left, whole in zip((tested @ matrix.T).T, tested.T, strict=True)
    ]
    return matrix * np.array(useful)[:, None] * sizes[:, None] / sizes


def _floors(learned: Learned, channel: int) -> Array:
    in_noises = ~checks.watching("misfit", "off_season", "value")
    return _LEAST_SIZE * np.where(in_noises, 1, learned.noise[channel])


def _set_caps(learned: Learned, trace: Trace) -> None:
    """Centre the signals that are sizes, and cap what one step adds to an average."""
    is_size = checks.watching("size", "log_size", "joint_size")
    is_capped = (checks.column("span") > 1) & ~checks.watching("value")
    multiples = np.where(checks.watching("misfit", "off_season"), _LEVEL_CAP, _ERROR_CAP)
    for channel in range(learned.channels):
        signals = trace.signals[trace.trust[:, channel] > 0.99, channel]
        middles = np.where(is_size, np.median(signals, axis=0), 0)
        sizes = np.array([robust_size(column) for column in (signals - middles).T])
        caps = multiples * np.maximum(sizes, _floors(learned, channel))
        middles += is_size * (signals - middles).clip(-caps, caps).mean(axis=0)
        learned.middles[channel] = middles
        learned.caps[channel] = np.where(is_capped, caps, NEVER)


def _set_records(learned: Learned, trace: Trace, channel: int) -> None:
    """Faults count here: what has been seen once is no record."""
    averages = trace.averages[trace.trust[:, channel] > 0, channel]
    learned.highest[channel] = np.maximum(averages.max(axis=0), _floors(learned, channel))
    learned.lowest[channel] = np.minimum(averages.min(axis=0), -_floors(learned, channel))
    margins = _MARGIN * np.sqrt(checks.column("span"))
    learned.margins[channel] = np.where(checks.column("records"), margins, NEVER)


def _flattery(errors: Array, held_out: Array) -> float:
    """How much smaller the errors are for having been learned from."""
    ratio = robust_size(errors[held_out]) / (robust_size(errors) or 1)
    return min(max(ratio, 1), _MOST_FLATTERY)


def _limits(learned: Learned, channel: int, averages: Array, rate: float) -> Array:
    """From the normal steps' averages. None is below the limit that Gaussian noise would have."""
    limits = np.full(len(CHECKS), NEVER)
    for index, (check, floor) in enumerate(zip(CHECKS, _floors(learned, channel), strict=True)):
        if check.sides == "none" or _is_off(learned, channel, check):
            continue
        average = averages[:, index]
        if check.signal == "off_season" and average.any():  # it is 0 for the first period
            average = average[average != 0]
        is_spike = check.reason == "spike"
        share = rate * (_SPIKE_SHARE if is_spike else _OTHER_SHARE)
        gaussian = max(robust_size(average), 1 if is_spike else floor) * gaussian_limit(share)
        limits[index] = max(tail_limit(average, share, check.span > 1), gaussian)
    return limits


def _is_off(learned: Learned, channel: int, check: checks.Check) -> bool:
    if check.signal in ("joint_error", "joint_size"):
        return bool(np.count_nonzero(learned.joint[channel]) < 2)
    if check.signal == "misfit":
        return not learned.relation[channel].any()
    return check.signal == "off_season" and not learned.seasonal[channel, 0]
