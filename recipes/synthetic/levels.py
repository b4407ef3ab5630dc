"""What moves a series apart from its seasons: its level, its regimes and its noise."""

import math

import numpy as np

from .calendars import Calendar
from .dice import Dice, fading

# Cycles that are no season: a month in days and in weeks, and the count of weekdays in months.
_MONTHLY_CYCLES = {7: 30.44, 52: 4.348, 12: 2.873}


def regimes(dice: Dice, calendar: Calendar) -> np.ndarray:
    """The number of the regime that each step is in. Most series have only regime 0."""
    if not dice.chance(0.22 if calendar.reverts else 0.12):
        return np.zeros(dice.steps, int)
    if dice.chance(0.55):  # on and off
        return dice.events(dice.size(1.5, 3 + dice.steps / 12)).cumsum() % 2
    return dice.events(dice.size(0.7, 5)).cumsum()  # never the same again


def _by_regime(dice: Dice, regimes: np.ndarray) -> np.ndarray:
    return np.append(0, dice.rng.standard_normal(regimes.max()))[regimes]


def level(dice: Dice, calendar: Calendar, regimes: np.ndarray, unrest: float) -> np.ndarray:
    total = _wandering(dice, calendar) + _swings(dice, calendar)
    total += dice.size(0.5, 8) * _by_regime(dice, regimes)
    return unrest * total + _trend(dice, calendar) + _cycles(dice, calendar)


def _trend(dice: Dice, calendar: Calendar) -> np.ndarray:
    if calendar.reverts:
        slope = dice.chance(0.35) * (dice.normal() + 0.2) * dice.size(0.02, 0.15)
    else:  # economies grow
        slope = dice.chance(0.65) * (dice.normal() + 0.9) * dice.size(0.02, 0.8)
    return slope * dice.time / calendar.pace


def _wandering(dice: Dice, calendar: Calendar) -> np.ndarray:
    """Changes that last: a random walk, a slope that drifts, and kinks."""
    often, most = (0.35, 0.3) if calendar.reverts else (0.65, 1.0)
    changes = np.zeros(dice.steps)
    if dice.chance(often):
        changes += dice.shocks() * dice.size(0.05, 1 + most) / math.sqrt(calendar.pace)
    if dice.chance(0.75 * often):
        memory = dice.size(1.5, 60) * math.sqrt(calendar.pace)
        changes += dice.reverting(memory) * dice.size(0.02, most) / calendar.pace
    if dice.chance(0.15):
        kinks = dice.events(dice.size(0.5, 5)) * dice.white()
        changes += fading(kinks, 2 * dice.steps) * dice.size(0.02, 0.7 * most) / calendar.pace
    return changes.cumsum()


def _swings(dice: Dice, calendar: Calendar) -> np.ndarray:
    """Changes that pass, soon or late."""
    total = np.zeros(dice.steps)
    if dice.chance(0.8 if calendar.reverts else 0.5):
        total += dice.reverting(dice.size(0.7, 8 * calendar.pace + 4)) * dice.size(0.08, 1.5)
    if dice.chance(0.45 if calendar.reverts else 0.25):
        total += dice.smooth(dice.size(0.7, dice.steps / 4)) * dice.size(0.1, 2.5)
    if dice.chance(0.3):  # jumps
        jumps = dice.events(dice.size(0.3, 8)) * dice.shocks()
        total += fading(jumps, dice.size(2, 30 * dice.steps)) * dice.size(0.3, 5)
    if dice.chance(0.08):  # floods and outbreaks
        bursts = dice.events(dice.steps / dice.size(6, 150)) * np.exp(0.8 * dice.white())
        total += dice.sign(0.85) * fading(bursts, dice.size(1, 30)) * dice.size(0.3, 4)
    return total


def _cycles(dice: Dice, calendar: Calendar) -> np.ndarray:
    """Cycles that the network is not told of."""
    season, total = calendar.seasons[0], np.zeros(dice.steps)
    for _ in range(dice.rng.binomial(2, 0.14 if season == 1 else 0.06)):
        period = dice.size(2.5, dice.steps / 1.5)
        if season in _MONTHLY_CYCLES and not calendar.is_hour_and_day and dice.chance(0.3):
            period = _MONTHLY_CYCLES[season]
        if dice.chance(0.65):
            wave = dice.cycling(period, period * dice.size(0.4, 30))
        else:
            angles = 2 * math.pi * dice.time / period
            wave = np.sin(angles + dice.between(0, 2 * math.pi))
            for overtone in (2, 3, 4) if dice.chance(0.5) else ():
                phase = dice.between(0, 2 * math.pi)
                wave += dice.normal() / overtone * np.sin(overtone * angles + phase)
        total += wave * dice.size(0.2, 5)
    return total


def noise(dice: Dice, pattern: np.ndarray, regimes: np.ndarray) -> np.ndarray:
    """Its size may follow the regime, the season and moods of its own."""
    total = dice.shocks() * dice.size(0.03, 2) * (1 if dice.chance(0.8) else 0.003)
    total *= np.exp(_by_regime(dice, regimes))
    if dice.chance(0.3):
        total += dice.between(-0.6, 0.8) * np.roll(total, 1)
    if dice.chance(0.4):
        total *= np.exp(dice.between(0, 0.7) * dice.reverting(dice.size(3, 200)))
    if dice.chance(0.3) and pattern.any():
        total *= np.exp(np.clip(dice.between(0, 0.6) * pattern / np.abs(pattern).mean(), -2, 2))
    if dice.chance(0.22):
        heights = dice.shocks() + 1.5 * dice.chance(0.6)
        spikes = dice.events(dice.size(0.3, 3 + dice.steps / 30)) * heights
        total += fading(spikes, dice.size(0.1, 3)) * dice.size(1, 12)
    return total
