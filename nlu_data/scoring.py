"""How well a labeller's answers match the true intents."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from nlu_data.batch import ALL_INTENTS, Answer, label_chunks
from nlu_data.chunks import full_chunks
from nlu_data.errors import DataError
from nlu_data.rows import Row
from nlu_data.turns import OUT_OF_SCOPE, Conversation, Labeller, Refusal

_CALIBRATION_BINS = 15


@dataclass(frozen=True)
class IntentScore:
    precision: float
    recall: float
    f1: float
    examples: int
    predicted: int


@dataclass(frozen=True)
class Evaluation:
    """Shares are of all examples, from 0 to 1. A figure is None if there are no examples of the kind that it needs."""

    examples: int
    accuracy: float
    # The mean over the intents that have examples.
    macro_f1: float
    # Over the examples that are in scope, as if the model never answered out of scope.
    top_ranked_accuracy: float | None
    bert_share: float
    out_of_scope_share: float
    out_of_scope_recall: float | None
    expected_calibration_error: float | None
    intents: dict[str, IntentScore]
    # Examples that are wrong whatever the model has learnt, counted by label, by reason and by speaker.
    unknown_intents: dict[str, int]
    refusals: dict[str, int]
    context_only_speakers: dict[str, int]
    # Turns, labelled or not, by the name of a speaker who has none of the model's roles.
    unknown_speakers: dict[str, int]


class _Outcome(NamedTuple):
    truth: str
    served: str | None = None
    top_ranked: str | None = None
    confidence: float = 0.0
    used_bert: bool = False


def evaluate(
    labeller: Labeller, conversations: Iterable[Conversation], advance: Callable[[int], None] = lambda _: None
) -> Evaluation:
    """Label every turn as `nlu-cli label` would, and score those that have an intent.

    `advance` is told how many more turns are done.
    """
    scorer = _Scorer()
    # A full ranking is how any labeller tells which intents it has.
    for answered in label_chunks(labeller, full_chunks(_rows(conversations)), ALL_INTENTS):
        for row, answer in answered:
            scorer.add(row, answer)
        advance(len(answered))
    return scorer.evaluation()


def _rows(conversations: Iterable[Conversation]) -> Iterator[Row]:
    for number, conversation in enumerate(conversations):
        conversation_id = str(number) if len(conversation) > 1 else None
        for text, speaker, intent in conversation:
            yield Row(0, {}, text, speaker, conversation_id, intent)


class _Scorer:
    def __init__(self) -> None:
        self._outcomes: list[_Outcome] = []
        self._trained: set[str] = set()
        self._refusals: Counter[str] = Counter()
        self._context_only: Counter[str] = Counter()
        self._unknown_speakers: Counter[str] = Counter()

    def add(self, row: Row, answer: Answer) -> None:
        if isinstance(answer, Refusal):
            if row.intent:
                self._refusals[answer.message] += 1
                self._outcomes.append(_Outcome(row.intent))
            return
        if answer.unknown_speaker:
            self._unknown_speakers[row.speaker] += 1
        if not self._trained:
            self._trained.update(intent for intent, _ in answer.ranking)
        if row.intent:
            if answer.intent is None:
                self._context_only[row.speaker] += 1
            top_ranked = answer.ranking[0][0] if answer.ranking else None
            self._outcomes.append(_Outcome(row.intent, answer.intent, top_ranked, answer.confidence, answer.used_bert))

    def evaluation(self) -> Evaluation:
        outcomes = self._outcomes
        if not outcomes:
            raise DataError("there is nothing to evaluate: no row has an intent")
        intents = _intent_scores(outcomes)
        in_scope = [outcome for outcome in outcomes if outcome.truth != OUT_OF_SCOPE]
        unknown = Counter(each.truth for each in in_scope if self._trained and each.truth not in self._trained)
        return Evaluation(
            examples=len(outcomes),
            accuracy=fmean(each.served == each.truth for each in outcomes),
            macro_f1=fmean(score.f1 for score in intents.values() if score.examples),
            top_ranked_accuracy=fmean(each.top_ranked == each.truth for each in in_scope) if in_scope else None,
            bert_share=fmean(each.used_bert for each in outcomes),
            out_of_scope_share=fmean(each.served == OUT_OF_SCOPE for each in outcomes),
            out_of_scope_recall=intents[OUT_OF_SCOPE].recall if len(in_scope) < len(outcomes) else None,
            expected_calibration_error=_calibration_error([each for each in outcomes if each.served]),
            intents=intents,
            unknown_intents=dict(unknown.most_common()),
            refusals=dict(self._refusals.most_common()),
            context_only_speakers=dict(self._context_only.most_common()),
            unknown_speakers=dict(self._unknown_speakers.most_common()),
        )


def _intent_scores(outcomes: Sequence[_Outcome]) -> dict[str, IntentScore]:
    examples = Counter(each.truth for each in outcomes)
    predicted = Counter(each.served for each in outcomes if each.served)
    right = Counter(each.truth for each in outcomes if each.served == each.truth)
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


def _calibration_error(outcomes: Sequence[_Outcome]) -> float | None:
    """The gap between confidence and accuracy in bins of equal width, each weighed by its share of the examples."""
    gaps = [0.0] * _CALIBRATION_BINS
    for each in outcomes:
        position = min(int(each.confidence * _CALIBRATION_BINS), _CALIBRATION_BINS - 1)
        gaps[position] += each.confidence - (each.served == each.truth)
    return sum(map(abs, gaps)) / len(outcomes) if outcomes else None
