"""Sets validation data aside, by whole conversation."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence

from nlu_data.turns import Conversation, count_intents, plain_wording

_MOST_ROWS = 3_000
_STRETCH = 32

Split = tuple[list[Conversation], list[Conversation]]


def _wording(conversation: Conversation) -> tuple[str, ...]:
    """Equal for two conversations that say the same."""
    return tuple(plain_wording(turn.text) for turn in conversation)


def hold_out(conversations: Sequence[Conversation], seed: int) -> Split:
    """Split into training and validation. Copies stay together, and every intent keeps most of its examples."""
    rows = count_intents(conversations).total()
    wanted = min(max(0.05 * rows, min(0.2 * rows, 500)), _MOST_ROWS)
    training, validation = _split(conversations, wanted, seed)
    if count_intents(validation).total() >= wanted / 2:
        return training, validation
    # There are a few long conversations, and no whole one can be spared.
    stretches = [turns[at : at + _STRETCH] for turns in conversations for at in range(0, len(turns), _STRETCH)]
    return _split(stretches, wanted, seed)


def without_copies(validation: Sequence[Conversation], training: Sequence[Conversation]) -> list[Conversation]:
    """Thresholds fitted on what the model was trained on would be too trusting."""
    known = set(map(_wording, training))
    return [conversation for conversation in validation if _wording(conversation) not in known]


def _split(conversations: Sequence[Conversation], wanted: float, seed: int) -> Split:
    totals = count_intents(conversations)
    copies: defaultdict[tuple[str, ...], list[Conversation]] = defaultdict(list)
    for conversation in conversations:
        copies[_wording(conversation)].append(conversation)
    groups = list(copies.values())
    random.Random(seed).shuffle(groups)

    validation: list[Conversation] = []
    taken: Counter[str] = Counter()
    taken_rows = 0
    for group in groups:
        counts = count_intents(group) if taken_rows < wanted else None
        if counts and all(3 * (taken[intent] + count) <= totals[intent] for intent, count in counts.items()):
            taken.update(counts)
            taken_rows += counts.total()
            validation += group
    # Sequential sampling depends on the corpus's order.
    held = set(map(id, validation))
    return [conversation for conversation in conversations if id(conversation) not in held], validation
