"""Fills the tables of docs/accuracy.md: python -m benchmarks.accuracy DATA [--only 'fast/*']"""

import sys

from benchmarks.behaviour.cases import behaviour_table
from benchmarks.trials.accuracy import DETAILED, PEERS, ROWS, trials
from benchmarks.trials.results import NOT_RUN, Results, percent, table
from benchmarks.trials.trial import main

_TOP = "top_ranked_accuracy"
_DETAILS = {
    "in_scope_accuracy": "Rejections counted as errors",
    "stripped": "Lower case, no punctuation",
    "typo": "One random typo per turn",
    "partial": "First half of the words",
    "calibration": "Calibration error",
    "partial_calibration": "Calibration error, first half",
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
        "details": table(
            ["", *DETAILED],
            (
                [title, *(_cell(results, f"fast/{corpus}", figure) for corpus in DETAILED)]
                for figure, title in _DETAILS.items()
            ),
        ),
        "scope": _out_of_scope(results),
        "behaviour": behaviour_table(results),
        "context": table(
            ["sgd", "Accuracy"], ([title, percent(results, "fast/sgd", figure)] for figure, title in _CONTEXT.items())
        ),
        "checks": _checks(results),
    }


def _accuracy(results: Results) -> str:
    rows = (
        [
            row.name,
            percent(results, f"fast/{row.name}", _TOP),
            percent(results, f"accurate/{row.name}", _TOP) if row.accurate else "",
            *(percent(results, f"{peer}/{row.name}", _TOP) if row.has(peer) else "" for peer in PEERS),
            row.record,
            percent(results, f"fast/{row.name}", "bert_share", digits=0),
        ]
        for row in ROWS
    )
    return table(["Corpus", "`fast`", "`accurate`", *PEERS.values(), "Best published", "Sent to BERT"], rows)


def _out_of_scope(results: Results) -> str:
    figures = "out_of_scope_recall", "in_scope_rejected_share", "out_of_scope_auroc"
    rows = (
        [f"{row.name}, `{preset}`", *(_cell(results, f"{preset}/{row.name}", figure) for figure in figures)]
        for row in ROWS
        for preset in ("fast", "accurate")
        if results.get(f"{preset}/{row.name}", {}).get("out_of_scope_auroc") is not None
    )
    return table(["Model", "Out-of-scope rejected", "In-scope rejected", "AUROC"], rows)


def _checks(results: Results) -> str:
    """The worst case, over all corpora, of what the cascade costs and of what overlap with the training data adds."""

    def worst(shares: list[float]) -> str:
        return f"{100 * max(shares):.1f}" if shares else NOT_RUN

    def gains(figure: str) -> list[float]:
        return [each[figure] - each[_TOP] for each in results.values() if figure in each]

    accepted = [each["let_through"] for each in results.values() if each.get("let_through") is not None]
    return (
        f"The cascade loses at most {worst(gains('without_gate'))} points against BERT on every turn, and accepts at "
        f"most {worst(accepted)}% of the turns that BERT\nwould reject. Removing test texts that also occur in "
        f"training lowers a score by at most {worst([-gain for gain in gains('without_overlap')])} points."
    )


def _cell(results: Results, trial: str, figure: str) -> str:
    """Calibration errors and AUROC are written as fractions, and everything else as a percentage."""
    value = results.get(trial, {}).get(figure)
    if value is not None and figure.endswith(("calibration", "auroc")):
        return f"{value:.3f}"
    return percent(results, trial, figure)


if __name__ == "__main__":
    sys.exit(main("accuracy", __doc__, trials(), tables))
