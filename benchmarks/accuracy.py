"""Fills the tables of docs/accuracy.md: python -m benchmarks.accuracy DATA [--only 'fast/*']"""

import sys
from collections.abc import Sequence

from benchmarks.behaviour.cases import behaviour_table
from benchmarks.trials.accuracy import DETAILED, GATE_FIGURES, NEAR_MISSES, PEERS, ROWS, UNLABELLED_FILES, trials
from benchmarks.trials.entities import BESIDE_DIET, ENTITY_ROWS
from benchmarks.trials.results import NOT_RUN, Results, percent, table
from benchmarks.trials.trial import main

_TOP = "top_ranked_accuracy"
_DETAILS = {
    "in_scope_accuracy": "Rejections counted as errors",
    "stripped": "Lower case, no punctuation",
    "typo": "One random typo per turn",
    "partial": "First half of the words",
    "calibration": "Calibration error of the ranking",
    "interim_calibration": "Calibration error of interim confidence, first half",
}
_SCOPE = {
    "accuracy": "All turns right",
    "out_of_scope_recall": "Out-of-scope turns rejected",
    "in_scope_rejected_share": "In-scope turns rejected",
    "sure_precision": "Right, of intents given at 0.9 or more",
    "sure_share": "In-scope turns that reach 0.9",
    "expected_calibration_error": "Calibration error of confidence",
    "out_of_scope_auroc": "AUROC of the scope score",
    "bert_share": "Sent to BERT",
}
_UNLABELLED = {
    _TOP: "Top-ranked intent, in scope",
    **{
        name: _SCOPE[name]
        for name in ("accuracy", "out_of_scope_recall", "in_scope_rejected_share", "sure_precision", "bert_share")
    },
}
_ENTITIES = {
    "span_f1": "Span F1",
    "span_f1_without_gate": "With BERT on every turn",
    "frames": "Frames",
    "served_frames": "Frames as served",
    "span_calibration": "Calibration error",
    "bert_share": "Sent to BERT",
    _TOP: "Intents",
}
_CONTEXT = {
    "changes": "Turns where the intent changes",
    "changes_alone": "The same, without history",
    "openings": "Opening turns",
    "without_bot": "All turns, without the bot's",
}


def tables(results: Results) -> dict[str, str]:
    return {
        "accuracy": _accuracy(results),
        "details": _figures(results, DETAILED, _DETAILS),
        "scope": _figures(results, [row.name for row in (*NEAR_MISSES, *ROWS) if row.open_set], _SCOPE),
        "unlabelled": _unlabelled(results),
        "behaviour": behaviour_table(results),
        "entities": _entities(results),
        "diet": _diet(results),
        "context": table(
            ["sgd", "Accuracy"], ([title, percent(results, "fast/sgd", figure)] for figure, title in _CONTEXT.items())
        ),
        "checks": _checks(results),
    }


def _accuracy(results: Results) -> str:
    rows = (
        [
            row.name,
            percent(results, row.trial, _TOP),
            *(percent(results, f"{peer}/{row.name}", _TOP) if row.has(peer) else "" for peer in PEERS),
            row.record,
            percent(results, row.trial, "bert_share", digits=0),
        ]
        for row in ROWS
    )
    return table(["Corpus", "dialog-nlu", *PEERS.values(), "Best published", "Sent to BERT"], rows)


def _unlabelled(results: Results) -> str:
    def change(corpus: str, figure: str) -> str:
        before, after = (percent(results, f"{kind}/{corpus}", figure) for kind in ("fast", "unlabelled"))
        return f"{after} ({before})" if before else after

    rows = ([title, *(change(corpus, figure) for corpus in UNLABELLED_FILES)] for figure, title in _UNLABELLED.items())
    return table(["", *UNLABELLED_FILES], rows)


def _entities(results: Results) -> str:
    rows = (
        [row.name, *(_cell(results, f"entities/{row.name}", figure) for figure in _ENTITIES)] for row in ENTITY_ROWS
    )
    return table(["Corpus", *_ENTITIES.values()], rows)


def _diet(results: Results) -> str:
    ours = results.get(f"entities/{BESIDE_DIET.name}")
    both = {"dialog-nlu": ours, "Rasa's DIET": ours["diet"]} if ours else {}
    figures = ("span_f1", "frames", _TOP)
    rows = ([name, *(percent(both, name, figure) for figure in figures)] for name in both)
    return table([BESIDE_DIET.name, *map(_ENTITIES.__getitem__, figures)], rows)


def _figures(results: Results, corpora: Sequence[str], titles: dict[str, str]) -> str:
    rows = ([title, *(_cell(results, f"fast/{name}", figure) for name in corpora)] for figure, title in titles.items())
    return table(["", *corpora], rows)


def _checks(results: Results) -> str:
    """The worst case, over all corpora, of what the cascade costs."""

    def worst(figure: str) -> str:
        losses = [found[figure] for each in results.values() if figure in (found := each.get("gate_losses", {}))]
        return f"{100 * max(losses):.1f}" if losses else NOT_RUN

    top, served, recall = map(worst, GATE_FIGURES)
    return (
        f"Against BERT on every turn, the cascade loses at most {top} points by the top-ranked intent, {served} as "
        f"served, and {recall} of\nout-of-scope recall."
    )


def _cell(results: Results, trial: str, figure: str) -> str:
    """Calibration errors and AUROC are written as fractions, and everything else as a percentage."""
    value = results.get(trial, {}).get(figure)
    if value is not None and ("calibration" in figure or "auroc" in figure):
        return f"{value:.3f}"
    return percent(results, trial, figure)


if __name__ == "__main__":
    sys.exit(main("accuracy", __doc__, trials(), tables))
