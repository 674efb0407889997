"""Cuts a long turn into passages, one of which may hold a request that the rest would drown."""

import re

# In scripts without spaces, a few characters count as a word.
_WORD = re.compile(r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff]{1,3}|\S+")
_SENTENCE = re.compile(r".+?(?:[.!?;]+(?=\s)|[\u3002\uff01\uff1f]|$)", re.MULTILINE)
_LONG_TURN_WORDS, _LONG_TURN_CHARACTERS = 30, 90
# A shorter sentence, such as "Hello." or "Thanks a lot.", is not what a long turn is about.
_MIN_WORDS = 4
# A longer one, such as speech with no punctuation, is also read in overlapping parts.
_MAX_WORDS, _PART, _STRIDE = 16, 10, 3


def is_long(text: str) -> bool:
    return len(text) > _LONG_TURN_CHARACTERS and len(_WORD.findall(text)) > _LONG_TURN_WORDS


def passages(text: str) -> list[str]:
    found = []
    for sentence in _SENTENCE.findall(text):
        words = [word.span() for word in _WORD.finditer(sentence)]
        if _MIN_WORDS <= len(words) <= _LONG_TURN_WORDS:
            found.append(sentence.strip())
        if len(words) > _MAX_WORDS:
            parts = (words[start : start + _PART] for start in range(0, len(words) - _PART + _STRIDE, _STRIDE))
            found += [sentence[part[0][0] : part[-1][1]] for part in parts]
    return list(dict.fromkeys(found))
