"""Metrics: accuracy, F1, calibration and out-of-scope detection."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import numpy as np

from nlu_data.results import Result, Results, label_examples
from nlu_data.turns import OUT_OF_SCOPE, Conversation, Label, Labeller, Refusal

_BINS = 15


@dataclass(frozen=True)
class IntentScore:
    precision: float
    recall: float
    f1: float
    examples: int
    predicted: int


@dataclass(frozen=True)
class Evaluation:
    """A model's metrics. Shares run from 0 to 1, and are None if there are no examples of the kind that they need."""

    examples: int
    accuracy: float
    # The mean over the intents that have examples.
    macro_f1: float
    # Over the examples that are in scope: as served, as if the model never rejected one, and the share rejected.
    in_scope_accuracy: float | None
    top_ranked_accuracy: float | None
    in_scope_rejected_share: float | None
    bert_share: float
    # The share rejected of all examples, and of those that are out of scope.
    out_of_scope_share: float
    out_of_scope_recall: float | None
    out_of_scope_auroc: float | None
    expected_calibration_error: float | None
    intents: dict[str, IntentScore]
    # Examples that are wrong whatever the model has learnt, counted by label, by reason and by speaker.
    unknown_intents: dict[str, int]
    refusals: dict[str, int]
    context_only_speakers: dict[str, int]
    # The number of turns, labelled or not, of each speaker who has none of the model's roles.
    unknown_speakers: dict[str, int]


# The display name of each metric in an `Evaluation`.
FIGURE_NAMES = {
    "accuracy": "Accuracy",
    "macro_f1": "Macro-F1",
    "in_scope_accuracy": "Accuracy as served, in scope",
    "top_ranked_accuracy": "Accuracy of the top-ranked intent, in scope",
    "in_scope_rejected_share": "In scope, and rejected",
    "out_of_scope_share": "Answered out of scope",
    "out_of_scope_recall": "Out-of-scope recall",
    "out_of_scope_auroc": "Out-of-scope AUROC",
    "expected_calibration_error": "Expected calibration error",
    "bert_share": "Through BERT",
}


class Bin(NamedTuple):
    """The answers whose confidence is from `low` to `high`, with their mean confidence."""

    low: float
    high: float
    examples: int
    confidence: float
    accuracy: float


def evaluate(
    labeller: Labeller, conversations: Iterable[Conversation], advance: Callable[[int], None] = lambda _: None
) -> Evaluation:
    """Label the conversations and score the answers. The arguments and errors are those of `label_examples`."""
    return score(label_examples(labeller, conversations, advance))


def score(results: Results) -> Evaluation:
    """Compute the metrics that `nlu-cli evaluate` prints.

    Args:
        results: What `label_examples` returned.

    Example:
        >>> from pathlib import Path
        >>> from nlu_data.corpus import read_conversations
        >>> from nlu_data.results import label_examples
        >>> from nlu_server.pipeline import Pipeline
        >>> conversations = read_conversations([Path("examples/restaurant/test.csv")])
        >>> evaluation = score(label_examples(Pipeline.load("model"), conversations))
        >>> 0 < evaluation.accuracy <= 1
        True
        >>> worst_intent = min(evaluation.intents, key=lambda intent: evaluation.intents[intent].f1)
    """
    examples = results.examples
    intents = _intent_scores(examples)
    in_scope = [each for each in examples if each.in_scope]
    return Evaluation(
        examples=len(examples),
        accuracy=fmean(each.right for each in examples),
        macro_f1=fmean(intent.f1 for intent in intents.values() if intent.examples),
        in_scope_accuracy=_share([each.right for each in in_scope]),
        top_ranked_accuracy=_share([each.top_ranked == each.truth for each in in_scope]),
        in_scope_rejected_share=_share([each.served == OUT_OF_SCOPE for each in in_scope]),
        bert_share=fmean(each.label.used_bert for each in examples),
        out_of_scope_share=fmean(each.served == OUT_OF_SCOPE for each in examples),
        out_of_scope_recall=_share([each.right for each in examples if not each.in_scope]),
        out_of_scope_auroc=scope_auroc(examples),
        expected_calibration_error=calibration_error(confidence_bins(examples)),
        intents=intents,
        unknown_intents=_count(each.truth for each in examples if results.is_unknown(each.truth)),
        refusals=_count(each.answer.message for each in examples if isinstance(each.answer, Refusal)),
        context_only_speakers=_count(
            each.example.speaker for each in examples if isinstance(each.answer, Label) and not each.served
        ),
        unknown_speakers=results.unknown_speakers,
    )


def confidence_bins(results: Iterable[Result]) -> list[Bin]:
    """Sort the answers into bins of equal width, and return those that are not empty."""
    members: defaultdict[int, list[Result]] = defaultdict(list)
    for each in results:
        if each.served:
            members[min(int(each.label.confidence * _BINS), _BINS - 1)].append(each)
    return [
        Bin(
            low=position / _BINS,
            high=(position + 1) / _BINS,
            examples=len(found),
            confidence=fmean(each.label.confidence for each in found),
            accuracy=fmean(each.right for each in found),
        )
        for position, found in sorted(members.items())
    ]


def calibration_error(bins: Sequence[Bin]) -> float | None:
    """Return the expected calibration error: the gap between confidence and accuracy, weighted by bin size."""
    gaps = [abs(each.confidence - each.accuracy) for each in bins]
    return fmean(gaps, [each.examples for each in bins]) if bins else None


def scope_auroc(results: Sequence[Result]) -> float | None:
    """The chance that an in-scope example has a higher scope score than one that is out of scope. A tie is half."""
    inside = [each.label.scope_score for each in results if each.served and each.in_scope]
    outside = np.sort([each.label.scope_score for each in results if each.served and not each.in_scope])
    if not inside or not len(outside):
        return None
    beaten = np.searchsorted(outside, inside, "left") + np.searchsorted(outside, inside, "right")
    return float(beaten.mean() / (2 * len(outside)))


def _intent_scores(results: Sequence[Result]) -> dict[str, IntentScore]:
    examples = Counter(each.truth for each in results)
    predicted = Counter(each.served for each in results if each.served)
    right = Counter(each.truth for each in results if each.right)
    return {
        intent: IntentScore(
            precision=right[intent] / max(1, predicted[intent]),
            recall=right[intent] / max(1, examples[intent]),
            f1=2 * right[intent] / (examples[intent] + predicted[intent]),
            examples=examples[intent],
            predicted=predicted[intent],
        )
        for intent in sorted(examples | predicted)
    }


def _share(facts: Sequence[bool]) -> float | None:
    return fmean(facts) if facts else None


def _count(names: Iterable[str]) -> dict[str, int]:
    return dict(Counter(names).most_common())
