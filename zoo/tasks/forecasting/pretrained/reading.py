"""Which seasons the network is told of, and how much history it is given."""

from typing import NamedTuple, TypeAlias

Seasons: TypeAlias = tuple[int, int]  # in steps, the shorter first; 1 stands for none

_MINUTE = 60_000_000  # in microseconds
_HOUR = 60 * _MINUTE
_DAY = 24 * _HOUR
_MOST_STEPS = 2048  # the longest history in pretraining
_STEPS_BY_SEASON = {1: 512, 4: 512, 5: 512, 12: 512, 52: 1024}  # calendars pretrained on less
_DAYS_WITH_A_WEEK = (24, 48, 72, 96, 144)  # in steps: from hourly down to every 10 minutes
_DAY_OF_FIVE_MINUTES = 288
_YEAR_OF_WEEKS = 364  # days. Unlike 365, it meets the same weekday, and most of the same holidays


class Reading(NamedTuple):
    seasons: Seasons
    steps: int  # the most to read


def reading_for(season: int, step_microseconds: int, longest: int) -> Reading:
    """How to read series with this first season and step, the longest of `longest` steps.

    `step_microseconds` is 0 where there are no dates. A season that is too long to be seen gives
    way to a day, an hour or a minute, if the step divides one.
    """
    most_visible = min(longest, _MOST_STEPS // 2)
    if season > most_visible:
        shorter = [steps for steps in _clock_cycles(step_microseconds) if steps <= most_visible]
        season = max(shorter, default=season if season < _MOST_STEPS else 1)
    first, second = _pair(season, step_microseconds)
    steps = _MOST_STEPS if second > 1 else _STEPS_BY_SEASON.get(first, _MOST_STEPS)
    return Reading((first, second), steps)


def _clock_cycles(step: int) -> list[int]:
    spans = [span for span in (_DAY, _HOUR, _MINUTE) if 0 < step < span]
    return [span // step for span in spans if span % step == 0]


def _pair(season: int, step: int) -> Seasons:
    """A week and a year, a day and a week, or an hour and a day, as the step allows.

    Without dates, a season of the right length is taken for a week or a day.
    """
    if season == 7 and step in (0, _DAY):
        return 7, _YEAR_OF_WEEKS
    if step == 0 and season in (*_DAYS_WITH_A_WEEK, _DAY_OF_FIVE_MINUTES):
        step = _DAY // season
    if season * step == _DAY and 1 < season <= max(_DAYS_WITH_A_WEEK):
        return season, 7 * season
    if season * step in (_DAY, _HOUR) and _HOUR % step == 0:
        day = _DAY // step
        if max(_DAYS_WITH_A_WEEK) < day < _MOST_STEPS:
            return _HOUR // step, day
    return season, 1
