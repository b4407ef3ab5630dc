"""Put a recipe's trained model into zoo/presets/, and its scores on that preset's card."""

import argparse
import json
import shutil
from pathlib import Path

import keras
import numpy as np
import pandas as pd

import zoo
from zoo import presets

BYTES = 256
UNSEEN_LOGIT = -20.0  # of a byte that the text never had: never drawn, yet within reach of training
# Each card's score is this metric of the recipe's best model.
METRICS = {
    "mnist": "accuracy",
    "sentiment": "accuracy",
    "language_model": "loss",
    "spoken_digits": "word_error",
    "spelling_to_phonemes": "token_error",
}


def over_bytes(model: keras.Model, letters: str) -> keras.Model:
    """The stateful GRU over an ASCII text's letters, as a stateless one over all bytes."""
    embedding, *recurrent, kernel, bias = model.get_weights()
    units = embedding.shape[1]
    options = {"num_layers": 2, "dropout": 0.1, "return_sequences": True}
    wider = zoo.models.gru((None,), BYTES, units=units, vocab_size=BYTES, **options)
    codes = [0, *letters.encode("ascii")]  # 0 is padding in both
    new_embedding = np.tile(embedding.mean(axis=0), (BYTES, 1))
    new_embedding[codes] = embedding
    new_kernel = np.zeros((units, BYTES))
    new_kernel[:, codes] = kernel
    new_bias = np.full(BYTES, UNSEEN_LOGIT)
    new_bias[codes] = bias
    wider.set_weights([new_embedding, *recurrent, new_kernel, new_bias])
    return wider


def pack_model(name: str, source: Path, folder: Path) -> None:
    kind = presets.card(name).kind
    if kind == "forecaster":
        shutil.copyfile(source / "weights.npz", folder / "weights.npz")
    elif kind == "task":
        shutil.copytree(source / "model", folder, dirs_exist_ok=True)
    elif name == "language_model":
        letters = (source / "letters.txt").read_text("utf-8")
        over_bytes(zoo.load(source / "model.keras"), letters).save(folder / "model.keras")
    else:
        shutil.copyfile(source / "model.keras", folder / "model.keras")


def write_scores(name: str, source: Path, folder: Path) -> None:
    table = pd.read_csv(source / "scores.csv")
    scores = (
        table[table["metric"] == METRICS[name]].set_index("model")["value"].astype(float).round(4)
    )
    card = json.loads((presets.FOLDER / name / "card.json").read_text("utf-8"))
    card["score"] = scores["best"]
    card["baselines"] = {baseline: scores[baseline] for baseline in card["baselines"]}
    (folder / "card.json").write_text(json.dumps(card, indent=2) + "\n", "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=presets.list_presets())
    parser.add_argument("source", type=Path, help="the recipe's --out folder")
    parser.add_argument("--into", type=Path, default=presets.FOLDER, metavar="DIR")
    args = parser.parse_args()
    folder = args.into / args.name
    folder.mkdir(parents=True, exist_ok=True)
    pack_model(args.name, args.source, folder)
    if args.name in METRICS:
        write_scores(args.name, args.source, folder)
    else:
        print("Its card's scores come from: python recipes/benchmarks/zero_shot.py --scores")
    print("Store its answers anew with: python tests/presets/test_presets.py")


if __name__ == "__main__":
    main()
