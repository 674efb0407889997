"""Rules over tokens, which both read a span and find values in a turn.

Each kind of token is one character, so a rule compiles to a regular expression over a text's kinds. In a rule, a word
is a kind or a name given to `define`, `WORD` is any word that no rule names, and `<name ...>` is a group. Parentheses,
`|`, `?` and `{1,3}` are as in any regular expression. There is no `*`, so every match is short and a search is linear.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

import re2

from nlu_server.entities.values.tokens import Token

Reading = TypeVar("Reading")

_PART = re.compile(r"<\w+|\{\d,\d\}|\w+|\S")
_SYNTAX = {"(": "(?:", ")": ")", ">": ")", "|": "|", "?": "?", "START": "^", "END": "$"}
_OTHER_WORD = "\x80"
_symbols = {"WORD": _OTHER_WORD}
_definitions: dict[str, str] = {}


class Context(NamedTuple):
    """What a reading depends on beside its words."""

    now: datetime
    # A date that recurs, such as "friday", is the first from `origin` in this direction: 1 or -1.
    direction: int
    origin: date
    language: str
    # Off where today is not known, and so neither is the weekday of "13 march".
    checks_weekdays: bool = True

    @property
    def today(self) -> date:
        return self.now.date()


class Phrase:
    """The tokens that a rule matched. Indexing it by a group's name gives that group's tokens."""

    def __init__(self, tokens: Sequence[Token], match: re.Match[str], context: Context) -> None:
        self._all, self._match, self.context = tokens, match, context
        self.tokens = tokens[match.start() : match.end()]
        self._kinds = {token.kind for token in self.tokens}

    def __getitem__(self, group: str) -> Sequence[Token]:
        return self._all[slice(*self._match.span(group))] if group in self._match.re.groupindex else ()

    def value(self, group: str) -> Any:
        """That of the group's last token."""
        return tokens[-1].value if (tokens := self[group]) else None

    def has(self, *kinds: str) -> bool:
        return not self._kinds.isdisjoint(kinds)


def define(**patterns: str) -> None:
    """Names patterns, for the rules that come after."""
    for name, pattern in patterns.items():
        _definitions[name] = f"(?:{_translated(pattern)})"


def _translated(pattern: str) -> str:
    source = "".join(map(_translated_part, _PART.findall(pattern)))
    # A set of characters matches and compiles faster than a choice between them.
    return re.sub(r"(?:^|(?<=[:>|]))(?:(?:[^\0-~]|\(\?:\[[^]]+]\))(?:\||(?=\)|$))){2,}(?=\)|$)", _as_set, source)


def _as_set(choice: re.Match[str]) -> str:
    return "[" + re.sub(r"[\0-~]", "", choice[0]) + "]"


def _translated_part(part: str) -> str:
    if part[0] == "<":
        return f"(?P{part}>"
    if part[0] == "{":
        return part
    return _SYNTAX.get(part) or _definitions.get(part) or _symbols.setdefault(part, chr(0x80 + len(_symbols)))


def _without_groups(source: str) -> str:
    return re.sub(r"\(\?P<\w+>", "(?:", source)


def encode(tokens: Sequence[Token]) -> str:
    return "".join([_symbols.get(token.kind, _OTHER_WORD) for token in tokens])


@dataclass
class _Rule(Generic[Reading]):
    source: str
    # The same with its conditions, or empty if it is too unsure to look for.
    sought_source: str
    any_language: bool
    # None for an idiom, which is only passed over.
    read: Callable[[Phrase], list[Reading]] | None

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile(self.source)

    @cached_property
    def sought(self) -> re.Pattern[str]:
        # Most words are in no rule, and this passes them at once.
        return re.compile(f"(?!{_OTHER_WORD})(?:{self.sought_source})")

    def readings(self, tokens: Sequence[Token], match: re.Match[str], context: Context) -> list[Reading]:
        try:
            return list(dict.fromkeys(self.read(Phrase(tokens, match, context)))) if self.read else []
        except (ValueError, OverflowError):
            # There is no such date, or a number is too large.
            return []


