import json
import re
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from random import Random
from typing import get_args
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.values import Outcome, outcomes
from nlu_data.entities import BasicType, EntityType
from nlu_server.entities.values import find, readings
from nlu_server.entities.values.grammar import Context, Grammar, encode
from nlu_server.entities.values.tokens import tokenize
from nlu_trainer.data.made_up.values import made_up_value

TYPES = get_args(BasicType)
TUESDAY = datetime(2027, 3, 9, 9, tzinfo=UTC)


def read(type, text, now=TUESDAY, prefer="future", language="en"):
    return readings(type, text, now, prefer, language)


def found(text, type=None, language="en"):
    return [text[start:end] for start, end, kind in find(text, language) if type in (None, kind)]


def each(table):
    """Each of the wordings that a key lists, with the key's value."""
    cases = [(text, expected) for texts, expected in table.items() for text in texts.split("|")]
    return pytest.mark.parametrize(("text", "expected"), cases, ids=[text for text, _ in cases])


@each(
    {
        "for six|6 people|half a dozen|there's six of us|\uff16|\u0666|um six please|6ish": 6,
        "a table for 2|a couple|me and my wife|both of us|twins": 2,
        "2 adults and 3 children|me, my wife and our 3 kids|4 of us and a baby": 5,
        "just me|a double room|a two-bedroom suite": 1,
        "no kids|zero": 0,
        "minus five|-5|minus 5 degrees": -5,
        "a hundred and five|one oh five": 105,
        "two and a half|2½|2 1/2|two point five": 2.5,
        "1.5 million|a million and a half|one and a half million|1,500,000|15,00,000|1500k": 1_500_000,
        "double five": 55,
    }
)
def test_a_number_is_read(text, expected):
    assert json.dumps(read("number", text)) == json.dumps([expected])


@each(
    {
        "today|tonight|this tuesday|this evening": "2027-03-09",
        "day after tomorrow|thursday|the eleventh|in two days' time": "2027-03-11",
        "fri 12th|friday this week|12 Mar|March 12th, 2027|2027-03-12|2027-03-12T19:30|friday at 7pm": "2027-03-12",
        "a week on friday|friday next week|next friday the 19th": "2027-03-19",
        "the twenty first of march|21/3|3/21/27|21.03.2027|\uff12\uff11\uff0f\uff10\uff13": "2027-03-21",
        "in two weeks|in a fortnight|2 weeks from today": "2027-03-23",
        "3 days ago|last saturday|saturday 6 march": "2027-03-06",
        "on the 3rd|3rd of next month|first saturday in april": "2027-04-03",
        "easter|last sunday of march": "2027-03-28",
        "good friday": "2027-03-26",
        "christmas eve|the day before christmas": "2027-12-24",
        "thanksgiving": "2027-11-25",
        "29 feb|february twenty ninth twenty twenty eight|end of february": "2028-02-29",
        "25/12/85": "1985-12-25",
    }
)
def test_a_date_is_read(text, expected):
    assert read("date", text) == [expected]


@each(
    {
        "7.30pm|1930|19h30|seven thirty p m|half seven in the evening|tomorrow at 7:30 pm|19:30:10": "19:30",
        "nineteen hundred|7 tonight|friday evening at 7|7 on friday night": "19:00",
        "07:00|oh seven hundred|7 tomorrow morning": "07:00",
        "noon|12pm": "12:00",
        "midnight|12am|24:00|12 at night": "00:00",
        "quarter to 1 pm": "12:45",
        "ten to midnight": "23:50",
        "ten to twelve in the morning": "11:50",
        "2 at night": "02:00",
        "in an hour|60 minutes from now": "10:00",
    }
)
def test_a_time_is_read(text, expected):
    assert read("time", text) == [expected]


