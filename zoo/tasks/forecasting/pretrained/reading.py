"""Which seasons the network is told of, and how much history it is given."""

from typing import NamedTuple, TypeAlias

Seasons: TypeAlias = tuple[int, int]  # in steps, the shorter first; 1 stands for none

_MINUTE = 60_000_000  # in microseconds
_HOUR = 60 * _MINUTE
_DAY = 24 * _HOUR
_MOST_STEPS = 2048  # the longest history in pretraining
_STEPS_BY_SEASON = {1: 512, 4: 512, 5: 512, 12: 512, 52: 1024}  # calendars pretrained on less
_DAYS_WITH_A_WEEK = (24, 48, 72, 96, 144)  # in steps: from hourly down to every 10 minutes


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
    seasons = (season, _second_season(season, step_microseconds))
    return Reading(seasons, _STEPS_BY_SEASON.get(season, _MOST_STEPS))


def _clock_cycles(step: int) -> list[int]:
    spans = [span for span in (_DAY, _HOUR, _MINUTE) if 0 < step < span]
    return [span // step for span in spans if span % step == 0]


def _second_season(season: int, step: int) -> int:
    """A year beside a week, and a week beside a day. Without dates, the season tells which."""
    if season == 7 and step in (0, _DAY):
        return 365
    is_a_day = season * step == _DAY if step else season in _DAYS_WITH_A_WEEK
    if is_a_day and 1 < season <= max(_DAYS_WITH_A_WEEK):
        return 7 * season
    return 1
