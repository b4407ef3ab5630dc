"""Numbers, dates and spans of time as a reader would write them."""

import math

import numpy as np
import pandas as pd

from zoo.series.calendar import Calendar

_STEP_NOUNS = {
    "every second": "second",
    "every minute": "minute",
    "hourly": "hour",
    "daily": "day",
    "weekdays": "weekday",
    "weekly": "week",
    "monthly": "month",
    "quarterly": "quarter",
    "yearly": "year",
}
_LARGEST_IN_FULL = 1e15  # past this a float has no exact units digit


def number(value: float) -> str:
    """Four significant digits, or every digit before the point if there are more."""
    if pd.isna(value):
        return "-"
    if 1000 <= round(abs(value), 1) < _LARGEST_IN_FULL:
        return f"{value:,.0f}"
    return f"{value + 0:.4g}"  # adding 0 turns -0.0 into 0.0


def percent(share: float) -> str:
    """Whole percents, with one decimal for those under 10."""
    if not math.isfinite(share):
        return "-"
    return f"{share:.1%}" if abs(share) < 0.0995 else f"{share:,.0%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def step_noun(calendar: Calendar) -> str:
    """What one step is called, such as "day"."""
    return _STEP_NOUNS.get(calendar.name, "step")


def steps(count: int, calendar: Calendar) -> str:
    """What follows "the next" or "the last": "28 days", or "day"."""
    noun = step_noun(calendar)
    return noun if count == 1 else counted(count, noun)


def moment(time: np.generic, calendar: Calendar) -> str:
    """A time, with no more detail than the calendar has."""
    if not isinstance(time, np.datetime64):
        return f"step {time:.15g}"
    stamp = pd.Timestamp(time)
    if calendar.name == "yearly":
        return str(stamp.year)
    if calendar.name == "quarterly":
        return f"Q{stamp.quarter} {stamp.year}"
    if calendar.unit == "month":
        return f"{stamp:%b %Y}"
    day = f"{stamp.day} {stamp:%b %Y}"
    if stamp.second:
        return f"{day} {stamp:%H:%M:%S}"
    if stamp.hour or stamp.minute:
        return f"{day} {stamp:%H:%M}"
    return day
