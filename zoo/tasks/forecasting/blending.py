"""How the members' predictions are combined."""

import dataclasses

import tensorflow as tf

from zoo._types import Tensor

from .members import Prediction

Weights = dict[str, float]


@dataclasses.dataclass
class Blend:
    """Weights by member, each set summing to 1, and calibrating factors."""

    median: Weights
    mean: Weights
    intervals: Weights
    stretch: list[float]  # of each interval
    widening: float  # of the standard deviation, from which totals get their intervals

    @classmethod
    def alone(cls, name: str, intervals: int, stretch: float = 1.0) -> "Blend":
        return cls({name: 1.0}, {name: 1.0}, {name: 1.0}, [stretch] * intervals, stretch)

    @property
    def used(self) -> list[str]:
        return list(self.median | self.mean | self.intervals)

    def combine(self, each: dict[str, Prediction]) -> Prediction:
        def weighted(part: str, weights: Weights) -> Tensor:
            values = {name: getattr(each[name], part) for name in weights}
            first, *others = weights
            total = values[first]
            for name in others:  # in this form, equal values give exactly that value
                total = total + weights[name] * (values[name] - values[first])
            return total

        gaps = weighted("gaps", self.intervals)
        return Prediction(
            weighted("median", self.median),
            weighted("mean", self.mean),
            gaps * tf.constant(self.stretch * 2, gaps.dtype),
            weighted("deviation", self.intervals) * self.widening,
        )


def describe(weights: Weights) -> str:
    ranked = sorted(weights.items(), key=lambda pair: -pair[1])
    if len(ranked) == 1:
        return ranked[0][0].replace("_", " ")
    return ", ".join(f"{weight:.0%} {name.replace('_', ' ')}" for name, weight in ranked)
