"""Single days."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import partial
from itertools import chain, islice

from dateutil.easter import easter
from dateutil.relativedelta import relativedelta

from nlu_server.entities.values.durations import Duration, durations
from nlu_server.entities.values.grammar import Context, Grammar, Phrase, define
from nlu_server.entities.values.lexicon import DAY
from nlu_server.entities.values.tokens import Token

WEEK = timedelta(weeks=1)
_NEARBY = timedelta(60)
_STEPS = {"this": 0, "next": 1, "following": 1, "coming": 1, "last": -1, "previous": -1, "past": -1}
# The offsets of the United States, whose people write the month first.
_MONTH_FIRST_OFFSETS = (timedelta(hours=-10), timedelta(hours=-4))

define(
    CARDINAL_DAY="UP_TO_12|TO_24|TO_31|PADDED",
    DAY="NTH|CARDINAL_DAY",
    TWO_DIGITS="CARDINAL_DAY|TO_59|TO_99",
    YEAR="YEAR_LIKE | TO_24 (TO_12|TO_24|TO_31|TO_59|TO_99 | oh UP_TO_12)",
    WHICH="this|next|last|previous",
    IN_YEAR="(,|of|in)? (YEAR | WHICH year)",
    DAYPART="morning|afternoon|evening|night",
    DAYS="HOW_MANY CALENDAR_UNIT (and a half | MORE{1,2})?",
    AFTER_A_DATE="END|STOP|at|to|until|through|and|or|for|in|if|from|instead|i",
    DATE_CUE="on|for|from|until|by|since|to|through|before|after",
)

dates: Grammar[date] = Grammar(
    "on|for|at|by|from|until|to|through|since|starting|the|of|in|due|later|earlier|early|late|is|it|sometime|morning"
    "|afternoon|evening",
    "DAYPART|in|the|at|lunchtime",
    needs="MONTH|WEEKDAY|NTH|ISO|CALENDAR_UNIT|/|YEAR_LIKE|today|tomorrow|yesterday|tonight|DAYPART|christmas|halloween"
    "|valentine|easter|thanksgiving|nye",
)
dates.pass_over("the last night")


def steps(tokens: Sequence[Token]) -> int | None:
    """How many weeks, months or years from this one the tokens say, as "next" does."""
    found = [_STEPS[token.kind] for token in tokens if token.kind in _STEPS]
    return None if not found else found[-1] * (2 if any(token.kind in ("after", "before") for token in tokens) else 1)


def year_of(phrase: Phrase) -> int | None:
    """What the phrase's `year` group says."""
    if (step := steps(phrase["year"])) is not None:
        return phrase.context.today.year + step
    match [token.value for token in phrase["year"] if token.value is not None]:
        case [century, year]:
            if century not in (19, 20):
                raise ValueError
            return int(century * 100 + year)
        case [year] if year < 100:
            # The year with these last digits that is at most 20 years ahead.
            latest = phrase.context.today.year + 20
            return int(latest - (latest - year) % 100)
        case [year]:
            return int(year)
    return None


def monday_of(day: date) -> date:
    return day - timedelta(day.weekday())


def shifted(context: Context, duration: Duration, sign: int) -> datetime:
    """Now, moved by whole days on the calendar, or else in elapsed time. They differ when the clocks change."""
    if duration.months * 2 % 1:
        raise ValueError
    moment = context.now + relativedelta(months=sign * int(duration.months))
    seconds = duration.seconds + int(duration.months % 1 * 30) * DAY
    step = timedelta(seconds=sign * float(seconds))
    return (
        moment + step
        if duration.is_in_days or not moment.tzinfo
        else (moment.astimezone(UTC) + step).astimezone(moment.tzinfo)
    )


def _recurrences(in_cycle: Callable[[int], date], first: int, origin: date, direction: int) -> Iterator[date]:
    """A day in each year or month that has it, from `origin` on. Leap days can be eight years apart."""
    for cycle in range(first, first + 9 * direction, direction):
        with suppress(ValueError):
            if ((day := in_cycle(cycle)) - origin).days * direction >= 0:
                yield day


def _yearly(phrase: Phrase, in_year: Callable[[int], date]) -> list[date]:
    context = phrase.context
    if year := year_of(phrase):
        days = [in_year(year)]
    else:
        step = steps(phrase["which"])
        origin, direction = context.origin + timedelta(step or 0), step or context.direction
        days = list(islice(_recurrences(in_year, origin.year, origin, direction), 1))
        if phrase["weekday"]:
            other_side = islice(_recurrences(in_year, origin.year, origin, -direction), 1)
            days += [day for day in other_side if abs(day - origin) <= _NEARBY]
    return _first_on_weekday(phrase, days)


