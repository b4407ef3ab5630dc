"""Score a Classifier on rows that it has not seen, beside baselines."""

import dataclasses

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.base import BaseEstimator, clone
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union

from zoo._types import Array, Arrays
from zoo.evaluation.verdicts import compare
from zoo.text import words

from .classifier import Classifier

_TESTED_SHARE = 0.2
_MOST_TESTED = 5000
_BASELINES = {"naive": "always giving the commonest label", "logistic": "logistic regression"}


def baselines() -> dict[str, BaseEstimator]:
    """The commonest label, and logistic regression on TF-IDF of words, pairs and letter runs."""
    options = {"sublinear_tf": True, "dtype": np.float32}
    terms = make_union(
        TfidfVectorizer(token_pattern=r"\w+|\S", ngram_range=(1, 2), **options),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), **options),
    )
    logistic = make_pipeline(terms, LogisticRegression(C=10, max_iter=300))
    return {"naive": DummyClassifier(), "logistic": logistic}


@dataclasses.dataclass
class Trial:
    table: pd.DataFrame  # a row a model, a column a score
    confusion: pd.DataFrame  # a row for each true label, a column for each given one
    mistakes: pd.DataFrame  # the surest first
    verdict: str


def held_out(texts: Array, labels: Array, seed: int) -> Array:
    """Which rows to test on: a fifth of each label's distinct texts, with all their repeats.

    Texts that the model reads alike are one text, however they are spelled.
    """
    codes, distinct = pd.factorize(words.as_read(texts))
    firsts = pd.Series(labels).groupby(codes).first().sample(frac=1, random_state=seed)
    by_label = firsts.groupby(firsts)
    share = min(_TESTED_SHARE, _MOST_TESTED / len(distinct))
    chosen = by_label.cumcount() + 1 <= by_label.transform("size") * share + 0.5
    return np.isin(codes, firsts.index[chosen])


def trial(classifier: Classifier, texts: Array, labels: Array) -> Trial | None:
    """Fit clones on most of the rows, and score the rest. None if the rows are too few."""
    test = held_out(texts, labels, classifier.seed)
    if not test.any() or len(set(labels[~test])) < len(set(labels)):
        return None
    entrants = baselines()
    entrants["dense"] = clone(classifier).set_params(model="dense")
    entrants["model"] = clone(classifier)
    truth, classes = labels[test], np.unique(labels)
    chances, given, scores = {}, {}, {}
    for name, model in entrants.items():
        found = model.fit(texts[~test], labels[~test]).predict_proba(texts[test]).astype(float)
        chances[name] = found / found.sum(1, keepdims=True)  # float32's do not quite sum to 1
        given[name] = classes[found.argmax(1)]
        scores[name] = {
            "accuracy": np.mean(given[name] == truth),
            "macro_f1": metrics.f1_score(truth, given[name], average="macro", zero_division=0),
            "log_loss": metrics.log_loss(truth, chances[name], labels=classes),
        }
    rows = pd.DataFrame({"text": texts[test], "label": truth, "given": given["model"]})
    rows["probability"] = chances["model"].max(1)
    confusion = metrics.confusion_matrix(truth, given["model"], labels=classes)
    return Trial(
        pd.DataFrame(scores).T.rename_axis("model"),
        pd.DataFrame(confusion, classes, classes),
        rows[rows["given"] != truth].sort_values("probability", ascending=False),
        _verdict({name: guesses != truth for name, guesses in given.items()}, texts[test]),
    )


def _verdict(wrong: Arrays, texts: Array) -> str:
    """Against the better baseline. The repeats of a text are worth one case."""
    rival = min(_BASELINES, key=lambda name: wrong[name].mean())
    verb = compare(wrong["model"], wrong[rival], len(set(words.as_read(texts)))).verb
    return (
        f"On {len(texts):,} held-out rows the classifier is right {1 - wrong['model'].mean():.1%} "
        f"of the time. It {verb} {_BASELINES[rival]} ({1 - wrong[rival].mean():.1%})."
    )
