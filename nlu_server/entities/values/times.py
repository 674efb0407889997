"""Times of day."""

import re
from datetime import time

from nlu_server.entities.values.dates import shifted
from nlu_server.entities.values.durations import durations
from nlu_server.entities.values.grammar import Grammar, Phrase, define

# With no am or pm, an hour before this one is likelier to be pm.
_FIRST_MORNING_HOUR = 8
# "At night" is am before this hour.
_END_OF_NIGHT = 6

_MORNING = re.compile(r"\b(?:(?<!good )morning|breakfast)\b")
_LATER = re.compile(
    r"\b(?:(?<!good )(?:afternoon|evening)|tonight|dinner|supper|(?:[a-z]+day|tomorrow|last|at) night)\b"
)

define(
    HOUR="UP_TO_12|TO_24|ZERO|PADDED",
    MINUTES="TO_12|TO_24|TO_31|TO_59|PADDED | oh UP_TO_12",
    DIGITAL="CLOCK|PADDED_CLOCK",
    MILITARY="HUNDREDS|YEAR_LIKE|PADDED_HUNDREDS",
    ON_THE_CLOCK="DIGITAL | DOTTED | oh? MILITARY | oh? HOUR (h? MINUTES | oh oh)? | noon | midnight",
    OFFSET="(a? quarter | half | (UP_TO_12|TO_24|TO_31|TO_59) minute?) (past|after|to|until|before|of)",
    HALF_OF_DAY="(am|pm) ((in the|at) DAYPART)? | (in the? | at | on)? DAYPART | in the (am|pm)",
    NOT_A_TIME="COUNTED|NUMERAL|NTH|of|/|point|moment|time | WORD{0,2} (street|st|road|rd|avenue|ave|lane)",
    AFTER_A_TIME="END|STOP|on|for|if|WEEKDAY|today|tomorrow|tonight",
)

times: Grammar[time] = Grammar(
    "at|for|by|from|until|to|since|starting|the|on|is|it|sometime",
    "sharp|on|the|dot",
    needs="NUMERAL|DIGITAL|MILITARY|noon|midnight|hour|minute|seconds",
)
times.pass_over("in (a|one) seconds")


@times.rule("(from|between) ON_THE_CLOCK (to|until) ON_THE_CLOCK HALF_OF_DAY?", found=False)
def _range(phrase: Phrase) -> list[time]:
    """It has two times, and is not "five to seven"."""
    return []


@times.rule("now | right now | right away", found=False)
@times.rule("in about? <length LENGTH> (time | from now)?")
@times.rule("<length LENGTH> (ago | time | from now)")
def _from_now(phrase: Phrase) -> list[time]:
    context = phrase.context
    if not phrase["length"]:
        return [context.now.time()]
    return [
        shifted(context, length, -1 if phrase.has("ago") else 1).time()
        for length in durations.read(phrase["length"], context)
        if phrase.has("hour", "h", "minute", "seconds")
    ]


@times.rule(
    "((this|in the)? DAYPART | tonight) (at|about){0,2} <offset OFFSET|half>? <clock ON_THE_CLOCK> oclock? (am|pm)?",
    found=False,
)
@times.rule(
    "<offset OFFSET|half>? <clock ON_THE_CLOCK> (oclock|hour|h)? ish?"
    " (HALF_OF_DAY | (am|pm)? (tonight|this DAYPART) | a | p)?",
    found=False,
)
@times.rule("<clock HOUR> (noon|midnight)")
@times.rule("<clock DIGITAL>", any_language=True)
@times.rule("<clock noon|midnight>")
@times.rule("<clock ON_THE_CLOCK> (oclock? ish? ((am|pm) | (in the|at) DAYPART | (am|pm) in the DAYPART) | oclock)")
@times.rule("<clock DIGITAL|HOUR|DOTTED> ish", not_before="COUNTED")
@times.rule("<offset a? quarter (past|after|to|until) | half past> <clock HOUR|noon|midnight> oclock? HALF_OF_DAY?")
@times.rule("<offset (UP_TO_12|TO_24|TO_31) (past | minute (past|after|to))> <clock HOUR|noon|midnight> HALF_OF_DAY?")
@times.rule("<offset OFFSET> <clock HOUR|noon|midnight> HALF_OF_DAY?", after="at", not_before="NOT_A_TIME")
@times.rule("<offset half> <clock UP_TO_12> HALF_OF_DAY?", not_before="NOT_A_TIME")
@times.rule(
    "<clock UP_TO_12 (TO_24|TO_31|TO_59|PADDED | oh UP_TO_12)>",
    not_after="NUMERAL|MONTH|SIGN|/|-",
    not_before="NOT_A_TIME|MONTH",
)
@times.rule(
    "<clock (TO_12|TO_24|PADDED) (h? MINUTES)? | DOTTED>",
    after="at|at about",
    not_before="NOT_A_TIME | MONTH (END|STOP|at)",
)
@times.rule(
    "<clock UP_TO_12>",
    after="at|about|before|after|from|until|by",
    before="AFTER_A_TIME",
)
@times.rule(
    "<clock UP_TO_12>",
    before="tonight | this DAYPART | (to|until|and|or|-) (UP_TO_12|CLOCK) (am|pm)",
    not_after="for|of",
)
@times.rule("<clock oh? MILITARY> hour?", after="at", before="AFTER_A_TIME")
@times.rule("<clock DOTTED>", after="for|about|until|by|from", before="AFTER_A_TIME")
@times.rule("<clock UP_TO_12 (TO_24|TO_31|TO_59)>", after="for TO_12", not_before="NOT_A_TIME|MONTH")
@times.rule("<clock PADDED_HUNDREDS> hour")
@times.rule(
    "DAYPART at? <clock DIGITAL|UP_TO_12> (oclock|am|pm)?",
    not_after="this|last|good|NUMERAL|a",
    not_before="NOT_A_TIME",
)
def _time(phrase: Phrase) -> list[time]:
    hour, minute, is_24_hour = _clock(phrase)
    offset = _offset(phrase)
    if hour > 24 or minute > 59 or (hour == 24 and minute) or offset is None or (offset and minute):
        return []
    return [time(*divmod((hour * 60 + minute + offset) % (24 * 60), 60)) for hour in _hours(phrase, hour, is_24_hour)]


