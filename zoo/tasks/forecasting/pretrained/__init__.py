"""The pretrained forecaster, which forecasts series that it has never seen.

In the order data meets them: `reading` picks the seasons, `cleaning` sets wild values aside,
`encoding` makes the inputs from what `statistics` measures, `patches` is the network, and
`zero_shot` joins them from raw values to quantiles. `objective` is what training minimises.
"""

from .cleaning import wild_values
from .objective import loss, training_example
from .patches import QUANTILES, PatchNetwork, load_network
from .reading import Reading, Seasons, reading_for
from .zero_shot import forecast, quantiles

__all__ = [
    "QUANTILES",
    "PatchNetwork",
    "Reading",
    "Seasons",
    "forecast",
    "load_network",
    "loss",
    "quantiles",
    "reading_for",
    "training_example",
    "wild_values",
]
