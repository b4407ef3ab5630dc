"""The one rule for saying that a model beats another."""

import dataclasses

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

_CONFIDENCE = 0.975  # one-sided: about two standard errors, and more on few cases
_LEAST_CHANGE = 0.01  # a smaller share of the loss is not worth a claim, however certain
_LEAST_SCATTER = 0.1  # of the mean gain: a few cases that agree exactly are still only a few


@dataclasses.dataclass(frozen=True)
class Comparison:
    """Two models' losses on the same cases."""

    change: float  # our mean loss over theirs, less 1: -0.2 is a fifth lower
    clear: bool  # the change is too large to be chance

    @property
    def beats(self) -> bool:
        return self.clear and self.change < 0

    @property
    def is_level(self) -> bool:
        return abs(self.change) <= _LEAST_CHANGE

    @property
    def is_lower(self) -> bool:
        """Clearly or not."""
        return self.change < 0 and not self.is_level

    @property
    def verb(self) -> str:
        """For a sentence of the form "ours ... theirs"."""
        if self.beats:
            return "beats"
        if self.is_lower:
            return "does not clearly beat"
        return "does not beat"


def compare(ours: ArrayLike, theirs: ArrayLike, independent: float | None = None) -> Comparison:
    """A paired t-test on a loss for each case, such as an absolute error or 1 for a wrong label.

    Where cases overlap, as the windows of one series do, `independent` is how many they are worth.
    """
    ours, theirs = np.ravel(ours).astype(float), np.ravel(theirs).astype(float)
    if not theirs.any():
        return Comparison(float(ours.any()), clear=False)
    change = float(ours.mean() / theirs.mean() - 1)
    count = len(ours) if independent is None else min(independent, len(ours))
    if count < 2 or abs(change) <= _LEAST_CHANGE:
        return Comparison(change, clear=False)
    gains = theirs - ours
    scatter = max(gains.std(ddof=1), _LEAST_SCATTER * abs(gains.mean()))
    standard_errors = abs(gains.mean()) / scatter * np.sqrt(count)
    return Comparison(change, clear=bool(standard_errors > stdtrit(count - 1, _CONFIDENCE)))
