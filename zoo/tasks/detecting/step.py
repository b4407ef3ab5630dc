"""One step of the detector: predict, compare, update the checks, decide.

It is written once, on the operations that `Program` and `tensor_ops` share, and so serves
`predict`, streams, exports and the calibration in `fit`. Every value has a row a channel.
"""

import dataclasses
from collections.abc import Sequence
from types import ModuleType, SimpleNamespace
from typing import TypeAlias

import numpy as np

from zoo._types import Array, Tensor, Tensors

from . import checks
from .checks import CHECKS, REASONS
from .learned import CYCLES, FEATURES, LAGS, NEVER, Learned
from .program import Program

Ops: TypeAlias = Program | ModuleType

RECORD_SCORE = 0.9  # scores from here to 1 are records within the limits; above 1 is an alarm
CORRECTION = 2.0  # the network's output of 1 moves the prediction by this many times the noise
MOST_LOG_SCALE = 1.5  # the network may widen or narrow the noise by this, and cannot hide a fault
GAIN_CLIP = 2.0  # larger errors move the gain no further, so that a fault barely teaches it
GAIN_STEPS = 2000  # how slowly the gain follows the noise
_WILDEST = 1e9  # standardised readings are held within this, so that float32 cannot overflow
_OUTLIER = 5.0  # in noises: a lone reading further off than this is not used to predict
_GLITCH = 20.0  # times a channel's range so far: a reading further off teaches nothing,
_LONGEST_GLITCH = 8  # unless it stays there for more steps than this
_CODE_PRECISION = 1e-7  # a code such as -999.9 may have passed through float32
_LEVEL_STEPS = 100  # the span of the level that the network is told of
_SQUASH = 3.0  # the network's inputs level off here
_YOUNG_PROFILE = 0.25  # one cycle is a noisier profile than a median, by about this share
_BLIND = 30.0  # the doubt that a missing channel casts on the checks that need it
_LOG_FLOOR = 0.1  # in noises: smaller errors all count as quiet alike
_DRIFT_SHARE = 0.25  # of a check's cap: the most by which one step pulls at its mean
_WORSE = 1.25  # a fault raises a further alarm if it grows by this in a step
_PEAK_FADE = 0.95  # slower than any moving average with a limit, so a fading fault is no alarm
_MOST_PEAK = 10.0  # in limits, once a fault is over, so that a huge one does not hide the next
_EXCUSED = 0.99  # of what an alarm takes: the most that a check counts when its cause is known
_HUSH = 3.0  # after an alarm, the channel's next must be this many times as strong
_MOST_HUSHED = 3.0  # in limits, so that a huge fault does not hide the next for long
_HUSH_FADE = 0.97  # so that the hush is over in 36 to 72 steps
_DEARER_MISSES = 10.0  # repeated near misses show a heavy tail, so caution makes each count more
_CALM = 0.3  # of the hush: a weak alarm soon after another belongs to that fault
_CAUTION_STEPS = 5000  # a limit that near misses have raised sinks back over about this many
_RECORD_STEPS = 2000  # the experience at which the margins hold; with less, records are cheaper
_MOST_MATURITY = 1.5  # and with more, the margins shrink by no more than this
_RECORD_BAR = 2.0  # a record must be this many times the one just before to be news again
_TINY = 1e-6

# The latest value less the one before, less the mean of four, and less the mean of all.
CHANGES = np.eye(LAGS, 1) - np.column_stack(
    [np.eye(LAGS)[1], (np.arange(LAGS) < 4) / 4, np.ones(LAGS) / LAGS]
)


@dataclasses.dataclass
class Outcome:
    """What a step gives. `findings` is for the user, and the rest for `fit`."""

    findings: Tensors  # score, channel and reason, each of one cell; expected, as a column
    features: Tensor
    error: Tensor  # in noises
    trust: Tensor  # 0 in the warm-up and in gaps, and below 1 just after a gap
    signals: Tensor
    averages: Tensor
    state: Tensor


