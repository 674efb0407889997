"""Joins the tagger's spans with the matches of lists, patterns and types, and gives each span its value."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Literal, NamedTuple, get_args

from nlu_data.entities import Entity, EntityType, Value
from nlu_data.turns import Turn
from nlu_server.entities.cues import Cues
from nlu_server.entities.matching import Pattern, Phrase, Phrases
from nlu_server.entities.rules import EntityRules
from nlu_server.entities.values import find, readings
from nlu_server.entities.words import Text

Kind = Literal["pattern", "list", "type", "typo"]

# No data calibrates a rule, so these only say how far each kind can be trusted. A tie divides them.
CONFIDENCE: dict[Kind, float] = {"pattern": 0.9, "list": 0.9, "type": 0.8, "typo": 0.6}
# For an ordinary word that its context supports, and a match that the tagger saw and passed over.
DOUBTFUL_CONFIDENCE = 0.7

_TYPES: tuple[EntityType, ...] = get_args(EntityType)
# In a longer list, many a rare word is one letter from some value. A typo then counts only if the entity is expected.
_SHORT_LIST = 1_000
# Each search for a typo reads a part of the list, so a turn gets only this many of them.
_MAX_TYPOS = 16


class Tagged(NamedTuple):
    """A span that the tagger found."""

    entity: str
    role: str
    start: int
    end: int
    confidence: float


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


class _Taken:
    """The characters of a text that already belong to a span."""

    def __init__(self, length: int) -> None:
        self._taken = bytearray(length)

    def is_free(self, start: int, end: int) -> bool:
        return self._taken.find(1, start, end) < 0

    def take(self, start: int, end: int) -> None:
        self._taken[start:end] = b"\1" * (end - start)


class Resolver:
    """Applies a model's `EntityRules`. Nothing in it changes, so threads may share it.

    Attributes:
        channels: The tagger's input features: each entity that has a list or a pattern, and then each type.
    """

    def __init__(self, rules: EntityRules) -> None:
        self._rules = entities = rules.entities
        self._language = rules.language
        self._courtesies = frozenset(rules.courtesies)
        self._real_words = frozenset(rules.words)
        matched = sorted(name for name, rule in entities.items() if rule.values or rule.patterns)
        self.channels: tuple[str, ...] = (*matched, *_TYPES)
        # An entity may have the name of a type.
        self._channel = {name: channel for channel, name in enumerate(matched)}
        self._type_channel = {name: channel for channel, name in enumerate(_TYPES, start=len(matched))}
        self._order = {name: at for at, name in enumerate(entities)}
        self._ambiguous = {name: frozenset(rule.ambiguous) for name, rule in entities.items()}
        self._patterns = {name: [*map(Pattern, rule.patterns)] for name, rule in entities.items() if rule.patterns}
        self.listed = Phrases.listed({name: rule.values for name, rule in entities.items()})
        self._synonyms = Phrases((name, *each) for name, rule in entities.items() for each in rule.synonyms.items())
        self._typed = {name: rule.type for name, rule in entities.items() if rule.type and not rule.closed}
        self._has_unmarked_type = any(not entities[name].is_marked for name in self._typed)

    def matches(self, text: str) -> list[Match]:
        """All matches of lists, patterns and types, in order of their starts."""
        typed = [Match(self._type_channel[kind], start, end, "type") for start, end, kind in find(text, self._language)]
        return sorted([*self.entity_matches(text), *typed], key=lambda match: (match.start, match.channel))

    def entity_matches(self, text: str) -> list[Match]:
        """The matches of lists and patterns alone."""
        if not self._channel:
            return []
        plain = Text(text)
        found: defaultdict[str, list[Match]] = defaultdict(list)
        for name, start, end, phrases in self.listed.find(plain):
            is_ambiguous = phrases[0].key in self._ambiguous[name]
            found[name].append(Match(self._channel[name], start, end, "list", is_ambiguous, phrases))
        for name, patterns in self._patterns.items():
            found[name] += (
                Match(self._channel[name], start, end, "pattern", is_ambiguous or self._rules[name].loose_patterns)
                for pattern in patterns
                for start, end, is_ambiguous in pattern.find(plain)
            )
            found[name] = list(_apart(found[name], len(text)))
        return [match for matches in found.values() for match in matches]

    def entities(
        self, turn: Turn, tagged: Sequence[Tagged], matches: Sequence[Match], intent: str, question: str
    ) -> list[Entity]:
        """The turn's entities, in order and never overlapping.

        Args:
            turn: The turn.
            tagged: The tagger's spans, in order and never overlapping.
            matches: What `matches` gives for the turn's text.
            intent: The top-ranked intent.
            question: The last turn by another speaker, if there is one.
        """
        text, now = turn.text, turn.now or datetime.now().astimezone()
        cues, taken = Cues(text, intent, question), _Taken(len(turn.text))
        found: list[Entity] = []

        def add(span: Tagged, values: Sequence[Value]) -> None:
            name, role, start, end, confidence = span
            rule, said = self._rules[name], text[start:end]
            if rule.type:
                values = readings(rule.type, str(values[0]) if values else said, now, rule.prefer, self._language)
            value, *others = values or [None if rule.type else said]
            found.append(Entity(name, role, start, end, said, value, tuple(others), confidence))
            taken.take(start, end)

        if intent in self._courtesies:
            tagged = [span for span in tagged if self._takes(span.entity, intent, cues)]
        for span, values in self._checked(text, tagged, matches):
            add(span, values)
        candidates = list(self._candidates(text, matches, intent, cues, now))
        candidates += self._typos(text, [*tagged, *matches], intent, cues)
        for span, values in self._chosen(candidates, taken, cues):
            add(span, values)
        return sorted(found, key=lambda entity: entity.start)

    def accepts(self, entity: str, said: str) -> bool:
        """Whether the text is listed, is a typo or a marked synonym of what is listed, or fits a pattern."""
        return bool(self._values(entity, said)) or self._fits_pattern(entity, said)

    def _fits_pattern(self, entity: str, said: str) -> bool:
        return any(pattern.fits(said) for pattern in self._patterns.get(entity, ()))

    def _values(self, entity: str, said: str, typos: bool = True) -> list[Value]:
        """The values that the list or the marked synonyms give a text."""
        rule = self._rules[entity]
        if not (rule.values or rule.synonyms):
            return []
        phrases = self.listed.exact(entity, said) or self._synonyms.exact(entity, said)
        if not phrases and typos and not self._fits_pattern(entity, said):
            phrases = self.listed.misspelt((entity,), said, self._real_words)
            phrases = phrases or self._synonyms.misspelt((entity,), said, self._real_words)
        return _distinct_values(phrases)

    def _checked(
        self, text: str, tagged: Sequence[Tagged], matches: Sequence[Match]
    ) -> Iterator[tuple[Tagged, list[Value]]]:
        """The tagger's spans with their values, each fitted to its own entity's matches."""
        if not any(span.entity in self._channel for span in tagged):
            matches = ()
        covering = {
            (match.channel, at): match
            for match in matches
            if match.kind != "type"
            for at in range(match.start, match.end)
        }
        owners = {at: span[:2] for span in tagged for at in range(span.start, span.end)} if covering else {}
        reached = 0
        for count, span in enumerate(tagged):
            start, channel = max(span.start, reached), self._channel.get(span.entity, -1)
            # Only a snapped span reaches into the next, which was another piece of the same match.
            if start >= span.end:
                continue
            places = range(start, span.end) if covering else ()
            touched = {match.start: match for at in places if (match := covering.get((channel, at)))}.values()
            usable = [
                match
                for match in touched
                if match.start >= reached
                and all(owners.get(at, span[:2]) == span[:2] for at in range(match.start, match.end))
            ]
            end = span.end
            if usable and not usable[0].is_ambiguous and usable[0].start <= start and end <= usable[0].end:
                start, end = usable[0].start, usable[0].end
            start = end - len(text[start:end].lstrip())
            values = self._values(span.entity, text[start:end], typos=count < _MAX_TYPOS)
            if values or not self._rules[span.entity].closed or self._fits_pattern(span.entity, text[start:end]):
                yield span._replace(start=start, end=end), values
                reached = end
                continue
            for match in [match for match in usable if not match.is_ambiguous] or usable[-1:]:
                yield span._replace(start=match.start, end=match.end), _distinct_values(match.phrases)
                reached = match.end

    def _takes(self, entity: str, intent: str, cues: Cues) -> bool:
        """Whether nothing in the data speaks against the entity under this intent, or the question overrules that."""
        rule = self._rules[entity]
        is_unlikely = intent in rule.absent_from or (intent in self._courtesies and intent not in rule.intents)
        return not is_unlikely or cues.asks_for(entity) or bool(rule.type and cues.asks_for_type(rule.type))

    def _candidates(
        self, text: str, matches: Sequence[Match], intent: str, cues: Cues, now: datetime
    ) -> Iterator[tuple[str, Match]]:
        """Each entity that a match may be."""
        longer = _Taken(len(text))
        numbers = self._type_channel["number"]
        for match in matches:
            if match.kind == "type" and match.channel != numbers:
                longer.take(match.start, match.end)
        for match in matches:
            name, start, end = self.channels[match.channel], match.start, match.end
            if match.kind != "type":
                names = [name] if not match.is_ambiguous or self._is_supported(name, match, cues) else []
            elif not self._has_unmarked_type or (match.channel == numbers and not longer.is_free(start, end)):
                continue
            else:
                kind = self._type_of_number(text[start:end], end, cues, now) if match.channel == numbers else name
                names = [name for name, own in self._typed.items() if own == kind]
                # A single day is a period too.
                names = names or [name for name, own in self._typed.items() if (kind, own) == ("date", "period")]
            yield from ((name, match) for name in names if self._takes(name, intent, cues))

    def _is_supported(self, entity: str, match: Match, cues: Cues) -> bool:
        start, end = match.start, match.end
        return not self._rules[entity].is_marked and (
            cues.is_answer(entity, start, end)
            or cues.is_introduced(entity, start, end)
            or (match.kind == "list" and cues.is_used_as_name(start, end))
        )

    def _type_of_number(self, said: str, end: int, cues: Cues, now: datetime) -> EntityType:
        """A bare "six" is a time after "What time?", and under the intent `give_time`."""
        if cues.ends_phrase(end):
            expected = [kind for kind in _TYPES if cues.asks_for_type(kind)]
            expected += [kind for name, kind in self._typed.items() if cues.asks_for(name)]
            expected += [kind for kind in _TYPES if cues.names_type(kind)]
            expected += [kind for name, kind in self._typed.items() if cues.expects(name)]
            for kind in expected:
                if readings(kind, said, now, "future", self._language):
                    return kind
        return "number"

    def _typos(self, text: str, spans: Sequence[Tagged | Match], intent: str, cues: Cues) -> list[tuple[str, Match]]:
        """Unknown words that nothing else explains, and that are typos of a listed word."""
        names = {
            name
            for name in self._channel
            if (values := self._rules[name].values) and (len(values) <= _SHORT_LIST or cues.expects(name))
        }
        if not names:
            return []
        plain, taken = Text(text), _Taken(len(text))
        for span in spans:
            taken.take(span.start, span.end)
        unknown = [
            plain.as_sent(start, end) for key, start, end in plain.words if key[4:] and key not in self._real_words
        ]
        return [
            (name, Match(self._channel[name], start, end, "typo", phrases=[phrase]))
            for start, end in [span for span in unknown if taken.is_free(*span)][:_MAX_TYPOS]
            for phrase in self.listed.misspelt(names, text[start:end], self._real_words)
            if phrase.key not in self._ambiguous[name := phrase.entity] and self._takes(name, intent, cues)
        ]

    def _chosen(
        self, candidates: Sequence[tuple[str, Match]], taken: _Taken, cues: Cues
    ) -> Iterator[tuple[Tagged, list[Value]]]:
        """One entity for each span that is still free, the longest spans first."""
        rivals: defaultdict[tuple[int, int], dict[str, Match]] = defaultdict(dict)
        for name, match in candidates:
            rivals[match.start, match.end].setdefault(name, match)
        chosen = []
        for start, end in sorted(rivals, key=lambda span: (span[0] - span[1], span)):
            if taken.is_free(start, end):
                taken.take(start, end)
                chosen.append((start, end))
        used: Counter[str] = Counter()
        for start, end in sorted(chosen):
            options = rivals[start, end]
            ranks = {
                name: (
                    cues.score(name, self._rules[name].type, start, end),
                    CONFIDENCE[match.kind],
                    not self._rules[name].is_marked,
                )
                for name, match in options.items()
            }
            tied = [name for name in options if ranks[name] == max(ranks.values())]
            # With nothing else to go by, "monday to friday" fills two dates in the order of their definitions.
            name = min(tied, key=lambda name: (used[name], self._order[name]))
            match, is_marked = options[name], self._rules[name].is_marked
            # Which numbers and dates belong to a marked entity is for the tagger to say.
            if not (is_marked and match.kind == "type"):
                used[name] += 1
                confidence = min(CONFIDENCE[match.kind], DOUBTFUL_CONFIDENCE if is_marked or match.is_ambiguous else 1)
                yield Tagged(name, "", start, end, confidence / len(tied)), _distinct_values(match.phrases)


def _apart(matches: Iterable[Match], length: int) -> Iterator[Match]:
    """The leftmost and longest of matches that may overlap, where an ambiguous one gives way."""
    taken = _Taken(length)
    for match in sorted(matches, key=lambda match: (match.is_ambiguous, match.start, -match.end)):
        if taken.is_free(match.start, match.end):
            taken.take(match.start, match.end)
            yield match


def _distinct_values(phrases: Sequence[Phrase]) -> list[Value]:
    return list({repr(phrase.value): phrase.value for phrase in phrases}.values())
