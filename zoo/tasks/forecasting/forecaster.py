"""`zoo.Forecaster`."""

import dataclasses
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import keras
import numpy as np
import pandas as pd
import tensorflow as tf

from zoo import models
from zoo._arguments import check_count
from zoo.evaluation.scores import naive_errors
from zoo.series.calendar import stamp_text
from zoo.series.columns import Names, find_columns
from zoo.series.panel import Panel, Schema
from zoo.serving.servable import Servable
from zoo.training.stopping import KeepBest

from ..base import Task, copy_of, own_randomness
from . import serving
from .blending import SIMPLE, Blend, calibrate, choose_weights, temper, window_losses
from .features import scale
from .inference import Inference, blended, interval_names
from .layout import MAX_WINDOW, Layout
from .network import network
from .training import EPOCHS, HeldOut, Trainer, hold_out
from .windows import Raw, Windows

MAX_HORIZON = 10_000
_FEWEST_STEPS = 12  # over all series, before a network is worth training


class Forecaster(Task):
    """Forecasts, with intervals, for one series or a panel of many.

    Args:
        horizon: steps to forecast.
        model: "auto" blends GRUs, a dense network and simple baselines as held-out data advises.
            A registered name, or a function (input_shape, outputs) -> Keras model, is used alone.
        window: steps of history to read; by default it follows from the season and the horizon.
        season: steps in a season; by default it follows from the dates, or else the values.
        levels: of the intervals, in percent.
        point: "median", or "mean" for forecasts that add up.

    `Task` describes the rest. Fitting sets `models_`, `weights_` (the blend), `window_`,
    `season_` and `notes_` (what was assumed and chosen).
    """

    layout_: Layout
    _blend: Blend
    _trained_until: dict[str, int]  # for each series, the calendar position after its training data

    def __init__(
        self,
        horizon: int,
        *,
        model: str | Callable[..., keras.Model] = "auto",
        window: int | None = None,
        season: int | None = None,
        levels: Sequence[float] = (80, 95),
        point: str = "median",
        seed: int = 0,
        budget: float = 1.0,
        callbacks: Any = None,
        strategy: Any = None,
        checkpoint: str | os.PathLike | None = None,
        verbose: bool = True,
    ) -> None:
        self.horizon, self.model, self.window, self.season = horizon, model, window, season
        self.levels, self.point, self.seed, self.budget = levels, point, seed, budget
        self.callbacks, self.strategy, self.checkpoint = callbacks, strategy, checkpoint
        self.verbose = verbose

    def fit(
        self,
        frame: pd.DataFrame,
        target: Names = None,
        *,
        time: Names = None,
        id: Names = None,
        past: Names = (),
        future: Names = (),
        static: Names = (),
        absent: str = "missing",
        warm_start: bool = False,
    ) -> Self:
        """Train on a table. `warm_start` fine-tunes a fitted model, on the columns it knows."""
        if warm_start and hasattr(self, "models_"):
            return self._fit(Panel.with_schema(frame, self.schema_), warm=True)
        parts = {"time": time, "id": id, "past": past, "future": future, "static": static}
        columns = find_columns(frame, target=target, **parts)
        return self._fit(Panel.from_frame(frame, columns, absent=absent))

    def predict(self, frame: pd.DataFrame | None = None) -> pd.DataFrame:
        """The next `horizon` steps of each series in `frame`, or in the fitted data."""
        panel = self._panel(frame)
        series = self._forecastable(panel)
        candidates = self._inference.run(Windows(panel, self.layout_), series, panel.lengths)
        results = blended(candidates, self._blend, self.layout_.levels)
        table = self._table(panel, series, panel.lengths, results)
        table.attrs["notes"] = [*panel.notes, *self._unfamiliar(panel)]
        return table

    def future_frame(self, frame: pd.DataFrame | None = None) -> pd.DataFrame:
        """The rows that `predict` needs after the history: fill in their known-future columns."""
        panel = self._panel(frame)
        positions = (panel.starts + panel.lengths)[:, None] + np.arange(self.layout_.horizon)
        rows = panel.index_frame(np.arange(len(positions))[:, None], positions)
        return rows.assign(**dict.fromkeys(self.schema_.columns.future, np.nan))

    def export_inputs(self, frame: pd.DataFrame | None = None) -> Raw:
        """The arrays for which an export gives what `predict(frame)` gives, a row a series."""
        panel = self._panel(frame)
        return Windows(panel, self.layout_).for_forecast(self._forecastable(panel), panel.lengths)

    def plot(self, frame: pd.DataFrame | None = None) -> Any:
        """A matplotlib figure of history, forecast and intervals, for the first few series."""
        from zoo.reports import plots

        return plots.forecasts(self._panel(frame), self.predict(frame), self.layout_.levels)

    def servable(self, format: str) -> Servable:
        self._require_fitted()
        return serving.servable(self._inference, self._blend, self.schema_, format)

    @property
    def weights_(self) -> dict[str, float]:
        return self._blend.weights

    @property
    def window_(self) -> int:
        return self.layout_.window

    @property
    def season_(self) -> int:
        return self.layout_.season

    def _settings(self) -> dict[str, Any]:
        horizon = check_count("Forecaster", "horizon", self.horizon)
        for name, most in (
            ("horizon", MAX_HORIZON),
            ("window", MAX_WINDOW),
            ("season", MAX_WINDOW),
        ):
            value = getattr(self, name)
            if value is not None and check_count("Forecaster", name, value) > most:
                raise ValueError(f"Expected {name} of at most {most:,}. Use a coarser frequency.")
        levels = sorted({float(level) for level in np.atleast_1d(self.levels)})
        if not all(1 <= level < 100 for level in levels):
            raise ValueError(
                f"Expected levels in percent, such as (80, 95); received {self.levels}."
            )
        if self.point not in ("median", "mean"):
            raise ValueError(f"Expected point='median' or point='mean', received {self.point!r}.")
        return {"horizon": horizon, "levels": levels, "mean": self.point == "mean"}

    def _members(self) -> dict[str, Any]:
        if self.model == "auto":
            return {"gru_0": "gru", "gru_1": "gru", "dense": "dense"}
        trainable = callable(self.model) or models.entry(self.model, "many_to_one").trainable
        return {"network": self.model} if trainable else {}

    @own_randomness
    def _fit(self, panel: Panel, warm: bool = False) -> Self:
        settings, members = self._settings(), {} if warm else self._members()
        outputs = {"forecast", "target", *interval_names(settings["levels"])}
        if clash := outputs & {*panel.schema.columns.id, panel.schema.columns.time}:
            raise ValueError(f"The column {clash.pop()!r} has the name of an output. Rename it.")
        held, notes = hold_out(panel, settings["horizon"]), list(panel.notes)
        layout = Layout.of(panel, held.known, self.window, self.season, **settings)
        if warm:
            if any(getattr(self.layout_, name) != value for name, value in settings.items()):
                raise ValueError("warm_start keeps horizon, levels and point. Fit afresh instead.")
            negatives = layout.negatives or self.layout_.negatives
            layout = dataclasses.replace(self.layout_, negatives=negatives)
        trainer, strategy = Trainer(panel, layout, held, self.budget), self._begin()
        enough = held.known.lengths.clip(1).sum() - len(panel.lengths) >= _FEWEST_STEPS
        trainable = enough and len(held.series) and trainer.weights.any()
        if members and not trainable:
            notes.append("The history is too short or too flat to train a network on.")
            members = {}
        with strategy.scope():
            if warm:  # on copies, so that a failure leaves this forecaster as it was
                networks = {name: copy_of(model) for name, model in self.models_.items()}
            else:
                raw = Windows(panel, layout).inputs(np.zeros(1, int), panel.lengths[:1])
                inputs = scale(layout, {name: tf.constant(x) for name, x in raw.items()}).inputs
                shapes = {name: tuple(x.shape[1:]) for name, x in inputs.items()}
                networks = {
                    name: network(name, kind, layout, shapes) for name, kind in members.items()
                }
            model = trainer.model(networks, gentle=warm) if networks and trainable else None
        inference, names = Inference(layout, networks), list(networks)
        source, steps = [panel.y, panel.past, panel.future], trainer.steps_per_epoch
        judged = not warm or not (self._has_seen(panel, held.known.lengths) or not trainable)

        if model and judged:
            data = trainer.drawn(held.known, names, [self.seed, 0])
            options = {"validation_data": trainer.validation(names), "steps_per_epoch": steps}
            self._train(
                "training", model, data, source, [KeepBest(networks)], epochs=EPOCHS, **options
            )
        blend = self._judge(inference, panel, held) if judged else self._blend
        if model:
            model.optimizer.iterations.assign(EPOCHS * steps)
            data, epochs = trainer.drawn(panel, names, [self.seed, 1]), trainer.second_epochs
            self._train("finishing", model, data, source, [], epochs=epochs, steps_per_epoch=steps)

        ends = dict(zip(panel.names, (panel.starts + panel.lengths).tolist(), strict=True))
        for name, end in self._trained_until.items() if warm else ():
            ends[name] = max(end, ends.get(name, end))
        season = f"a season of {layout.season} steps" if layout.season > 1 else "no season"
        self.notes_ = [
            *notes,
            f"Using {season} and the last {layout.window} steps.",
            blend.describe(),
        ]
        self.models_, self.layout_, self.schema_ = networks, layout, panel.schema
        self._inference, self._blend, self._trained_until = inference, blend, ends
        self._recent = panel.tail(max(layout.window, 6 * layout.horizon))
        return self

    def _judge(self, inference: Inference, panel: Panel, held: HeldOut) -> Blend:
        """Choose the blend and calibrate the intervals on the held-out windows."""
        layout = inference.layout
        blend = Blend(
            {"network" if inference.networks else "naive": 1.0}, [1.0] * len(layout.levels)
        )
        if not len(held.series):
            return blend
        windows = Windows(panel, layout)
        candidates = inference.run(windows, held.series, held.origins)
        actual = windows.outcomes(held.series, held.origins)
        units = naive_errors(held.known, layout.season)[held.series, None]
        errors = {
            name: np.nan_to_num((candidates[name] - actual) / units).reshape(len(actual), -1)
            for name in ("network", "dense", *SIMPLE)
            if name in candidates
        }
        if "dense" in errors:
            blend.weights = choose_weights(errors, layout.mean, held.independent)
            blend.errors = {
                n: float(window_losses(e, layout.mean).mean()) for n, e in errors.items()
            }
        misses = (actual - blended(candidates, blend, layout.levels)["forecast"].numpy()) / units
        known = ~np.isnan(misses)
        gaps = (candidates["gaps"] / units[..., None])[known]
        blend.stretch = calibrate(misses[known], gaps, layout.levels, held.independent)
        if sum(blend.weights.get(name, 0) for name in ("network", "dense")) > 0.5:
            blend.stretch = temper(blend.stretch, held.independent, len(panel.lengths))
        return blend

    def _has_seen(self, panel: Panel, lengths: np.ndarray) -> bool:
        """Whether training covered any step of `panel` after the first `lengths`."""
        never = np.iinfo(np.int64).min
        until = np.array([self._trained_until.get(name, never) for name in panel.names])
        return bool(((panel.starts + lengths < until) & (lengths < panel.lengths)).any())

    def _unfamiliar(self, panel: Panel) -> Iterator[str]:
        for kind in ("past", "future"):
            if self.layout_.columns(kind):
                centre, spread = map(np.array, self.layout_.scalers[kind])
                far = (np.abs(getattr(panel, kind) - centre) > 10 * spread).mean(axis=0) > 0.5
                for name in np.array(panel.schema.names(kind))[far].tolist():
                    yield f"Column {name!r} is far from the values trained on. Check its units."

    def _panel(self, frame: pd.DataFrame | None) -> Panel:
        self._require_fitted()
        return self._recent if frame is None else Panel.with_schema(frame, self.schema_)

    def _forecastable(self, panel: Panel) -> np.ndarray:
        """The numbers of all the series, once it is clear that their known future is there."""
        horizon, columns = self.horizon, panel.schema.columns.future
        short = np.diff(panel.offsets) - panel.lengths < horizon
        if columns and not short.any():
            ahead = (panel.offsets[:-1] + panel.lengths)[:, None] + np.arange(horizon)
            short = np.isnan(panel.future[ahead]).all(axis=1).any(axis=1)
        if columns and short.any():
            which = f" for series {panel.names[short.argmax()]}" if panel.schema.columns.id else ""
            following = (panel.starts + panel.lengths)[short.argmax()] + np.array([0, horizon - 1])
            first, last = map(stamp_text, panel.schema.calendar.times(following))
            raise ValueError(
                f"The known-future columns {', '.join(map(repr, columns))} are needed from {first} "
                f"to {last}{which}. Give each of those steps a row with them filled in and an "
                "empty target (in Python, future_frame() lists the rows); or shorten the horizon, "
                "or remove a series that has ended."
            )
        return np.arange(len(panel.lengths))

    def _table(
        self, panel: Panel, series: np.ndarray, origins: np.ndarray, values: Raw
    ) -> pd.DataFrame:
        """A row for each origin, target and step, from arrays of (origins, horizon, targets)."""
        targets, steps = self.schema_.columns.target, np.arange(self.layout_.horizon)
        positions = (panel.starts[series] + origins)[:, None, None] + np.tile(
            steps, (len(targets), 1)
        )
        table = panel.index_frame(series[:, None, None], positions)
        if len(targets) > 1:
            table["target"] = np.tile(np.repeat(targets, len(steps)), len(series))
        return table.assign(**{name: np.swapaxes(x, 1, 2).ravel() for name, x in values.items()})

    def _fitted_state(self) -> tuple[dict[str, Any], Raw]:
        state = {
            "layout": dataclasses.asdict(self.layout_),
            "schema": self.schema_.to_dict(),
            "blend": dataclasses.asdict(self._blend),
            "notes": self.notes_,
            "trained_until": self._trained_until,
        }
        return state, self._recent.to_arrays()

    def _restore(
        self, networks: dict[str, keras.Model], state: dict[str, Any], arrays: Raw
    ) -> None:
        self.layout_, self.schema_ = Layout(**state["layout"]), Schema.from_dict(state["schema"])
        self.models_, self.notes_, self._blend = networks, state["notes"], Blend(**state["blend"])
        self._inference, self._trained_until = (
            Inference(self.layout_, networks),
            state["trained_until"],
        )
        self._recent = Panel.from_arrays(arrays, self.schema_)
        self.levels = tuple(np.atleast_1d(self.levels).tolist())
