"""The cases, what it takes to pass one, and the table of the shares passed."""

import csv
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from benchmarks.trials.results import Figures, Results, percent, table
from nlu_data.results import label_examples
from nlu_data.turns import OUT_OF_SCOPE, Conversation, Example, Label, Labeller

FOLDER = Path(__file__).parent
# The name of the result in benchmarks/results/accuracy.jsonl.
TRIAL = "behaviour"
# A dialogue manager is taken to act on an intent from this confidence up.
ACTED_ON = 0.5

KINDS = {
    "request": "A request or an answer that is terse, misspelt, non-native or rambling",
    "control": "A request or an answer with negative words or hesitation in it",
    "long turn": "A request in the middle of 60 to 300 words of other talk",
    "name": "A name, which may be one letter from a word of the training data",
    "spelling": "Full-width letters, invisible characters, or an emoji for yes or no",
    "non-answer": "A hesitation, a bare mark or a broken-off sentence after a question",
    "negation": "A negated request",
    "other object": "The right verb with the wrong object",
    "near miss": "A request to the same business that has no intent",
    "chatter": "Talk about something else",
    "gibberish": "Random keys or made-up words",
}


class Case(NamedTuple):
    """A user's turn, after the bot's if there is one. It has either the right `intent` or some that are `never` so."""

    kind: str
    bot: str
    text: str
    intent: str
    never: Sequence[str]

    def conversation(self) -> Conversation:
        # Only a turn with an intent has its answer kept.
        turn = Example(self.text, "user", self.intent or OUT_OF_SCOPE)
        return [Example(self.bot, "bot", None), turn] if self.bot else [turn]

    def passes(self, label: Label) -> bool:
        if self.intent:
            return label.intent == self.intent
        return label.intent not in self.never or label.confidence < ACTED_ON


def read_cases(name: str) -> list[Case]:
    with (FOLDER / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return [
            Case(row["kind"], row["bot"], row["text"], row["intent"], row["never"].split())
            for row in csv.DictReader(file)
        ]


def label_cases(labeller: Labeller, cases: Sequence[Case]) -> list[tuple[Case, Label]]:
    """A turn that the model refuses gets a label with no intent."""
    results = label_examples(labeller, (case.conversation() for case in cases))
    # A model of another domain would pass every `never` case.
    named = {intent for case in cases for intent in (case.intent, *case.never) if intent}
    if unknown := sorted(filter(results.is_unknown, named)):
        raise ValueError(f"the model was not trained on {FOLDER / 'train.csv'}: it lacks {', '.join(unknown)}")
    return [(case, result.label) for case, result in zip(cases, results.examples, strict=True)]


def shares_passed(labelled: Iterable[tuple[Case, Label]]) -> Figures:
    """The share for each kind, and for "all" the cases."""
    passed = defaultdict(list)
    for case, label in labelled:
        for group in (case.kind, "all"):
            passed[group].append(case.passes(label))
    return {group: fmean(each) for group, each in passed.items()}


def behaviour_table(results: Results) -> str:
    rows = ([kind, turn, percent(results, TRIAL, kind, digits=0)] for kind, turn in (KINDS | {"all": ""}).items())
    return table(["Kind", "The user's turn", "Passed"], rows)
