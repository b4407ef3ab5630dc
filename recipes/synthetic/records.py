"""From a signal to what a table holds: a kind of quantity, then the faults of recording it."""

import numpy as np
from scipy.special import expit

from .dice import Dice

_KINDS = {"sum": 32, "growth": 42, "counts": 16, "floored": 5.5, "share": 2.5, "total": 2}  # in 100
_SHARES = np.array(list(_KINDS.values())) / 100


def quantity(dice: Dice, level: np.ndarray, pattern: np.ndarray, noise: np.ndarray) -> np.ndarray:
    signal = level + pattern + noise
    past = signal[: dice.known]
    spread = past.std() + 1e-9
    standard = (signal - past.mean()) / spread
    gain = min(dice.size(0.01, 0.5), 1.2 / spread)  # of the signal on the logarithm

    kind = dice.rng.choice(list(_KINDS), p=_SHARES)
    if kind == "sum" and dice.chance(0.75):  # clear of zero, so far
        values = signal - past.min() + spread * dice.size(0.3, 100)
    elif kind == "sum":
        values = signal + 2 * spread * dice.normal()
    elif kind == "growth":
        values = _exponential(gain * signal)
    elif kind == "floored" and pattern.any() and dice.chance(0.5):  # dark at night
        values = np.maximum(pattern - pattern.mean(), 0) * _exponential(gain * (level + noise))
    elif kind == "floored":
        values = np.maximum(standard - dice.between(-1.2, 1), 0)
    elif kind == "share":
        values = expit(dice.between(0.5, 3) * standard + dice.normal())
    else:
        values = _counts(dice, _exponential(gain * (signal - 0.7 * noise)))
    if kind == "total":  # of cases that come in waves
        waves = dice.between(0, 2) * dice.smooth(dice.size(3, dice.steps / 3))
        values = np.round(values * _exponential(waves)).cumsum()
    return _with_habits(dice, values)


def _exponential(x: np.ndarray) -> np.ndarray:
    return np.exp(np.clip(x, -12, 5))


def _counts(dice: Dice, relative_rate: np.ndarray) -> np.ndarray:
    """Poisson counts, often overdispersed, and now and then in rare orders of any size."""
    rate = relative_rate * dice.size(0.05, 200)
    if dice.chance(0.6):
        dispersion = dice.between(0, 1.2) / (1 + rate[: dice.known].mean()) ** 0.4
        rate *= np.exp(dispersion * dice.white() - dispersion**2 / 2)
    counts = dice.rng.poisson(rate).astype(float)
    if dice.chance(0.12):
        counts *= np.exp(0.7 * dice.white()) * dice.events(dice.between(0.15, 0.9) * dice.steps)
    return counts


def _with_habits(dice: Dice, values: np.ndarray) -> np.ndarray:
    """What goes on in the future too: rounding, rare updates, a late launch and a closure."""
    if dice.chance(0.06):
        unit = values[: dice.known].std() * dice.size(0.02, 1) + 1e-9
        values = unit * np.round(values / unit)
    if dice.chance(0.02):
        updated = dice.events(dice.steps * dice.size(0.01, 0.5))
        values = values[np.maximum.accumulate(updated * dice.time)]
    if dice.chance(0.04):
        values[: int(dice.between(0, 0.9) * dice.known)] = 0
    if dice.chance(0.05):
        values[dice.stretch(2 + dice.known / 10)] = 0
    return values


def with_faults(dice: Dice, history: np.ndarray) -> np.ndarray:
    """What only the history has: typing errors, a sensor's error codes, and gaps."""
    history = history.copy()
    size = np.abs(history).mean()
    if dice.chance(0.03):
        mistyped = dice.events(dice.size(1, 5))[: dice.known]
        history[mistyped] += dice.sign() * size * dice.size(3, 1000)
    if dice.chance(0.01):
        history[dice.stretch(dice.known / 20)] = dice.sign(0.3) * size * dice.size(3, 3000)
    if dice.chance(0.12):
        history[dice.events(dice.steps * dice.size(0.01, 0.4))[: dice.known]] = np.nan
    if dice.chance(0.08):
        history[dice.stretch(dice.known / 3)] = np.nan
    return history
