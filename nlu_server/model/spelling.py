"""Spelling correction: a typo in a word that the model knows is undone before the tokenizer splits it."""

import re
from collections.abc import Callable, Iterator, Sequence

from nlu_server.model.edits import Edit, apply_edits
from nlu_server.model.folding import Folding
from nlu_server.model.name_cues import may_be_name

# Apostrophes belong to a word, and digits or underscores make it a code, which is left alone.
WORD = re.compile(r"(?<!\w)[^\W\d_]{2,}+(?:'[^\W\d_]++)?(?!\w)")
_SHORTEST = 4

# What stays as it was typed. First anything between spaces that is a code, an address, a file's name, or a word that
# `WORD` would cut at a curly apostrophe or a combining accent. Then a negation whose "t" has come apart: "couldn t".
_VERBATIM = r"(?<!\S)\S*?(?:[\d_@\u0300-\u036f]|://|\w[.`\xb4\u2019]\w)\S*|\b\w+[nN][ '\u2019]{1,3}[tT]\b"
_SPAN = re.compile(f"{_VERBATIM}|(?P<word>{WORD.pattern})")

_ANY = "\0"
_CACHE_SIZE = 20_000
_LONGEST = 24


class SpellingCorrector:
    """Replaces a word if the tokenizer does not know it whole, one edit makes it one of `words`, and it is no name."""

    def __init__(
        self, words: Sequence[str], is_one_token: Callable[[str], bool], folding: Folding | None = None
    ) -> None:
        """`words` are in lower case, the likeliest first. One with a capital is a name, which is only left alone.

        A model that has no `folding` was trained before words were judged by their surroundings, and keeps its answers.
        """
        self._names = frozenset(word.lower() for word in words if not word.islower())
        self._words = words = tuple(word for word in words if word.islower())
        self._known = frozenset(words)
        self._folding = folding
        self._is_one_token = is_one_token
        # Each word, and each with one letter blanked, to its rank.
        self._ranks = {
            pattern: rank
            for rank, word in reversed(list(enumerate(words)))
            if _SHORTEST <= len(word) <= _LONGEST
            for pattern in (word, *(word[:at] + _ANY + word[at + 1 :] for at in range(len(word))))
        }
        # An lru_cache of a bound method would be a cycle, which keeps an old model's tokenizer after a swap.
        self._cache: dict[str, str | None] = {}

    def correct(self, text: str) -> str:
        return apply_edits(text, edits) if (edits := self.corrections(text)) else text

    def corrections(self, text: str) -> list[Edit]:
        folded = self._folding.apply(text) if self._folding else text
        edits = self._corrections(folded)
        return self._folding.unfold(edits, text) if self._folding and edits and folded != text else edits

    def _corrections(self, text: str) -> list[Edit]:
        unknown = [word for word in WORD.findall(text.lower()) if word not in self._known and len(word) <= _LONGEST]
        if not any(map(self._cached_correction, unknown)):
            return []
        return [
            Edit(*found.span(), word) for found in _SPAN.finditer(text) if (word := self._replace(found)) != found[0]
        ]

    def _replace(self, found: re.Match[str]) -> str:
        typed = found[0]
        # Capitals amid lower case are an acronym or a code.
        if not found["word"] or len(typed) > _LONGEST or (typed.isupper() and not found.string.isupper()):
            return typed
        word = self._cached_correction(typed.lower())
        if word is None or (self._folding and may_be_name(found, word, self._known)):
            return typed
        if typed.isupper():
            return word.upper()
        return word.capitalize() if typed[0].isupper() else word

    def _cached_correction(self, word: str) -> str | None:
        if (corrected := self._cache.get(word, word)) is word:
            if len(self._cache) >= _CACHE_SIZE:
                self._cache.clear()
            corrected = self._cache[word] = self._correction(word)
        return corrected

    def _correction(self, word: str) -> str | None:
        if word in self._known or word in self._names or "'" in word or self._is_drawn_out(word):
            return None
        if self._is_one_token(word) or not (patterns := self._ranks.keys() & _patterns(word)):
            return None
        # A cased tokenizer knows "Paris" and not "paris".
        return (
            None if self._is_one_token(word.capitalize()) else self._words[min(map(self._ranks.__getitem__, patterns))]
        )

    def _is_drawn_out(self, word: str) -> bool:
        """Whether it is a word too short to be a correction, with its last letter twice: "nott" is not "note"."""
        return len(word) <= _SHORTEST and word[-1] == word[-2] and word[:-1] in self._known


def _patterns(word: str) -> Iterator[str]:
    """What was meant, if a letter was left out, mistyped, swapped with the next or added."""
    yield word + _ANY
    for at in range(len(word)):
        before, after = word[:at], word[at + 1 :]
        yield before + _ANY + word[at:]
        yield before + _ANY + after
        yield before + after[:1] + word[at] + after[1:]
        # One more letter in front can be a negation, as in "atypical".
        if at:
            yield before + after
