"""Running the network over series of any length, and testing it on hidden blocks."""

import dataclasses

import keras
import numpy as np
import pandas as pd

from zoo._types import Array
from zoo.evaluation.verdicts import compare

from .hiding import Gaps
from .network import SEASONS_AROUND

_CHUNK = 4096  # steps that are filled at once, so that memory does not grow with a series
_MOST_CELLS = 200_000  # in one call of the network
_TESTED_STEPS = 20_000  # blocks are drawn again and again until they have covered about this many
_MOST_DRAWS = 12
_FEWEST_TESTED = 10  # values; a column with fewer borrows the other columns' errors


@dataclasses.dataclass
class Guesses:
    """For every step and column, known or not; standardised."""

    lines: Array
    filled: Array
    scales: Array  # of the errors


def guess(model: keras.Model, series: list[Array], gaps: Gaps) -> Guesses:
    """For the series laid end to end. Stretches with no gap are skipped."""
    margin = (SEASONS_AROUND + 1) * model.get_layer("seasons").season + gaps.window
    columns = series[0].shape[1]
    pieces: dict[int, list[tuple[Array, slice, int]]] = {}  # by length
    offset = 0
    for values in series:
        # A piece's own line would stop short in a gap that is longer than the margin.
        anchors = pd.DataFrame(values).interpolate(limit_direction="both").to_numpy()
        for first in range(0, len(values), _CHUNK):
            end = min(first + _CHUNK, len(values))
            if np.isnan(values[first:end]).any():
                start, stop = max(first - margin, 0), min(end + margin, len(values))
                piece = values[start:stop].astype("float32")
                if start > 0:
                    piece[0] = anchors[start]
                if stop < len(values):
                    piece[-1] = anchors[stop - 1]
                wanted = slice(first - start, end - start)
                pieces.setdefault(len(piece), []).append((piece, wanted, offset + first))
        offset += len(values)

    outputs = np.zeros((offset, 3 * columns))
    for length, alike in pieces.items():
        batch = np.stack([piece for piece, _, _ in alike])
        size = max(_MOST_CELLS // (length * columns), 1)
        results = model.predict(batch, batch_size=size, verbose=0)
        for result, (_, wanted, row) in zip(results, alike, strict=True):
            outputs[row : row + wanted.stop - wanted.start] = result[wanted]
    lines, filled, log_scales = np.split(outputs, 3, axis=1)
    return Guesses(lines, filled, np.exp(log_scales))


@dataclasses.dataclass
class Trial:
    """What hidden blocks in the held-out steps showed. Errors are in standard deviations."""

    table: pd.DataFrame  # a row a column: hidden, linear, network, used
    bounds: Array  # (levels, 2, columns): the intervals' ends, in scales from the filled value
    verdict: str


def run_trial(
    model: keras.Model,
    series: list[Array],
    starts: list[int],
    gaps: Gaps,
    levels: list[float],
    rng: np.random.Generator,
) -> Trial:
    """Hide blocks of each series from its step in `starts` on, and compare the fills."""
    held_out = sum(len(values) - start for values, start in zip(series, starts, strict=True))
    context = SEASONS_AROUND * model.get_layer("seasons").season + gaps.window
    shown, truths = [], []
    for _ in range(int(np.clip(_TESTED_STEPS // held_out, 1, _MOST_DRAWS))):
        for values, start in zip(series, starts, strict=True):
            if start < len(values):
                stretch = values[max(start - context, 0) :]
                hidden = gaps.over(rng, *stretch.shape)
                hidden[: min(start, context)] = False
                shown.append(np.where(hidden, np.nan, stretch))
                truths.append(np.where(hidden, stretch, np.nan))
    truth, guesses = np.concatenate(truths), guess(model, shown, gaps)
    tested = np.isfinite(truth)
    linear, network = truth - guesses.lines, truth - guesses.filled
    table = pd.DataFrame(
        {
            "hidden": tested.sum(axis=0),
            "linear": pd.DataFrame(np.abs(linear)).mean(),
            "network": pd.DataFrame(np.abs(network)).mean(),
        }
    )
    table["used"] = table["network"] < table["linear"]

    ratios = np.where(table["used"].to_numpy(), network, linear) / guesses.scales
    tails = (1 - np.array(levels, float) / 100) / 2
    bounds = np.zeros((len(levels), 2, truth.shape[1]))
    for column, own in enumerate(tested.T):
        sample = ratios[own, column] if own.sum() >= _FEWEST_TESTED else ratios[tested]
        bounds[:, 0, column] = np.minimum(np.quantile(sample, tails), 0)
        bounds[:, 1, column] = np.maximum(np.quantile(sample, 1 - tails), 0)

    # The steps of one block err together, and every draw hides the same steps again.
    blocks = held_out / gaps.longest
    comparison = compare(np.abs(network[tested]), np.abs(linear[tested]), independent=blocks)
    verdict = (
        f"On hidden blocks of up to {gaps.longest} steps the network {comparison.verb} linear "
        f"interpolation: a mean absolute error of {np.abs(network[tested]).mean():.3g} standard "
        f"deviations against {np.abs(linear[tested]).mean():.3g}."
    )
    return Trial(table, bounds, verdict)