def in_context(readings: list[time], around: str) -> list[time]:
    """Puts pm first in "tonight at 9", and am in "breakfast at 7", where the span has only the number."""
    is_morning, is_later = bool(_MORNING.search(around)), bool(_LATER.search(around))
    # The hours around twelve can lie on either side, as in "tonight at 12".
    if is_morning == is_later or any(reading.hour % 12 == 0 for reading in readings):
        return readings
    return sorted(readings, reverse=is_later)


def _clock(phrase: Phrase) -> tuple[int, int, bool]:
    """The hour and the minute, and whether their form is that of the 24-hour clock."""
    first = phrase["clock"][0]
    is_padded = first.kind.startswith("PADDED") or first.kind == "oh"
    match [token.value for token in phrase["clock"] if token.value is not None]:
        case []:
            return 12 if first.kind == "noon" else 0, 0, True
        case [(hour, minute, *_)]:
            return hour, minute, is_padded
        case [hour, minute]:
            # "Seven five" is no time, but "seven oh five" is.
            if minute < 10 and phrase["clock"][-1].kind != "PADDED" and phrase["clock"][-2].kind != "oh":
                raise ValueError
            return hour, minute, is_padded
        case [number] if first.kind == "DOTTED":
            return int(number), int(number % 1 * 100), first.end - first.start == 5 and number < 10
        case [number] if number >= 100 or first.kind == "PADDED_HUNDREDS":
            return number // 100, number % 100, is_padded or phrase.has("hour")
    if phrase.has("hour"):
        raise ValueError
    return phrase["clock"][-1].value or first.value or 0, 0, is_padded


def _offset(phrase: Phrase) -> int | None:
    """The minutes that "quarter to" or "half past" adds. None if the words are likelier a range, as "3 to 5" is."""
    kinds = {token.kind for token in phrase["offset"]}
    if not kinds:
        return 0
    minutes: int = 30 if "half" in kinds else 15 if "quarter" in kinds else phrase["offset"][0].value
    if kinds.isdisjoint(("to", "until", "before", "of")):
        return minutes
    return -minutes if "minute" in kinds or minutes in (5, 10, 15, 20, 25) else None


def _hours(phrase: Phrase, hour: int, is_24_hour: bool) -> list[int]:
    """What the hour may be on the 24-hour clock, the likeliest first."""
    am, pm = hour % 12, hour % 12 + 12
    last = phrase.tokens[-1].kind
    if phrase.has("noon", "midnight"):
        return [12 if phrase.has("noon") else 0] if am == 0 else []
    if phrase.has("am") or last == "a":
        return [am] if hour <= 12 and not phrase.has("afternoon", "evening") else []
    if phrase.has("pm", "p", "afternoon"):
        return [pm] if hour < 24 and not phrase.has("morning") else []
    if phrase.has("morning"):
        return [] if hour > 12 else [am] if hour < 12 else [pm] if (_offset(phrase) or 0) < 0 else [am, pm]
    if phrase.has("evening"):
        return [pm if am else 0]
    if hour > 12 or hour == 0 or (is_24_hour and not phrase.has("night", "tonight")):
        return [hour]
    if phrase.has("night", "tonight"):
        return [am if am < (4 if phrase.has("tonight") else _END_OF_NIGHT) else pm]
    # Most other languages write the 24-hour clock.
    return [pm, am] if hour == 12 or (hour < _FIRST_MORNING_HOUR and phrase.context.language == "en") else [am, pm]
