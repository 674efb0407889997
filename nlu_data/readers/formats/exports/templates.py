"""Fills the placeholders of a sample utterance, such as "fly to {City}", so that it becomes a marked example."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, cycle, zip_longest
from random import Random
from string import ascii_letters, digits

import re2

from nlu_data.entities import Definition
from nlu_data.patterns import pattern_problem
from nlu_data.readers.formats.exports.entity_types import Piece

_REPEAT = r"(?:\{(?P<least>\d{1,4})(?:,(?P<most>\d{0,4}))?\}|(?P<sign>[?*+]))?"
# A group's own repeat is left for `_GROUP`.
_ATOM = re.compile(r"\)(?:\{[\d,]+\}|[?*+])|(?P<atom>\[(?:\\.|[^\]\\])+\]|\\.|[^()|\\])" + _REPEAT)
_GROUP = re.compile(r"\((?P<choices>[^()]*)\)" + _REPEAT)
_ALPHABET = ascii_letters + digits + " -_./:#@"
_MATCHES = 8
_LONGEST_PATTERN = 300


class Fillers:
    """Hands out each type's wordings in turn, so that the examples show as many as they can, and always the same."""

    def __init__(self, wordings_of: Callable[[str], Sequence[str]]) -> None:
        self._wordings_of = wordings_of
        self._wordings: dict[str, Iterator[str]] = {}

    def piece(self, kind: str, slot: str) -> Piece:
        """The piece is blank if the type has no wordings."""
        if kind not in self._wordings:
            self._wordings[kind] = cycle(self._wordings_of(kind))
        return Piece(next(self._wordings[kind], ""), kind, slot)


def filled(template: str, placeholder: re.Pattern[str], fill: Callable[[str], Piece]) -> list[Piece]:
    """`placeholder` has one group, for the name that `fill` is given."""
    return [fill(text) if index % 2 else Piece(text) for index, text in enumerate(placeholder.split(template))]


def wordings(definition: Definition) -> list[str]:
    """The values, then their synonyms, or else some matches of the patterns."""
    rows = zip_longest(*((value, *synonyms[:_MATCHES]) for value, synonyms in definition.values.items()))
    found = list(filter(None, chain.from_iterable(rows)))
    return found or pattern_samples(definition)


def pattern_samples(definition: Definition) -> list[str]:
    return [text for pattern in definition.patterns[:_MATCHES] for text in _matches(pattern)]


def _matches(pattern: str) -> Iterator[str]:
    """Make up texts for a simple pattern, such as that of a code. Each is checked, so a harder one only gives none."""
    if len(pattern) > _LONGEST_PATTERN or pattern_problem(pattern):
        return
    random = Random(0)

    def times(found: re.Match[str]) -> int:
        least = int(found["least"] or 1)
        return random.randint(least, int(found["most"] or least)) if found["sign"] in (None, "?") else 3

    def characters(found: re.Match[str]) -> str:
        if not found["atom"]:
            return found[0]
        fitting = [] if pattern_problem(found["atom"]) else [c for c in _ALPHABET if re2.fullmatch(found["atom"], c)]
        return "".join(random.choices(fitting, k=times(found))) if fitting else ""

    def group(found: re.Match[str]) -> str:
        return "".join(random.choices(found["choices"].split("|"), k=times(found)))

    for _ in range(_MATCHES):
        text, count = f"({_ATOM.sub(characters, pattern.replace('(?:', '('))})", 1
        while count:
            text, count = _GROUP.subn(group, text)
        if re2.fullmatch(pattern, text.strip()) and text.strip():
            yield text.strip()
