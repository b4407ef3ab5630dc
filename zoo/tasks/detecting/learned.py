"""The numbers that a detector learns, and that its step reads."""

import dataclasses

from zoo._types import Array, Arrays

LAGS = 32  # the linear prediction reads this many steps; a new stream is silent until it has them
CYCLES = 3  # the seasonal profile is their median, so that one faulty cycle leaves no echo
NO_SEASON = 2  # the period of the unused profile, which exports cannot leave empty
FEATURES = 6  # of a channel, for the network
_SETTLING = 150  # steps
NEVER = 1e30  # a limit that is not reached; unlike infinity, it can be multiplied by 0


@dataclasses.dataclass
class Learned:
    """Unless a comment says otherwise, each is a column with a row a channel. Readings are
    standardised by `center` and `spread`, and all else is in those units."""

    center: Array
    spread: Array
    reach: Array  # how far from its level a channel may be expected

    period: Array  # one whole number
    seasonal: Array  # 1 where the channel has that season
    sharp: Array  # 1 where the profile is part of the prediction
    taps: Array  # (channels, LAGS), the latest first
    noise: Array  # the size of the prediction's errors
    feature_scales: Array  # (channels, 3), of the changes that the network reads

    usual_size: Array  # of an error over `noise`; larger errors raise a stream's gain
    least_gain: Array  # as a logarithm; below 0 if some training series were quieter than others
    gain_prior: Array  # how many steps' worth of belief a new stream has in a gain of 1

    joint: Array  # (channels, channels): errors to what the other errors leave unexplained
    relation: Array  # the same for the values
    coupling: Array  # the same shape: how much a gap in one channel upsets those two in another

    # (channels, checks):
    middles: Array  # of the signals
    caps: Array  # on what one step can add to a moving average
    limits: Array  # of the moving averages
    near_misses: Array  # in limits: a weaker alarm may well be false,
    wariness: Array  # and raises the limit by this share
    highest: Array
    lowest: Array
    margins: Array  # by how much of its range a record must grow to count

    experience: Array  # one number: the steps that the records come from
    alarming: Array  # one number: a record of this many margins is an alarm

    def to_arrays(self) -> Arrays:
        return dict(vars(self))

    @property
    def channels(self) -> int:
        return len(self.center)

    @property
    def warm_up(self) -> Array:
        """The steps of each channel before it has a prediction."""
        return LAGS + self.sharp * (self.period + 1)

    @property
    def silence(self) -> Array:
        """And before it can raise an alarm, which is later if it has to find its own gain."""
        return self.warm_up + _SETTLING * (self.least_gain < 0)
