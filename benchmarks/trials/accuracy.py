"""The trials behind docs/accuracy.md, and what is measured of each model.

No setting follows from a corpus's name, except what its users would pass.
"""

import re
import string
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from random import Random
from statistics import fmean
from typing import NamedTuple

from benchmarks.trials.entities import entity_trials
from benchmarks.trials.results import Figures
from benchmarks.trials.trial import Subject, Trial, without_gate
from nlu_data.results import Result, label_examples
from nlu_data.scoring import calibration_error, confidence_bins, score
from nlu_data.turns import OUT_OF_SCOPE, Conversation, Labeller, Turn
from nlu_trainer.config import Settings


class Row(NamedTuple):
    """A corpus, and others' accuracy on it."""

    name: str
    # The best published figure. The page says whose it is.
    record: str = ""
    # Whether its intents are those of the trial with entities, which has the same rows.
    entities: bool = False
    settings: Settings | None = None
    english: bool = True
    # Whether its test file has turns that fit no intent. Its validation file is then not given to training.
    open_set: bool = False

    @property
    def trial(self) -> str:
        return f"{'entities' if self.entities else 'fast'}/{self.name}"

    def has(self, peer: str) -> bool:
        """The frozen encoder is English, and is left out of the dialogue acts."""
        return peer != "frozen" or (self.english and not self.settings)


_ACTS: Settings = {"closed_set": True}
# The confidence from which a dialogue manager acts without asking.
_SURE = 0.9
_SCORES = (
    "accuracy",
    "expected_calibration_error",
    "top_ranked_accuracy",
    "in_scope_accuracy",
    "in_scope_rejected_share",
    "out_of_scope_recall",
    "out_of_scope_auroc",
    "bert_share",
)

GATE_FIGURES = ("top_ranked_accuracy", "in_scope_accuracy", "out_of_scope_recall")
PEERS = {"tfidf": "TF-IDF + SVM", "frozen": "Frozen MiniLM"}

ROWS = (
    Row("banking77", "94.8"),
    Row("banking77 10-shot", "89.8"),
    Row("banking77 5-shot", "84.0"),
    Row("clinc150", "97.8", open_set=True),
    Row("snips", "99.4", entities=True),
    Row("atis", "98.1", entities=True),
    Row("facebook_th", "96.4", entities=True, english=False),
    Row("hint3_sofmattress", "73.6", open_set=True),
    Row("sgd"),
    Row("mrda", "92.4", settings=_ACTS),
)
# Corpora whose out-of-scope turns are the same business's other intents.
NEAR_MISSES = (Row("clinc_banking_near", open_set=True), Row("banking77_near", open_set=True))
# These are also trained with the texts of another file as unlabelled turns.
UNLABELLED_FILES = {"banking77 10-shot": "train", "clinc_banking_near": "validation"}
# One corpus of each kind is also scored on noisy text.
DETAILED = ("banking77", "clinc150", "hint3_sofmattress", "sgd", "mrda")


def in_scope(conversations: list[Conversation]) -> list[Conversation]:
    """No model is shown what is out of scope: most users have no such examples."""
    return [turns for turns in conversations if turns[0].intent != OUT_OF_SCOPE]


def _trial(row: Row) -> Trial:
    corpus, _, shots = row.name.partition(" ")
    return Trial(
        row.trial,
        corpus,
        detailed_scores if row.name in DETAILED else standard_scores,
        settings=(row.settings or {},),
        train_file=f"train_{shots.replace('-', '')}" if shots else "train",
        # With a whole validation file it would no longer be few-shot.
        validated=not shots and not row.open_set,
        prepare=in_scope,
    )


def trials() -> Sequence[Trial]:
    return [
        *(_trial(row) for row in (*ROWS, *NEAR_MISSES) if not row.entities),
        *(
            replace(_trial(row), name=f"unlabelled/{row.name}", unlabelled_file=UNLABELLED_FILES[row.name])
            for row in (*ROWS, *NEAR_MISSES)
            if row.name in UNLABELLED_FILES
        ),
        *entity_trials(),
        *(
            replace(_trial(row), name=f"{peer}/{row.name}", peer=peer)
            for peer in PEERS
            for row in ROWS
            if row.has(peer)
        ),
    ]