@each(
    {
        "this weekend|the weekend|sat-sun": "2027-03-13 2027-03-14",
        "last month|the previous month|february this year": "2027-02-01 2027-02-28",
        "from 13 to 15 march|march 13-15|between the 13th and the 15th|2 nights from saturday": "2027-03-13 2027-03-15",
        "since monday|this week so far|last 24 hours|the past 2 days": "2027-03-08 2027-03-09",
        "28 dec to 3 jan": "2027-12-28 2028-01-03",
        "nov to feb": "2027-11-01 2028-02-29",
        "october to december 2026|last quarter|q4 2026": "2026-10-01 2026-12-31",
        "30th to 2nd of april": "2027-03-30 2027-04-02",
        "until friday|the next 4 days": "2027-03-09 2027-03-12",
        "yesterday": "2027-03-08 2027-03-08",
    }
)
def test_a_period_is_read(text, expected):
    assert read("period", text) == [dict(zip(("from", "to"), expected.split(), strict=True))]


@each(
    {
        "an hour and a half|1h30|1 hr 30 mins|1.5 hours|1 1/2 hours|ninety minutes|1:30:00": 5400,
        "three quarters of an hour|45-minute": 2700,
        "2 minutes 30|2m30s|0:02:30": 150,
        "a couple of days|2 nights": 172_800,
        "a month": 30 * 86400,
        "a year|12 months": 365 * 86400,
    }
)
def test_a_duration_is_read(text, expected):
    assert read("duration", text) == [expected]


@each(
    {
        "twenty quid|£20|20 GBP|gbp20|20 pounds a month": (20, "GBP"),
        "$1.5k|fifteen hundred dollars|US$1,500": (1500, "USD"),
        "four pounds fifty|4 pounds and 50p|450 pence": (4.5, "GBP"),
        "20 canadian dollars|$20 CAD": (20, "CAD"),
        "€12,50|12 euros 50": (12.5, "EUR"),
        "-$20": (-20, "USD"),
        "20|20 pesos|¥20|£20 dollars": (20, None),
    }
)
def test_money_is_read(text, expected):
    assert read("money", text) == [dict(zip(("amount", "currency"), expected, strict=True))]


@each(
    {
        "2 or 3|4-5|a few|not four|at least 4|5%|my wife and kids|no problem|2 hundered|007|nan|1e999|": "number",
        "9007199254740993|999999999 trillion": "number",
        "the friday after my birthday|not monday|every monday|monday or tuesday|before friday|next week": "date",
        "31 february|feb 29 2027|13/13|2027-02-30|friday 13 march|in 99999999 days|in 3 business days": "date",
        "25:00|7:60|13am|after 7|7 or 8|3 to 5|from 5 to 7pm|7pm EST|tonight|8 am in the evening|in 2 days": "time",
        "summer|last few days|not this week|9 to 5|from friday|5 april 2027 to 1 april 2027": "period",
        "10|2-3 hours|an hour or two|over an hour|3 days and 2 nights|9999999999999 years": "duration",
        "under $20|$20-30|20 bitcoin": "money",
    }
)
def test_what_cannot_be_read_in_full_has_no_reading(text, expected):
    assert read(expected, text) == []


def test_an_ambiguous_span_gives_each_reading_with_the_likeliest_first():
    assert read("time", "at seven") == ["19:00", "07:00"]
    assert read("time", "quarter to ten") == ["09:45", "21:45"]
    assert read("date", "next friday") == ["2027-03-19", "2027-03-12"]
    assert read("date", "tuesday") == ["2027-03-16", "2027-03-09"]
    assert [sum["amount"] for sum in read("money", "nine ninety nine")] == [9.99, 999]
    assert [sum["amount"] for sum in read("money", "€1.200")] == [1200, 1.2]


def test_the_month_comes_first_in_an_american_time_zone():
    assert read("date", "12/04") == ["2027-04-12", "2027-12-04"]
    assert read("date", "12/04", TUESDAY.replace(tzinfo=ZoneInfo("America/Chicago"))) == ["2027-12-04", "2027-04-12"]


@pytest.mark.parametrize(
    ("span", "turn", "first"),
    [
        ("9", "tonight at 9", "21:00"),
        ("7", "breakfast at 7", "07:00"),
        ("7", "good morning, a table at 7", "19:00"),
        ("9", "2 nights, arriving at 9", "09:00"),
    ],
)
def test_the_words_around_a_time_put_am_or_pm_first(span, turn, first):
    both = readings("time", span, TUESDAY, "future", "en", turn)
    assert (both[0], len(both)) == (first, 2)


