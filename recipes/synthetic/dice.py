"""Random numbers and random processes, for one series."""

import math

import numpy as np
from scipy.signal import lfilter


def fading(x: np.ndarray, memory: float) -> np.ndarray:
    """Each value lingers, and falls by a factor of e in `memory` steps."""
    return lfilter([1], [1, -math.exp(-1 / memory)], x)


class Dice:
    """The processes have `steps` values: `known` of history, then the future. Their size is 1."""

    def __init__(self, rng: np.random.Generator, known: int, horizon: int) -> None:
        self.rng = rng
        self.known = known
        self.steps = known + horizon
        self.time = np.arange(self.steps)

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def between(self, low: float, high: float) -> float:
        return low + (high - low) * self.rng.random()

    def size(self, low: float, high: float) -> float:
        """A number whose logarithm is uniform."""
        return low * (high / low) ** self.rng.random()

    def normal(self) -> float:
        return self.rng.standard_normal()

    def sign(self, positive: float = 0.5) -> int:
        return 1 if self.chance(positive) else -1

    def white(self) -> np.ndarray:
        return self.rng.standard_normal(self.steps)

    def shocks(self) -> np.ndarray:
        """White noise, more often than not with heavy tails."""
        if self.chance(0.4):
            return self.white()
        return self.white() * np.exp(self.between(0, 0.7) * self.white())

    def events(self, count: float) -> np.ndarray:
        """True at about `count` steps."""
        return self.rng.random(self.steps) < count / self.steps

    def reverting(self, memory: float) -> np.ndarray:
        """An autoregression of order 1, which starts in its steady state."""
        shocks = self.shocks()
        shocks[1:] *= math.sqrt(1 - math.exp(-2 / memory))
        return fading(shocks, memory)

    def smooth(self, memory: float) -> np.ndarray:
        """A reverting process smoothed once more, so that it has momentum."""
        kept = math.exp(-1 / memory)
        rough = self.reverting(memory) * (1 - kept) * (1 + kept) / math.sqrt(1 + kept**2)
        rough[0] = rough[0] / (1 - kept) / 2 + self.normal() / math.sqrt(2)
        return fading(rough, memory)

    def cycling(self, period: float, memory: float) -> np.ndarray:
        """A wave whose height and phase drift, as sunspots do."""
        height = self.reverting(memory) + 1j * self.reverting(memory)
        return (height * np.exp(2j * math.pi * self.time / period)).real

    def stretch(self, longest: float) -> slice:
        """Some steps in a row, in the history."""
        start = self.rng.integers(self.known)
        return slice(start, start + math.ceil(self.size(1, max(longest, 1))))
