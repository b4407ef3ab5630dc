"""Which rows are held out from each model, to judge it by."""

import dataclasses
import math

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from zoo._types import Array

_PARTS = 5  # so a fold holds out a fifth of the groups, at most
_ENOUGH_JUDGED = 1500  # rows, over all the folds


@dataclasses.dataclass(frozen=True)
class Fold:
    training: Array
    held: Array  # rows to judge by. None of their groups has a row in `training`


class Folds:
    """Up to five folds, with the strata's shares. A small data set is all judged, and a large one
    loses few rows to each fold."""

    def __init__(
        self, strata: Array, groups: Array, most_held: int, rng: np.random.Generator
    ) -> None:
        """`groups` numbers each row's group from 0. A fold judges at most `most_held` rows."""
        count = groups.max() + 1
        shuffled = rng.permutation(len(groups))
        group_strata = np.empty(count, int)
        group_strata[groups[shuffled]] = strata[shuffled]  # that of a random row in each
        dealt = np.lexsort((rng.random(count), group_strata))
        parts = min(max(_PARTS, math.ceil(count / most_held)), count)

        self.groups = groups
        self.folds: list[Fold] = []
        for index in range(min(parts, _PARTS)):
            is_held = np.isin(groups[shuffled], dealt[index::parts])
            self.folds.append(Fold(shuffled[~is_held], shuffled[is_held][:most_held]))
            if sum(len(fold.held) for fold in self.folds) >= _ENOUGH_JUDGED:
                break
        self.judged = np.concatenate([fold.held for fold in self.folds])  # fold after fold


def number_groups(groups: ArrayLike | None, rows: int) -> Array:
    """Each row's group as a number from 0. Without groups, each row is its own."""
    if groups is None:
        return np.arange(rows)
    names = np.asarray(groups, object)
    if names.shape != (rows,):
        raise ValueError(f"Expected one group for each of {rows} rows; groups is {names.shape}.")
    numbers, distinct = pd.factorize(names)
    if (numbers < 0).any():
        raise ValueError(f"groups[{numbers.argmin()}] is missing. Give every row a group.")
    if len(distinct) < 2:
        raise ValueError(
            "groups names one group, so none can be held out. Give two or more: for one long "
            "recording, a group for each stretch of it."
        )
    return numbers