@pytest.mark.parametrize(
    ("type", "text", "expected"),
    [
        ("date", "friday", "2027-03-05"),
        ("date", "the 31st", "2027-01-31"),
        ("date", "29 february", "2024-02-29"),
        ("date", "christmas", "2026-12-25"),
        ("date", "next friday", "2027-03-19"),
        ("period", "june", {"from": "2026-06-01", "to": "2026-06-30"}),
        ("period", "1 to 20 march", {"from": "2027-03-01", "to": "2027-03-20"}),
    ],
)
def test_preferring_the_past_steers_only_what_could_lie_on_either_side(type, text, expected):
    assert read(type, text, prefer="past")[0] == expected


def test_dates_cross_the_ends_of_months_and_years():
    eve = datetime(2027, 12, 31, 23, 30, tzinfo=ZoneInfo("Asia/Tokyo"))
    assert read("date", "tomorrow", eve) == read("date", "in an hour", eve) == ["2028-01-01"]
    assert read("date", "in 2 months", eve) == ["2028-02-29"]
    assert read("period", "next month", eve) == [{"from": "2028-01-01", "to": "2028-01-31"}]


def test_hours_are_elapsed_time_and_days_are_calendar_days_when_the_clocks_change():
    before = datetime(2027, 3, 27, 23, 30, tzinfo=ZoneInfo("Europe/London"))
    assert read("time", "in 2 hours", before) == ["02:30"]
    assert read("time", "in 24 hours", before) == ["00:30"]
    assert read("date", "in a day", before) == ["2027-03-28"]


def test_a_weekday_is_the_nearest_such_day_from_any_day():
    for days in range(7):
        now = TUESDAY + timedelta(days)
        for prefer, sign in [("future", 1), ("past", -1)]:
            day = date.fromisoformat(read("date", "monday", now, prefer)[0])
            assert day.weekday() == 0
            assert 1 <= (day - now.date()).days * sign <= 7


@pytest.mark.parametrize(
    ("language", "type", "text", "expected"),
    [
        ("es", "number", "para treinta y cinco personas", [35]),
        ("es", "number", "1.000", [1000]),
        ("es", "number", "dos y medio", []),
        ("fr", "number", "quatre-vingt-dix-neuf", [99]),
        ("fr", "number", "1 000,5", [1000.5]),
        ("de", "number", "einundzwanzig", [21]),
        ("th", "number", "\u0e56 คน", [6]),
        ("th", "number", "3 พัน", []),
        ("", "number", "1,5", [1.5]),
        ("", "number", "1,000", []),
        ("es", "date", "mañana", []),
        ("es", "date", "12/03", []),
        ("es", "date", "2027-03-12", ["2027-03-12"]),
        ("es", "time", "7:30", ["07:30", "19:30"]),
        ("es", "money", "20,50 €", [{"amount": 20.5, "currency": "EUR"}]),
    ],
)
def test_other_languages_have_numbers_and_only_the_forms_that_all_share(language, type, text, expected):
    assert read(type, text, language=language) == expected


def test_each_type_is_found_without_its_preposition():
    text = "table for four on March 12th at seven, £20 for an hour and a half, or next week"
    assert [(text[start:end], type) for start, end, type in find(text, "en") if type != "number"] == [
        ("March 12th", "date"),
        ("seven", "time"),
        ("£20", "money"),
        ("an hour and a half", "duration"),
        ("next week", "period"),
    ]
    assert found(text, "number") == ["four", "seven", "20"]


@each(
    {
        "may I|one moment|a second opinion|sat down|that one|the sun is out|wait a minute|have a good day": [],
        "good morning|no one came|one of them|first of all|on the second floor|twice a week|june said hi": [],
        "call 555-1234 or 07700 900123|ref AB123456|covid-19|open 24/7|thanks a million|merry christmas|": [],
        "the 31st of february|the friday after my birthday": [],
    }
)
def test_ordinary_words_are_not_found(text, expected):
    assert found(text) == expected


@each(
    {
        "seven|at 5 main street|rated at 4 stars|for 2 12 march": [],
        "from 5 to 7pm": ["5", "7pm"],
        "9:00-17:00": ["9:00", "17:00"],
        "at ten to eight": ["ten to eight"],
        "for six seven thirty": ["seven thirty"],
        "sevenish": ["sevenish"],
    }
)
def test_a_number_is_found_as_a_time_only_with_a_cue(text, expected):
    assert found(text, "time") == expected


