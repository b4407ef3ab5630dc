"""Test accuracy and time of the Classifier's defaults on the UCR/UEA sets.

"dense" is the same Classifier without recurrent layers, and shows what those contribute. On the
generated set "Gaps", the label is whether two pulses lie far apart.
"""

import argparse
import time

import numpy as np
import pandas as pd

import zoo

SETS = ["JapaneseVowels", "GunPoint", "BasicMotions", "ACSF1", "Gaps"]


def gaps(count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Noise with a pulse in each of two channels. About half are over 28 steps apart."""
    rng = np.random.default_rng(seed)
    x = rng.normal(0, 0.5, (count, 100, 2))
    starts = rng.integers(3, 94, (count, 1, 2))
    since = np.arange(100)[:, None] - starts
    x += 3 * ((since >= 0) & (since < 3))
    return x, np.ptp(starts, axis=(1, 2)) > 28


def measure(name: str, model: str, seed: int) -> dict[str, float]:
    splits = [gaps(400, 0), gaps(500, 1)] if name == "Gaps" else zoo.datasets.ucr_uea(name)
    (x, y), (x_test, y_test) = splits
    began = time.process_time()
    classifier = zoo.Classifier(model, seed, verbose=False).fit(x, y)
    fitted = time.process_time()
    chances = classifier.predict_proba(x_test)
    row = {"fit_cpu_seconds": fitted - began, "predict_cpu_seconds": time.process_time() - fitted}
    guesses = classifier.predict_each(x_test) | {"blend": classifier.classes_[chances.argmax(1)]}
    row |= {part: np.mean(guess == y_test) for part, guess in guesses.items()}
    return row | {"confidence": chances.max(1).mean(), "networks": len(classifier.models_)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--models", nargs="+", default=["auto", "dense"])
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    zoo.quiet.import_tensorflow()
    rows = []
    for model in args.models:
        for name in args.sets:
            for seed in range(args.seeds):
                row = measure(name, model, seed)
                print(name, model, seed, *(f"{k}={v:.4g}" for k, v in row.items()), flush=True)
                rows.append({"set": name, "model": model} | row)
    print(pd.DataFrame(rows).groupby(["set", "model"]).mean().round(4).to_string())


if __name__ == "__main__":
    main()
