"""Score a Classifier on rows that it has not seen, beside baselines."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn import metrics
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union

_MOST_TESTED = 5000


def baselines() -> dict[str, Any]:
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


def held_out(texts: np.ndarray, labels: np.ndarray, seed: int) -> np.ndarray:
    """Which rows to test on: a fifth of each label's distinct texts, with all their repeats."""
    codes, distinct = pd.factorize(pd.Series(texts).str.casefold().str.split().str.join(" "))
    firsts = pd.Series(labels).groupby(codes).first().sample(frac=1, random_state=seed)
    groups, share = firsts.groupby(firsts), min(0.2, _MOST_TESTED / len(distinct))
    chosen = groups.cumcount() + 1 <= groups.transform("size") * share + 0.5
    return np.isin(codes, firsts.index[chosen])


def trial(classifier: Any, texts: np.ndarray, labels: np.ndarray) -> Trial | None:
    """Fit clones on most of the rows, and score the rest. None if the rows are too few."""
    test = held_out(texts, labels, classifier.seed)
    if not test.any() or len(set(labels[~test])) < len(set(labels)):
        return None
    entrants = baselines()
    entrants |= {"dense": clone(classifier).set_params(model="dense"), "model": clone(classifier)}
    truth, rows, right = labels[test], {}, {}
    for name, model in entrants.items():
        chances = model.fit(texts[~test], labels[~test]).predict_proba(texts[test])
        given = model.classes_[chances.argmax(1)]
        right[name] = given == truth
        rows[name] = {
            "accuracy": right[name].mean(),
            "macro_f1": metrics.f1_score(truth, given, average="macro", zero_division=0),
            "log_loss": metrics.log_loss(
                truth,
                chances.astype(float) / chances.sum(1, float, keepdims=True),
                labels=model.classes_,
            ),
        }
    confusion = metrics.confusion_matrix(truth, given, labels=model.classes_)
    found = {"text": texts[test], "label": truth, "given": given, "probability": chances.max(1)}
    mistakes = pd.DataFrame(found)[~right["model"]].sort_values("probability", ascending=False)
    return Trial(
        pd.DataFrame(rows).T.rename_axis("model"),
        pd.DataFrame(confusion, model.classes_, model.classes_),
        mistakes,
        _verdict(right),
    )


def _verdict(right: dict[str, np.ndarray]) -> str:
    """McNemar's exact test against the better baseline."""
    ours, name = right["model"], max(("naive", "logistic"), key=lambda name: right[name].mean())
    wins, losses = int(np.sum(ours & ~right[name])), int(np.sum(~ours & right[name]))
    clear = wins != losses and stats.binomtest(wins, wins + losses).pvalue < 0.05
    verb = "does not clearly beat" if not clear else "beats" if wins > losses else "is worse than"
    rival = {"naive": "always giving the commonest label", "logistic": "logistic regression"}[name]
    return (
        f"On {len(ours):,} held-out rows the classifier is right {ours.mean():.1%} of the time. "
        f"It {verb} {rival} ({right[name].mean():.1%})."
    )
