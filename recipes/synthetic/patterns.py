"""Seasonal patterns. Being told of a season does not mean that a series has it."""

import math

import numpy as np
from scipy.signal import lfilter

from .calendars import Calendar
from .dice import Dice

_HAS_ITS_SEASON = {5: 0.3, 7: 0.6, 52: 0.55}  # the share of series, where it is unusually low
_TRUE_PERIODS = {52: 52.18, 365: 365.25}  # a year is no whole number of weeks or days
_YEAR_OF_WEEKS = 364


def pattern(dice: Dice, calendar: Calendar, regimes: np.ndarray, unrest: float) -> np.ndarray:
    first, second = calendar.seasons
    main = second if calendar.is_hour_and_day else first
    total = np.zeros(dice.steps)
    if main > 1 and dice.chance(_HAS_ITS_SEASON.get(main, 0.85 if calendar.reverts else 0.74)):
        smoothness = dice.between(0, 1.6) if main <= 12 else dice.between(0.6, 2.6)
        total = _season(dice, main, smoothness, unrest)
        if dice.chance(0.5):
            memory = main * dice.size(1, 30)
            total *= np.exp(unrest * dice.size(0.02, 0.4) * dice.reverting(memory))
        if regimes.any() and dice.chance(0.5):  # odd regimes have a pattern of their own
            other = total if dice.chance(0.6) else _season(dice, main, smoothness, unrest)
            total = np.where(regimes % 2, other * math.exp(dice.normal()), total)
        if second == 7 * first or calendar.is_hour_and_day:
            total = _with_weekends(dice, total, main, smoothness, unrest)
        total *= dice.size(0.15, 8)
    if calendar.is_hour_and_day and dice.chance(0.35):  # jobs that run on the hour
        total += dice.size(0.1, 4) * _season(dice, first, dice.between(0, 1.5), unrest)
    if second == _YEAR_OF_WEEKS:
        total += _year_of_days(dice, unrest)
    return total


def _shapes(dice: Dice, count: int, period: int, smoothness: float) -> np.ndarray:
    """`count` random cycles of size 1, whose overtones fall off by the power `smoothness`."""
    overtones = np.append(0, np.arange(1.0, period // 2 + 1) ** -smoothness)
    spectra = np.fft.rfft(dice.rng.standard_normal((count, period))) * overtones
    return np.fft.irfft(spectra, period) / np.sqrt(np.mean(overtones**2))


def _season(dice: Dice, period: int, smoothness: float, unrest: float) -> np.ndarray:
    """One shape again and again. It may change from cycle to cycle, and come early or late."""
    count = dice.steps // period + 3
    cycles = _shapes(dice, 1, period, smoothness).repeat(count, axis=0)
    if dice.chance(0.7):
        kept = math.exp(-1 / dice.size(1, 30))
        changes = _shapes(dice, count, period, smoothness)
        changes[1:] *= math.sqrt(1 - kept**2)
        cycles += unrest * dice.size(0.03, 0.7) * lfilter([1], [1, -kept], changes, axis=0)
    form = dice.between(0, 1)
    if form < 0.15:  # peaks or troughs
        cycles = dice.sign(0.6) * np.exp(np.minimum(cycles, 3)) / 2
    elif form < 0.3:  # open and closed
        cycles = np.tanh(dice.size(1, 12) * (cycles + dice.between(-1, 1)))

    places = dice.time + float(dice.rng.integers(period))
    if period in _TRUE_PERIODS and dice.chance(0.8):
        places *= period / _TRUE_PERIODS[period]
    if dice.chance(0.25):
        places += unrest * period * dice.size(0.004, 0.06) * dice.smooth(period * dice.size(0.2, 3))
    return np.interp(places, np.arange(cycles.size), cycles.ravel())


def _with_weekends(
    dice: Dice, daily: np.ndarray, day: int, smoothness: float, unrest: float
) -> np.ndarray:
    """Days off, among them the odd holiday, are lower, flatter or dead."""
    days = (dice.time + dice.rng.integers(7 * day)) // day
    saturday = min(dice.between(0, 2), 1)
    off = np.array([0, 0, 0, 0, 0, saturday, 1])[days % 7]
    off[(dice.rng.random(days[-1] + 1) < 0.02)[days]] = 1
    if dice.chance(0.15):
        daily = daily - off * (daily - daily[:day].min())
    elif dice.chance(0.55):
        other = dice.between(0, 1) * _season(dice, day, smoothness, unrest)
        change = dice.normal() - 0.7 - dice.between(0, 0.8) * daily + other
        daily = daily + dice.size(0.1, 1.5) * off * change
    if dice.chance(0.35):
        daily = daily + dice.size(0.05, 0.6) * _season(
            dice, 7 * day, dice.between(0.2, 1.5), unrest
        )
    return daily


def _year_of_days(dice: Dice, unrest: float) -> np.ndarray:
    """The weather's year, and holidays: on fixed dates, on the nearest Monday, or anywhere."""
    total = np.zeros(dice.steps)
    if dice.chance(0.55):
        total += dice.size(0.2, 5) * _season(dice, 365, dice.between(0.7, 3), unrest)
    if dice.chance(0.25):
        days = dice.time + dice.rng.integers(1461)  # anywhere between two leap years
        dates = (days % _TRUE_PERIODS[365]).astype(int)
        sizes = (dice.rng.random((2, 366)) < 0.012) * dice.rng.uniform(0.4, 1.5, (2, 366))
        on_dates = sizes[0][dates]
        on_mondays = np.convolve(sizes[1], np.ones(7), "same")[dates] * (days % 7 == 0)
        holidays = on_dates + on_mondays + dice.events(dice.steps / 200)
        total += dice.sign(0.25) * dice.size(0.5, 5) * holidays
    return total
