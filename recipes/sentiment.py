"""Is a film review for or against? A bidirectional GRU with attention, and what it attends to."""

import common
import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold

import zoo
from zoo.tasks.classifying.evaluation import baselines

FOLDS = 10


def main(run: common.Run) -> None:
    texts, labels = zoo.datasets.rt_polarity()
    if run.args.quick:
        texts, labels = texts[::30], labels[::30]
    folds = list(StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(texts, labels))
    scores = []
    for training, test in folds[: 1 if run.args.quick else run.args.folds]:
        known, guesses = (texts[training], labels[training]), {}
        for name, baseline in baselines().items():
            guesses[name] = baseline.fit(*known).predict(texts[test])
        for name, model in (("dense", "dense"), ("best", "auto")):
            task = run.fit_task(name, zoo.Classifier(model), *known)
            guesses[f"{name}, networks alone"] = task.predict_each(texts[test])["network"]
            guesses[name] = task.predict(texts[test])
        scores.append({name: np.mean(guess == labels[test]) for name, guess in guesses.items()})
    accuracy = pd.DataFrame(scores).mean()
    for name, value in accuracy.items():
        run.score(name, accuracy=value)

    shown = [row for row in test if 8 <= len(texts[row].split()) <= 14][:8]
    for axes, row in zip(run.plot("attention", len(shown), size=(12, 7)), shown, strict=True):
        shares, chance = task.attention(texts[row]), task.predict_proba([texts[row]])[0, 1]
        axes.imshow([shares], cmap="Oranges", vmin=0, vmax=1.6 * shares.max(), aspect="auto")
        for place, word in enumerate(shares.index):
            axes.text(place, 0, word, ha="center", va="center", fontsize=9, parse_math=False)
        axes.set_title(f"Labelled {labels[row]}; {chance:.0%} positive", fontsize=9, loc="left")
        axes.axis("off")
    verb = "beats" if accuracy["best"] > accuracy["logistic"] else "does not beat"
    run.finish(
        task,
        f"Over {len(scores)} of {FOLDS} folds the classifier {verb} logistic regression on TF-IDF: "
        f"{accuracy['best']:.1%} against {accuracy['logistic']:.1%}.",
    )


if __name__ == "__main__":
    common.launch(
        main, __doc__, folds={"type": int, "choices": range(1, FOLDS + 1), "default": FOLDS}
    )
