"""One dense layer from the scaled window to the horizon, solved by least squares."""

from typing import Self

import numpy as np
import tensorflow as tf

from zoo._types import Tensors
from zoo.series.panel import Panel

from ..features import limited
from ..layout import Layout
from ..origins import draw_origins, history_at, outcomes_at
from ..scaling import scaled
from .baselines import with_walking_intervals
from .member import Member, Prediction

_MOST_WINDOWS = 20_000
_CELLS_AT_ONCE = 1 << 20
_MOST_PRODUCTS = 5e9  # windows times weights and their pairs: about a second
_PENALTY = 0.5  # for each step of the window


class Linear(Member):
    @classmethod
    def fit(cls, layout: Layout, panel: Panel, rng: np.random.Generator) -> Self:
        span = layout.width + layout.horizon
        available = int(panel.lengths.sum()) * layout.targets
        wanted = int(min(_MOST_WINDOWS, _MOST_PRODUCTS / (layout.width * span), 4 * available))
        at_once = max(_CELLS_AT_ONCE // (span * layout.targets), 1)
        products = np.zeros((layout.width, span))
        for first in range(0, wanted, at_once):
            count = min(at_once, wanted - first)
            series, origins, targets = draw_origins(panel, layout.season, rng, count)
            drawn = np.arange(count)
            history = history_at(panel, series, origins, layout.window)[drawn, :, targets]
            outcomes = outcomes_at(panel, series, origins, layout.horizon)[drawn, targets]
            window = scaled(layout, tf.constant(history))
            with np.errstate(all="ignore"):
                future = (outcomes - window.level.numpy()) / window.spread.numpy()
            usable = np.isfinite(future).mean(axis=1) > 0.8
            both = np.hstack([window.z, np.where(np.isfinite(future), future, 0)])[usable]
            both = limited(both.astype("float32")).numpy()
            products += both[:, : layout.width].T @ both
        products *= min(available / max(wanted, 1), 1)  # a window drawn twice is no more evidence
        pairs, outcomes = np.hsplit(products, [layout.width])
        kernel = np.linalg.solve(pairs + _PENALTY * layout.width * np.eye(layout.width), outcomes)
        return cls(layout, arrays={"kernel": kernel.astype("float32")})

    def predict(self, rows: Tensors) -> Prediction:
        window = scaled(self.layout, rows["history"])
        point = window.restored(tf.matmul(limited(window.z), self.arrays["kernel"]))
        return with_walking_intervals(window, point)
