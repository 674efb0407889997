"""Finds problems in training data: conflicting labels, rare intents, and leaks into the validation set."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from nlu_data.excerpts import name_some
from nlu_data.readers.columns import name_key
from nlu_data.turns import OUT_OF_SCOPE, Conversation, Example, count_intents, plain_wording

FEW_EXAMPLES = 5

# These are other products' names for out of scope. Their own formats map them, but a table does not say which product
# it came from.
_FALLBACKS = (
    "nlufallback",
    "defaultfallbackintent",
    "fallbackintent",
    "amazon.fallbackintent",
    "fallback",
    "oos",
    "none",
)
_CASES_SHOWN = 10
_QUOTED_CHARACTERS = 60


def find_problems(conversations: Sequence[Conversation], validation: Sequence[Conversation] | None = None) -> list[str]:
    """Return one warning for each kind of problem found, which names its first few cases."""
    counts = count_intents(conversations)
    held_out = count_intents(validation or [])
    found = [
        (
            "the same text stands alone under different intents",
            _conflicts(conversations),
            "Keep one intent for each, or put it in the conversation that tells them apart.",
        ),
        (
            f"too few examples to learn well (under {FEW_EXAMPLES})",
            [
                f"{_quote(intent)} ({count})"
                for intent, count in reversed(counts.most_common())
                if count < FEW_EXAMPLES and intent != OUT_OF_SCOPE
            ],
            "Add examples, or merge these intents with others.",
        ),
        (
            "labels that differ only by case, spaces, _ or - are different intents",
            _near_duplicates([*counts, *held_out]),
            "Spell each one way.",
        ),
        (
            "labels that look like a fallback are trained as ordinary intents",
            [_quote(intent) for intent in counts if name_key(intent) in _FALLBACKS],
            f"Rename them {OUT_OF_SCOPE} if their texts fit no intent.",
        ),
        (
            "validation examples are also in the training data",
            _leaked_examples(conversations, validation) if validation else [],
            "Remove them from one side, or accuracy and confidence will be too high.",
        ),
    ]
    return [f"{problem}: {name_some(cases, _CASES_SHOWN, '; ')}. {advice}" for problem, cases, advice in found if cases]


def _conflicts(conversations: Sequence[Conversation]) -> list[str]:
    """Find texts with several intents. Only single turns count, since in a dialogue the context may decide."""
    first: dict[tuple[str, str], Example] = {}
    intents: defaultdict[Example, dict[str, None]] = defaultdict(dict)
    for turn, *later in filter(None, conversations):
        if turn.intent and not later:
            earlier = first.setdefault((plain_wording(turn.text), turn.speaker.casefold()), turn)
            if earlier.intent and earlier.intent != turn.intent:
                intents[earlier].update({earlier.intent: None, turn.intent: None})
    return [f"{_quote(turn.text)} ({name_some([*map(_quote, names)], 3)})" for turn, names in intents.items()]


def _near_duplicates(intents: Sequence[str]) -> list[str]:
    spellings: defaultdict[str, dict[str, None]] = defaultdict(dict)
    # Only the exact spelling of `OUT_OF_SCOPE` is special, so a near miss is reported even if it is the only one.
    for intent in [OUT_OF_SCOPE, *intents]:
        spellings[name_key(intent)][intent] = None
    return [name_some([*map(_quote, names)], 3, " and ") for names in spellings.values() if len(names) > 1]


def _leaked_examples(conversations: Sequence[Conversation], validation: Sequence[Conversation]) -> list[str]:
    trained = {key for key, _ in _keyed_by_context(conversations)}
    return [_quote(text) for key, text in _keyed_by_context(validation) if key in trained]


def _keyed_by_context(conversations: Sequence[Conversation]) -> Iterator[tuple[int, str]]:
    """Key each example by its conversation so far, because "yes" in two different dialogues is not a leak."""
    for conversation in conversations:
        key = 0
        for turn in conversation:
            key = hash((key, plain_wording(turn.text)))
            if turn.intent:
                yield key, turn.text


def _quote(text: str) -> str:
    return repr(text if len(text) <= _QUOTED_CHARACTERS else text[:_QUOTED_CHARACTERS] + "...")
