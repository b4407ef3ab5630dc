"""Is a film review for or against? A bidirectional GRU with attention, and what it attends to."""

from collections import defaultdict

import common
import numpy as np
from sklearn.model_selection import StratifiedKFold

import zoo
from zoo.evaluation.verdicts import compare
from zoo.tasks.classifying.evaluation import baselines

FOLDS = 10
PLOTTED_TEXTS = 8
PLOTTED_WORDS = range(8, 15)  # the lengths that fill a line of the plot


def labelled_texts(dataset: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Texts, their labels, and which of them may be tested on."""
    if dataset == "vader":  # its lexicon's single words are there to be learned from
        table = zoo.datasets.vader()
        is_message = table["kind"] == "message"
        return table["text"].to_numpy(object), table["label"].to_numpy(str), is_message.to_numpy()
    texts, labels = zoo.datasets.rt_polarity()
    return texts, labels, np.ones(len(texts), bool)


def plot_attention(
    run: common.Run, task: "zoo.Classifier", texts: np.ndarray, labels: np.ndarray
) -> None:
    fitting = [row for row, text in enumerate(texts) if len(text.split()) in PLOTTED_WORDS]
    grid = run.plot("attention", PLOTTED_TEXTS, size=(12, 7))
    for axes in grid:
        axes.axis("off")
    for axes, row in zip(grid, fitting, strict=False):
        shares = task.attention(texts[row])
        chance = task.predict_proba([texts[row]])[0, 1]
        axes.imshow([shares], cmap="Oranges", vmin=0, vmax=1.6 * shares.max(), aspect="auto")
        for place, word in enumerate(shares.index):
            axes.text(place, 0, word, ha="center", va="center", fontsize=9, parse_math=False)
        axes.set_title(f"Labelled {labels[row]}; {chance:.0%} positive", fontsize=9, loc="left")


def main(run: common.Run) -> None:
    args = run.args
    texts, labels, testable = labelled_texts(args.dataset)
    if args.quick:
        texts, labels, testable = (column[::30] for column in (texts, labels, testable))
    candidates = np.flatnonzero(testable)
    splits = StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(
        candidates, labels[testable]
    )
    folds = [candidates[test] for _, test in splits][: 1 if args.quick else args.folds]

    wrong = defaultdict(list)
    for test in folds:
        known = (np.delete(texts, test), np.delete(labels, test))
        guesses = {}
        for name, baseline in baselines().items():
            guesses[name] = baseline.fit(*known).predict(texts[test])
        for name, model in (("dense", "dense"), ("best", "auto")):
            task = run.fit_task(name, zoo.Classifier(model), *known)
            guesses[f"{name}, networks alone"] = task.predict_each(texts[test])["network"]
            guesses[name] = task.predict(texts[test])
        for name, guess in guesses.items():
            wrong[name].extend(guess != labels[test])
    accuracy = {name: 1 - np.mean(mistakes) for name, mistakes in wrong.items()}
    for name, value in accuracy.items():
        run.score(name, accuracy=value)

    plot_attention(run, task, texts[folds[-1]], labels[folds[-1]])
    verb = compare(wrong["best"], wrong["logistic"]).verb
    run.finish(
        task,
        f"Over {len(folds)} of {FOLDS} folds the classifier {verb} logistic regression on TF-IDF: "
        f"{accuracy['best']:.1%} against {accuracy['logistic']:.1%}.",
    )


if __name__ == "__main__":
    common.launch(
        main,
        __doc__,
        dataset={
            "choices": ["rt_polarity", "vader"],
            "default": "rt_polarity",
            "help": "film reviews, or short messages",
        },
        folds={"type": int, "choices": range(1, FOLDS + 1), "default": FOLDS},
    )
