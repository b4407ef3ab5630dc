"""Each row's centre and scale, found in the history's own dtype before anything is rounded."""

import dataclasses

from zoo._types import Tensor

from . import either as ops
from . import statistics as stats

LIMIT = 1e3  # on values and sizes, once they are divided by the scale
_MOST_RATIO = 1e12  # far past any real ratio to the scale, and its square fits in float32


@dataclasses.dataclass
class Scaled:
    """Rows as (value - centre) / scale in float32, with 0 at unknown steps."""

    values: Tensor
    step_changes: Tensor
    season_changes: Tensor
    has_season_change: Tensor
    # One number a row:
    centre: Tensor  # the mean of the last season
    scale: Tensor  # the geometric mean of the spread and the jitter, in the history's units
    origin: Tensor  # where the raw value 0 lies
    spread: Tensor  # the typical size of `values`
    jitter: Tensor  # of `step_changes`
    naive_error: Tensor  # of `season_changes`


def scaled_rows(
    history: Tensor, known: Tensor, to_end: Tensor, season: int, period: Tensor
) -> Scaled:
    """`history` is 0 where it is unknown. A row's `period` is `season`, or 1 if it is too short."""
    known = ops.cast(known, history.dtype)
    last_value = stats.row_sum(ops.keep(ops.equal(to_end, 1), history, 0))  # keeps a constant exact
    centre = last_value + stats.mean(history - last_value, ops.keep(to_end <= period, known, 0))
    centred = (history - centre) * known

    def changes(lag: int) -> tuple[Tensor, Tensor]:
        both_known = known * stats.delayed(known, lag)
        return (centred - stats.delayed(centred, lag)) * both_known, both_known

    step_changes, has_step_change = changes(1)
    season_changes, has_season_change = changes(season)
    season_changes = ops.where(period > 1, season_changes, step_changes)
    has_season_change = ops.where(period > 1, has_season_change, has_step_change)
    spread = stats.typical_size(centred, known)
    jitter = stats.typical_size(step_changes, has_step_change)
    scale = ops.sqrt(spread) * ops.sqrt(ops.where(jitter > 0, jitter, spread))
    divisor = ops.keep(scale > 0, scale, 1)

    def relative(x: Tensor, most: float = _MOST_RATIO) -> Tensor:
        return ops.cast(ops.clip(x / divisor, -most, most), "float32")

    def relative_size(size: Tensor) -> Tensor:
        return ops.clip(ops.keep(size > 0, relative(size), 1), 1 / LIMIT, LIMIT)

    return Scaled(
        values=relative(centred, LIMIT),
        step_changes=relative(step_changes),
        season_changes=relative(season_changes),
        has_season_change=ops.cast(has_season_change, "float32"),
        centre=centre,
        scale=scale,
        origin=relative(-centre),
        spread=relative_size(spread),
        jitter=relative_size(jitter),
        naive_error=relative_size(stats.typical_size(season_changes, has_season_change)),
    )
