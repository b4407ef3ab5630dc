"""Fine-tune the pretrained network on a panel."""

import math
from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from zoo._types import Array
from zoo.series.panel import Panel
from zoo.training import buckets
from zoo.training.driver import Driver

from . import pretrained
from .members import Pretrained
from .origins import draw_origins, history_at, outcomes_at

_RATE = 1e-4  # a twentieth of pretraining's: enough to adapt, too little to forget
_STEPS = (20, 150)  # the fewest and the most
_PASSES = 2
_STEPS_A_BATCH = 1 << 13  # of history
_BATCHES = (8, 64)
_LONGEST_TAUGHT = 720  # steps ahead, as in pretraining


def fine_tune(member: Pretrained, panel: Panel, budget: float, driver: Driver) -> None:
    layout = member.layout
    window = min(layout.window, int(panel.lengths.max()))
    horizon = min(layout.horizon, _LONGEST_TAUGHT)
    size = int(np.clip(_STEPS_A_BATCH // (window + horizon), *_BATCHES))
    distinct = panel.lengths.sum() * layout.targets / math.sqrt(horizon)

    def batches() -> Iterator[tuple[Array, Array]]:
        rng, each = driver.rng(2), np.arange(size)
        while True:
            series, origins, targets = draw_origins(panel, layout.season, rng, size)
            yield (
                history_at(panel, series, origins, window)[each, :, targets],
                outcomes_at(panel, series, origins, horizon)[each, targets],
            )

    data: tf.data.Dataset = buckets.dataset(batches, free_length=0).map(
        lambda history, future: pretrained.training_example(history, future, member.seasons)
    )
    (network,) = member.models.values()
    steps = budget * np.clip(_PASSES * distinct / size, *_STEPS)
    driver.train(
        "fine-tuning",
        network,
        pretrained.loss,
        data.prefetch(2),
        steps=steps,
        rate=_RATE,
        weight_decay=0.0,
        source=[panel.y],
    )
