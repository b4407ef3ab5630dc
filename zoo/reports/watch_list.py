"""Which series of a forecast deserve a look, and why."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from zoo._types import Array
from zoo.evaluation.backtests import Backtest

from .overview import Overview, ratio
from .trust import past_errors
from .wording import number, percent, steps

_MOST_FOR_A_REASON = 3
_NOTABLE_CHANGE = 0.2  # of the past average
_ONE_SIDED = 0.8  # the net error over the sum of the errors' sizes: nine tenths lie on one side
_NOTABLE_BIAS = 0.1  # of the actual values
_OUTSIZED = 1.5  # a line's share of the error or of the range, over its share of the volume
_NOTABLE_SHARE = 0.05  # of the error or the range: a smaller part does not move the whole
_TOO_MANY_OUTSIDE = 1 / 3  # of a period's values, where a range promises a twentieth or so

Reasons = Iterator[tuple[int, str]]  # a line's number, and a sentence


def lines_to_look_at(overview: Overview, backtest: Backtest | None) -> dict[int, list[str]]:
    """For each reason, the few lines where it involves the largest amounts."""
    reasons = [*_new_lines(overview), *_changes(overview), *_wide_ranges(overview)]
    if backtest is not None:
        errors = past_errors(backtest, overview)
        reasons += [*_surprises(overview, backtest, errors), *_poor_records(overview, errors)]
    found: dict[int, list[str]] = {}
    for line, sentence in reasons:
        found.setdefault(line, []).append(sentence)
    return found


def _largest(overview: Overview, amounts: Array, eligible: Array) -> list[int]:
    volume = np.bincount(overview.target, np.nan_to_num(np.abs(overview.average)))
    weights = np.nan_to_num(ratio(np.abs(amounts), volume[overview.target]))
    candidates = np.flatnonzero(eligible & overview.is_forecast)
    order = np.argsort(-weights[candidates], kind="stable")
    return candidates[order[:_MOST_FOR_A_REASON]].tolist()


def _new_lines(overview: Overview) -> Reasons:
    for line in _largest(overview, overview.average, overview.is_new):
        yield line, "It has no history, so it is forecast from series like it."


def _changes(overview: Overview) -> Reasons:
    """A change that the same time last year does not explain."""
    recent, year_ago = overview.recent_average, overview.year_ago_average
    change = overview.average - recent
    notable = np.abs(change) > _NOTABLE_CHANGE * np.abs(recent)
    seasonal = np.abs(overview.average - year_ago) <= _NOTABLE_CHANGE * np.abs(year_ago)
    last = steps(overview.horizon, overview.calendar)
    for line in _largest(overview, change, notable & ~seasonal):
        amount = number(abs(change[line]))
        if recent[line] > 0 and overview.never_negative[overview.target[line]]:
            amount = percent(abs(change[line]) / recent[line])
        verb = "rise" if change[line] > 0 else "fall"
        yield line, f"It is forecast to {verb} by {amount} from the last {last}."


def _wide_ranges(overview: Overview) -> Reasons:
    if overview.level is None:
        return
    width = (overview.steps.upper[overview.level] - overview.steps.lower[overview.level]).mean(
        axis=1
    )
    for line, share, volume in _outsized(
        overview, width, np.abs(overview.average), ~overview.is_new
    ):
        yield line, f"Its range is wide: {share} of the uncertainty, for {volume} of the volume."


def _outsized(
    overview: Overview, amounts: Array, volumes: Array, eligible: Array
) -> Iterator[tuple[int, str, str]]:
    """Lines with more than their part of an amount, with their shares of it and of the volume."""
    share, volume = overview.share_of_target(amounts), overview.share_of_target(volumes)
    outsized = (share > _OUTSIZED * volume) & (share >= _NOTABLE_SHARE)
    for line in _largest(overview, amounts, outsized & eligible):
        yield line, percent(share[line]), percent(volume[line])


def _poor_records(overview: Overview, errors: pd.DataFrame) -> Reasons:
    sums = errors.groupby("line")[["error", "miss", "actual"]].sum()
    error, miss, actual = sums.reindex(range(len(overview.names))).to_numpy().T
    bias = ratio(error, actual)
    biased = (np.abs(error) > _ONE_SIDED * miss) & (np.abs(bias) > _NOTABLE_BIAS)
    for line in _largest(overview, error, biased):
        side = "high" if error[line] > 0 else "low"
        yield line, f"In the backtest its forecasts ran {percent(abs(bias[line]))} too {side}."
    for line, share, volume in _outsized(overview, miss, actual, ~biased):
        yield line, f"It had {share} of the backtest's error, for {volume} of the volume."


def _surprises(overview: Overview, backtest: Backtest, errors: pd.DataFrame) -> Reasons:
    """Lines whose latest values often lay on one side of the backtest's widest range."""
    if not backtest.levels:
        return
    level, rows = max(backtest.levels), backtest.forecasts
    sides = errors.assign(
        above=(rows["actual"] > rows[f"upper_{level:g}"]).to_numpy(),
        below=(rows["actual"] < rows[f"lower_{level:g}"]).to_numpy(),
        values=1,
    )
    latest = sides[sides["fold"] == sides["fold"].max()].groupby("line").sum()
    latest = latest.reindex(range(len(overview.names)), fill_value=0)
    outside = latest[["above", "below"]].max(axis=1)
    surprising = outside > _TOO_MANY_OUTSIDE * latest["values"]
    for line in _largest(overview, latest["error"].to_numpy(), surprising.to_numpy()):
        side = "above" if latest["above"][line] > latest["below"][line] else "below"
        count = latest["values"][line]
        which = f"{outside[line]} of its last {count} values were"
        if count == 1:
            which = "Its last value was"
        yield line, f"{which} {side} the {level:g}% range: something may have changed."
