"""`zoo.Imputer`."""

import dataclasses
from collections.abc import Sequence
from numbers import Real
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags

from zoo._arguments import check_count
from zoo._types import Array, PathLike
from zoo.series.frames import Table, as_pandas
from zoo.series.naming import Names
from zoo.series.schema import Schema
from zoo.series.seasons import infer_season
from zoo.serving.servable import Servable
from zoo.tables.options import Codes, numeric_codes
from zoo.tasks.base import Task
from zoo.tasks.saving import Saved
from zoo.training.driver import Callbacks, Strategy, copy_of

from . import network, training
from .filler import Filler, moments, standardised
from .grid import Grid, columns_of
from .guessing import run_trial
from .hiding import Gaps, gap_lengths
from .whole import whole_range, with_fills

MOST_COLUMNS = 256
LONGEST_SEASON = 400  # each training window carries six seasons
_FEWEST_VALUES = 30  # in each column
_FEWEST_STEPS = 16  # in the longest series
_HELD_OUT = 0.15  # of the steps
_MOST_HELD_OUT = 20_000
_SEASON_SAMPLE = 8  # columns that are searched for a season


class Imputer(OneToOneFeatureMixin, TransformerMixin, Task):
    """Fills the gaps in series, from both sides, the seasons and the other columns.

    Args:
        levels: Of the intervals that `predict` gives, in percent.
        gap: The longest gap to learn and test on, in steps. By default it follows the table's.
        season: The steps in a season, or 1 for none. By default it is found.
        units: The width of the recurrent layers; with 0, a dense layer takes their place.
        seed, budget, callbacks, strategy, checkpoint, verbose: As for every task.

    After `fit` it has `columns_`, `season_`, `gap_`, `verdict_` and `scores_`: each column's mean
    absolute error on hidden blocks in standard deviations, beside that of linear interpolation.
    """

    def __init__(
        self,
        *,
        levels: Sequence[float] = (80, 95),
        gap: int | None = None,
        season: int | None = None,
        units: int = 64,
        seed: int = 0,
        budget: float = 1.0,
        callbacks: Callbacks | None = None,
        strategy: Strategy = None,
        checkpoint: PathLike | None = None,
        verbose: bool = True,
    ) -> None:
        self.levels = levels
        self.gap = gap
        self.season = season
        self.units = units
        self.seed = seed
        self.budget = budget
        self.callbacks = callbacks
        self.strategy = strategy
        self.checkpoint = checkpoint
        self.verbose = verbose

    def fit(
        self,
        frame: Table,
        y: None = None,
        *,
        target: Names = None,
        time: Names = None,
        id: Names = None,
        missing: Codes = None,
        repeats: str | None = None,
        zone: str | None = None,
        warm_start: bool = False,
    ) -> Self:
        """Learn to restore hidden values, and test that on the last steps, which are held out.

        Args:
            frame: A table, gaps and all, or an array of (steps, columns).
            y: Unused; scikit-learn's pipelines pass it.
            target: The columns to fill. By default, all columns of numbers but `time` and `id`.
            time, id, missing, repeats, zone: As for the Forecaster.
            warm_start: Fine-tune the network, with its columns, season and scales.
        """
        self._check_settings()
        driver = self._driver()
        warm = warm_start and self.__sklearn_is_fitted__()
        if warm and target is None:
            target = self.columns_
        grid = Grid.found(frame, target, time, id, missing=missing, repeats=repeats, zone=zone)
        if warm and grid.columns != self.columns_:
            raise ValueError(f"warm_start needs the fitted columns, {self.columns_}.")
        _check_size(grid)
        numbers = dict(self._filler_.numbers) if warm else moments(grid.values)
        series = standardised(grid.series, numbers, bool(grid.schema.columns.id))[0]
        gaps = Gaps.like(series, self.gap)
        starts = _held_out_starts(series)
        taught = [values[:start] for values, start in zip(series, starts, strict=True) if start]

        with driver.building():
            if warm:
                model = copy_of(self.models_["network"])
            else:
                season = self.season or _season(taught, grid.schema)
                sizes, mix = training.error_sizes(taught, gaps), training.column_mix(taught, gaps)
                model = network.build(season, sizes, mix, self.units)
        training.train(driver, model, taught, gaps, self.budget, warm)
        model = copy_of(model)
        levels = sorted(set(map(float, self.levels)))
        trial = run_trial(model, series, starts, gaps, levels, driver.rng(2))

        numbers |= {name: trial.table[name].to_numpy() for name in trial.table}
        numbers["bounds"] = trial.bounds
        numbers["signed"] = np.nanmin(grid.values, axis=0) < 0
        given = as_pandas(frame).columns
        state = {
            "schema": grid.schema.to_dict(),
            "gaps": dataclasses.asdict(gaps),
            "levels": levels,
            "verdict": trial.verdict,
            "features": [name if isinstance(name, str) else None for name in given],
        }
        self._from_saved(Saved(state, numbers, {"network": model}))
        return self

    def transform(self, frame: Table) -> pd.DataFrame | Array:
        """A copy with the gaps filled. Every other cell, the rows and the index stay as they are.
        An array gives an array."""
        filled = self._filled(frame, details=False, add_rows=False)
        return filled.to_numpy().reshape(frame.shape) if isinstance(frame, np.ndarray) else filled

    def predict(self, frame: Table, *, add_rows: bool = False) -> pd.DataFrame:
        """`transform`, and for each column `NAME_filled`, which marks the filled cells, and their
        intervals: `NAME_lower_80`, `NAME_upper_80` and so on. A known value has none.

        `add_rows` also makes a row for each time that has none, and puts the rows in time order.
        """
        return self._filled(frame, details=True, add_rows=add_rows)

    def cautions(self, frame: Table) -> list[str]:
        """Sentences on what in this table lies beyond the Imputer's test."""
        grid = self._read(frame)
        lengths = np.concatenate([gap_lengths(np.isnan(values)) for values in grid.series])
        longer = lengths[lengths > self.gap_]
        notes = []
        if len(longer):
            notes.append(
                f"Gaps longer than the {self.gap_} steps that were tested: {len(longer):,}, of up "
                f"to {longer.max():,} steps. Their intervals may be too narrow."
            )
        _, rows, values = grid.as_given()
        if unplaced := np.isnan(values[rows < 0]).any(axis=1).sum():
            notes.append(f"Rows with no place on the calendar were left unfilled: {unplaced:,}.")
        return notes

    def servable(self, format: str) -> Servable:
        self._require_fitted()
        card = {"kind": "imputer", "columns": self.columns_, "level": self._state_["levels"][-1]}
        return self._filler_.servable(card, numeric_codes(self.schema_.missing))

    def _read(self, frame: Table) -> Grid:
        self._require_fitted()
        return Grid.under(frame, self.schema_)

    def _filled(self, frame: Table, details: bool, add_rows: bool) -> pd.DataFrame:
        grid = self._read(frame)
        filled, ends = self._filler_.fill(grid.series)
        table, rows, values = grid.with_all_rows() if add_rows else grid.as_given()
        added = {}
        for index, name in enumerate(self.columns_):
            is_gap = np.isnan(values[:, index]) & (rows >= 0)
            label = grid.labels[index]
            if limits := whole_range(grid.frame[label].dtype, values[:, index]):
                for guesses in (filled[..., index], ends[..., index]):
                    guesses[:] = np.rint(guesses).clip(*map(float, limits))
            if is_gap.any():
                numbers = np.where(is_gap, filled[rows, index], values[:, index])
                table[label] = with_fills(table[label], numbers, is_gap).array
            if not details:
                continue
            added[f"{name}_filled"] = is_gap
            for level, (lower, upper) in zip(self._state_["levels"], ends, strict=True):
                added[f"{name}_lower_{level:g}"] = np.where(is_gap, lower[rows, index], np.nan)
                added[f"{name}_upper_{level:g}"] = np.where(is_gap, upper[rows, index], np.nan)
        if not details:
            return table
        kept = table.rename(columns={name: f"{name}_earlier" for name in added})
        return pd.concat([kept, pd.DataFrame(added, index=table.index)], axis=1)

    def _check_settings(self) -> None:
        levels = list(self.levels) if np.ndim(self.levels) == 1 else []
        if not levels or not all(isinstance(x, Real) and 1 <= float(x) < 100 for x in levels):
            raise ValueError(f"Expected levels in percent, such as (80, 95), not {self.levels!r}.")
        if self.units != 0:
            check_count("Imputer", "units", self.units)
        for name, value in (("gap", self.gap), ("season", self.season)):
            if value is not None and check_count("Imputer", name, value) > LONGEST_SEASON:
                raise ValueError(
                    f"Expected a {name} of at most {LONGEST_SEASON} steps, received {value}. "
                    "Average the table over longer steps first."
                )

    def _to_saved(self) -> Saved:
        return Saved(self._state_, self._filler_.numbers, self.models_)

    def _from_saved(self, saved: Saved) -> None:
        self._state_ = state = saved.state
        self.schema_ = Schema.from_dict(state["schema"])
        self.columns_ = columns_of(self.schema_)
        model, gaps = saved.models["network"], Gaps(**state["gaps"])
        self._filler_ = Filler(model, gaps, saved.arrays, bool(self.schema_.columns.id))
        self.season_: int = model.get_layer("seasons").season
        self.gap_ = gaps.longest
        self.verdict_: str = state["verdict"]
        scores = {name: saved.arrays[name] for name in ("hidden", "linear", "network", "used")}
        self.scores_ = pd.DataFrame(scores, pd.Index(self.columns_, name="column"))
        self.n_features_in_ = len(state["features"])
        if hasattr(self, "feature_names_in_"):
            delattr(self, "feature_names_in_")
        if None not in state["features"]:
            self.feature_names_in_ = np.array(state["features"], object)
        self.models_ = saved.models

    def _facts(self) -> dict[str, object]:
        return {"columns": ", ".join(self.columns_), "verdict": self.verdict_}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _check_size(grid: Grid) -> None:
    if len(grid.columns) > MOST_COLUMNS:
        raise ValueError(
            f"An Imputer takes up to {MOST_COLUMNS} columns, and this table has "
            f"{len(grid.columns):,}. Fit one for each group of related columns."
        )
    counts = np.isfinite(grid.values).sum(axis=0)
    for column in np.flatnonzero(counts < _FEWEST_VALUES)[:1]:
        raise ValueError(
            f"Column {grid.columns[column]!r} has {counts[column]} values, and an Imputer needs "
            f"{_FEWEST_VALUES} to learn from. Leave it out with target= (--target), or add rows."
        )
    if max(map(len, grid.series)) < _FEWEST_STEPS:
        raise ValueError(f"No series has {_FEWEST_STEPS} steps. Check id= (--id), or add rows.")


def _held_out_starts(series: list[Array]) -> list[int]:
    """For each series, its first held-out step. Rows with no value at all are not counted."""
    valued = [np.flatnonzero(np.isfinite(values).any(axis=1)) for values in series]
    share = min(_HELD_OUT, _MOST_HELD_OUT / sum(map(len, valued)))
    return [int(rows[int(len(rows) * (1 - share))]) if len(rows) else 0 for rows in valued]


def _season(series: list[Array], schema: Schema) -> int:
    """The calendar's shortest season, or else the one that most columns show."""
    room = min(max(map(len, series)) // 3, LONGEST_SEASON)
    for season in schema.calendar.seasons:
        if 1 < season <= room:
            return season
    columns = range(min(series[0].shape[1], _SEASON_SAMPLE))
    found = [infer_season([values[:, column] for values in series]) for column in columns]
    seasons = [season for season in found if season > 1]
    return max(seasons, key=seasons.count, default=1)
