"""The intents, roles and entities that the training data defines."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from heapq import nlargest
from itertools import pairwise

from nlu_data.errors import DataError
from nlu_data.turns import OUT_OF_SCOPE, Conversation, count_intents
from nlu_server.model.context import speaker_key
from nlu_server.model.passages import count_words
from nlu_trainer.data.made_up import bare_words, set_phrases

_MAX_ROLES = 32
# A name in fewer conversations than this share is a person, not a role.
_ROLE_SHARE = 0.1
_REPEATED_SHARE = 0.01
_LONG_EXAMPLES, _MAX_USUAL_WORDS = 5, 55


@dataclass(frozen=True)
class LabelSpace:
    """The intents that a model predicts, and the speakers' roles that it knows."""

    intents: tuple[str, ...]
    roles: tuple[str, ...]
    # The roles whose turns are never labelled, such as a bot's.
    context_only_roles: tuple[str, ...]
    # Whether any labelled turn has a turn before it.
    has_context: bool
    short_reply_intents: tuple[str, ...]
    usual_words: int
    # Each marked entity, with each of its roles.
    entity_classes: tuple[tuple[str, str], ...]
    repeated_entities: tuple[str, ...]

    @classmethod
    def of(
        cls,
        own: Sequence[Conversation],
        closed_set: bool,
        defines_entities: bool = False,
        made_up: Sequence[Conversation] = (),
    ) -> "LabelSpace":
        """`made_up` dialogues add labels and roles, and say nothing of how the user's examples are worded."""
        conversations = [*own, *made_up]
        counts = count_intents(conversations)
        intents = tuple(sorted(counts.keys() - {OUT_OF_SCOPE}))
        if not intents:
            raise DataError("no row has an intent: training needs examples of at least two intents")
        spans = (span for turns in conversations for turn in turns if turn.intent for span in turn.entities or ())
        classes = tuple(sorted({(span.entity, span.role) for span in spans}))
        if len(intents) == 1 and not (classes or defines_entities):
            raise DataError(
                f"the only intent is {intents[0]!r}: training needs examples of at least two intents, or entities"
            )
        if closed_set and OUT_OF_SCOPE in counts:
            raise DataError(
                f"{counts[OUT_OF_SCOPE]} rows are labelled {OUT_OF_SCOPE}, which a --closed-set model never answers: "
                "drop the option, or give those rows another intent"
            )
        # A conversation with no labels at all does not show which roles go unlabelled.
        roles = _find_roles([turns for turns in conversations if any(turn.intent for turn in turns)])
        labelled = {speaker_key(turn.speaker) for turns in conversations for turn in turns if turn.intent}
        has_context = any(turn.intent for turns in conversations for turn in turns[1:])
        context_only = tuple(role for role in roles if role not in labelled)
        wording = _find_short_replies(own, intents), _find_usual_words(own)
        return cls(intents, roles, context_only, has_context, *wording, classes, _find_repeated(own))

    def covers(self, conversation: Conversation) -> bool:
        spans = (span for turn in conversation for span in turn.entities or ())
        return all((span.entity, span.role) in self.entity_classes for span in spans)


def label_numbers(intents: Sequence[str]) -> dict[str, int]:
    """Each intent's index among the logits. Out of scope has the index after the last."""
    return {intent: number for number, intent in enumerate((*intents, OUT_OF_SCOPE))}


def _find_short_replies(conversations: Sequence[Conversation], intents: Sequence[str]) -> tuple[str, ...]:
    """The intents whose examples are mostly a word or two, or often a set phrase such as "thank you".

    One with no examples is a yes or a no that was added for a bot's confirmations.
    """
    phrases = {phrase for kind in set_phrases() for phrase in kind}
    counts = count_intents(conversations)
    examples = [turn for turns in conversations for turn in turns if turn.intent]
    short = Counter(turn.intent for turn in examples if count_words(turn.text) <= 2)
    plain = Counter(turn.intent for turn in examples if bare_words(turn.text) in phrases)
    return tuple(
        intent for intent in intents if max(2 * short[intent], 5 * plain[intent]) > counts[intent] or not counts[intent]
    )


def _find_usual_words(conversations: Sequence[Conversation]) -> int:
    """A length that a fair number of examples reach, as opposed to a stray long one."""
    lengths = [count_words(turn.text) for turns in conversations for turn in turns if turn.intent]
    return min([*nlargest(max(_LONG_EXAMPLES, len(lengths) // 100), lengths), _MAX_USUAL_WORDS])


def _find_repeated(conversations: Sequence[Conversation]) -> tuple[str, ...]:
    """The entities that examples enumerate, as in "ham, olives and capers". A rare case may be a slip."""
    turns = [turn for turns in conversations for turn in turns if turn.intent and turn.entities]
    counts = Counter(span.entity for turn in turns for span in turn.entities or ())
    repeats = Counter(
        one.entity
        for turn in turns
        for one, other in pairwise(turn.entities or ())
        if (one.entity, one.role) == (other.entity, other.role) and count_words(turn.text[one.end : other.start]) <= 1
    )
    return tuple(sorted(entity for entity, count in repeats.items() if count >= _REPEATED_SHARE * counts[entity]))


def _find_roles(conversations: Sequence[Conversation]) -> tuple[str, ...]:
    """The speakers' names that recur. Dialogues are counted apart from single rows, which would outnumber the bot."""
    found: Counter[str] = Counter()
    for group in ([c for c in conversations if len(c) > 1], [c for c in conversations if len(c) == 1]):
        speakers = [sorted({speaker_key(turn.speaker) for turn in turns} - {""}) for turns in group]
        named = sum(map(bool, speakers))
        minimum = max(min(2, named), _ROLE_SHARE * named)
        counts = Counter(name for names in speakers for name in names)
        found.update({name: count / named for name, count in counts.items() if count >= minimum})
    return tuple(sorted(name for name, _ in found.most_common(_MAX_ROLES)))