def layout(learned: Learned, network: list[Array]) -> dict[str, tuple[int, int]]:
    """The parts of the state, and their shapes. A new stream's are all zeros."""
    widths = {
        "gain": 1,  # the log of this stream's noise over the learned; first, as `Trace` sets it
        "age": 1,  # steps since the channel's first reading
        "gap": 1,  # missing readings in a row
        "doubt": 1,  # steps until the last gap is forgotten
        "glitch": 1,  # readings in a row that were far out of range
        "last": 1,  # reading
        "repeats": 1,  # of that reading
        "error": 1,  # in noises
        "linear_error": 1,  # the same without the network, which reads it
        "level": 1,
        "hush": 1,  # what the next alarm must exceed
        "bar": 1,  # for the next record
        "recent": LAGS,
        "cycles": CYCLES * int(learned.period),
    }
    of_checks = (
        "means",  # of the signals, which drift
        "averages",
        "peaks",  # of the evidence in an alarm, fading
        "caution",  # the share by which near misses have raised the limits
        "above",  # how far the records lie beyond those of training
        "below",
        "growth",  # of the records lately
    )
    widths |= dict.fromkeys(of_checks, len(CHECKS))
    shapes = {name: (learned.channels, width) for name, width in widths.items()}
    if network:
        shapes["memory"] = (1, len(network[1]))
    return shapes


def state_size(learned: Learned, network: list[Array]) -> int:
    return sum(rows * columns for rows, columns in layout(learned, network).values())


def step(
    ops: Ops,
    learned: Learned,
    network: list[Array],
    x: Tensor,
    state: Tensor,
    codes: Sequence[float] = (),
) -> Outcome:
    """`x` is a column of readings, and `state` one row. `network` is its weights, if any, and
    `codes` are the values that mean no reading, as NaN does."""
    return _Step(ops, learned, network, state).take(x, codes)


def _of_check(values: Tensor, reason: str) -> Tensor:
    """The column of the first check with this reason."""
    place = REASONS.index(reason)
    return values[..., place : place + 1]


