"""Finds listed phrases and patterns in a text, as whole words, and the phrase that a typo was meant to be."""

from bisect import bisect_left, bisect_right
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, groupby, pairwise
from operator import itemgetter
from typing import Any, NamedTuple

import re2
from rapidfuzz import process
from rapidfuzz.distance import OSA

from nlu_data.entities import Value
from nlu_data.turns import plain_wording
from nlu_server.entities.cues import FUNCTION_WORDS
from nlu_server.entities.words import Text, Word, is_inside_word, is_unspaced, key_of
from nlu_server.errors import ModelError

_LONGEST_ABBREVIATION = 2
# Short names lie one letter apart, as Iran and Iraq do. Two swapped letters or a doubled one seldom make another name.
_SHORTEST_SLIP, _SHORTEST_TYPO = 5, 6
# A match that cuts a word is tried again in parts, unless it is longer than this, which keeps the time linear.
_RETRIED_BYTES = 64


class Phrase(NamedTuple):
    """One way to say a value."""

    key: str
    entity: str
    wording: str
    value: Value


class Found(NamedTuple):
    """A listed phrase in a text, with each value that it may stand for."""

    entity: str
    start: int
    end: int
    phrases: Sequence[Phrase]


class Phrases:
    """The phrases of all entities, sorted by key, so that a binary search stands in for a trie."""

    def __init__(self, wordings: Iterable[tuple[str, str, Value]]) -> None:
        """Each is an entity, a wording and its value."""
        phrases = [Phrase(key, *each) for each in wordings if (key := key_of(each[1]))]
        phrases += [
            each._replace(key=bare) for each in phrases if "'" in each.key and (bare := each.key.replace("'", ""))
        ]
        self.all = sorted(phrases, key=itemgetter(0))
        self._keys = [phrase.key for phrase in self.all]

    @classmethod
    def listed(cls, lists: Mapping[str, Mapping[str, Sequence[str]]]) -> "Phrases":
        """`lists` has each entity's values, and their synonyms."""
        return cls(
            (entity, wording, value)
            for entity, values in lists.items()
            for value, synonyms in values.items()
            for wording in (value, *synonyms)
        )

    def find(self, text: Text) -> list[Found]:
        """For each entity, the leftmost and longest phrases, which do not overlap."""
        keys, words = self._keys, text.words if self._keys else ()
        found: list[Found] = []
        reached: dict[str, int] = {}
        for first in range(len(words)):
            longest: dict[str, tuple[int, list[Phrase]]] = {}
            key, at = "", 0
            for last in range(first, len(words)):
                key += words[last].key
                at = bisect_left(keys, key, at)
                if at == len(keys) or not keys[at].startswith(key):
                    break
                for phrase in self._with_key(key) if keys[at] == key else ():
                    if reached.get(phrase.entity, -1) < first and _breaks_agree(text, words[first : last + 1], phrase):
                        if longest.get(phrase.entity, (-1,))[0] < last:
                            longest[phrase.entity] = last, []
                        longest[phrase.entity][1].append(phrase)
            for entity, (last, phrases) in longest.items():
                reached[entity] = last
                start, end = words[first].start, words[last].end
                found.append(Found(entity, *text.as_sent(start, end), _closest(phrases, text.plain[start:end])))
        return found

    def exact(self, entity: str, said: str) -> Sequence[Phrase]:
        text = Text(said)
        phrases = [phrase for phrase in self._with_key(key_of(said)) if phrase.entity == entity]
        # Where the span is already known, a stray space does no harm, unless it lies between digits.
        return _closest([each for each in phrases if each.key.isalpha() or _breaks_agree(text, text.words, each)], said)

    def misspelt(self, entities: Container[str], said: str, real_words: Container[str]) -> Sequence[Phrase]:
        """The phrases that are one safe edit from `said`, if each entity's all stand for one value."""
        key = key_of(said)
        if len(key) < _SHORTEST_SLIP or is_unspaced(key) or any(map(str.isdigit, key)):
            return ()
        # The first letter is seldom mistyped, and it is all that tells Gambia from Zambia.
        first, last = bisect_left(self._keys, key[0]), bisect_left(self._keys, key[0] + "\U0010ffff")
        near = process.extract(key, self._keys[first:last], scorer=OSA.distance, score_cutoff=1, limit=None)
        phrases = [phrase for *_, at in near if (phrase := self.all[first + at]).entity in entities]
        meant = {phrase.entity: phrase for phrase in phrases}
        if any(phrase.value != meant[phrase.entity].value for phrase in phrases):
            return ()
        return [phrase for phrase in meant.values() if _is_typo(said, key, phrase, real_words)]

    def _with_key(self, key: str) -> Sequence[Phrase]:
        return self.all[bisect_left(self._keys, key) : bisect_right(self._keys, key)]


