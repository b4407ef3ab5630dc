"""The recipes' data."""

from .fetching import fetch
from .loaders import beijing_pm25, cmapss, digits, fsdd, google_prices, mnist, sine_series, ucr_uea
from .samples import sample
from .scenes import NUMBERS, scenes
from .sensors import FAULTS, etth1, machine, nab, with_fault
from .texts import cmudict, linked_groups, rt_polarity, tatoeba, tiny_shakespeare, vader

__all__ = [
    "FAULTS",
    "NUMBERS",
    "beijing_pm25",
    "cmapss",
    "cmudict",
    "digits",
    "etth1",
    "fetch",
    "fsdd",
    "google_prices",
    "linked_groups",
    "machine",
    "mnist",
    "nab",
    "rt_polarity",
    "sample",
    "scenes",
    "sine_series",
    "tatoeba",
    "tiny_shakespeare",
    "ucr_uea",
    "vader",
    "with_fault",
]