class _Step:
    """Reads the state from `old`, and writes each part of the next to `new`."""

    def __init__(self, ops: Ops, learned: Learned, network: list[Array], state: Tensor) -> None:
        self.ops = ops
        self.learned = learned
        self.network = network
        self.shapes = layout(learned, network)
        self.old = SimpleNamespace()
        self.new = SimpleNamespace()
        start = 0
        for name, (rows, columns) in self.shapes.items():
            part = state[..., start : start + rows * columns]
            setattr(self.old, name, ops.reshape(part, rows, columns))
            start += rows * columns

    def take(self, x: Tensor, codes: Sequence[float]) -> Outcome:
        ops, learned, old, new = self.ops, self.learned, self.old, self.new
        started = ops.flag(old.age > 0)
        reading, known, overload = self._read(x, codes, started)
        is_known = known > 0
        warm = ops.flag(old.age > learned.warm_up - 0.5)
        widening = self._follow_gaps(known, started)

        profile = self._profile()
        trust = known * warm / widening
        expected, noise = self._predict(profile)
        new.linear_error = (reading - expected) / noise * trust
        features = self._features(expected, warm / widening)
        if self.network:
            expected, noise = self._correct(expected, noise, features, warm)
        # In a gap the prediction feeds on itself, and must not run away.
        bounded = old.level + self._within(expected - old.level, learned.reach)
        expected = ops.where(old.gap + old.glitch > 0, bounded, expected)
        value = ops.where(is_known, reading, expected)
        error = (value - expected) / noise
        new.error = error * trust
        outlier = ops.flag(ops.absolute(new.error) > _OUTLIER)
        lone_outlier = outlier * ops.flag(ops.absolute(old.error) < _OUTLIER)
        glitch = self._find_glitches(value - expected, overload * known, started)
        tame = ops.where(glitch > 0, expected, value)
        clean = ops.where(lone_outlier > 0, expected, tame)
        self._remember(value, clean, profile, known, started)
        self._follow_noise(trust)

        signals, weights = self._signals(tame, clean, error, profile, known, warm, widening)
        self._average(signals, weights, warm)
        findings, out_of_season = self._decide(known * ops.flag(old.age > learned.silence - 0.5))
        expected = ops.where(out_of_season > 0, profile, expected)
        findings["expected"] = expected * learned.spread + learned.center
        parts = [ops.reshape(getattr(new, n), 1, r * c) for n, (r, c) in self.shapes.items()]
        return Outcome(
            findings, features, error, trust, signals - old.means, new.averages, ops.join(*parts)
        )

    def _read(
        self, x: Tensor, codes: Sequence[float], started: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The standardised readings, and flags for those that are known and that are overloads,
        such as infinity. A stream cannot start from an overload."""
        ops, learned = self.ops, self.learned
        known = ops.flag(ops.absolute(x) > -1)  # false for NaN alone
        for code in codes:
            low, high = sorted([code * (1 - _CODE_PRECISION), code * (1 + _CODE_PRECISION)])
            known = known * (ops.flag(x < low) + ops.flag(x > high))
        reading = (ops.where(known > 0, x, learned.center) - learned.center) / learned.spread
        overload = ops.flag(ops.absolute(reading) > _WILDEST)
        return self._within(reading, _WILDEST), known * (1 - overload * (1 - started)), overload

    def _find_glitches(self, miss: Tensor, overload: Tensor, started: Tensor) -> Tensor:
        """Flags the readings that may raise an alarm, but must leave no mark on what is normal."""
        ops, learned, old = self.ops, self.learned, self.old
        ranges = _of_check(learned.highest - learned.lowest + old.above + old.below, "range")
        far = started * ops.flag(ops.absolute(miss) > _GLITCH * ops.maximum(ranges, learned.reach))
        self.new.glitch = (old.glitch + 1) * far
        return ops.maximum(far * ops.flag(old.glitch < _LONGEST_GLITCH - 0.5), overload)

    def _follow_gaps(self, known: Tensor, started: Tensor) -> Tensor:
        """By how much to widen the noise, since recent readings were only guessed."""
        ops, old, new = self.ops, self.old, self.new
        new.age = old.age + ops.maximum(known, started)
        new.gap = ops.minimum(old.gap + 1, LAGS) * (1 - known)
        earned = ops.minimum(new.gap * (new.gap + 1) / 2, LAGS)
        new.doubt = ops.maximum(old.doubt - 1, earned)
        return 1 + old.doubt * (1 + old.doubt / LAGS)

    def _profile(self) -> Tensor:
        """The median of the values one, two and three periods ago; at first, the latest."""
        ops, period = self.ops, int(self.learned.period)
        a, b, c = (self.old.cycles[..., k * period - 1 : k * period] for k in (1, 2, 3))
        median = ops.maximum(ops.minimum(a, b), ops.minimum(ops.maximum(a, b), c))
        return ops.where(self.old.age < CYCLES * period, a, median)

    def _predict(self, profile: Tensor) -> tuple[Tensor, Tensor]:
        """The linear prediction, and the size of its error."""
        ops, learned, old = self.ops, self.learned, self.old
        young = ops.flag(old.age < CYCLES * int(learned.period) + LAGS) * learned.sharp
        noise = ops.exp(old.gain) * learned.noise * (1 + _YOUNG_PROFILE * young)
        return ops.total(old.recent * learned.taps) + profile * learned.sharp, noise

    def _features(self, expected: Tensor, clarity: Tensor) -> Tensor:
        """What the network reads. They fade where a channel's recent values are in doubt."""
        ops, old = self.ops, self.old
        changes = ops.dot(old.recent, CHANGES) / self.learned.feature_scales
        moves = ops.join(changes, expected - old.level) / ops.exp(old.gain)
        squashed = _SQUASH * ops.tanh(ops.join(moves, old.linear_error) / _SQUASH)
        return ops.join(squashed * clarity, 1 - clarity)

    def _correct(
        self, expected: Tensor, noise: Tensor, features: Tensor, warm: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The prediction and its noise, after a step of Keras's GRU cell and the dense head."""
        ops, channels, memory = self.ops, self.learned.channels, self.old.memory
        kernel, recurrent, bias, head, head_bias = self.network
        units = len(recurrent)
        fresh = ops.dot(ops.reshape(features, 1, channels * FEATURES), kernel) + bias[:1]
        held = ops.dot(memory, recurrent) + bias[1:]
        gates = ops.sigmoid(fresh[..., : 2 * units] + held[..., : 2 * units])
        keep, reset = gates[..., :units], gates[..., units:]
        candidate = ops.tanh(fresh[..., 2 * units :] + reset * held[..., 2 * units :])
        self.new.memory = candidate + keep * (memory - candidate)
        outputs = ops.reshape(ops.dot(self.new.memory, head) + head_bias[None], channels, 2) * warm
        scale = ops.exp(MOST_LOG_SCALE * ops.tanh(outputs[..., 1:]))
        return expected + CORRECTION * noise * outputs[..., :1], noise * scale

    def _remember(
        self, value: Tensor, clean: Tensor, profile: Tensor, known: Tensor, started: Tensor
    ) -> None:
        ops, learned, old, new = self.ops, self.learned, self.old, self.new
        rest = clean - profile * learned.sharp
        new.recent = ops.where(started > 0, ops.join(rest, old.recent[..., :-1]), rest)
        new.cycles = ops.join(clean, old.cycles[..., :-1])
        pull = self._within(clean - old.level, ops.where(started > 0, learned.reach, _WILDEST))
        new.level = old.level + known * pull / ops.minimum(old.age + 1, _LEVEL_STEPS)
        same = 1 - ops.flag(ops.absolute(value - old.last) > 0)
        new.repeats = ops.where(known > 0, (old.repeats + 1) * same, old.repeats)
        new.last = ops.where(known > 0, value, old.last)

    def _follow_noise(self, trust: Tensor) -> None:
        """By the linear error: the network's correction grows with the gain, and would feed it."""
        ops, learned, old = self.ops, self.learned, self.old
        excess = (
            ops.minimum(ops.absolute(self.new.linear_error), GAIN_CLIP) / learned.usual_size - 1
        )
        steps = ops.maximum(old.age - learned.warm_up, 0.0) + learned.gain_prior
        is_normal = ops.flag(trust > 0.99) * ops.flag(old.hush < 1)
        change = is_normal * excess / ops.minimum(steps, GAIN_STEPS)
        change = change * (1.0 * (learned.gain_prior < NEVER))  # in `fit`, the gains are given
        self.new.gain = ops.maximum(old.gain + change, learned.least_gain)

    def _signals(
        self,
        value: Tensor,
        clean: Tensor,
        error: Tensor,
        profile: Tensor,
        known: Tensor,
        warm: Tensor,
        widening: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """Each check's signal, and how far this step's can be trusted."""
        ops, learned, old = self.ops, self.learned, self.old
        blind = widening - 1 + _BLIND * (1 - known * warm)
        own = known * warm / widening
        shared = known / (1 + self._mixed(blind, learned.coupling))
        in_season = known * learned.seasonal * ops.flag(old.age > int(learned.period) - 0.5)
        joint_error = self._mixed(error * own, learned.joint)
        present = known / (1 + self._mixed(_BLIND * (1 - known), learned.coupling))
        by_name = {
            "error": (error, own),
            "size": (ops.absolute(error), own),
            "log_size": (ops.log(ops.absolute(error) + _LOG_FLOOR), own),
            "repeats": (self.new.repeats, known),
            "joint_error": (joint_error, shared * warm),
            "joint_size": (ops.absolute(joint_error), shared * warm),
            "misfit": (self._mixed(clean, learned.relation), present * present),
            "off_season": (clean - profile, in_season),
            "value": (value, known),
        }
        signals = ops.join(*(by_name[check.signal][0] for check in CHECKS))
        weights = ops.join(*(by_name[check.signal][1] for check in CHECKS))
        return signals - learned.middles, weights

    def _average(self, signals: Tensor, weights: Tensor, warm: Tensor) -> None:
        """Move each check's mean and average. In the warm-up, only the means move, and freely."""
        ops, learned, old, new = self.ops, self.learned, self.old, self.new
        drift = checks.column("drift")
        # A mean starts as that of the steps so far. Errors off the season have no offset to find.
        finds_offset = np.isfinite(drift) & ~checks.watching("off_season")
        rates = ops.maximum(finds_offset * 1.0 / (old.age + 1), 1 / drift)
        deviations = (signals - old.means) * weights
        pulls = ops.where(
            warm > 0, self._within(deviations, _DRIFT_SHARE * learned.caps), deviations
        )
        new.means = old.means + rates * pulls
        capped = self._within(deviations, learned.caps) * warm
        new.averages = old.averages + (capped - old.averages) / checks.column("span")

    def _decide(self, watched: Tensor) -> tuple[Tensors, Tensor]:
        """The score, the channel to blame and the check that says so; and a flag for each channel
        that raises an alarm for leaving its season."""
        ops, learned, old, new = self.ops, self.learned, self.old, self.new
        sides = checks.column("sides")
        rises = new.averages * (1.0 * (sides != "low"))
        falls = new.averages * (-1.0 * (sides != "high"))
        sizes = ops.maximum(rises, falls) * watched
        in_units = checks.watching("misfit", "off_season")  # the others are divided by the gain
        sizes = sizes / ops.exp(old.gain * (1.0 * in_units))
        evidence = sizes / learned.limits / (1 + old.caution)
        news = self._excused(self._news(evidence))
        novelties = self._records(watched)
        novelty = ops.largest(novelties)

        # One event gets one alarm, however many checks it sets off, unless it gets much worse.
        strongest = ops.maximum(ops.largest(news), novelty / learned.alarming)
        heard = strongest / ops.maximum(old.hush, 1.0)
        hush = ops.flag(heard > 1) * _HUSH * ops.minimum(strongest, _MOST_HUSHED)
        new.hush = ops.maximum(old.hush * _HUSH_FADE, hush)
        is_record = ops.flag(novelty > ops.maximum(old.bar, 1.0)) * ops.flag(old.hush < 1) > 0
        new.bar = ops.maximum(old.bar * _HUSH_FADE, _RECORD_BAR * novelty * ops.flag(novelty > 1))
        new.growth = new.growth * ops.flag(novelty < 1)

        record = 1 - (1 - RECORD_SCORE) / ops.maximum(novelty, 1.0)
        scores = ops.where(heard > 1, heard, ops.where(is_record, record, RECORD_SCORE * heard))
        # Two related channels break their relation alike; the one with faults of its own is blamed.
        blame = self._row(scores * (1 + ops.log(1 + ops.total(evidence * evidence))))
        channel = self._place_of_largest(blame, learned.channels)
        reasons = self._place_of_largest(
            ops.where(ops.flag(is_record) * ops.flag(ops.largest(news) < 1) > 0, novelties, news),
            len(CHECKS),
        )
        is_blamed = ops.flag(ops.absolute(channel - np.arange(learned.channels)) < 0.5)
        findings = {
            "score": ops.largest(self._row(scores)),
            "channel": channel,
            "reason": ops.total(self._row(reasons) * is_blamed),
        }
        is_season = ops.absolute(reasons - REASONS.index("season")) < 0.5
        return findings, ops.flag(is_season) * ops.flag(scores > 1)

    def _excused(self, news: Tensor) -> Tensor:
        """A channel that was called stuck breaks its relations, which is no further fault."""
        ops = self.ops
        stuck = ops.flag(_of_check(self.old.peaks, "stuck") > 1)
        upset = self._mixed(stuck, self.learned.coupling) * (
            1.0 * (checks.column("reason") == "relation")
        )
        most = _EXCUSED * ops.maximum(self.old.hush, 1.0)
        return ops.where(upset > 0, ops.minimum(news, most), news)

    def _news(self, evidence: Tensor) -> Tensor:
        """The evidence, but below 1 for a fault that has had its alarm and is getting no worse."""
        ops, learned, old, new = self.ops, self.learned, self.old, self.new
        beyond = ops.flag(evidence > 1)
        peaks = ops.where(beyond > 0, old.peaks, ops.minimum(old.peaks, _MOST_PEAK))
        new.peaks = ops.maximum(peaks * _PEAK_FADE, beyond * evidence * _WORSE)
        strong = ops.flag(evidence > learned.near_misses)
        ongoing = ops.flag(old.peaks > 1)
        near_miss = beyond * (1 - strong) * (1 - ongoing) * ops.flag(old.hush < _CALM)
        # An average creeps over its limit, and only later shows that the fault was a real one.
        outgrown = strong * ongoing * ops.flag(old.peaks < learned.near_misses * _WORSE)
        change = learned.wariness * (near_miss * (1 + _DEARER_MISSES * old.caution) - outgrown)
        new.caution = ops.maximum(old.caution * (1 - 1 / _CAUTION_STEPS) + change, 0.0)
        return evidence / ops.maximum(old.peaks, 1.0)

    def _records(self, watched: Tensor) -> Tensor:
        """By how many margins each check's range has just grown. A young stream sets records all
        the time, so its margins are wider."""
        ops, learned, old, new = self.ops, self.learned, self.old, self.new
        highest = learned.highest + old.above
        lowest = learned.lowest - old.below
        over = ops.maximum(new.averages - highest, 0.0) * watched
        under = ops.maximum(lowest - new.averages, 0.0) * watched
        new.above = old.above + over
        new.below = old.below + under
        fade = np.sqrt(1 - 1 / checks.column("span"))
        new.growth = old.growth * fade + (over + under) / (highest - lowest + _TINY)
        maturity = ops.sqrt((old.age + learned.experience) / _RECORD_STEPS)
        return new.growth / learned.margins * ops.minimum(maturity, _MOST_MATURITY)

    def _place_of_largest(self, x: Tensor, count: int) -> Tensor:
        """In each row; the first, if several are equal."""
        ops = self.ops
        is_largest = 1 - ops.flag(x < ops.largest(x))
        return count - ops.largest(is_largest * (count - np.arange(count, dtype=float)))

    def _within(self, x: Tensor, bound: Tensor) -> Tensor:
        return self.ops.minimum(self.ops.maximum(x, 0 - bound), bound)

    def _row(self, column: Tensor) -> Tensor:
        return self.ops.reshape(column, 1, self.learned.channels)

    def _mixed(self, column: Tensor, matrix: Array) -> Tensor:
        """`matrix @ column`."""
        return self.ops.reshape(self.ops.dot(self._row(column), matrix.T), self.learned.channels, 1)
