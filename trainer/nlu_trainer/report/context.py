"""What the preceding turns added: the same model's answers with them and without."""

import random
from collections import Counter
from dataclasses import dataclass, replace
from typing import NamedTuple

from nlu_data.errors import UserError
from nlu_data.evaluation.comparison import Comparison, compare
from nlu_data.results import Results, label_examples
from nlu_data.scoring import score
from nlu_data.turns import Labeller

MAX_EXAMPLES = 5000


class IntentGain(NamedTuple):
    intent: str
    examples: int
    right_alone: int
    right_in_context: int


@dataclass(frozen=True)
class ContextGain:
    # Examples that have a preceding turn. The comparison is of a sample of them, and its baseline is the lone turn.
    eligible: int
    comparison: Comparison
    accuracy: float
    span_f1: float | None
    # Those for which context made a difference, the largest first.
    intents: list[IntentGain]


def context_gain(labeller: Labeller, results: Results) -> ContextGain:
    if labeller.window == 1:
        raise UserError("the model was trained without dialogues, and ignores preceding turns")
    eligible = [each for each in results.examples if each.position and each.served]
    if not eligible:
        raise UserError("no example that the model answered has a preceding turn")
    sample = random.Random(0).sample(eligible, min(len(eligible), MAX_EXAMPLES))
    alone = label_examples(labeller, [[each.example] for each in sample], now=results.now)
    examples = Counter(each.truth for each in sample)
    right = Counter(each.truth for each in sample if each.right)
    right_alone = Counter(each.truth for each in alone.examples if each.right)
    gains = [
        IntentGain(intent, count, right_alone[intent], right[intent])
        for intent, count in examples.items()
        if right[intent] != right_alone[intent]
    ]
    gains.sort(key=lambda gain: (-abs(gain.right_in_context - gain.right_alone), gain.intent))
    in_context = replace(results, examples=sample)
    scores = score(in_context)
    return ContextGain(len(eligible), compare(alone, in_context), scores.accuracy, scores.figure("span_f1"), gains)