def _first_on_weekday(phrase: Phrase, days: Iterable[date]) -> list[date]:
    """A weekday that fits no day nearby is likelier a slip than a day long after, so it gives no reading."""
    weekday = phrase.value("weekday") if phrase.context.checks_weekdays else None
    return list(islice((day for day in days if weekday in (None, day.weekday())), 1))


@dates.rule("<iso ISO>", any_language=True)
def _iso(phrase: Phrase) -> list[date]:
    return [date.fromisoformat(phrase.value("iso"))]


@dates.rule("now | right now | right away", found=False)
@dates.rule("today | tonight | this (morning|afternoon|evening) | tomorrow | yesterday | last night")
@dates.rule("the? day (after tomorrow | before yesterday) | the? night before last")
def _near_today(phrase: Phrase) -> list[date]:
    days = 1 if phrase.has("tomorrow") else -1 if phrase.has("yesterday", "last") else 0
    return [phrase.context.today + timedelta(days * (2 if phrase.has("after", "before") else 1))]


# "The friday after my birthday" and "every friday" are not the next friday.
@dates.rule("<weekday WEEKDAY_HOMONYM>", after="DATE_CUE")
@dates.rule("<weekday WEEKDAY_HOMONYM>", before="DAYPART | at? (CLOCK | INTEGER (am|pm))")
@dates.rule("<weekday WEEKDAY_HOMONYM>", after="START", before="STOP? END")
@dates.rule(
    "<weekday WEEKDAY_NAME>",
    not_before="(after|before) (my|the|that|christmas|easter)",
    not_after="every|each|NTH|black",
)
@dates.rule("(this? (coming|past) | WHICH) <weekday WEEKDAY> | this? <weekday2 WEEKDAY> coming")
@dates.rule("<weekday WEEKDAY> (next|last)", found=False)
def _weekday(phrase: Phrase) -> list[date]:
    context, today = phrase.context, phrase.context.today
    weekday = (phrase["weekday"] or phrase["weekday2"])[0].value
    coming = today + timedelta((weekday - today.weekday() - 1) % 7 + 1)
    latest = today - timedelta((today.weekday() - weekday - 1) % 7 + 1)
    this_weeks = monday_of(today) + timedelta(weekday)
    if phrase.has("coming", "past"):
        return [coming if phrase.has("coming") else latest]
    if phrase.has("next", "last", "previous"):
        return [this_weeks + WEEK, coming] if phrase.has("next") else [latest, this_weeks - WEEK]
    direction = context.direction
    nearest = context.origin + direction * timedelta(direction * (weekday - context.origin.weekday()) % 7)
    # On a friday, people say "today" if they mean it.
    return [nearest + direction * WEEK, nearest] if nearest == context.origin and not phrase.has("this") else [nearest]


@dates.rule("<weekday WEEKDAY> (,|of)? <week WHICH week | the? week (after next | before last)>")
@dates.rule("<week WHICH week> (,|on)? <weekday WEEKDAY>")
@dates.rule("the? <weekday WEEKDAY> <week after next | before last>")
def _weekday_of_week(phrase: Phrase) -> list[date]:
    return [monday_of(phrase.context.today) + (steps(phrase["week"]) or 0) * WEEK + timedelta(phrase.value("weekday"))]


@dates.rule("<weekday WEEKDAY> in <weeks a|UP_TO_12> week")
def _weekday_in_weeks(phrase: Phrase) -> list[date]:
    return [monday_of(phrase.context.today) + (phrase.value("weeks") or 1) * WEEK + timedelta(phrase.value("weekday"))]


