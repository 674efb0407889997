"""Cuts a long turn into passages, one of which may hold a request that the rest would drown."""

import re

from nlu_data.turns import UNSPACED

# In scripts without spaces, a few characters count as a word.
_WORD = re.compile(rf"[{UNSPACED}]{{1,3}}|[^\s{UNSPACED}]+")
_SENTENCE = re.compile(r".+?(?:[.!?;](?=[\s\u200b])|[\u3002\uff01\uff0e\uff1f]|$)", re.MULTILINE)
_NEGATION = re.compile(r"(?:no|not|never|dont|cannot|\w+n['\u2019]t)\W*", re.IGNORECASE)
_LONG_TURN_WORDS, _LONG_TURN_CHARACTERS = 30, 90
_MIN_WORDS = 2
# A longer sentence, such as speech with no punctuation, is also read in overlapping parts.
_MAX_WORDS, _PART, _STRIDE = 16, 10, 3
# A part starts this many words earlier, at most, so as not to lose a negation.
_NEGATION_REACH = 10


def count_words(text: str) -> int:
    return len(_WORD.findall(text))


def is_long(text: str, usual_words: int = 0) -> bool:
    return len(text) > _LONG_TURN_CHARACTERS and count_words(text) > max(_LONG_TURN_WORDS, usual_words)


def passage_groups(text: str) -> list[list[str]]:
    """The passages, none of which is long. A group's others overlap its first, and the firsts cover the text once."""
    groups = []
    for sentence in _SENTENCE.findall(text):
        count = count_words(sentence)
        parts = _parts(sentence) if count > _MAX_WORDS else []
        if count > _LONG_TURN_WORDS:
            threes = (parts[at : at + 3] for at in range(0, len(parts), 3))
            groups += [three[1:] + three[:1] for three in threes]
        elif count >= _MIN_WORDS:
            groups.append([sentence.strip(), *parts])
    return groups


def _parts(sentence: str) -> list[str]:
    words = list(_WORD.finditer(sentence))
    negations = {at for at, word in enumerate(words) if _NEGATION.fullmatch(word[0])}
    parts = []
    for start in range(0, len(words) - _PART + _STRIDE, _STRIDE):
        before = negations.intersection(range(start - _NEGATION_REACH, start + 1))
        # The word before a negation may be its verb, as in "do not".
        first = max(0, min(before) - 1) if before else start
        parts.append(sentence[words[first].start() : words[start : start + _PART][-1].end()])
    return parts
