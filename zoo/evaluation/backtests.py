"""The result of a backtest: forecasts beside what happened, their scores, and a verdict."""

import dataclasses
import functools

import numpy as np
import pandas as pd

from zoo.evaluation.scores import clear_gain, point_scores
from zoo.series.panel import Panel

_RIVALS = ("network", "dense", "naive", "seasonal_naive")


@dataclasses.dataclass
class Backtest:
    """`forecasts` has the columns of `predict`, then `actual`, a column for each baseline,
    `network` (before blending), `fold`, `ahead` and `mase_scale`."""

    forecasts: pd.DataFrame
    panel: Panel = dataclasses.field(repr=False)
    name: str
    levels: list[float]
    mean: bool
    notes: list[str]

    @property
    def models(self) -> dict[str, str]:
        """The column that holds each model's forecasts."""
        rivals = [name for name in _RIVALS if name in self.forecasts and name != self.name]
        return {self.name: "forecast", **{name: name for name in rivals}}

    @property
    def keys(self) -> list[str]:
        """The columns that tell one series from another."""
        columns = self.panel.schema.columns
        return [*columns.id, *["target"] * (len(columns.target) > 1)]

    @functools.cached_property
    def scores(self) -> pd.DataFrame:
        """Columns model, metric and value. Coverage is a share from 0 to 1."""
        table, rows = self.forecasts, []
        for model, column in self.models.items():
            scores = point_scores(table["actual"], table[column], table["mase_scale"])
            for level in self.levels if column == "forecast" else ():
                ends = table[f"lower_{level:g}"], table[f"upper_{level:g}"]
                scores[f"coverage_{level:g}"] = table["actual"].between(*ends).mean()
            rows += [(model, metric, float(value)) for metric, value in scores.items()]
        return pd.DataFrame(rows, columns=["model", "metric", "value"])

    @property
    def table(self) -> pd.DataFrame:
        """`scores`, with a row a model."""
        return self.scores.pivot_table("value", "model", "metric", sort=False)

    def errors(self) -> pd.DataFrame:
        """Each model's absolute errors, scaled as in MASE."""
        table, scale = self.forecasts, self.forecasts["mase_scale"]
        scale = scale if scale.notna().any() else 1.0
        errors = {name: table[column] - table["actual"] for name, column in self.models.items()}
        return pd.DataFrame(errors).abs().div(scale, axis=0)

    @property
    def verdict(self) -> str:
        """Whether the forecaster beat the better of naive and seasonal naive, in one sentence."""
        groups = [self.forecasts[key] for key in (*self.keys, "fold")]
        losses = (self.errors() ** (1 + self.mean)).groupby(groups).mean().dropna()
        rival = losses[["naive", "seasonal_naive"]].mean().idxmin()
        ours, theirs = losses[self.name].to_numpy(), losses[rival].to_numpy()
        power, words = 1 / (1 + self.mean), str(rival).replace("_", " ")
        change = (ours.mean() / theirs.mean()) ** power - 1 if theirs.any() else float(ours.any())
        time = self.panel.schema.columns.time or "step"
        periods = len(self.forecasts.drop_duplicates([*self.keys, time]))
        independent = min(len(ours), periods / self.forecasts["ahead"].max())
        if change < -0.01 and independent > 1 and clear_gain(ours, theirs, independent) > 2:
            return f"In the backtest the model beats {words}: its error is {-change:.0%} lower."
        if change < -0.01:
            return (
                f"In the backtest the model does not beat {words} clearly: its error is "
                f"{-change:.0%} lower, which could be chance."
            )
        gap = "about the same" if np.abs(change) <= 0.01 else f"{change:.0%} higher"
        return f"In the backtest the model does not beat {words}: its error is {gap}."
