"""The report of `zoo classify`."""

from collections.abc import Sequence
from typing import Protocol

import pandas as pd

from .page import Section, page

_MOST_LABELS = 30  # a wider confusion table cannot be read
_MOST_MISTAKES = 10
_MOST_CHARACTERS = 200
_SCORES = (
    "Macro F1 counts every label alike, however rare. Log loss judges the probabilities; lower is "
    'better. "naive" gives the commonest label, "logistic" is logistic regression on TF-IDF, '
    '"model" is the classifier, and "dense" is the default one with its recurrent layers removed.'
)


class HeldOutResults(Protocol):
    """What the report needs from a test of a classifier."""

    @property
    def table(self) -> pd.DataFrame:
        """A row for each model and a column for each score."""

    @property
    def confusion(self) -> pd.DataFrame:
        """A row for each true label and a column for each given one."""

    @property
    def mistakes(self) -> pd.DataFrame:
        """Columns text, label, given and probability, the surest first."""


def classifier_report(
    title: str, verdict: str, trial: HeldOutResults | None, notes: Sequence[str]
) -> str:
    if trial is None:
        return page(title, verdict, [], notes)
    commonest = trial.confusion.sum(axis=1).nlargest(_MOST_LABELS).index.sort_values()
    confusion = trial.confusion.loc[commonest, commonest].rename_axis("true \\ given")
    sections = [
        Section("Scores", [trial.table], _SCORES),
        Section(
            "Confusion",
            [confusion],
            f"Held-out rows, for up to {_MOST_LABELS} of the commonest labels.",
        ),
    ]
    mistakes = trial.mistakes.head(_MOST_MISTAKES)
    if len(mistakes):
        mistakes = mistakes.assign(
            text=mistakes["text"].str[:_MOST_CHARACTERS],
            probability=mistakes["probability"].map("{:.0%}".format),
        )
        sections.append(Section("The surest mistakes", [mistakes]))
    return page(title, verdict, sections, notes)
