"""Lengths of time."""

from typing import NamedTuple

from nlu_server.entities.values.grammar import Grammar, Phrase, define
from nlu_server.entities.values.lexicon import DAY, HOUR, MINUTE, UNIT_SECONDS
from nlu_server.entities.values.numbers import Number, amount

_UNITS = {**UNIT_SECONDS, "second": 1, "s": 1, "m": MINUTE, "h": HOUR, "d": DAY}
_MONTHS = {"month": 1, "year": 12}


class Duration(NamedTuple):
    """Months are kept apart, since the calendar gives them their length."""

    months: Number
    seconds: Number
    # Whether it was said in whole days or longer units. "24 hours" is not.
    is_in_days: bool = False

    def total_seconds(self) -> Number:
        years, months = divmod(self.months, 12)
        return years * UNIT_SECONDS["year"] + months * UNIT_SECONDS["month"] + self.seconds


define(
    HOW_MANY="AMOUNT | a | a? couple of? | a? half a? | (a|UP_TO_12)? quarter (of a)?",
    MORE="(and|,)? NUMERAL UNIT",
    LENGTH="""HOW_MANY (full|whole)? UNIT (and a (half|quarter) | MORE{1,3})?
        | NUMERAL h (INTEGER (m|minute)?)? (INTEGER s)?""",
)

durations: Grammar[Duration] = Grammar("for|of|in|within|another|the|next|lasting", "long|total|in", needs="UNIT|h")


@durations.rule("(one|a) (minute|day|night|year)", after="for|in")
@durations.rule("one (minute|day)", before="and | timer")
@durations.rule("(one|a) (hour|week|fortnight|month) | one (night|year)", not_after="once|HEDGE|NUMERAL|CURRENCY|SIGN")
@durations.rule("(one|a) UNIT (and a (half|quarter) | MORE{1,3})")
@durations.rule(
    "(SURE_AMOUNT | a? couple of? | a? half a? | (a|UP_TO_12)? quarter of a) (full|whole)? UNIT"
    " (and a half | MORE{1,3})?",
    not_before="old",
)
@durations.rule("NUMERAL h (INTEGER (m|minute)?)? (INTEGER s)?")
@durations.rule(
    "LENGTH | UNIT (and a half)? | (a|NUMERAL) (second|s|d|m (INTEGER s)?) | (a|NUMERAL) (hour|minute) and? INTEGER",
    found=False,
)
def _length(phrase: Phrase) -> list[Duration]:
    months: Number = 0
    seconds: Number = 0
    start, unit = 0, ""
    tokens = phrase.tokens
    for index, token in enumerate(tokens):
        if token.kind not in _UNITS and index < len(tokens) - 1:
            continue
        if token.kind in _UNITS:
            if unit and _UNITS[token.kind] >= _UNITS[unit]:
                # "3 days and 2 nights" is no sum.
                return []
            count, unit = tokens[start:index], token.kind
        else:
            # What ends "an hour and a half" is a part of the hour, and what ends "1h30" is minutes.
            count, unit = tokens[start:], unit if token.value is None else "s" if unit == "minute" else "minute"
        size = amount(count[1:] if count and count[0].kind == "and" else count)
        months += size * _MONTHS.get(unit, 0)
        seconds += 0 if unit in _MONTHS else size * _UNITS[unit]
        start = index + 1
    return [Duration(months, seconds, _UNITS[unit] >= DAY and not seconds % DAY)]


@durations.rule("<clock CLOCK|PADDED_CLOCK> <unit hour|h|minute>?", found=False)
def _on_a_clock(phrase: Phrase) -> list[Duration]:
    large, small, *seconds = phrase.value("clock")
    units = [_UNITS[token.kind] for token in phrase["unit"]] or ([HOUR] if seconds else [HOUR, MINUTE])
    return [Duration(0, (large * 60 + small) * unit // 60 + sum(seconds)) for unit in units] if small < 60 else []
