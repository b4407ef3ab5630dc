"""Test accuracy and fitting time of the Classifier's defaults on the UCR/UEA sets."""

import argparse
import time

import numpy as np
import pandas as pd

import zoo

SETS = ["JapaneseVowels", "GunPoint", "BasicMotions", "ACSF1"]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
parser.add_argument("--models", nargs="+", default=["auto", "dense"])
parser.add_argument("--seeds", type=int, default=3)
args, rows = parser.parse_args(), []
zoo.quiet.import_tensorflow()
for name in args.sets:
    (x, y), (x_test, y_test) = zoo.datasets.ucr_uea(name)
    for model in args.models:
        for seed in range(args.seeds):
            began = time.process_time()
            classifier = zoo.Classifier(model, seed, verbose=False).fit(x, y)
            row = {"set": name, "model": model, "cpu_seconds": time.process_time() - began}
            guesses = classifier.predict_each(x_test) | {"blend": classifier.predict(x_test)}
            row |= {part: np.mean(guess == y_test) for part, guess in guesses.items()}
            rows.append(row | {"confidence": classifier.predict_proba(x_test).max(1).mean()})
            print(seed, *rows[-1].values(), flush=True)
print(pd.DataFrame(rows).groupby(["set", "model"], sort=False).mean().round(4).to_string())
