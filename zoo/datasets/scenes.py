"""Generated scenes of two digits, with generated captions such as "a seven above a two"."""

from typing import NamedTuple

import numpy as np

NUMBERS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
LAYOUTS = {  # the top left corner of each digit, as (row, column) in half digits
    "above": ((0, 1), (2, 1)),
    "left of": ((1, 0), (1, 2)),
    "above and left of": ((0, 0), (2, 2)),
    "above and right of": ((0, 2), (2, 0)),
}
LEFT_OUT = ((0, 3), (1, 8), (2, 7), (4, 6), (5, 9), (3, 4), (7, 9))  # in either order


class Scenes(NamedTuple):
    images: np.ndarray  # twice a digit's size each way
    captions: list[str]
    digits: np.ndarray  # (scenes, 2)
    corners: np.ndarray  # (scenes, 2, 2), in pixels


def scenes(
    images: np.ndarray, labels: np.ndarray, count: int, left_out: bool, seed: int = 0
) -> Scenes:
    """Scenes in which the two digits are always, or never, a pair in `LEFT_OUT`."""
    rng = np.random.default_rng(seed)
    side = images.shape[1]
    pairs = rng.integers(len(images), size=(20 * count + 100, 2))
    codes = np.sort(labels[pairs]) @ [10, 1]
    pairs = pairs[np.isin(codes, np.array(LEFT_OUT) @ [10, 1]) == left_out][:count]
    layouts = rng.integers(len(LAYOUTS), size=count)
    corners = np.array(list(LAYOUTS.values()))[layouts] * side // 2
    canvas = np.zeros((count, 2 * side, 2 * side), "float32")
    for scene, pair, places in zip(canvas, pairs, corners, strict=True):
        for image, (row, column) in zip(images[pair], places, strict=True):
            scene[row : row + side, column : column + side] = image
    names = [f"{'an' if name == 'eight' else 'a'} {name}" for name in NUMBERS]
    captions = [
        f"{names[first]} {list(LAYOUTS)[layout]} {names[second]}"
        for (first, second), layout in zip(labels[pairs], layouts, strict=True)
    ]
    return Scenes(canvas, captions, labels[pairs], corners)
