"""What a backtest says about a forecast, in plain words."""

import numpy as np
import pandas as pd

from zoo.evaluation.backtests import Backtest

from .overview import Overview, line_numbers, ratio
from .page import Finding
from .wording import counted, number, percent, step_noun, steps

_NOTABLE_BIAS = 0.05  # of the actual values; less would not change a plan
_FEW_FORECASTS = 5  # with fewer, one odd period decides every figure
_MISSES_TOO_OFTEN = 1.5  # times as often as the range promises: under 70% for an 80% range
_MISSES_TOO_RARELY = 0.4  # likewise: over 92% for an 80% range


def past_errors(backtest: Backtest, overview: Overview) -> pd.DataFrame:
    """A row for each backtest forecast: line, target, fold, error, miss (its size) and actual."""
    rows = backtest.forecasts
    lines = line_numbers(overview.panel, rows)
    error = (rows["forecast"] - rows["actual"]).to_numpy(float)
    return pd.DataFrame(
        {
            "line": lines,
            "target": overview.target[lines],
            "fold": rows["fold"].to_numpy(),
            "error": error,
            "miss": np.abs(error),
            "actual": rows["actual"].abs().to_numpy(float),
        }
    )


def errors_by_horizon(backtest: Backtest) -> pd.DataFrame:
    """Each model's scaled error for each step ahead, to be drawn.

    Forecasting zero is left out where it does worst, as it would flatten the other lines.
    """
    errors = backtest.errors().groupby(backtest.forecasts["ahead"]).mean()
    return errors.drop(columns="zero") if errors.mean().idxmax() == "zero" else errors


def trust_findings(backtest: Backtest | None, overview: Overview) -> list[Finding]:
    if backtest is None:
        text = (
            "There was no backtest (too little history, or --folds 0), so this forecast is "
            "unchecked, and so are its ranges."
        )
        return [Finding(text, "warning")]
    errors = past_errors(backtest, overview)
    verdict = backtest.verdict
    findings = [
        _method(errors, overview),
        Finding(verdict, "good" if " beats " in verdict else "warning"),
        *_typical_misses(errors, overview),
    ]
    if overview.level in backtest.levels:
        findings.append(_coverage(backtest.forecasts, overview.level))
    return findings


def _method(errors: pd.DataFrame, overview: Overview) -> Finding:
    periods = counted(errors["fold"].nunique(), "past period")
    length = counted(overview.horizon, step_noun(overview.calendar))
    text = (
        f"The method was tried on {periods} of {length}, knowing only what came before, and "
        "compared with what happened."
    )
    if errors.groupby(["line", "fold"]).ngroups < _FEW_FORECASTS:
        return Finding(
            f"{text} That is little evidence, so take these figures as rough.", "warning"
        )
    return Finding(text)


def _typical_misses(errors: pd.DataFrame, overview: Overview) -> list[Finding]:
    """Errors as shares of the actual values, for each target; then the mean over targets."""
    actual = errors.groupby("target")["actual"].sum()
    noun = step_noun(overview.calendar)
    if not (actual > 0).any():
        miss = number(errors["miss"].mean())
        return [Finding(f"Every actual value was 0; the forecasts were off by {miss} on average.")]

    def share(amounts: pd.Series) -> float:
        sums = amounts.groupby("target").sum()
        return float(np.nanmean(ratio(sums.to_numpy(), actual.to_numpy())))

    def miss_of_sums(*keys: str) -> str:
        return percent(share(errors.groupby(["target", *keys])["error"].sum().abs()))

    by_target = errors.set_index("target")
    many_series = len(overview.panel.lengths) > 1
    subject = f"one {noun} of one series" if many_series else f"a single {noun}"
    miss = f"{percent(share(by_target['miss']))} of the actual values"
    if len(overview.targets) == 1:
        miss = f"{number(errors['miss'].mean())}, or {miss}"
    else:
        miss += ", with every column counted alike"
    text = f"On average the forecast for {subject} was off by {miss}."
    if overview.horizon > 1:
        owner = "a series'" if many_series else "the"
        span = steps(overview.horizon, overview.calendar)
        text += f" Over {span}, {owner} total or average was off by {miss_of_sums('line', 'fold')}."
    if many_series:
        text += f" The sum of all series was off by {miss_of_sums('fold')}."
    findings = [Finding(text)]

    bias = share(by_target["error"])
    if abs(bias) >= _NOTABLE_BIAS:
        side = "high" if bias > 0 else "low"
        findings.append(Finding(f"The forecasts ran {percent(abs(bias))} too {side}.", "warning"))
    return findings


def _coverage(rows: pd.DataFrame, level: float) -> Finding:
    held = rows["actual"].between(rows[f"lower_{level:g}"], rows[f"upper_{level:g}"]).mean()
    text = f"The {level:g}% range held {held:.0%} of the actual values"
    promised_misses = 1 - level / 100
    if 1 - held > _MISSES_TOO_OFTEN * promised_misses:
        return Finding(f"{text}, so it is too narrow: leave more room than it shows.", "warning")
    if 1 - held < _MISSES_TOO_RARELY * promised_misses:
        return Finding(f"{text}, so it errs on the side of caution.")
    return Finding(f"{text}, about as it should.", "good")
