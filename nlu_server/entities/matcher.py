"""Finds all that fits a model's lists, patterns and types in a text, whatever the context."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple, get_args

from nlu_data.entities import BasicType, Value
from nlu_server.entities.matching import Pattern, Phrase, Phrases
from nlu_server.entities.rules import EntityRules
from nlu_server.entities.values import find
from nlu_server.entities.words import Text

Kind = Literal["pattern", "list", "type", "typo"]
TYPES: tuple[BasicType, ...] = get_args(BasicType)
# Each search for a typo reads a part of the list, so a turn gets this many for its spans, and as many outside them.
MAX_TYPOS = 16


class Match(NamedTuple):
    """A span that fits a list, a pattern or a type. Those of one channel never overlap."""

    channel: int
    start: int
    end: int
    kind: Kind = "list"
    # Whether it may be ordinary words.
    is_ambiguous: bool = False
    # What it stands for, if it is listed.
    phrases: Sequence[Phrase] = ()


class Taken:
    """The characters of a text that already belong to a span."""

    def __init__(self, text: str, spans: Iterable[tuple[int, int]] = ()) -> None:
        self._taken = bytearray(len(text))
        for start, end in spans:
            self._taken[start:end] = b"\1" * (end - start)

    def is_free(self, start: int, end: int) -> bool:
        return self._taken.find(1, start, end) < 0

    def covers(self, start: int, end: int) -> bool:
        return self._taken.find(0, start, end) < 0

    def claim(self, start: int, end: int) -> bool:
        """Take the span if it is free."""
        if is_free := self.is_free(start, end):
            self._taken[start:end] = b"\1" * (end - start)
        return is_free


class Matcher:
    """Nothing in it changes, so threads may share it.

    Attributes:
        channels: Each entity that was trained with a list or a pattern, each type, and each entity whose whole list
            was taught.
        tagger_channels: How many of them are the tagger's input features, which the last kind are not.
        open_types: The type of each entity that takes any value of it, listed or not.
    """

    def __init__(self, rules: EntityRules) -> None:
        self.rules, entities = rules, rules.entities
        late = sorted(name for name, rule in entities.items() if rule.has_only_taught_values)
        matched = sorted(name for name, rule in entities.items() if (rule.values or rule.patterns) and name not in late)
        self.channels: tuple[str, ...] = (*matched, *TYPES, *late)
        self.tagger_channels = len(matched) + len(TYPES)
        # An entity may have the name of a type.
        numbered = (*enumerate(matched), *enumerate(late, start=self.tagger_channels))
        self.entity_channels = {name: channel for channel, name in numbered}
        self.type_channels = {name: channel for channel, name in enumerate(TYPES, start=len(matched))}
        self.open_types = {name: rule.type for name, rule in entities.items() if rule.type and not rule.closed}
        self.listed = Phrases.listed({name: rule.values for name, rule in entities.items()})
        self.real_words = frozenset(rules.words)
        self._synonyms = Phrases((name, *each) for name, rule in entities.items() for each in rule.synonyms.items())
        self._patterns = {name: [*map(Pattern, rule.patterns)] for name, rule in entities.items() if rule.patterns}
        self._ambiguous = {name: frozenset(rule.ambiguous) for name, rule in entities.items()}
        self._taught = {(name, key) for name, rule in entities.items() for key in rule.taught}

    def matches(self, text: str) -> list[Match]:
        """All matches of lists, patterns and types, in order of their starts."""
        typed = [
            Match(self.type_channels[kind], start, end, "type") for start, end, kind in find(text, self.rules.language)
        ]
        return sorted([*self.entity_matches(text), *typed], key=lambda match: (match.start, match.channel))

    def entity_matches(self, text: str) -> list[Match]:
        """The matches of lists and patterns alone."""
        if not self.entity_channels:
            return []
        plain = Text(text)
        found: defaultdict[str, list[Match]] = defaultdict(list)
        for name, start, end, phrases in self.listed.find(plain):
            found[name].append(
                Match(self.entity_channels[name], start, end, "list", self.is_ambiguous(phrases[0]), phrases)
            )
        for name, patterns in self._patterns.items():
            is_loose = self.rules.entities[name].loose_patterns
            found[name] += (
                Match(self.entity_channels[name], start, end, "pattern", is_ambiguous or is_loose)
                for pattern in patterns
                for start, end, is_ambiguous in pattern.find(plain)
            )
            found[name] = list(_apart(found[name], text))
        return [match for matches in found.values() for match in matches]

    def is_ambiguous(self, phrase: Phrase) -> bool:
        return phrase.key in self._ambiguous[phrase.entity]

    def is_learnt(self, match: Match) -> bool:
        """Whether the tagger was trained on this list or pattern, as it now is."""
        name = self.channels[match.channel]
        is_taught = any((name, phrase.key) in self._taught for phrase in match.phrases)
        return self.rules.entities[name].is_marked and not is_taught

    def look_up(self, entity: str, said: str, typos: bool = True) -> list[Value] | None:
        """The values of a listed text or a marked synonym, no values if only a pattern fits, and otherwise None."""
        rule = self.rules.entities[entity]
        if not (rule.values or rule.synonyms or rule.patterns):
            return None
        lists = (self.listed, self._synonyms) if rule.values or rule.synonyms else ()
        for phrases in lists:
            if found := phrases.exact(entity, said):
                return values_of(found)
        if any(pattern.fits(said) for pattern in self._patterns.get(entity, ())):
            return []
        for phrases in lists if typos else ():
            if found := phrases.misspelt((entity,), said, self.real_words):
                return values_of(found)
        return None


def values_of(phrases: Sequence[Phrase]) -> list[Value]:
    # A marked value may be a list or an object, which cannot be hashed.
    return list({repr(phrase.value): phrase.value for phrase in phrases}.values())


def _apart(matches: Iterable[Match], text: str) -> Iterator[Match]:
    """The leftmost and longest of matches that may overlap, where an ambiguous one gives way."""
    taken = Taken(text)
    ordered = sorted(matches, key=lambda match: (match.is_ambiguous, match.start, -match.end))
    return (match for match in ordered if taken.claim(match.start, match.end))