def standard_scores(subject: Subject) -> Figures:
    return _standard_scores(subject)[0]


def detailed_scores(subject: Subject) -> Figures:
    """Adds calibration, and accuracy on noisy text and with the context taken away."""
    figures, results = _standard_scores(subject)
    pipeline, test = subject.pipeline, subject.test
    figures |= {"calibration": _calibration(results), "stripped": _accuracy(pipeline, distorted(test, stripped))}
    if not pipeline.manifest.uses_context:
        halves = [turns[0] for turns in distorted(test, first_half)]
        labels = pipeline.label([[Turn(text=half.text, interim=True)] for half in halves])
        partial = [each._replace(answer=label) for each, label in zip(results, labels, strict=True)]
        figures["typo"] = _accuracy(pipeline, distorted(test, one_typo))
        figures |= {"partial": _top_ranked(partial), "interim_calibration": calibration_error(confidence_bins(partial))}
    elif pipeline.manifest.context_only_roles:
        changes = [each for each in results if _changes_intent(each)]
        figures["changes"] = _top_ranked(changes)
        figures["changes_alone"] = _accuracy(pipeline, [[each.example] for each in changes])
        figures["openings"] = _top_ranked(each for each in results if not each.position)
        figures["without_bot"] = _accuracy(pipeline, [[turn for turn in turns if turn.intent] for turns in test])
    return figures


def _standard_scores(subject: Subject) -> tuple[Figures, list[Result]]:
    results = label_examples(subject.pipeline, subject.test)
    scores, examples = score(results), results.examples
    figures = {name: getattr(scores, name) for name in _SCORES}
    sure = [each for each in examples if each.served != OUT_OF_SCOPE and each.label.confidence >= _SURE]
    figures["sure_precision"] = fmean(each.right for each in sure) if sure else None
    figures["sure_share"] = sum(each.in_scope for each in sure) / sum(each.in_scope for each in examples)
    if scores.bert_share < 1:
        ungated = score(label_examples(without_gate(subject.pipeline), subject.test))
        figures["gate_losses"] = {
            name: getattr(ungated, name) - figures[name] for name in GATE_FIGURES if figures[name] is not None
        }
    return figures, examples


def _changes_intent(result: Result) -> bool:
    earlier = [turn.intent for turn in result.before() if turn.intent]
    return bool(earlier) and earlier[-1] != result.truth


def _accuracy(labeller: Labeller, conversations: list[Conversation]) -> float:
    return _top_ranked(label_examples(labeller, conversations).examples)


def _top_ranked(results: Iterable[Result]) -> float:
    return fmean(each.top_ranked == each.truth for each in results if each.in_scope)


def _calibration(results: Iterable[Result]) -> float | None:
    """Expected calibration error of the top-ranked intent on in-scope turns. `evaluate` also counts rejections."""
    ranked = (
        each._replace(answer=each.label._replace(intent=each.top_ranked, confidence=each.label.ranking[0][1]))
        for each in results
        if each.in_scope and each.label.ranking
    )
    return calibration_error(confidence_bins(ranked))


# Noise for test text. It shares no code with training's augmentation, so that a model cannot have learnt its habits.


def stripped(text: str) -> str:
    return re.sub(r"[!-/:-@\[-`{-~¿¡\u2010-\u2027]", "", text.lower())


def one_typo(text: str) -> str:
    """In any word of four letters or more, any letter is dropped, swapped with the next, replaced or added."""
    random = Random(text)
    words = list(re.finditer(r"[^\W\d_]{4,}", text))
    if not words:
        return text
    word = random.choice(words)
    kind, letter = random.randrange(4), random.choice(string.ascii_lowercase)
    at = random.randrange(word.start(), word.end() - (kind == 0))
    if kind == 0:
        return text[:at] + text[at + 1] + text[at] + text[at + 2 :]
    return text[:at] + ("", letter, letter + text[at])[kind - 1] + text[at + 1 :]


def first_half(text: str) -> str:
    words = text.split()
    return " ".join(words[: -(-len(words) // 2)])


def distorted(conversations: list[Conversation], distort: Callable[[str], str]) -> list[Conversation]:
    """A turn of which nothing would be left stays as it is."""
    return [[turn._replace(text=distort(turn.text).strip() or turn.text) for turn in turns] for turns in conversations]