@dates.rule(
    "(WHICH? <weekday WEEKDAY> (,|.)?)? the? <day NTH> (day? of|-)? <month MONTH> <year IN_YEAR>?", not_before="be"
)
@dates.rule(
    "(WHICH? <weekday WEEKDAY> (,|.)?)? the? <day CARDINAL_DAY> (of|-|/)? <month MONTH>"
    " <year IN_YEAR | (-|/) YEAR_LIKE>?",
    not_before="be|i|we|have|HEDGE|need|NTH|the NTH",
)
@dates.rule(
    "(WHICH? <weekday WEEKDAY> (,|.)?)? <month MONTH> .? the? <day DAY> <year IN_YEAR>?",
    not_before="am|pm|oclock|UNIT|PERSON|PEOPLE|of us",
)
@dates.rule("<month MONTH> the? <day DAY> <year IN_YEAR>? (,|on) <weekday WEEKDAY>", found=False)
@dates.rule("the? <day DAY> (of|-)? <month MONTH> (MARK|-)? <year TO_24|TO_31|TO_59|TO_99>", found=False)
@dates.rule("the? <day DAY> of? <which WHICH> <month MONTH>")
@dates.rule("<which WHICH> <month MONTH> the? <day DAY>", not_before="COUNTED|am|pm")
def _day_of_month(phrase: Phrase) -> list[date]:
    month, day = phrase.value("month"), phrase.value("day")
    return _yearly(phrase, lambda year: date(year, month, day))


