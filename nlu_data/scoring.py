"""Metrics: accuracy, F1, calibration, out-of-scope detection, and the spans and values of entities."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple, cast

import numpy as np

from nlu_data.results import Result, Results, label_examples
from nlu_data.span_matching import Match, match_spans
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
class SpanScore:
    """A span is right if its entity, its role and both its offsets are."""

    precision: float
    recall: float
    f1: float
    # How many spans the data marks, and how many the model found.
    spans: int
    predicted: int
    # Over the right spans for which the data gives a value. `values` counts those.
    value_accuracy: float | None
    values: int


@dataclass(frozen=True)
class EntityEvaluation(SpanScore):
    """The micro-averaged scores of all spans, in the examples whose source marks entities."""

    examples: int
    # The share of examples whose served intent and spans are all right.
    frame_accuracy: float
    # The same with the top-ranked intent, over the examples that are in scope. Published figures count it so.
    top_ranked_frame_accuracy: float | None
    expected_calibration_error: float | None
    by_entity: dict[str, SpanScore]
    # The number of marked spans of each entity that the model does not have.
    unknown_entities: dict[str, int]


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
    # None unless both the data and the model have entities.
    entities: EntityEvaluation | None = None
    # Why they are not scored, if only one of the two has them.
    entities_not_scored: str | None = None

    def figure(self, key: str) -> float | None:
        """Return the metric that has this key in `FIGURE_NAMES`."""
        if key not in _ENTITY_FIELDS:
            return cast("float | None", getattr(self, key))
        return getattr(self.entities, _ENTITY_FIELDS[key]) if self.entities else None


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
    "span_precision": "Span precision",
    "span_recall": "Span recall",
    "span_f1": "Span F1",
    "value_accuracy": "Accuracy of values",
    "frame_accuracy": "Frame accuracy",
    "top_ranked_frame_accuracy": "Frame accuracy with the top-ranked intent",
    "span_calibration_error": "Expected calibration error of spans",
}
# Where an `EntityEvaluation` has each of those that are about entities.
_ENTITY_FIELDS = {
    "span_precision": "precision",
    "span_recall": "recall",
    "span_f1": "f1",
    "value_accuracy": "value_accuracy",
    "frame_accuracy": "frame_accuracy",
    "top_ranked_frame_accuracy": "top_ranked_frame_accuracy",
    "span_calibration_error": "expected_calibration_error",
}


class Bin(NamedTuple):
    """The answers whose confidence is from `low` to `high`, with their mean confidence."""

    low: float
    high: float
    examples: int
    confidence: float
    accuracy: float


def evaluate(labeller: Labeller, conversations: Iterable[Conversation]) -> Evaluation:
    """Label the conversations and score the answers. The arguments and errors are those of `label_examples`."""
    return score(label_examples(labeller, conversations))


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
    marked = any(each.example.entities is not None for each in examples)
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
        entities=_entity_evaluation(results) if marked and results.entity_types else None,
        entities_not_scored=_why_not_scored(marked, bool(results.entity_types)),
    )


def matched_spans(results: Results) -> list[tuple[Result, list[Match]]]:
    """Return each example whose source marks entities, with its spans matched to those that the model found."""
    return [
        (each, list(match_spans(each.example.entities, each.label.entities, results.entity_types)))
        for each in results.examples
        if each.example.entities is not None
    ]


def confidence_bins(results: Iterable[Result]) -> list[Bin]:
    """Sort the answers into bins of equal width, and return those that are not empty."""
    return _bins((each.label.confidence, each.right) for each in results if each.served)


def _bins(answers: Iterable[tuple[float, bool]]) -> list[Bin]:
    members: defaultdict[int, list[tuple[float, bool]]] = defaultdict(list)
    for confidence, right in answers:
        members[min(int(confidence * _BINS), _BINS - 1)].append((confidence, right))
    return [
        Bin(
            low=position / _BINS,
            high=(position + 1) / _BINS,
            examples=len(found),
            confidence=fmean(confidence for confidence, _ in found),
            accuracy=fmean(right for _, right in found),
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


def _entity_evaluation(results: Results) -> EntityEvaluation:
    examples = matched_spans(results)
    matches = [match for _, found in examples for match in found]
    frames = [(each, all(match.span_right for match in found)) for each, found in examples]
    by_entity: defaultdict[str, list[Match]] = defaultdict(list)
    for match in matches:
        if match.span_right and match.marked:
            by_entity[match.marked.entity].append(match)
            continue
        # The two may have different names, and each counts against its own.
        if match.marked:
            by_entity[match.marked.entity].append(Match(match.marked, None))
        if match.found:
            by_entity[match.found.entity].append(Match(None, match.found))
    marked_names = (match.marked.entity for match in matches if match.marked)
    return EntityEvaluation(
        **vars(_span_score(matches)),
        examples=len(examples),
        frame_accuracy=fmean(each.right and spans_right for each, spans_right in frames),
        top_ranked_frame_accuracy=_share(
            [each.top_ranked == each.truth and spans_right for each, spans_right in frames if each.in_scope]
        ),
        expected_calibration_error=calibration_error(
            _bins((match.found.confidence, match.span_right) for match in matches if match.found)
        ),
        by_entity={name: _span_score(found) for name, found in sorted(by_entity.items())},
        unknown_entities=_count(name for name in marked_names if name not in results.entity_types),
    )


def _span_score(matches: Sequence[Match]) -> SpanScore:
    spans = sum(match.marked is not None for match in matches)
    predicted = sum(match.found is not None for match in matches)
    right = sum(match.span_right for match in matches)
    values = [match.value_right for match in matches if match.value_right is not None]
    return SpanScore(
        precision=right / max(1, predicted),
        recall=right / max(1, spans),
        f1=2 * right / max(1, spans + predicted),
        spans=spans,
        predicted=predicted,
        value_accuracy=_share(values),
        values=len(values),
    )


def _why_not_scored(data_has_entities: bool, model_has_entities: bool) -> str | None:
    if data_has_entities == model_has_entities:
        return None
    if data_has_entities:
        return "the data marks entities, and the model has none"
    return "the model has entities, and the data marks none"


def _share(facts: Sequence[bool]) -> float | None:
    return fmean(facts) if facts else None


def _count(names: Iterable[str]) -> dict[str, int]:
    return dict(Counter(names).most_common())
