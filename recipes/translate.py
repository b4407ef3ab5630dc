"""French to English, spelling to phonemes, or your own pairs: with and without attention."""

from collections import defaultdict
from pathlib import Path

import common
import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

import zoo

sacrebleu, jiwer = common.extra("sacrebleu"), common.extra("jiwer")
TEST_PAIRS = 3000


def read_pairs(path: str) -> list[tuple[str, str]]:
    """Lines of source, tab, target. Further columns, such as a credit, are ignored."""
    lines = enumerate(Path(path).read_text("utf-8-sig").split("\n"), 1)
    rows = {number: line.split("\t") for number, line in lines if line.strip()}
    if short := [number for number, row in rows.items() if len(row) < 2]:
        raise ValueError(f"Line {short[0]} of {path} has no tab. Expected source, tab, target.")
    if len(rows) < 20:
        raise ValueError(f"{path} has {len(rows)} pairs. At least 20 are needed.")
    return [(row[0].strip(), row[1].strip()) for row in rows.values()]


def nearest(sources: np.ndarray, targets: np.ndarray, wanted: list[str]) -> np.ndarray:
    """The target of the training source that shares the most runs of characters."""
    vectors = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3), dtype=np.float32)
    known = vectors.fit_transform(sources)
    parts = (vectors.transform(wanted[start : start + 100]) for start in range(0, len(wanted), 100))
    return targets[np.concatenate([(known @ part.T.toarray()).argmax(0) for part in parts])]


def main(run: common.Run) -> None:
    args, rng = run.args, np.random.default_rng(0)
    pairs = read_pairs(args.pairs) if args.pairs else getattr(zoo.datasets, args.dataset)()
    sources, targets = np.array(pairs[:: -(-len(pairs) // 600) if args.quick else 1], object).T

    # Whole groups are held out, so that no text of either language is on both sides.
    groups = zoo.datasets.linked_groups(sources, targets)
    share = min(TEST_PAIRS / len(groups), 0.1)
    test = np.isin(groups, rng.permutation(groups.max() + 1)[: int(share * groups.max()) + 1])
    if test.mean() > 0.5:
        raise ValueError("Most pairs share a source or a target, so none can be held out fairly.")
    answers = defaultdict(list)
    for source, target in zip(sources[test], targets[test], strict=True):
        answers[source].append(target)
    wanted, known = list(answers), (sources[~test], targets[~test])

    outputs, tasks = {"naive": list(nearest(*known, wanted))}, {}
    for kind in args.attention:
        name = "no_attention" if kind == "none" else kind
        task = zoo.Translator(attention=None if kind == "none" else kind)
        tasks[name] = run.fit_task(name, task, *known)
        outputs[name] = task.predict(wanted)
    best = min(
        tasks, key=lambda name: run.curves[name].get("val_loss", run.curves[name]["loss"])[-1]
    )
    outputs["best"], bleu = outputs[best], {}
    first = [answers[source][0] for source in wanted]
    for name, made in outputs.items():
        bleu[name] = sacrebleu.corpus_bleu(made, [first], lowercase=True, force=True).score
        wrong = [text not in answers[source] for source, text in zip(wanted, made, strict=True)]
        run.score(
            name, bleu=bleu[name], not_exact=np.mean(wrong), token_error=jiwer.wer(first, made)
        )

    if tasks[best].attention:
        shares = tasks[best].alignment(sorted(wanted, key=len)[len(wanted) * 9 // 10])
        axes = run.plot("alignment", size=(7, 6))
        if shares.size:
            axes.imshow(shares, cmap="Blues")
        axes.set_xticks(range(shares.shape[1]), shares.columns, rotation=90, parse_math=False)
        axes.set_yticks(range(shares.shape[0]), shares.index, parse_math=False)
    run.texts["translations.txt"] = "".join(
        f"{source}\n  wanted: {answers[source][0]}\n  made:   {made}\n"
        for source, made in zip(wanted, outputs[best], strict=True)
    )
    verb = "beats" if bleu[best] > bleu["naive"] else "does not beat"
    run.finish(
        tasks[best],
        f"On {len(wanted):,} held-out sources the network {verb} copying the nearest training "
        f"pair: BLEU {bleu[best]:.1f} against {bleu['naive']:.1f}.",
    )


if __name__ == "__main__":
    common.launch(
        main,
        __doc__,
        dataset={"choices": ["tatoeba", "cmudict"], "default": "tatoeba"},
        pairs={"metavar": "FILE", "help": "your own pairs: source, tab, target, in UTF-8"},
        attention={
            "nargs": "+",
            "choices": ["dot", "additive", "none"],
            "default": ["dot", "none"],
        },
    )
