"""Stretches of whole days."""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import NamedTuple

from dateutil.relativedelta import relativedelta

from nlu_server.entities.values.dates import WEEK, dates, monday_of, nth_weekday, shifted, steps, year_of
from nlu_server.entities.values.durations import durations
from nlu_server.entities.values.grammar import Context, Grammar, Phrase, define
from nlu_server.entities.values.lexicon import DAY
from nlu_server.entities.values.tokens import Token

_ONE_DAY = timedelta(1)
_MONTHS = {"month": 1, "quarter": 3, "year": 12}


class Period(NamedTuple):
    """Both days are included."""

    first: date
    last: date


define(
    CYCLE="week|weekend|month|quarter|year",
    EDGE="DATE | the? DAY | WHICH? MONTH IN_YEAR? | YEAR_LIKE | WHICH CYCLE",
    THROUGH="to|until|through|-|up to",
)

periods: Grammar[Period] = Grammar(
    "in|for|during|over|within|throughout|through|of|on|at|the|all|whole|sometime|later|earlier",
    "inclusive",
    needs="CYCLE|UNIT|MONTH|WEEKDAY|NTH|ISO|/|YEAR_LIKE|since|tomorrow|yesterday|christmas|easter|q|ytd",
)
periods.pass_over("(will|to|should|can) last LENGTH")


def _months(first: date, count: int) -> Period:
    return Period(first, first + relativedelta(months=count) - _ONE_DAY)


def _cycle(unit: str, day: date, step: int) -> Period:
    """The week, weekend, month, quarter or year that is `step` after that of the day."""
    if unit in _MONTHS:
        size = _MONTHS[unit]
        return _months(day.replace(day=1) + relativedelta(months=step * size - (day.month - 1) % size), size)
    monday = monday_of(day) + step * WEEK
    return Period(monday + timedelta(5 if unit == "weekend" else 0), monday + timedelta(6))


def _in_year(phrase: Phrase, month: int, count: int) -> Period:
    """Some months, in the year that the phrase names, or else the nearest."""
    context, step = phrase.context, steps(phrase["which"])
    if year := year_of(phrase):
        return _months(date(year, month, 1), count)
    period = _months(date(context.origin.year, month, 1), count)
    side = (period.first > context.origin) - (period.last < context.origin)
    direction = step or context.direction
    is_on_wrong_side = side != step if step else side == -direction
    return _months(period.first + relativedelta(years=direction), count) if is_on_wrong_side else period


@periods.rule("(WHICH | this? coming | this past) <unit CYCLE>", not_after="the", not_before="of (MONTH|the)")
@periods.rule("the? <unit CYCLE> (after next | before last)")
@periods.rule("the previous <unit CYCLE>", found=False)
@periods.rule("the? <unit weekend>", after="at|in|on|for|over|during|START")
def _named_cycle(phrase: Phrase) -> list[Period]:
    context, unit, step = phrase.context, phrase["unit"][0].kind, steps(phrase.tokens)
    today = context.today
    if unit == "weekend" and today.weekday() < 5:
        if phrase.has("coming") or (not step and context.direction > 0):
            step = 0
        elif step is None:
            step = -1
        elif step == 1:
            return [_cycle(unit, today, 1), _cycle(unit, today, 0)]
    return [_cycle(unit, today, step or 0)]


@periods.rule("the? (last|previous|past|next|coming) <length LENGTH>")
@periods.rule("the (last|past|next) <length week|fortnight|month|year>", not_before="of|in MONTH")
@periods.rule("(past|last|next) <length fortnight> | past <length2 week|month|year>")
def _rolling(phrase: Phrase) -> list[Period]:
    """So many days, of which today is the last or the first."""
    context, sign = phrase.context, steps(phrase.tokens) or 1
    found = []
    for length in durations.read(phrase["length"] or phrase["length2"], context):
        if length.total_seconds():
            edge = shifted(context, length, sign).date()
            if length.is_in_days:
                edge -= sign * _ONE_DAY
            found.append(Period(*sorted((context.today, edge))))
    if len(phrase["length"]) == 1 and not phrase.has("past", "fortnight"):
        found.append(_cycle(phrase["length"][0].kind, context.today, sign))
    return found


@periods.rule("the? rest of (the|this) <unit week|month|quarter|year>")
@periods.rule("(this? <unit week|month|quarter|year> (to date | so far)) | ytd")
@periods.rule("so far this <unit week|month|quarter|year>")
def _part_of_cycle(phrase: Phrase) -> list[Period]:
    today = phrase.context.today
    whole = _cycle(phrase["unit"][0].kind if phrase["unit"] else "year", today, 0)
    return [Period(today, whole.last) if phrase.has("rest") else Period(whole.first, today)]


@periods.rule("<which WHICH>? <month MONTH_NAME> <year IN_YEAR>?", not_after="DAY|DAY of", not_before=".? the? DAY")
@periods.rule("<month MONTH_HOMONYM>", after="in|during|for|throughout|month of", not_before=".? the? DAY")
@periods.rule("<month MONTH_HOMONYM>", after="START", before="STOP? END")
@periods.rule("<which WHICH> <month MONTH_HOMONYM>", not_before="be|have|HEDGE|WORD|DAY")
@periods.rule("(month of)? <month MONTH> <year IN_YEAR>", not_after="DAY|DAY of")
@periods.rule("month of <month MONTH>", found=False)
def _month(phrase: Phrase) -> list[Period]:
    return [_in_year(phrase, phrase.value("month"), 1)]


