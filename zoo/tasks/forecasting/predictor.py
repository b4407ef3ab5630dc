"""What predicts: from raw windows to forecasts in the user's units, for `predict` and exports."""

import dataclasses
from collections.abc import Callable, Sequence

import keras
import numpy as np
import tensorflow as tf
from scipy.special import ndtri

from zoo._types import Array, Arrays, Nested, Tensor, Tensors
from zoo.series.panel import Panel

from . import guards, pretrained
from .blending import Blend
from .effects import Effects
from .layout import Layout
from .members import Member, Prediction
from .moments import count, is_known, missing_where
from .origins import as_rows, covariates_at, history_at
from .settings import Sign

_CELLS_AT_ONCE = 1 << 21


def interval_names(levels: list[float]) -> list[str]:
    return [f"{side}_{level:g}" for level in levels for side in ("lower", "upper")]


@dataclasses.dataclass
class Predictor:
    layout: Layout  # its window is the widest that any part reads
    members: dict[str, Member]
    blend: Blend
    effects: Effects | None
    nonnegative: Sign
    guarded: bool = True  # wild values are set aside, and intervals have a least width

    @property
    def models(self) -> dict[str, keras.Model]:
        return {name: m for member in self.members.values() for name, m in member.models.items()}

    def inputs(self, panel: Panel, series: Array, origins: Array) -> Arrays:
        """What an export takes. Where a whole window is missing, it starts with the last value."""
        history = history_at(panel, series, origins, self.layout.window)
        pasts = [
            panel.y[panel.offsets[one] :][: np.clip(origin, 0, panel.lengths[one])]
            for one, origin in zip(series, origins, strict=True)
        ]
        for row, target in np.argwhere(np.isnan(history).all(axis=1)):
            earlier = pasts[row][:, target]
            for value in earlier[~np.isnan(earlier)][-1:]:
                history[row, 0, target] = value
        raw = {"history": history} | covariates_at(panel, self.layout, series, origins)
        if self.layout.negatives:
            raw["never_negative"] = np.array([~(past < 0).any(axis=0) for past in pasts], float)
        if self.effects:
            raw |= self.effects.inputs(panel, series, origins, self.layout)
        return raw

    def rules(self, rows: Tensors) -> Tensors:
        """Each row's floor, and whether its point is the mean."""
        return {
            "floor": guards.floor(rows, self.nonnegative),
            "wants_mean": guards.wants_mean(rows["history"], self.layout.point),
        }

    def estimate(self, rows: Tensors, alone: Sequence[str] = ()) -> Tensors:
        """The base's median, mean, gaps and deviation, and what `reported` needs besides.

        The members named in `alone` add their own base, as "point of NAME".
        """
        history, rules = rows["history"], self.rules(rows)
        base, gain, shift = self._base(rows, rules["floor"])
        each = self._each(base, list(dict.fromkeys([*self.blend.used, *alone])))
        blended = self.blend.combine(each)
        if self.guarded:
            least = guards.least_deviation(base["history"], self.layout.season)
            normal = np.abs(ndtri(self.layout.quantiles)).astype(history.dtype.name)
            blended = blended._replace(
                gaps=tf.maximum(blended.gaps, least[..., None] * normal),
                deviation=tf.maximum(blended.deviation, least),
            )
        points = {f"point of {name}": base_point(each[name]._asdict() | rules) for name in alone}
        return blended._asdict() | rules | points | {"gain": gain, "shift": shift}

    def reported(self, estimate: Tensors) -> Tensors:
        """The forecast and its intervals. They nest, and they hold the forecast."""
        point = restored(estimate, base_point(estimate))
        results, lower, upper = [], point, point
        median, gaps = estimate["median"], estimate["gaps"]
        for index in range(len(self.layout.levels)):
            below, above = gaps[..., index], gaps[..., len(self.layout.levels) + index]
            lower = tf.minimum(lower, restored(estimate, median - below))
            upper = tf.maximum(upper, restored(estimate, median + above))
            results += [lower, upper]
        names = interval_names(self.layout.levels)
        return {"forecast": point} | dict(zip(names, results, strict=True))

    def run(
        self, function: Callable[[Tensors], Nested], panel: Panel, series: Array, origins: Array
    ) -> Nested:
        """A function of rows at these origins, a few at a time. It gives a row a target."""
        layout = self.layout
        columns = 2 + layout.columns("past") + layout.columns("future")
        columns += self.effects.size if self.effects else 0
        cells = layout.window * columns + layout.horizon * (columns + 4 * len(self.members))
        size = max(_CELLS_AT_ONCE // (cells * layout.targets), 1)
        parts = []
        for first in range(0, len(series), size):
            chunk = slice(first, first + size)
            parts.append(function(as_rows(self.inputs(panel, series[chunk], origins[chunk]))))
        return tf.nest.map_structure(lambda *values: np.concatenate(values), *parts)

    def run_members(self, panel: Panel, series: Array, origins: Array) -> dict[str, Prediction]:
        """Every member's own prediction of the base."""

        def each(rows: Tensors) -> dict[str, Prediction]:
            base, _, _ = self._base(rows, guards.floor(rows, self.nonnegative))
            return self._each(base, list(self.members))

        return self.run(each, panel, series, origins)

    def _base(self, rows: Tensors, floor: Tensor) -> tuple[Tensors, Tensor, Tensor]:
        """The rows without effects or wild values; and the gain and shift of each step ahead."""
        history = rows["history"]
        shift = tf.zeros(tf.shape(floor), history.dtype)
        gain = shift + 1
        if self.effects:
            gains, shifts = self.effects.gains_and_shifts(rows, self.layout.horizon)
            history = self.effects.removed(history, gains, shifts)
            gain, shift = gains[:, -self.layout.horizon :], shifts[:, -self.layout.horizon :]
            floor = self.effects.base_floor(rows, floor)
        if self.guarded:
            wild = pretrained.wild_values(history, (self.layout.season, 1))
            history = missing_where(wild, history)
        return rows | {"history": history, "floor": floor}, gain, shift

    def _each(self, base: Tensors, names: list[str]) -> dict[str, Prediction]:
        empty = count(is_known(base["history"])) < 1
        each = {}
        for name in names:
            found = self.members[name].predict(base)
            each[name] = found._replace(
                median=missing_where(empty, tf.maximum(found.median, base["floor"])),
                mean=missing_where(empty, tf.maximum(found.mean, base["floor"])),
            )
        return each


def base_point(estimate: Tensors) -> Tensor:
    return tf.where(estimate["wants_mean"], estimate["mean"], estimate["median"])


def restored(estimate: Tensors, base: Tensor) -> Tensor:
    """A value of the base, with the effects put back and kept above the floor."""
    value = base * estimate["gain"] + estimate["shift"]
    return tf.where(value < estimate["floor"], estimate["floor"], value)


def moved(estimate: Tensors, by: Tensor) -> Tensors:
    return estimate | {"median": estimate["median"] + by, "mean": estimate["mean"] + by}
