"""People's names from many countries, and copies of examples with other names in them."""

import pkgutil
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from itertools import cycle
from random import Random

from faker.providers import person

from nlu_data.turns import OUT_OF_SCOPE, Conversation
from nlu_server.model.spelling import WORD

_COPIES = 800
# Fewer may be chance, since "Hi" and "Good" are names somewhere.
_MIN_NAMES = 5


@cache
def known_names() -> frozenset[str]:
    """Faker's given names and surnames for every locale, in lower case, with their accents and without."""
    names: set[str] = set()
    for locale in pkgutil.iter_modules(person.__path__):
        provider = import_module(f"{person.__name__}.{locale.name}").Provider
        for attribute, values in vars(provider).items():
            if "names" in attribute and isinstance(values, list | tuple | dict):
                names.update(value for value in values if isinstance(value, str))
    text = " ".join(names).lower()
    plain = "".join(letter for letter in unicodedata.normalize("NFD", text) if not unicodedata.combining(letter))
    return frozenset(WORD.findall(f"{text} {plain}"))


def with_other_names(conversations: Sequence[Conversation], lexicon: Sequence[str], seed: int) -> list[Conversation]:
    """Copies of the replies that give a name, with another in its place.

    Many are the lexicon's names, which resemble the data's words.
    Untaught, a model reads "Thanh" by its first token, "than".
    """
    random = Random(seed)
    others = [word for word in lexicon if not word.islower()]
    others += [name.title() for name in random.sample(sorted(filter(str.isascii, known_names())), _COPIES // 6)]
    names_in_turn = cycle(random.sample(others, len(others)))
    words = {word for turns in conversations for turn in turns for word in WORD.findall(turn.text) if word.islower()}

    def is_name(word: str) -> bool:
        return word.istitle() and word.lower() not in words and word.lower() in known_names()

    replies: defaultdict[str, list[tuple[Conversation, int, list[str]]]] = defaultdict(list)
    for turns in conversations:
        for at, turn in enumerate(turns):
            if at and turn.intent and turn.intent != OUT_OF_SCOPE:
                replies[turn.intent].append((turns, at, list(filter(is_name, WORD.findall(turn.text)))))
    sources = []
    for examples in replies.values():
        named = [(turns, at, names) for turns, at, names in examples if names]
        if 2 * len(named) > len(examples) and len({names[0] for _, _, names in named}) >= _MIN_NAMES:
            sources += named
    copies: list[Conversation] = []
    for turns, at, _ in random.choices(sources, k=_COPIES) if sources else ():
        text = WORD.sub(lambda found: next(names_in_turn) if is_name(found[0]) else found[0], turns[at].text)
        copies.append([*turns[max(0, at - 3) : at], turns[at]._replace(text=text)])
    return copies