def _breaks_agree(text: Text, words: Sequence[Word], phrase: Phrase) -> bool:
    """A text may join what the list writes apart, but "to go" is not Togo, and 12 is not "1-2"."""
    key = phrase.key
    if len(words) == 1 and key.isalpha():
        return True
    listed = [word.key if "'" in key else word.key.replace("'", "") for word in Text(phrase.wording).words]
    listed_breaks = set(accumulate(map(len, listed[:-1])))
    breaks = list(accumulate(len(word.key) for word in words[:-1]))
    if any(key[max(0, at - 1) : at + 1].isdigit() for at in listed_breaks.symmetric_difference(breaks)):
        return False
    for at, (word, following) in zip(breaks, pairwise(words), strict=True):
        gap = text.plain[word.end : following.start]
        if "," in gap and "," not in phrase.wording:
            return False
        if "." in gap and "." not in phrase.wording and len(word.key) > _LONGEST_ABBREVIATION:
            return False
        splits_a_word = at not in listed_breaks and key[at - 1 : at + 1].isalpha() and not is_unspaced(following.key)
        if splits_a_word and any(map(str.isspace, gap)):
            return False
    return True


def _closest(phrases: Sequence[Phrase], said: str) -> Sequence[Phrase]:
    """Where phrases differ only by case or accents, those that are written most like the text."""
    if len(phrases) < 2:
        return phrases
    same = [phrase for phrase in phrases if phrase.wording == said]
    return same or [each for each in phrases if plain_wording(each.wording) == plain_wording(said)] or phrases


def _is_typo(said: str, key: str, phrase: Phrase, real_words: Container[str]) -> bool:
    if key == phrase.key + "s" and phrase.wording.islower():
        return True
    listed = {word.key for word in Text(phrase.wording).words}
    # A real word was meant, and a single letter tells things apart: "vitamin b" is not "vitamin c".
    if all(word.key in listed or word.key in real_words or len(word.key) < 3 for word in Text(said).words):
        return False
    is_slip = sorted(key) == sorted(phrase.key) or _undoubled(key) == _undoubled(phrase.key)
    return is_slip or max(len(key), len(phrase.key)) >= _SHORTEST_TYPO


def _undoubled(key: str) -> list[str]:
    return [letter for letter, _ in groupby(key)]


class Pattern:
    """A regular expression, run by RE2 in linear time. It ignores case, since speech and chat arrive in lower case."""

    def __init__(self, pattern: str) -> None:
        self._exact, self._any_case = _compile(pattern, True), _compile(pattern, False)

    def find(self, text: Text) -> Iterator[tuple[int, int, bool]]:
        """Yield each match's offsets, and whether it may be ordinary words. Matches may overlap."""
        for expression in (self._any_case, self._exact):
            is_settled = True
            for start, end in _whole_words(expression, text.plain):
                is_ambiguous = self._may_be_words(text.plain[start:end], text.plain)
                is_settled &= not is_ambiguous
                yield *text.as_sent(start, end), is_ambiguous
            if is_settled:
                break
        # The pattern may be written with characters that NFKC replaces.
        if text.plain != text.sent:
            for start, end in _whole_words(self._exact, text.sent):
                yield start, end, self._may_be_words(text.sent[start:end], text.sent)

    def fits(self, said: str) -> bool:
        return any(self._any_case.fullmatch(_encode(each)) for each in (said, Text(said).plain))

    def _may_be_words(self, said: str, text: str) -> bool:
        """`[A-Z]{6}` fits "please", and `[A-Z]{2} \\d{4}` fits "in 2027", but only where capitals say nothing."""
        if self._exact.fullmatch(_encode(said)) and not (
            text.isupper() and not self._exact.fullmatch(_encode(said.lower()))
        ):
            return False
        return "".join(said.split()).isalpha() or not FUNCTION_WORDS.isdisjoint(said.lower().split())


def _compile(pattern: str, case_sensitive: bool) -> Any:
    options = re2.Options()
    options.case_sensitive, options.longest_match, options.never_capture = case_sensitive, True, True
    options.log_errors = False
    try:
        return re2.compile(_encode(pattern), options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error
        raise ModelError(f"RE2 cannot read the pattern {pattern!r}: {reason}") from error


def _encode(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _whole_words(expression: Any, text: str) -> Iterator[tuple[int, int]]:
    """RE2's own `\\b` knows only ASCII. It is given bytes, since it would encode a string anew for each search."""
    data = _encode(text)
    if not (found := expression.search(data)):
        return
    starts = range(len(text) + 1) if text.isascii() else [0, *accumulate(len(_encode(each)) for each in text)]
    while found:
        start, end = (bisect_left(starts, at) for at in found.span())
        resume = start + 1 if found.end() - found.start() <= _RETRIED_BYTES else end
        if not is_inside_word(text, start):
            while start < end and is_inside_word(text, end):
                shorter = resume == start + 1 and expression.match(data, starts[start], starts[end - 1])
                end = bisect_left(starts, shorter.end()) if shorter else start
            if text[start:end].strip():
                said = text[start:end]
                yield end - len(said.lstrip()), start + len(said.rstrip())
                resume = end
        while is_inside_word(text, resume):
            resume += 1
        found = resume < len(text) and expression.search(data, starts[resume])
