"""What every member of the ensemble gives."""

import abc
import dataclasses
from typing import ClassVar, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from scipy.special import ndtri

from zoo._types import Arrays, Config, Tensor, Tensors

from ..layout import Layout


class Prediction(NamedTuple):
    """In the history's units. Each part is (rows, horizon), but for `gaps`."""

    median: Tensor
    mean: Tensor
    gaps: Tensor  # (rows, horizon, quantiles): from the median to each of `layout.quantiles`
    deviation: Tensor  # the standard deviation

    @classmethod
    def around(cls, point: Tensor, gaps: Tensor, layout: Layout) -> "Prediction":
        """For a member that has one point, which then stands for both the median and the mean."""
        normal = np.abs(ndtri(layout.quantiles)).sum()
        return cls(point, point, gaps, tf.reduce_sum(gaps, -1) / normal)


@dataclasses.dataclass
class Member(abc.ABC):
    """All that a member has learned is in its fields, so that one routine saves any member."""

    layout: Layout
    options: Config = dataclasses.field(default_factory=dict)
    arrays: Arrays = dataclasses.field(default_factory=dict)
    models: dict[str, keras.Model] = dataclasses.field(default_factory=dict)

    trust: ClassVar[float] = 0.0  # the held-out windows that its own intervals are worth
    caution: ClassVar[float] = 1.5  # the stretch that they get without such evidence

    @abc.abstractmethod
    def predict(self, rows: Tensors) -> Prediction:
        """From `origins.as_rows`, with a `floor`, in ops that export. Rows may be wider than
        `layout.window`."""

    def reads(self, kind: str) -> list[int]:
        """Which of the "past" or "future" columns its forecasts depend on."""
        return []