class Grammar(Generic[Reading]):
    """The rules of one type of value."""

    def __init__(self, lead: str, tail: str = "please", *, needs: str) -> None:
        """`lead` and `tail` are small words that a span may carry. No rule is found without a kind from `needs`."""
        self._lead = set(_translated(f"{lead}|about|just|only|exactly|maybe|say|like|,|MARK"))
        self._tail = set(_translated(f"{tail}|please|ish|only|exactly|about|then|instead|,|.|MARK"))
        self._needs = {symbol for symbol in _translated(needs) if symbol > "~"}
        self._or_so = _translated("or so")
        self._rules: list[_Rule[Reading]] = []

    def rule(
        self,
        pattern: str,
        *,
        found: bool = True,
        after: str = "",
        before: str = "",
        not_after: str = "",
        not_before: str = "",
        any_language: bool = False,
    ) -> Callable[[Callable[[Phrase], list[Reading]]], Callable[[Phrase], list[Reading]]]:
        """Adds a rule. `found` and the conditions on its neighbours limit only where `find` sees it.

        Each choice in `after` and `not_after` must have a fixed number of tokens.
        """
        source = _translated(pattern)
        sought = "".join(f"(?<!{_translated(cue)})" for cue in _by_length(not_after))
        if after:
            sought += "(?:" + "|".join(f"(?<={_translated(cue)})" for cue in _by_length(after)) + ")"
        sought += f"(?:{source})"
        sought += f"(?={_translated(before)})" if before else ""
        sought += f"(?!{_translated(not_before)})" if not_before else ""

        def add(read: Callable[[Phrase], list[Reading]]) -> Callable[[Phrase], list[Reading]]:
            self._rules.append(_Rule(source, sought if found else "", any_language, read))
            return read

        return add

    def pass_over(self, idiom: str) -> None:
        """Keeps `find` from seeing a value in some words. Call it before the rules that would."""
        self._rules.append(_Rule(_translated(idiom), _translated(idiom), False, None))

    def define_as(self, name: str) -> None:
        """Lets another grammar's rules name whatever this one reads."""
        sources = (_without_groups(rule.source) for rule in self._rules if rule.read)
        _definitions[name] = "(?:" + "|".join(dict.fromkeys(sources)) + ")"

    def read(self, tokens: Sequence[Token], context: Context) -> list[Reading]:
        """By the first rule that takes all the tokens, leaving out as few small words as it can."""
        code = encode(tokens)
        rules = [rule for rule in self._possible_rules(code, context.language) if rule.read]
        for end in range(len(code), 0, -1):
            for start in range(end):
                for rule in rules:
                    if match := rule.pattern.fullmatch(code, start, end):
                        return rule.readings(tokens, match, context)
                if code[start] not in self._lead:
                    break
            if code[end - 1] not in self._tail and self._or_so not in code[max(end - 2, 0) : end + 1]:
                break
        return []

    def find(self, tokens: Sequence[Token], code: str, contexts: Sequence[Context]) -> Iterator[tuple[int, int]]:
        """The first token and the one after the last, of each longest stretch that has a reading in some context."""
        if self._needs.isdisjoint(code):
            return
        rules = [rule for rule in self._possible_rules(code, contexts[0].language) if rule.sought_source]
        ahead = [(match, rule) for rule in rules if (match := rule.sought.search(code))]
        while ahead:
            match, rule = min(ahead, key=lambda pair: (pair[0].start(), -pair[0].end()))
            # No part of "the 31st of february" is a date either.
            start, end = match.span()
            if any(rule.readings(tokens, match, context) for context in contexts):
                yield start, end
            ahead = [
                (later, rule)
                for match, rule in ahead
                if (later := match if match.start() >= end else rule.sought.search(code, end))
            ]

    def _possible_rules(self, code: str, language: str) -> list[_Rule[Reading]]:
        """The rules that match somewhere, in order, by one pass of RE2.

        Only they are then compiled by `re`, which has look-around but takes half a second to compile them all.
        """
        rules = (self._rules[number] for number in sorted(self._filter.Match(code.encode()) or ()))
        return [rule for rule in rules if rule.any_language or language == "en"]

    @cached_property
    def _filter(self) -> Any:
        patterns = re2.Set.SearchSet()
        for rule in self._rules:
            patterns.Add(_without_groups(rule.source).replace("^", "").replace("$", ""))
        patterns.Compile()
        return patterns


def _by_length(choices: str) -> list[str]:
    """The choices, joined into one for each number of tokens, as a look-behind needs them."""
    groups: dict[int, list[str]] = {}
    for choice in filter(None, choices.split("|")):
        groups.setdefault(len(choice.replace("START", "").split()), []).append(choice)
    return ["|".join(group) for group in groups.values()]


define(
    UP_TO_12="one|TO_12",
    INTEGER="ZERO|one|TO_12|TO_24|TO_31|TO_59|TO_99|HUNDREDS|YEAR_LIKE|LARGE|PADDED",
    NUMERAL="INTEGER|DOTTED|DECIMAL",
    NTH="NTH_DAY|second",
    MONTH="MONTH_NAME|MONTH_HOMONYM",
    WEEKDAY="WEEKDAY_NAME|WEEKDAY_HOMONYM",
    CALENDAR_UNIT="day|night|week|fortnight|month|year",
    UNIT="CALENDAR_UNIT|seconds|minute|hour",
    STOP=".|,|MARK|please|thanks",
    # These follow a number that counts something.
    COUNTED="UNIT|PERSON|PEOPLE|THING|THINGS|CURRENCY|SIGN|CENT|SCALE|RATIO|MEASURE|MONTH_NAME|k|dozen",
)
