"""French to English, spelling to phonemes, or your own pairs: with and without attention."""

import math
from collections import defaultdict
from pathlib import Path

import common
import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

import zoo
from zoo.evaluation.verdicts import compare

sacrebleu = common.extra("sacrebleu")
jiwer = common.extra("jiwer")

TEST_PAIRS = 3000  # or a tenth of them, if that is fewer
FEWEST_PAIRS = 20
QUICK_PAIRS = 600
SOURCES_AT_ONCE = 100  # compared with every training source, in one dense array


def read_pairs(path: str) -> list[tuple[str, str]]:
    """Lines of source, tab, target. Further columns, such as a credit, are ignored."""
    pairs = []
    for number, line in enumerate(Path(path).read_text("utf-8-sig").split("\n"), 1):
        if not line.strip():
            continue
        if "\t" not in line:
            raise ValueError(f"Line {number} of {path} has no tab. Expected source, tab, target.")
        source, target, *_ = line.split("\t")
        pairs.append((source.strip(), target.strip()))
    if len(pairs) < FEWEST_PAIRS:
        raise ValueError(f"{path} has {len(pairs)} pairs. At least {FEWEST_PAIRS} are needed.")
    return pairs


def held_out(sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Which pairs to test on: whole groups, so that no text of either side is seen in training."""
    groups = zoo.datasets.linked_groups(sources, targets)
    share = min(TEST_PAIRS / len(groups), 0.1)
    shuffled = np.random.default_rng(0).permutation(groups.max() + 1)
    is_test = np.isin(groups, shuffled[: int(share * groups.max()) + 1])
    if is_test.mean() > 0.5:
        raise ValueError("Most pairs share a source or a target, so none can be held out fairly.")
    return is_test


def nearest(sources: np.ndarray, targets: np.ndarray, wanted: list[str]) -> list[str]:
    """The target of the training source that shares the most runs of characters."""
    vectors = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3), dtype=np.float32)
    known = vectors.fit_transform(sources)
    found = []
    for start in range(0, len(wanted), SOURCES_AT_ONCE):
        part = vectors.transform(wanted[start : start + SOURCES_AT_ONCE])
        found.extend(targets[(known @ part.T.toarray()).argmax(0)])
    return found


def token_errors(references: list[str], made: list[str]) -> list[int]:
    """For each text, the fewest words or phonemes to change, drop or add."""
    edits = map(jiwer.process_words, references, made)
    return [edit.substitutions + edit.deletions + edit.insertions for edit in edits]


def last_loss(curves: dict[str, list[float]]) -> float:
    return curves.get("val_loss", curves["loss"])[-1]


def plot_alignment(run: common.Run, task: "zoo.Translator", source: str) -> None:
    shares = task.alignment(source)
    axes = run.plot("alignment", size=(7, 6))
    if shares.size:
        axes.imshow(shares, cmap="Blues")
    axes.set_xticks(range(shares.shape[1]), shares.columns, rotation=90, parse_math=False)
    axes.set_yticks(range(shares.shape[0]), shares.index, parse_math=False)


def main(run: common.Run) -> None:
    args = run.args
    pairs = read_pairs(args.pairs) if args.pairs else getattr(zoo.datasets, args.dataset)()
    if args.quick:
        pairs = pairs[:: math.ceil(len(pairs) / QUICK_PAIRS)]
    sources, targets = np.array(pairs, object).T
    is_test = held_out(sources, targets)
    known = (sources[~is_test], targets[~is_test])
    answers = defaultdict(list)  # a source may have several right ones
    for source, target in zip(sources[is_test], targets[is_test], strict=True):
        answers[source].append(target)
    wanted = list(answers)
    references = [answers[source][0] for source in wanted]

    tasks = {}
    for kind in args.attention:
        name, attention = ("no_attention", None) if kind == "none" else (kind, kind)
        tasks[name] = run.fit_task(name, zoo.Translator(attention=attention), *known)
    best = min(tasks, key=lambda name: last_loss(run.curves[name]))
    outputs = {"naive": nearest(*known, wanted)}
    outputs |= {name: task.predict(wanted) for name, task in tasks.items()}
    outputs["best"] = outputs[best]

    bleu = {}
    for name, made in outputs.items():
        bleu[name] = sacrebleu.corpus_bleu(made, [references], lowercase=True, force=True).score
        wrong = [text not in answers[source] for source, text in zip(wanted, made, strict=True)]
        token_error = jiwer.wer(references, made)
        run.score(name, bleu=bleu[name], not_exact=np.mean(wrong), token_error=token_error)

    if tasks[best].attention:
        fairly_long = sorted(wanted, key=len)[len(wanted) * 9 // 10]
        plot_alignment(run, tasks[best], fairly_long)
    run.texts["translations.txt"] = "".join(
        f"{source}\n  wanted: {reference}\n  made:   {made}\n"
        for source, reference, made in zip(wanted, references, outputs[best], strict=True)
    )
    ours, copied = (token_errors(references, outputs[name]) for name in (best, "naive"))
    run.finish(
        tasks[best],
        f"On {len(wanted):,} held-out sources the network {compare(ours, copied).verb} copying the "
        f"nearest training pair: {np.mean(ours):.2f} wrong tokens a text against "
        f"{np.mean(copied):.2f}, and BLEU {bleu[best]:.1f} against {bleu['naive']:.1f}.",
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
