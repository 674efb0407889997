"""Sets validation data aside, by whole conversation."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence

from nlu_data.turns import Conversation
from nlu_trainer.vocabulary import count_intents

_MOST_ROWS = 3_000


def wording(conversation: Conversation) -> tuple[str, ...]:
    """Equal for two conversations that say the same."""
    return tuple(" ".join(turn.text.casefold().split()) for turn in conversation)


def hold_out(conversations: Sequence[Conversation], seed: int) -> tuple[list[Conversation], list[Conversation]]:
    """Split into training and validation. Copies stay together, and every intent keeps most of its examples."""
    totals = count_intents(conversations)
    rows = totals.total()
    wanted = min(max(0.08 * rows, min(0.2 * rows, 400)), _MOST_ROWS)
    copies: defaultdict[tuple[str, ...], list[Conversation]] = defaultdict(list)
    for conversation in conversations:
        copies[wording(conversation)].append(conversation)
    groups = list(copies.values())
    random.Random(seed).shuffle(groups)

    training: list[Conversation] = []
    validation: list[Conversation] = []
    taken: Counter[str] = Counter()
    taken_rows = 0
    for group in groups:
        counts = count_intents(group) if taken_rows < wanted else None
        if counts and all(3 * (taken[intent] + count) <= totals[intent] for intent, count in counts.items()):
            taken.update(counts)
            taken_rows += counts.total()
            validation += group
        else:
            training += group
    return training, validation
