"""The result of a backtest: forecasts beside what happened, their scores, and a verdict."""

import dataclasses
import functools
import html

import numpy as np
import pandas as pd

from zoo._types import Array
from zoo.series.panel import Panel

from .scores import point_scores
from .verdicts import compare

BASELINES = ("naive", "seasonal_naive", "recent_average", "zero")
_MEMBERS = ("pretrained", "network", "dense", "linear")
_IN_WORDS = {"recent_average": "a recent average", "zero": "always forecasting zero"}


@dataclasses.dataclass(repr=False)
class Backtest:
    """`forecasts` has the columns of `predict`, `actual`, a column for each baseline and for each
    member before blending, `mase_scale`, `rmsse_scale`, `fold` and `ahead`."""

    forecasts: pd.DataFrame
    panel: Panel
    name: str
    levels: list[float]
    mean: bool  # most of the points are means, which squared errors judge fairly
    notes: list[str]

    @property
    def models(self) -> dict[str, str]:
        """The column that holds each model's forecasts."""
        rivals = [name for name in (*_MEMBERS, *BASELINES) if name in self.forecasts]
        return {self.name: "forecast"} | {name: name for name in rivals if name != self.name}

    @property
    def keys(self) -> list[str]:
        """The columns that tell one series from another."""
        columns = self.panel.schema.columns
        return [*columns.id, "target"] if len(columns.target) > 1 else list(columns.id)

    @functools.cached_property
    def _windows(self) -> Array:
        return self.forecasts.groupby([*self.keys, "fold"], observed=True).ngroup().to_numpy()

    @functools.cached_property
    def scores(self) -> pd.DataFrame:
        """Columns model, metric and value. Coverage is a share from 0 to 1."""
        table, rows = self.forecasts, []
        for model, column in self.models.items():
            scores = point_scores(table, column, self._windows)
            for level in self.levels if column == "forecast" else ():
                ends = table[f"lower_{level:g}"], table[f"upper_{level:g}"]
                scores[f"coverage_{level:g}"] = table["actual"].between(*ends).mean()
            rows += [(model, metric, float(value)) for metric, value in scores.items()]
        return pd.DataFrame(rows, columns=["model", "metric", "value"])

    @property
    def table(self) -> pd.DataFrame:
        """`scores`, with a row a model."""
        return self.scores.pivot_table("value", "model", "metric", sort=False, dropna=False)

    def errors(self) -> pd.DataFrame:
        """Each model's absolute errors, scaled as in MASE; unscaled if all histories are flat."""
        return self._errors("mase_scale")

    def _errors(self, scale: str) -> pd.DataFrame:
        table = self.forecasts
        errors = {name: table[column] - table["actual"] for name, column in self.models.items()}
        return pd.DataFrame(errors).abs().div(table[scale] if table[scale].any() else 1.0, axis=0)

    @property
    def verdict(self) -> str:
        """Whether the forecaster beat the best baseline, by the measure that fits its point."""
        if self.mean:
            losses = np.sqrt((self._errors("rmsse_scale") ** 2).groupby(self._windows).mean())
        else:
            losses = self.errors().groupby(self._windows).mean()
        losses = losses.dropna()
        rival = str(losses[list(BASELINES)].mean().idxmin())
        time = self.panel.schema.columns.time or "step"
        periods = len(self.forecasts.drop_duplicates([*self.keys, time]))
        found = compare(losses[self.name], losses[rival], periods / self.forecasts["ahead"].max())

        words = _IN_WORDS.get(rival, rival.replace("_", " "))
        subject = (
            "The previous forecast" if self.name == "previous" else "In the backtest the model"
        )
        measure = "its error (RMSSE) is" if self.mean else "its error is"
        if found.beats:
            return f"{subject} beats {words}: {measure} {-found.change:.0%} lower."
        if found.is_lower:
            return (
                f"{subject} does not beat {words} clearly: {measure} {-found.change:.0%} lower, "
                "which could be chance."
            )
        gap = "about the same" if found.is_level else f"{found.change:.0%} higher"
        return f"{subject} does not beat {words}: {measure} {gap}."

    def __repr__(self) -> str:
        table = self.table.rename_axis(index=None, columns=None)
        return f"{table.to_string(float_format='{:.4g}'.format, na_rep='-')}\n\n{self.verdict}"

    def _repr_html_(self) -> str:
        table = self.table.to_html(float_format="{:.4g}".format, na_rep="-")
        return f"<p>{html.escape(self.verdict)}</p>{table}"
