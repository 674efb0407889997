"""Joins the tagger's spans with the matches of lists, patterns and types, and gives each span its value."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from nlu_data.entities import Entity, Value, basic_types
from nlu_data.turns import Turn
from nlu_server.entities.cues import Cues, qualifier
from nlu_server.entities.matcher import MAX_TYPOS, Match, Matcher, Taken, values_of
from nlu_server.entities.untagged import DOUBTFUL_CONFIDENCE, Untagged
from nlu_server.entities.values import readings

__all__ = ["Match", "Resolver", "Tagged"]

_SUM = re.compile(r"\b(?:and|plus)\b|[,&+] ", re.IGNORECASE)
_LIKELY = 0.5
# Below this, a span is so seldom right that it would do more harm than good.
_MIN_CONFIDENCE = 0.25


class Tagged(NamedTuple):
    """A span that the tagger found."""

    entity: str
    role: str
    start: int
    end: int
    confidence: float


class Resolver(Matcher):
    """Applies a model's `EntityRules` to turns."""

    def entities(
        self,
        turn: Turn,
        tagged: Sequence[Tagged],
        matches: Sequence[Match],
        intent: str,
        question: str,
        is_off_topic: bool = False,
    ) -> list[Entity]:
        """The turn's entities, in order and never overlapping.

        Args:
            turn: The turn.
            tagged: The tagger's spans, in order and never overlapping.
            matches: What `matches` gives for the turn's text.
            intent: The top-ranked intent.
            question: The last turn by another speaker, if there is one.
            is_off_topic: Whether the turn surely fits no intent. Only a bare value, an entity that the question names
                and a match of a pattern are then kept.
        """
        text, now = turn.text, turn.now or datetime.now().astimezone()
        cues = Cues(text, intent, question)
        untagged = Untagged(self, matches, cues, now)
        # Under any other intent the tagger's word counts, since it is the intent that may be wrong.
        if intent in self.rules.courtesies:
            tagged = [span for span in tagged if untagged.takes(span.entity)]
        fitted = self._fitted(text, self._not_overruled(text, tagged, matches), matches)
        spans = [(span, values) for span, values in fitted if span.confidence >= _MIN_CONFIDENCE]
        if self.entity_channels or self.open_types:
            spans += [
                (Tagged(name, "", match.start, match.end, confidence), values_of(match.phrases))
                for name, match, confidence in untagged.entities([(span.start, span.end) for span, _ in spans])
            ]
        if is_off_topic and 2 * sum(span.end - span.start for span, _ in spans) < len(text.strip()):
            codes = {(match.start, match.end) for match in matches if match.kind == "pattern"}
            spans = [each for each in spans if cues.asks_for(each[0].entity) or (each[0].start, each[0].end) in codes]
        spans.sort(key=lambda each: each[0].start)
        wholes = self._whole_values(text, [span for span, _ in spans], matches)
        return [self._entity(cues, span, values, wholes.get(span), now) for span, values in spans]

    def _whole_values(self, text: str, spans: Sequence[Tagged], matches: Sequence[Match]) -> dict[Tagged, str]:
        """The whole wording of each value that a span holds only a part of, as "$40" does of "CA$40"."""
        owners = {
            (self.type_channels[kind], at): span
            for span in spans
            if (own := self.rules.entities[span.entity].type)
            for kind in basic_types(own)
            for at in range(span.start, span.end)
        }
        wholes: dict[Tagged, str] = {}
        for channel, start, end, *_ in matches if owners else ():
            touched = {owners[channel, at] for at in range(start, end) if (channel, at) in owners}
            # In "2 adults and 3 children", a span is one of the numbers and not their sum.
            if len(touched) == 1 and not (channel == self.type_channels["number"] and _SUM.search(text, start, end)):
                [span] = touched
                if start <= span.start and span.end <= end:
                    wholes[span] = max(text[start:end], wholes.get(span, ""), key=len)
        return wholes

    def _entity(self, cues: Cues, span: Tagged, values: Sequence[Value], whole: str | None, now: datetime) -> Entity:
        text = cues.text
        rule, said = self.rules.entities[span.entity], text[span.start : span.end]
        if rule.type and qualifier(text, span.start) not in ("", *rule.qualifiers):
            values = []
        elif rule.type:
            # A list may say what a typed entity's own words stand for, as in `"2" = ["the usual"]`.
            written, around = str(values[0]) if values else whole or said, text[max(span.start - 40, 0) : span.end + 40]
            is_day = rule.type == "datetime" and written.isdigit() and cues.asks_for_type("date")
            read = readings("date" if is_day else rule.type, written, now, rule.prefer, self.rules.language, around)
            # Examples may mark words of another kind beside a parser's values, such as "the full balance".
            values = read or ((values or [said]) if rule.built_in and rule.is_marked else [])
        value, *others = values or [None if rule.type else said]
        return Entity(span.entity, span.role, span.start, span.end, said, value, tuple(others), span.confidence)

    def _not_overruled(self, text: str, tagged: Sequence[Tagged], matches: Sequence[Match]) -> Sequence[Tagged]:
        """A plain match of another entity overrules a doubtful span, and any span if the tagger never learnt it."""
        plain = [match for match in matches if match.kind != "type" and not match.is_ambiguous]
        if not plain:
            return tagged
        unlearnt = [match for match in plain if not self.is_learnt(match)]
        over_doubtful, over_any = (Taken(text, [(each.start, each.end) for each in some]) for some in (plain, unlearnt))
        return [
            span
            for span in tagged
            if not (over_doubtful if span.confidence < _LIKELY else over_any).covers(span.start, span.end)
            or self.look_up(span.entity, text[span.start : span.end], typos=False) is not None
        ]

    def _fitted(
        self, text: str, tagged: Sequence[Tagged], matches: Sequence[Match]
    ) -> Iterator[tuple[Tagged, list[Value]]]:
        """The tagger's spans and their listed values. One that is cut short grows, and a closed entity's may shrink."""
        reached = 0
        for count, (span, own) in enumerate(zip(tagged, self._own_matches(tagged, matches), strict=True)):
            # The span before may have grown over this one, which was another piece of the same match.
            start = span.end - len(text[max(span.start, reached) : span.end].lstrip())
            end, usable = span.end, [match for match in own if match.start >= reached]
            if start == end:
                continue
            if usable and not usable[0].is_ambiguous and usable[0].start <= start and end <= usable[0].end:
                start, end = usable[0].start, usable[0].end
                if not span.role:
                    span = span._replace(confidence=max(span.confidence, DOUBTFUL_CONFIDENCE))
            values = self.look_up(span.entity, text[start:end], typos=count < MAX_TYPOS)
            # Matches side by side, with nothing else in the span, are so many entities.
            plain = [text[match.start : match.end] for match in usable if not match.is_ambiguous]
            is_several = " ".join(plain).split() == text[start:end].split()
            if values is not None or not (self.rules.entities[span.entity].closed or is_several):
                yield Tagged(span.entity, span.role, start, end, span.confidence), values or []
                reached = end
                continue
            for match in [match for match in usable if not match.is_ambiguous] or usable[-1:]:
                yield span._replace(start=match.start, end=match.end), values_of(match.phrases)
                reached = match.end

    def _own_matches(self, tagged: Sequence[Tagged], matches: Sequence[Match]) -> list[list[Match]]:
        """For each span, the matches of its entity that touch it, and touch no span of another entity or role."""
        own: list[list[Match]] = [[] for _ in tagged]
        if any(span.entity in self.entity_channels for span in tagged):
            owners = {at: number for number, span in enumerate(tagged) for at in range(span.start, span.end)}
            for match in matches:
                touched = {owners[at] for at in range(match.start, match.end) if at in owners}
                labels = {(self.entity_channels.get(tagged[number].entity), tagged[number].role) for number in touched}
                if [channel for channel, _ in labels] == [match.channel]:
                    for number in touched:
                        own[number].append(match)
        return own
