"""Sets validation data aside, by whole conversation."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence

from nlu_data.turns import Conversation, count_intents, plain_wording

_MAX_ROWS = 3_000
# The number of turns in each segment of a long conversation.
_SEGMENT = 32

Split = tuple[list[Conversation], list[Conversation]]


def hold_out(conversations: Sequence[Conversation], seed: int) -> Split:
    """Split into training and validation. Duplicates stay together, and every label keeps most of its examples."""
    rows = count_intents(conversations).total()
    wanted = min(max(0.05 * rows, min(0.2 * rows, 500)), _MAX_ROWS)
    training, validation = _split(conversations, wanted, seed)
    if count_intents(validation).total() >= wanted / 2:
        return training, validation
    # There are a few long conversations, and no whole one can be spared.
    segments = [turns[at : at + _SEGMENT] for turns in conversations for at in range(0, len(turns), _SEGMENT)]
    return _split(segments, wanted, seed)


def without_copies(validation: Sequence[Conversation], training: Sequence[Conversation]) -> list[Conversation]:
    """Drop validation conversations that are also in training, since they would make the model overconfident."""
    known = set(map(_wording, training))
    return [conversation for conversation in validation if _wording(conversation) not in known]


def _split(conversations: Sequence[Conversation], wanted: float, seed: int) -> Split:
    totals = _count_labels(conversations)
    copies: defaultdict[tuple[str, ...], list[Conversation]] = defaultdict(list)
    for conversation in conversations:
        copies[_wording(conversation)].append(conversation)
    groups = list(copies.values())
    random.Random(seed).shuffle(groups)

    validation: list[Conversation] = []
    taken: Counter[object] = Counter()
    taken_rows = 0
    for group in groups:
        counts = _count_labels(group) if taken_rows < wanted else None
        if counts and all(3 * (taken[label] + count) <= totals[label] for label, count in counts.items()):
            taken.update(counts)
            taken_rows += count_intents(group).total()
            validation += group
    # Sequential sampling depends on the corpus's order.
    held = set(map(id, validation))
    return [conversation for conversation in conversations if id(conversation) not in held], validation


def _count_labels(conversations: Sequence[Conversation]) -> Counter[object]:
    """The examples of each intent, and the spans of each entity in each role."""
    examples = [turn for turns in conversations for turn in turns if turn.intent]
    spans = ((span.entity, span.role) for turn in examples for span in turn.entities or ())
    return Counter([*(turn.intent for turn in examples), *spans])


def _wording(conversation: Conversation) -> tuple[str, ...]:
    """A key that is equal for duplicate conversations."""
    return tuple(plain_wording(turn.text) for turn in conversation)