@periods.rule("(q <nth TO_12> | the? <nth2 NTH> quarter) <year IN_YEAR>? (of the year)?")
def _quarter(phrase: Phrase) -> list[Period]:
    return [_in_year(phrase, (phrase.value("nth") or phrase.value("nth2")) * 3 - 2, 3)]


@periods.rule("the? <nth NTH> half (<year IN_YEAR> | of the year)")
def _half_year(phrase: Phrase) -> list[Period]:
    return [_in_year(phrase, phrase.value("nth") * 6 - 5, 6)]


@periods.rule("<day easter> weekend")
def _easter(phrase: Phrase) -> list[Period]:
    return [Period(day - 2 * _ONE_DAY, day + _ONE_DAY) for day in dates.read(phrase["day"], phrase.context)]


@periods.rule("year? <year YEAR>", found=False)
@periods.rule("<year YEAR_LIKE>", after="in|during|throughout|year", not_before="COUNTED|-|/")
def _year(phrase: Phrase) -> list[Period]:
    return [_in_year(phrase, 1, 12)]


@periods.rule("the? <unit week|weekend> (of|starting|beginning|commencing) <day DATE>")
def _week_of(phrase: Phrase) -> list[Period]:
    unit = phrase["unit"][0].kind
    return [
        _cycle(unit, day, 0) if phrase.has("of") or unit == "weekend" else Period(day, day + WEEK - _ONE_DAY)
        for day in dates.read(phrase["day"], phrase.context)
    ]


@periods.rule("the? <nth NTH|last> <unit week|weekend> (of|in) <month MONTH IN_YEAR? | WHICH month>")
def _week_of_month(phrase: Phrase) -> list[Period]:
    nth, found = phrase.value("nth") or -1, []
    for month in periods.read(phrase["month"], phrase.context):
        if phrase.has("weekend"):
            saturday = nth_weekday(month.first.year, month.first.month, 5, nth)
            found.append(Period(saturday, saturday + _ONE_DAY))
        elif (first := month.first + (nth - 1) * WEEK if nth > 0 else month.last - WEEK + _ONE_DAY) <= month.last:
            found.append(Period(first, min(first + WEEK - _ONE_DAY, month.last)))
    return found


def _edge(tokens: Sequence[Token], context: Context, direction: int, origin: date) -> list[Period]:
    context = context._replace(direction=direction, origin=origin)
    return [Period(day, day) for day in dates.read(tokens, context)] or periods.read(tokens, context)


@periods.rule("since <edge EDGE>", not_before="COUNTED|am|pm|oclock")
@periods.rule("(until|through|up to) <edge EDGE>", found=False)
def _from_or_to_today(phrase: Phrase) -> list[Period]:
    today, is_past = phrase.context.today, phrase.has("since")
    edges = _edge(phrase["edge"], phrase.context, -1 if is_past else 1, today)
    found = [Period(edge.first, today) if is_past else Period(today, edge.last) for edge in edges]
    return [period for period in found if period.first <= period.last]


@periods.rule("from <first EDGE> THROUGH <last EDGE>", found=False)
@periods.rule("<first EDGE> THROUGH <last EDGE>", not_before="COUNTED|am|pm|oclock")
@periods.rule("between <first EDGE> and <last EDGE>", not_before="COUNTED|am|pm|oclock")
def _range(phrase: Phrase) -> list[Period]:
    context, first, last = phrase.context, phrase["first"], phrase["last"]
    bare = [all(token.kind in _BARE_DAY for token in side) for side in (first, last)]
    if bare[1] and last[-1].kind not in ("NTH_DAY", "second") and not any("MONTH" in token.kind for token in first):
        # "3 to 5" and "friday to 5" need not be days at all.
        return []
    forward = [
        Period(start.first, end.last)
        for order, start in enumerate(_edge(first, context, context.direction, context.origin))
        # In "1/4 to 5/4", both have the day first or both have the month first.
        for end in _edge(last, context, 1, start.first)[order : order + 1]
        if start.first <= end.last
    ]
    # In "3 to 5 march" and "may to july 2020", the end says where the start is.
    if forward and not (bare[0] and not bare[1]) and not any(token.kind in ("YEAR_LIKE", "year") for token in last):
        return forward if phrase.has("/") else forward[:1]
    coming, preferred = (
        [
            Period(start.first, end.last)
            for end in _edge(last, context, direction, context.origin)[:1]
            for start in _edge(first, context, -1, end.last)[:1]
            if start.first <= end.last
        ]
        for direction in (1, context.direction)
    )
    return coming if coming and coming[0].first <= context.today else preferred


_BARE_DAY = ("the", "one", "second", "NTH_DAY", "TO_12", "TO_24", "TO_31", "PADDED")


@periods.rule("<day DATE> for <length LENGTH>", found=False)
@periods.rule("<length LENGTH> (from | starting (on|from)?) <day DATE>", found=False)
def _from_a_day(phrase: Phrase) -> list[Period]:
    """Three days end on the third day, and three nights on the morning of the fourth."""
    return [
        Period(day, day + relativedelta(months=int(length.months), days=int(length.seconds // DAY) - (not nights)))
        for nights in [any(token.kind == "night" for token in phrase["length"])]
        for day in dates.read(phrase["day"], phrase.context)
        for length in durations.read(phrase["length"], phrase.context)
        if length.total_seconds() and length.is_in_days and not length.months % 1
    ]


@periods.rule("ISO", found=False, any_language=True)
@periods.rule("DATE DAYPART?", found=False)
def _one_day(phrase: Phrase) -> list[Period]:
    return [Period(day, day) for day in dates.read(phrase.tokens, phrase.context)]