@dates.rule("<side WHICH>? <day DAY> (of the month)?", found=False)
@dates.rule("WHICH? <weekday WEEKDAY> ,? the? <day NTH>")
@dates.rule("<day NTH_DAY>", after="on", before="END|STOP|at|for")
@dates.rule("<weekday WEEKDAY> ,? the? <day CARDINAL_DAY>", before="at")
@dates.rule(
    "the <day NTH>",
    after="DATE_CUE|START|,|and|about|is|it|that|or",
    before="AFTER_A_DATE",
)
@dates.rule("the? <day NTH> (of? <which WHICH> | of the) month")
def _day_alone(phrase: Phrase) -> list[date]:
    context, number, side = phrase.context, phrase.value("day"), steps(phrase["side"])
    if (step := steps(phrase["which"])) is not None:
        return [(context.today + relativedelta(months=step)).replace(day=number)]
    origin, direction = context.origin + timedelta(side or 0), side or context.direction
    monthly = partial(
        _recurrences,
        lambda month: date(month // 12, month % 12 + 1, number),
        origin.year * 12 + origin.month - 1,
        origin,
    )
    return _first_on_weekday(phrase, chain(islice(monthly(direction), 3), islice(monthly(-direction), 1)))


@dates.rule("(<weekday WEEKDAY> ,?)? <a CARDINAL_DAY> (/|-|.) <b CARDINAL_DAY> (/|-|.) <year YEAR_LIKE>")
@dates.rule("(<weekday WEEKDAY> ,?)? <a CARDINAL_DAY> / <b CARDINAL_DAY> / <year TWO_DIGITS>")
@dates.rule(
    "(<weekday WEEKDAY> ,?)? <a CARDINAL_DAY> / <b CARDINAL_DAY>",
    after="DATE_CUE|and|about|it|or",
    not_before="COUNTED|of|/",
)
@dates.rule("<weekday WEEKDAY> ,? <a CARDINAL_DAY> / <b CARDINAL_DAY>")
@dates.rule("<a CARDINAL_DAY> / <b CARDINAL_DAY>", after="START|,", before="AFTER_A_DATE")
@dates.rule("<a CARDINAL_DAY> <b CARDINAL_DAY> <year YEAR_LIKE>", found=False)
@dates.rule("<a CARDINAL_DAY> (-|.) <b CARDINAL_DAY> (-|.) <year TWO_DIGITS>", found=False)
def _in_digits(phrase: Phrase) -> list[date]:
    a, b = phrase.value("a"), phrase.value("b")
    offset = phrase.context.now.utcoffset() or timedelta()
    is_month_first = _MONTH_FIRST_OFFSETS[0] <= offset <= _MONTH_FIRST_OFFSETS[1]
    days = []
    for month, day in [(a, b), (b, a)] if is_month_first else [(b, a), (a, b)]:
        with suppress(ValueError):
            days += _yearly(phrase, partial(date, month=month, day=day))
    return days


@dates.rule("<year YEAR_LIKE> (/|-|.) <month CARDINAL_DAY> (/|-|.) <day CARDINAL_DAY>")
def _year_first(phrase: Phrase) -> list[date]:
    return [date(phrase.value("year"), phrase.value("month"), phrase.value("day"))]


@dates.rule("in about? <length DAYS> (time | from now)?")
@dates.rule("<length DAYS> (ago | back | time | from now)")
@dates.rule("(in|after) about? <length LENGTH> (time | from now)?", found=False)
@dates.rule("<length LENGTH> (ago | back | time | away? from now)", found=False)
def _from_now(phrase: Phrase) -> list[date]:
    sign = -1 if phrase.has("ago", "back") else 1
    return [shifted(phrase.context, length, sign).date() for length in durations.read(phrase["length"], phrase.context)]


@dates.rule(
    "<length LENGTH> (from|after|before|on|ago) <day today | tomorrow | yesterday | WHICH? WEEKDAY | christmas>"
)
@dates.rule("the? <length day> (after|before) <day christmas|easter|thanksgiving|halloween>")
@dates.rule("<length (a|UP_TO_12) (week|fortnight)> <day today|tomorrow|WEEKDAY_NAME>", after="START|on|for")
@dates.rule("<day today|tomorrow|WEEKDAY> <length week|fortnight>", found=False)
def _from_a_day(phrase: Phrase) -> list[date]:
    context, sign = phrase.context, -1 if phrase.has("before", "ago") else 1
    return [
        shifted(context._replace(now=datetime(day.year, day.month, day.day)), length, sign).date()
        for day in dates.read(phrase["day"], context)
        for length in durations.read(phrase["length"], context)
        if length.is_in_days
    ]


def nth_weekday(year: int, month: int, weekday: int, nth: int) -> date:
    """`nth` is -1 for the last."""
    edge = date(year, month, 1) + relativedelta(day=31 if nth < 0 else 1)
    day = edge + timedelta((weekday - edge.weekday()) % 7) + WEEK * (nth - 1 if nth > 0 else -1)
    day += WEEK if nth < 0 and edge.weekday() == weekday else timedelta()
    if day.month != month:
        raise ValueError
    return day


@dates.rule("the? <nth NTH|last> <unit WEEKDAY|day> (of|in) (<month MONTH> <year IN_YEAR>? | <step WHICH|the> month)")
@dates.rule("the? <nth end|start|beginning> of (<month MONTH> <year IN_YEAR>? | <step WHICH|the>? (month|year))")
def _within_month(phrase: Phrase) -> list[date]:
    nth = phrase.value("nth") or (1 if phrase.has("start", "beginning") else -1)
    weekday = phrase.value("unit")

    def in_month(year: int, month: int) -> date:
        if weekday is not None:
            return nth_weekday(year, month, weekday, nth)
        return date(year, month, nth) if nth > 0 else date(year, month, 1) + relativedelta(day=31)

    if phrase["month"]:
        return _yearly(phrase, partial(in_month, month=phrase.value("month")))
    step, today = steps(phrase["step"]) or 0, phrase.context.today
    if phrase.has("year"):
        return [in_month(today.year + step, 1 if nth > 0 else 12)]
    month = today + relativedelta(months=step)
    return [in_month(month.year, month.month)]


def _add_holiday(name: str, in_year: Callable[[int], date], after: str = "") -> None:
    pattern = f"<which WHICH>? ({name}) <year IN_YEAR>?"
    dates.rule(pattern, after=after, not_after="happy|merry")(partial(_yearly, in_year=in_year))


for _name, _month, _day in [
    ("new year day", 1, 1),
    ("(st .? | saint)? valentine day", 2, 14),
    ("(st .? | saint) patrick day", 3, 17),
    ("halloween", 10, 31),
    ("bonfire night", 11, 5),
    ("christmas eve", 12, 24),
    ("christmas day", 12, 25),
    ("boxing day", 12, 26),
    ("new year eve | nye", 12, 31),
]:
    _add_holiday(_name, partial(date, month=_month, day=_day))
# Without a cue, these are likelier to be in "the christmas menu".
_add_holiday("christmas", partial(date, month=12, day=25), after="DATE_CUE|at|START")
_add_holiday("valentine", partial(date, month=2, day=14), after="DATE_CUE")
_add_holiday("easter", easter, after="DATE_CUE|at|START")
_add_holiday("thanksgiving day?", partial(nth_weekday, month=11, weekday=3, nth=4))


@dates.rule("<which WHICH>? (good <day WEEKDAY_NAME> | easter <day2 WEEKDAY_NAME|day>) <year IN_YEAR>?")
def _easter_weekend(phrase: Phrase) -> list[date]:
    weekday = (phrase["day"] or phrase["day2"])[0].value
    days = {4: -2} if phrase.has("good") else {4: -2, 5: -1, 6: 0, None: 0, 0: 1}
    return _yearly(phrase, lambda year: easter(year) + timedelta(days[weekday])) if weekday in days else []


dates.define_as("DATE")