def test_a_range_is_not_taken_for_one_number():
    assert found("between one hundred and two hundred") == ["one hundred", "two hundred"]


def test_what_is_found_does_not_depend_on_today():
    for weekday in ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"):
        assert found(f"{weekday} 14 march", "date") == [f"{weekday} 14 march"]
    assert found("since 2040, or from today to 1 may 2010", "period") == ["since 2040", "today to 1 may 2010"]


def test_offsets_are_code_points_in_the_text_as_sent():
    assert found("İİ 👩‍👩‍👧 e\u0301 at \uff17\uff50\uff4d") == ["\uff17\uff50\uff4d"]
    assert found("จองโต๊ะ\u0e56คน", language="th") == ["\u0e56"]
    assert found("un momento, mesa para seis", language="es") == ["seis"]


def test_only_the_rules_that_a_text_matches_are_compiled(monkeypatch):
    grammar, tokens = Grammar("on", needs="WEEKDAY"), tokenize("on friday", "en")
    grammar.rule("WEEKDAY to WEEKDAY")(lambda phrase: ["range"])
    grammar.rule("WEEKDAY")(lambda phrase: ["day"])
    context, compiled, compile = Context(TUESDAY, 1, TUESDAY.date(), "en"), [], re.compile
    monkeypatch.setattr(re, "compile", lambda pattern: compiled.append(pattern) or compile(pattern))
    assert list(grammar.find(tokens, encode(tokens), [context])) == [(1, 2)]
    assert grammar.read(tokens, context) == ["day"] and len(compiled) == 2


def test_every_value_of_a_long_turn_is_found():
    assert found("from monday at 5 to 7 on the 3rd, " * 300, "date") == ["monday", "the 3rd"] * 300


@pytest.mark.parametrize("type", TYPES)
def test_every_made_up_value_is_read_and_found_whole(type):
    random = Random(0)
    texts = {made_up_value(type, random) for _ in range(1000)}
    assert len(texts) > 100
    cue = {"date": "on", "time": "at"}.get(type, "for")
    for text in texts:
        assert read(type, text), text
        # A bare number is money only where a span says so.
        if type != "money" or not read("number", text):
            assert found(f"book it {cue} {text} please", type) == [text]


WORDS = """0 00 1 7 12 31 0730 2027 9999 1.5 7.30 99:99 31st 0th 0000-00-00 99999999999999999999 ½ ² $ € / - : , .
    a the of and to at in on next last ago half quarter point oh hundred million second may friday weekend easter day
    month year hour pm me wife since \ud800""".split()  # noqa: SIM905


@settings(max_examples=400, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(WORDS), max_size=6).map(" ".join) | st.text(max_size=20),
    st.sampled_from([TUESDAY, datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)]),
    st.sampled_from(["en", "en", "fr", ""]),
)
def test_any_text_gives_finite_json_and_stretches_that_keep_apart(text, now, language):
    stretches = find(text, language)
    for type in get_args(EntityType):
        json.dumps(read(type, text, now, language=language), allow_nan=False)
        edges = [edge for start, end, kind in stretches if kind == type for edge in (start, end)]
        assert edges == sorted(edges)


def test_the_examples_in_the_manual_are_what_is_read():
    manual = (Path(__file__).parents[2] / "docs" / "values.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `(\w+)` \| (.+) \| `(.+)` \|$", manual, re.MULTILINE)
    assert {type for type, _, _ in rows} == set(get_args(EntityType))
    for type, texts, value in rows:
        for text in re.findall(r'"(.+?)"', texts):
            assert read(type, text)[0] == json.loads(value), text


def test_the_benchmark_scores_the_typed_spans_of_the_user(tmp_path):
    spans = [
        {"start": 0, "end": 6, "value": {"day": 12, "month": 3, "year": 2027}},
        {"start": 10, "end": 14, "value": "Oslo"},
    ]
    rows = [{"text": "friday in Oslo", "speaker": speaker, "entities": spans} for speaker in ("user", "system")]
    (path := tmp_path / "test.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert list(outcomes(path, TUESDAY)) == [("date", Outcome("friday", "2027-03-12", ["2027-03-12"]))]
