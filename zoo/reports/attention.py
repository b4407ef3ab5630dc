"""Which series of a forecast deserve a look, and why."""

from collections.abc import Iterator

import numpy as np

from zoo._types import Array
from zoo.evaluation.backtests import Backtest

from .outlook import Outlook, ratio
from .trust import past_errors
from .wording import number, percent, steps

_MOST_FOR_A_REASON = 3
_NOTABLE_CHANGE = 0.2  # of the past average
_ONE_SIDED = 0.8  # the net error over the sum of the errors' sizes: nine tenths lie on one side
_NOTABLE_BIAS = 0.1  # of the actual values
_OUTSIZED = 1.5  # a line's share of the error or of the range, over its share of the volume

Reasons = Iterator[tuple[int, str]]  # a line's number, and a sentence


def lines_to_look_at(outlook: Outlook, backtest: Backtest | None) -> dict[int, list[str]]:
    """For each reason, the few lines where it involves the largest amounts."""
    reasons = [*_new_lines(outlook), *_changes(outlook), *_wide_ranges(outlook)]
    if backtest is not None:
        reasons += _poor_records(outlook, backtest)
    found: dict[int, list[str]] = {}
    for line, sentence in reasons:
        found.setdefault(line, []).append(sentence)
    return found


def _largest(outlook: Outlook, amounts: Array, eligible: Array) -> list[int]:
    volume = np.bincount(outlook.target, np.nan_to_num(np.abs(outlook.average)))
    weights = np.nan_to_num(ratio(np.abs(amounts), volume[outlook.target]))
    candidates = np.flatnonzero(eligible & outlook.is_forecast)
    order = np.argsort(-weights[candidates], kind="stable")
    return candidates[order[:_MOST_FOR_A_REASON]].tolist()


def _new_lines(outlook: Outlook) -> Reasons:
    for line in _largest(outlook, outlook.average, outlook.is_new):
        yield line, "It has no history, so it is forecast from series like it."


def _changes(outlook: Outlook) -> Reasons:
    """A change that the same time last year does not explain."""
    recent, year_ago = outlook.recent_average, outlook.year_ago_average
    change = outlook.average - recent
    notable = np.abs(change) > _NOTABLE_CHANGE * np.abs(recent)
    seasonal = np.abs(outlook.average - year_ago) <= _NOTABLE_CHANGE * np.abs(year_ago)
    last = steps(outlook.horizon, outlook.calendar)
    for line in _largest(outlook, change, notable & ~seasonal):
        amount = number(abs(change[line]))
        if recent[line] > 0 and outlook.never_negative[outlook.target[line]]:
            amount = percent(abs(change[line]) / recent[line])
        verb = "rise" if change[line] > 0 else "fall"
        yield line, f"It is forecast to {verb} by {amount} from the last {last}."


def _wide_ranges(outlook: Outlook) -> Reasons:
    if outlook.level is None:
        return
    width = (outlook.steps.upper[outlook.level] - outlook.steps.lower[outlook.level]).mean(axis=1)
    share = outlook.share_of_target(width)
    volume = outlook.share_of_target(np.abs(outlook.average))
    for line in _largest(outlook, width, (share > _OUTSIZED * volume) & ~outlook.is_new):
        times = f" {share[line] / volume[line]:,.1f} times as" if volume[line] > 0 else ""
        usual = " as is usual here" if times else ""
        yield line, f"For its size, its range is{times} wide{usual}."


def _poor_records(outlook: Outlook, backtest: Backtest) -> Reasons:
    sums = past_errors(backtest, outlook).groupby("line")[["error", "miss", "actual"]].sum()
    error, miss, actual = sums.reindex(range(len(outlook.names))).to_numpy().T
    bias = ratio(error, actual)
    biased = (np.abs(error) > _ONE_SIDED * miss) & (np.abs(bias) > _NOTABLE_BIAS)
    for line in _largest(outlook, error, biased):
        side = "high" if error[line] > 0 else "low"
        yield line, f"In the backtest its forecasts ran {percent(abs(bias[line]))} too {side}."
    share, volume = outlook.share_of_target(miss), outlook.share_of_target(actual)
    for line in _largest(outlook, miss, (share > _OUTSIZED * volume) & ~biased):
        text = f"It made {percent(share[line])} of the backtest's error"
        yield line, f"{text}, with {percent(volume[line])} of the volume."
