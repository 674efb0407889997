"""Fills the tables of docs/papers.md: python -m benchmarks.papers DATA [--only 'atis/*']"""

import sys
from statistics import fmean

from benchmarks.trials.papers import ATTENTIONS, MARGINS, MULTILINGUAL, SAMPLING, SEEDS, SWEPT_MARGINS, trials
from benchmarks.trials.results import NOT_RUN, Results, percent, table
from benchmarks.trials.trial import main

# Ren and Xue's Table 5, and the fusion row of their Tables 3 and 4, in the order of MARGINS.
CLAIMED = {
    "CNN": (97.14, 96.98, 98.10, None, None, 79.62, 81.05),
    "RMCNN": (98.57, 98.77, 98.13, None, None, 82.14, 83.54),
    "BERT": (98.63, 96.62, 98.42, 97.08, 95.80, 84.21, 88.05),
    "RAN-CNN": (97.43, 97.23, 99.13, None, None, 84.56, 83.47),
    "RAN-RMCNN": (99.14, 98.79, 99.12, None, None, 85.47, 87.65),
    "RAN-BERT": (98.71, 96.75, 98.68, 96.91, 94.39, 85.66, 89.25),
    "SEQ-CNN": (98.43, 98.21, 99.18, None, None, 88.69, 83.66),
    "SEQ-RMCNN": (99.29, 99.32, 99.22, None, None, 91.03, 88.07),
    "SEQ-BERT": (99.00, 97.31, 98.97, 97.67, 96.39, 89.61, 89.69),
    "Fusion": (99.31, 99.56, 99.28, None, None, 91.3, 91.0),
}
# Kouame and Auchere's Table 2.
CLAIMED_SEQ2SEQ = dict(zip(ATTENTIONS, ("46.7", "46.6", "46.9"), strict=True))

_SEQUENCE_FIGURES = ("accuracy", "accuracy_ahead", "sequences", "sequences_ahead")


def tables(results: Results) -> dict[str, str]:
    return {
        "ren xue": _ren_xue(results),
        "margins": table(
            ["Margin", *(f"{margin:g}" for margin in SWEPT_MARGINS)],
            [["SEQ-RMCNN", *(_with_margin(results, "atis", margin) for margin in SWEPT_MARGINS)]],
        ),
        "ablations": _ablations(results),
        "seq2seq": _seq2seq(results),
        "persona": _persona(results),
    }


def _ren_xue(results: Results) -> str:
    rows = [
        [
            method,
            *(_beside(results, f"{corpus}/{method}", claim) for corpus, claim in zip(MARGINS, claims, strict=True)),
        ]
        for method, claims in CLAIMED.items()
    ]
    margin_1 = ("" if corpus in MULTILINGUAL else _with_margin(results, corpus, 1.0) for corpus in MARGINS)
    margins = (f"{margin:g}" for margin in MARGINS.values())
    return table(["", *MARGINS], [["Paper's margin", *margins], *rows, ["SEQ-RMCNN, margin 1", *margin_1]])


def _ablations(results: Results) -> str:
    def sentence_cost(encoder: str) -> str:
        return _gain(results, [(f"atis/{prefix}{encoder}", f"atis/{prefix}{encoder}/sentence") for prefix in SAMPLING])

    seeds = ["", *(f"/seed {seed}" for seed in SEEDS[1:])]
    runs = [[results.get(f"atis/{prefix}RMCNN{seed}") for seed in seeds] for prefix in SAMPLING]
    scores = [[run["accuracy"] for run in method if run] for method in runs]
    spread = f"{100 * max(max(each) - min(each) for each in scores):.1f}" if all(map(all, runs)) else NOT_RUN
    return (
        f"On atis, {len(SEEDS)} seeds differ by up to {spread} points. As the paper finds, token embeddings beat one "
        f"sentence embedding: on\naverage by {sentence_cost('RMCNN')} points for the RMCNN, but only by "
        f"{sentence_cost('BERT')} for BERT."
    )


def _seq2seq(results: Results) -> str:
    rows = (
        [
            f"{name.capitalize()} attention",
            *(percent(results, f"five/{name}", each) for each in _SEQUENCE_FIGURES),
            CLAIMED_SEQ2SEQ[name],
        ]
        for name in ATTENTIONS
    )
    return table(["", "Turns", "Turns, look-ahead", "Sequences", "Sequences, look-ahead", "Paper"], rows)


def _persona(results: Results) -> str:
    pairs = [(f"mrda/persona/seed {seed}", f"mrda/seq2seq/seed {seed}") for seed in SEEDS]
    return (
        f"On mrda, the persona layer adds {_gain(results, pairs)} points in a stream and "
        f"{_gain(results, pairs, 'accuracy_ahead')} with look-ahead, averaged over {len(SEEDS)} seeds."
    )


def _gain(results: Results, pairs: list[tuple[str, str]], figure: str = "accuracy") -> str:
    """The mean lead of each pair's first trial over its second, in points."""
    if not all(trial in results for pair in pairs for trial in pair):
        return NOT_RUN
    return f"{100 * fmean(results[first][figure] - results[second][figure] for first, second in pairs):.1f}"


def _beside(results: Results, trial: str, claimed: float | None) -> str:
    return "" if claimed is None else f"{percent(results, trial)} ({claimed:.1f})"


def _with_margin(results: Results, corpus: str, margin: float) -> str:
    return percent(results, f"{corpus}/SEQ-RMCNN" + ("" if margin == MARGINS[corpus] else f"/margin {margin}"))


if __name__ == "__main__":
    sys.exit(main("papers", __doc__, trials(), tables))
