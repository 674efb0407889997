"""Augmentation of text: speech-like transcripts, typos, and the names of rare intents as extra examples."""

import re
from collections import Counter
from collections.abc import Sequence
from random import Random

from nlu_data.turns import OUT_OF_SCOPE, Conversation, Example, count_intents

_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~¡¿،؟।\u2010-\u2027\u3001-\u3003\uff01\uff0c\uff1f]")
_APOSTROPHE = re.compile(r"(?<=\w)['\u2019](?=\w)")
_WORD = re.compile(r"[^\W\d_]{3,}")
_KEYS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_NEARBY_KEYS = {
    key: "".join(near[max(0, column - 1) : column + 2] for near in _KEYS[max(0, row - 1) : row + 2]).replace(key, "")
    for row, keys in enumerate(_KEYS)
    for column, key in enumerate(keys)
}
_BETWEEN_WORDS = re.compile(r"[\s\d_./#:-]+|(?<=[a-z])(?=[A-Z])")


def as_speech(text: str, random: Random) -> str:
    """Imitate a speech recogniser: lower case, no punctuation, and apostrophes handled in various ways."""
    parts = (_PUNCTUATION.sub(random.choice(("", " ")), part) for part in _APOSTROPHE.split(text.lower()))
    return " ".join(random.choice(("'", "", "", " ")).join(parts).split()) or text


def without_punctuation(text: str) -> str:
    return _PUNCTUATION.sub(" ", _APOSTROPHE.sub("", text))


def with_typo(text: str, random: Random) -> str:
    """One letter of one word is dropped, doubled, swapped with the next, replaced, or followed by a stray one."""
    words = list(_WORD.finditer(text))
    if not words:
        return text
    word = random.choice(words)
    at = random.randrange(word.start(), word.end())
    letter = text[at]
    stray = random.choice(
        _NEARBY_KEYS.get(letter.lower(), word[0]) if random.random() < 0.6 else random.choice(words)[0]
    )
    if at + 1 < word.end() and random.random() < 0.25:
        return text[:at] + text[at + 1] + letter + text[at + 2 :]
    return text[:at] + random.choice(("", "", letter * 2, stray, stray, letter + stray)) + text[at + 1 :]


def unfinished_text(text: str, random: Random) -> str:
    """The text up to the end of any of its words, or of any character if it has no spaces."""
    ends = [word.end() for word in re.finditer(r"\S+" if " " in text.strip() or text.isascii() else r"\S", text)]
    return text[: random.choice(ends)]


def variants(conversations: Sequence[Conversation], examples: int, seed: int) -> list[Conversation]:
    """Random conversations, with at least so many examples in all, each of which has lost a word and gained a typo."""
    random = Random(seed)

    def varied(turn: Example) -> Example:
        words = turn.text.split()
        if len(words) > 2:
            del words[random.randrange(len(words))]
        return Example(with_typo(" ".join(words), random), turn.speaker, turn.intent)

    made: list[Conversation] = []
    while examples > 0:
        made.append([varied(turn) if turn.intent else turn for turn in random.choice(conversations)])
        examples -= count_intents(made[-1:]).total()
    return made


def names_as_examples(conversations: Sequence[Conversation], below: int) -> list[Conversation]:
    """Turn the name of each intent with fewer than `below` examples into one more example.

    Names that differ only by a number carry no meaning, and are skipped.
    """
    counts = count_intents(conversations)
    texts = {intent: " ".join(_BETWEEN_WORDS.sub(" ", intent).lower().split()) for intent in sorted(counts)}
    uses = Counter(texts.values())
    return [
        [Example(text, "", intent)]
        for intent, text in texts.items()
        if intent != OUT_OF_SCOPE and counts[intent] < below and len(text) > 1 and uses[text] == 1
    ]
