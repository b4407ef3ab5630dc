"""Weigh the networks against the baselines, and calibrate the intervals, on held-out windows."""

import dataclasses

import numpy as np
from scipy.special import ndtri

from zoo.evaluation.scores import clear_gain

from .layout import LARGE_PANEL

SIMPLE = ("naive", "seasonal_naive", "drift", "average")
_ROUNDS = 8
_CAUTIOUS = 1.5  # the stretch to assume without evidence
_ENOUGH, _PLENTY = 8, 200  # independent windows: to fit weights at all, and to trust them outright


@dataclasses.dataclass
class Blend:
    weights: dict[str, float]  # of "network", "dense" and the SIMPLE baselines
    stretch: list[float]  # of each interval
    errors: dict[str, float] = dataclasses.field(default_factory=dict)  # scaled, held out

    def describe(self) -> str:
        shares = [f"{weight:.0%} {name.replace('_', ' ')}" for name, weight in self.weights.items()]
        mix = shares[0].removeprefix("100% ") if len(shares) == 1 else ", ".join(shares)
        if not self.errors:
            return f"The final forecast uses: {mix}."
        if set(self.weights) <= set(SIMPLE):
            return f"On held-out data no network clearly won, so the final forecast uses: {mix}."
        return f"For the final forecast, held-out data chose: {mix}."


def window_losses(errors: np.ndarray, mean: bool) -> np.ndarray:
    """From scaled errors of (windows, steps), with zero where nothing was observed."""
    return np.mean(errors**2 if mean else np.abs(errors), axis=1)


def choose_weights(
    errors: dict[str, np.ndarray], mean: bool, independent: float
) -> dict[str, float]:
    """Start from the networks and add whatever helps; keep that only if it clearly beats naive."""

    def losses(picks: list[str]) -> np.ndarray:
        return window_losses(np.mean([errors[name] for name in picks], axis=0), mean)

    def best_of(options: list[list[str]]) -> list[str]:
        return min(options, key=lambda picks: losses(picks).mean())

    def clearly_better(ours: list[str], theirs: list[str], errors_apart: float) -> bool:
        a, b = losses(ours), losses(theirs)
        large = a.mean() < 0.7 * b.mean() and independent > 1
        return a.mean() < 0.99 * b.mean() and (
            large or clear_gain(a, b, independent) > errors_apart
        )

    picks = ["network", "dense"]
    if independent < _ENOUGH:  # little data seldom repays the recurrent layers
        picks = best_of([picks, ["dense"]])
    greedy: list[str] = []
    for _ in range(_ROUNDS):
        greedy = best_of([[*greedy, name] for name in errors])
    trusted = independent >= _ENOUGH or losses(greedy).mean() < 0.25 * losses(picks).mean()
    if independent >= _PLENTY or (trusted and clearly_better(greedy, picks, 1.0)):
        picks = greedy
    fallback = best_of([["naive"], ["seasonal_naive"]])
    simple = best_of([[name] for name in SIMPLE])
    if clearly_better(simple, fallback, 2.5):
        fallback = simple
    if not clearly_better(picks, fallback, 2.0):
        # Naive is exact for a random walk, so it wins a doubtful case. Seasonal naive repeats one
        # season's noise, and is seldom best on more than a few windows.
        if fallback != ["seasonal_naive"]:
            picks = fallback
        elif losses(fallback).mean() <= losses(picks).mean():
            certain = (
                independent >= _ENOUGH or not losses(fallback).mean() > 0.1 * losses(picks).mean()
            )
            picks = fallback if certain else picks + fallback * len(picks)
    return {name: picks.count(name) / len(picks) for name in errors if name in picks}


def calibrate(
    errors: np.ndarray, gaps: np.ndarray, levels: list[float], independent: float
) -> list[float]:
    """The stretch that makes each interval hold its share of `errors`, actual less forecast.

    `gaps` has a row an error: distances to the lower ends, then to the upper ends. Both are scaled
    as in MASE. With few independent windows the share is raised, as in split conformal prediction,
    and the intervals lean towards errors of size 1, so that one calm period cannot shrink them.
    """
    stretch = []
    for index, level in enumerate(levels):
        gap = np.where(errors < 0, gaps[:, index], gaps[:, gaps.shape[1] // 2 + index])
        ratios = np.abs(errors[gap > 0]) / gap[gap > 0]
        share = min(level / 100 * (1 + 1 / (4 * independent + 1)), 1.0)
        found = float(np.quantile(ratios, share)) if ratios.size else 1.0
        doubt = _ENOUGH / (_ENOUGH + independent**2) * (found > 1e-3)
        cautious = ndtri(0.5 + level / 200) / gap.mean() if ratios.size else 0.0
        stretch.append(found + doubt * max(max(cautious, _CAUTIOUS) - found, 0))
    return stretch


def temper(stretch: list[float], independent: float, series: int) -> list[float]:
    """Move a large panel's stretch towards the networks' own quantiles.

    Its held-out windows are many but span few periods, which may have been unusually calm or rough
    for all the series at once. The quantiles were learned from every period, and count as one more.
    """
    periods = max(independent / series, 1)
    return (
        [value ** (periods / (periods + 1)) for value in stretch]
        if series >= LARGE_PANEL
        else stretch
    )
