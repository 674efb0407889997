"""Decides by rules which matches are entities, in the parts of a turn that the tagger left alone."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cached_property
from itertools import pairwise

from nlu_data.entities import BasicType, basic_types
from nlu_server.entities.cues import Cues, mentions
from nlu_server.entities.matcher import MAX_TYPOS, TYPES, Kind, Match, Matcher, Taken
from nlu_server.entities.values import find, readings
from nlu_server.entities.words import Text, key_of

# No data calibrates a rule, so these only say how far each kind can be trusted. A tie divides them.
CONFIDENCE: dict[Kind, float] = {"pattern": 0.9, "list": 0.9, "type": 0.8, "typo": 0.6}
# For an ordinary word that its context supports, and a match that the tagger saw and passed over.
DOUBTFUL_CONFIDENCE = 0.7

# In a longer list, many a rare word is one letter from some value. A typo then counts only if the entity is expected.
_SHORT_LIST = 1_000
_ADDEND = re.compile(r"(?:(?! and |, ).)+", re.IGNORECASE)
_BETWEEN_DAY_AND_TIME = re.compile(r",? *(?:(?:at|on|around|about|@) *)?", re.IGNORECASE)

# An entity, and a match that may be it.
_Candidate = tuple[str, Match]


class Untagged:
    """The rules, applied to one turn."""

    def __init__(self, matcher: Matcher, matches: Sequence[Match], cues: Cues, now: datetime) -> None:
        self._matcher, self._matches, self._cues, self._now = matcher, matches, cues, now
        self._rules, self._language, self._text = matcher.rules.entities, matcher.rules.language, cues.text
        self._typed = matcher.open_types

    def takes(self, entity: str) -> bool:
        """Whether nothing in the data speaks against the entity under this intent, or the question overrules that."""
        rule, cues = self._rules[entity], self._cues
        is_courtesy = cues.intent in self._matcher.rules.courtesies and cues.intent not in rule.intents
        return not (is_courtesy or cues.intent in rule.absent_from) or self._is_asked_for(entity)

    def _is_asked_for(self, entity: str) -> bool:
        kind = self._rules[entity].type
        return self._cues.asks_for(entity) or bool(kind and any(map(self._cues.asks_for_type, basic_types(kind))))

    def _is_bare_answer(self, entity: str, match: Match) -> bool:
        return self._cues.is_whole(match.start, match.end) and self._is_asked_for(entity)

    def entities(self, tagged: Sequence[tuple[int, int]]) -> Iterator[tuple[str, Match, float]]:
        """Yield an entity and a confidence for each match that is chosen. Of two that overlap, the longer is."""
        rivals: defaultdict[tuple[int, int], dict[str, Match]] = defaultdict(dict)
        for name, match in (*self._listed(), *self._of_types(), *self._typos(tagged)):
            if self.takes(name):
                rivals[match.start, match.end].setdefault(name, match)
        taken = Taken(self._text, tagged)
        chosen = [span for span in sorted(rivals, key=lambda span: (span[0] - span[1], span)) if taken.claim(*span)]
        used: Counter[str] = Counter()
        for span in sorted(chosen):
            tied = self._likeliest(rivals[span])
            # With nothing else to go by, "monday, friday" fills two dates in the order of their definitions.
            name = min(tied, key=used.__getitem__)
            match, rule = rivals[span][name], self._rules[name]
            is_marked = rule.has_marked_values if match.kind == "type" else rule.is_marked
            # Which numbers and dates belong to a marked entity is for the tagger to say, unless it was asked for.
            if not (is_marked and match.kind == "type") or self._is_bare_answer(name, match):
                used[name] += 1
                confidence = min(CONFIDENCE[match.kind], DOUBTFUL_CONFIDENCE if is_marked or match.is_ambiguous else 1)
                yield name, match, confidence / len(tied)

    def _likeliest(self, rivals: dict[str, Match]) -> list[str]:
        if len(rivals) == 1:
            return list(rivals)
        ranks = {}
        for name, rule in self._rules.items():
            if match := rivals.get(name):
                score = self._cues.score(name, rule.type, match.start, match.end)
                # The tagger has already passed over a marked entity, and the more surely if this intent never has it.
                standing = 2 if not rule.is_marked else int(self._cues.intent in rule.intents)
                ranks[name] = score, CONFIDENCE[match.kind], standing
        best = max(ranks.values())
        return [name for name, rank in ranks.items() if rank == best]

    def _listed(self) -> Iterator[_Candidate]:
        for match in self._matches:
            name = self._matcher.channels[match.channel]
            if match.kind != "type" and (not match.is_ambiguous or self._is_supported(name, match)):
                yield name, match

    def _is_supported(self, entity: str, match: Match) -> bool:
        cues, start, end = self._cues, match.start, match.end
        if self._rules[entity].is_marked:
            return match.kind == "list" and self._is_bare_answer(entity, match)
        is_answer, is_introduced = cues.is_answer(entity, start, end), cues.is_introduced(entity, start, end)
        if match.kind == "list":
            return is_answer or is_introduced or cues.is_used_as_name(start, end)
        # A pattern of letters fits too many words for the intent's name to vouch for one.
        is_word = key_of(self._text[start:end]) in self._matcher.real_words
        return not is_word and (is_introduced or (is_answer and cues.asks_for(entity)))

    def _of_types(self) -> Iterator[_Candidate]:
        if all(self._rules[name].has_marked_values and not self._is_asked_for(name) for name in self._typed):
            return
        for kind, match in (*self._other_than_numbers, *self._numbers()):
            # A single day is a period too.
            for name in self._of_type(kind) or (self._of_type("period") if kind == "date" else ()):
                yield name, match
        if names := [name for name, kind in self._typed.items() if kind == "datetime"]:
            yield from ((name, match) for match in self._days_with_times() for name in names)

    def _days_with_times(self) -> Iterator[Match]:
        parts = [(kind, match) for kind, match in self._other_than_numbers if kind in ("date", "time")]
        for (kind, first), (other, second) in pairwise(parts):
            if kind != other and _BETWEEN_DAY_AND_TIME.fullmatch(self._text, first.end, second.start):
                yield first._replace(end=second.end)

    def _of_type(self, kind: str) -> list[str]:
        return [name for name, own in self._typed.items() if kind in basic_types(own)]

    @cached_property
    def _other_than_numbers(self) -> list[tuple[str, Match]]:
        typed = ((self._matcher.channels[match.channel], match) for match in self._matches if match.kind == "type")
        return [(kind, match) for kind, match in typed if kind != "number"]

    def _numbers(self) -> Iterator[tuple[str, Match]]:
        """Each number that is no part of another value, and the type that it has here."""
        counts = self._of_type("number")

        def is_counted(match: Match) -> bool:
            """Whether it names what an entity counts, as "2 nights" does for `nights`."""
            return any(mentions(self._text[match.start : match.end], name) for name in counts)

        others = (match for kind, match in self._other_than_numbers if kind != "duration" or not is_counted(match))
        inside = Taken(self._text, ((match.start, match.end) for match in others))
        for match in self._matches:
            if match.channel == self._matcher.type_channels["number"] and inside.is_free(match.start, match.end):
                for number in self._addends(match) if len(counts) > 1 and is_counted(match) else (match,):
                    yield self._type_of(number), number

    def _addends(self, match: Match) -> Iterator[Match]:
        """The parts of a sum such as "2 adults and 3 children"."""
        for part in _ADDEND.finditer(self._text, match.start, match.end):
            for start, end, kind in find(part[0], self._language):
                if kind == "number":
                    yield match._replace(start=part.start() + start, end=part.start() + end)

    def _type_of(self, number: Match) -> BasicType:
        said = self._text[number.start : number.end]
        for kind in self._expected_types if self._cues.ends_phrase(number.end) else ():
            if readings(kind, said, self._now, "future", self._language):
                return kind
        return "number"

    @cached_property
    def _expected_types(self) -> list[BasicType]:
        """What a bare "six" may be, the likeliest first. It is a time after "What time?", and under `give_time`."""
        cues, typed = self._cues, [(name, kind) for name, own in self._typed.items() for kind in basic_types(own)]
        own = {kind for _, kind in typed}
        expected = [kind for kind in TYPES if kind in own and cues.asks_for_type(kind)]
        expected += [kind for name, kind in typed if cues.asks_for(name)]
        # Even if no entity takes it, a time is no count. An amount may well be defined as a number.
        expected += [kind for kind in TYPES if kind != "money" and cues.asks_for_type(kind)]
        expected += [kind for kind in TYPES if kind in own and cues.names_type(kind)]
        expected += [kind for name, kind in typed if cues.expects(name)]
        given = {kind for kind, _ in self._other_than_numbers}
        return [kind for kind in dict.fromkeys(expected) if kind not in given]

    def _typos(self, tagged: Sequence[tuple[int, int]]) -> Iterator[_Candidate]:
        """The words that nothing else explains, and that are typos or plurals of a listed word."""
        matcher = self._matcher
        sizes = {name: len(self._rules[name].values) for name in matcher.entity_channels}
        names = {name for name, size in sizes.items() if size and (size <= _SHORT_LIST or self._cues.expects(name))}
        if not names:
            return
        plain = Text(self._text)
        taken = Taken(self._text, (*tagged, *((match.start, match.end) for match in self._matches)))
        words = [
            (span, key in matcher.real_words)
            for key, start, end in plain.words
            if key[4:] and (key not in matcher.real_words or key.endswith("s"))
            if taken.is_free(*(span := plain.as_sent(start, end)))
        ]
        for (start, end), is_real in words[:MAX_TYPOS]:
            for phrase in matcher.listed.misspelt(names, self._text[start:end], matcher.real_words):
                # A real word can only be a plural, which the tagger knows whether to take.
                if not matcher.is_ambiguous(phrase) and not (is_real and self._rules[phrase.entity].is_marked):
                    channel = matcher.entity_channels[phrase.entity]
                    yield phrase.entity, Match(channel, start, end, "typo", phrases=[phrase])
