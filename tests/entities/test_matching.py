"""Lists and patterns: what they match, and where."""

import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nlu_server.entities.matching import Pattern, Phrases
from nlu_server.entities.words import Text, key_of
from nlu_server.errors import ModelError


def listed(values, text):
    found = Phrases.listed({"thing": dict.fromkeys(values, ())}).find(Text(text))
    return [(text[each.start : each.end], *(phrase.value for phrase in each.phrases)) for each in found]


def matched(pattern, text):
    return list(dict.fromkeys(text[start:end] for start, end, doubt in Pattern(pattern).find(Text(text)) if not doubt))


@pytest.mark.parametrize(
    ("value", "said"),
    [
        ("New York", "new   YORK"),
        ("New York", "new-york"),
        ("New York", "newyork"),
        ("New York", "New\xa0Yo\xadrk"),
        ("wi-fi", "wi fi"),
        ("wifi", "Wi\u2011Fi"),
        ("St. Louis", "st louis"),
        ("St Louis", "St. Louis"),
        ("McDonald's", "mcdonalds"),
        ("McDonald's", "McDonald\u2019s"),
        ("iPhone15", "iphone 15"),
        ("Café", "cafe\u0301"),
        ("São Paulo", "sao paulo"),
        ("Oslo", "\uff2f\uff53\uff4c\uff4f"),
        ("Straße", "STRASSE"),
        ("İzmir", "izmir"),
        ("fig", "\ufb01g"),
        ("C++", "c++"),
        ("1.5 l", "1.5l"),
        ("दिल्ली", "दिल्ली"),
        ("서울", unicodedata.normalize("NFD", "서울")),
    ],
)
def test_an_equivalent_spelling_is_found_at_its_offsets_in_the_text_as_sent(value, said):
    assert listed([value], f"👩\u200d👩\u200d👧 e\u0301 \ufb03 ({said}) ok") == [(said, value)]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("ham", "shampoo and hamsters"),
        ("Togo", "I want to go"),
        ("Don", "I don't know"),
        ("ID", "I'd like that"),
        ("S", "it's late"),
        ("12", "1-2 of them, or 1.2"),
        ("1-2", "12"),
        ("5", "1.5 or 55"),
        ("New York", "something new. York is old"),
        ("New York", "something new, York perhaps"),
        ("दिल", "दिल्ली"),
        ("ก", "กิน"),
    ],
)
def test_a_value_is_not_made_of_parts_of_other_words(value, text):
    assert listed([value], text) == []


def test_a_value_is_found_anywhere_in_a_script_without_spaces():
    assert listed(["北京", "iPhone"], "我想去北京买iPhone手机") == [("北京", "北京"), ("iPhone", "iPhone")]
    assert listed(["ลำปาง"], "พรุ่งนี้ไปลำปางครับ") == [("ลำปาง", "ลำปาง")]
    assert listed(["서울"], "서울에서") == [("서울", "서울")]


def test_a_possessive_or_an_elided_article_is_left_out():
    assert listed(["Oslo", "Italie"], "Oslo's and l'Italie") == [("Oslo", "Oslo"), ("Italie", "Italie")]


def test_the_leftmost_and_longest_value_wins():
    found = listed(["York", "New York", "New York City", "City Hall"], "new york city hall, york, new york ci")
    assert [value for _, value in found] == ["New York City", "York", "New York"]


def test_values_that_differ_only_by_an_accent_are_told_apart_where_the_text_does():
    assert listed(["má", "mà"], "Mà ma") == [("Mà", "mà"), ("ma", "má", "mà")]


@settings(max_examples=300, deadline=None)
@given(st.text(st.sampled_from("aB1 2.,-_'\u2019é\u0301ßİΣ\u200b北ก\u0e34\u0e33\ufb01½+🙂\n"), max_size=8))
def test_any_phrase_matches_itself(phrase):
    assert "".join(word.key for word in Text(phrase).words) == key_of(phrase)
    assert not key_of(phrase) or [values for _, *values in listed([phrase], phrase)] == [[phrase]]


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        (r"[A-Z]{2}\d{6}", "🙂é AB123456, ab654321", ["AB123456", "ab654321"]),
        (r"[A-Z]{2}\d{6}", "XAB123456 AB1234567 éAB123456 AB123456é", []),
        (r"[A-Z]{2}\d{3}", "订单\uff21\uff22\uff11\uff12\uff13号", ["\uff21\uff22\uff11\uff12\uff13"]),
        (r"(?-i)[A-Z]{2}\d{3}", "ab123 CD456", ["CD456"]),
        (r"\d{5}|\d{5}-\d{4}", "12345-6789", ["12345-6789"]),
        (r"\d{3} \d{3}", "1234 567 890", ["567 890"]),
        (r"[A-Z]\d{4}( [A-Z])?", "B1234 please", ["B1234"]),
        (r"#\d+", "order#12", ["#12"]),
        (r"№\d+", "заказ №12", ["№12"]),
        (r"\d*", "no digits, then 7", ["7"]),
        (r"\s*\d+\s*", "a 12 b", ["12"]),
        (r"[A-Z]{6}", "please use QWERTZ", ["QWERTZ"]),
        (r"[A-Z]{6}", "PLEASE HELP", []),
        (r"[A-Z]{2} ?\d{4}", "ba 2490 in 2027", ["ba 2490"]),
        (r"\d{4}( [A-Z]{2})?", "from 1234 to here", ["1234"]),
    ],
)
def test_a_pattern_matches_whole_words_in_any_case_unless_that_makes_it_fit_ordinary_ones(pattern, text, expected):
    assert matched(pattern, text) == expected


@pytest.mark.parametrize(("pattern", "text"), [(r"(a+)+b", "a" * 10_000), (r"[a ]+\d", "a " * 4_999 + "11")])
def test_a_pattern_that_would_backtrack_for_ever_ends(pattern, text):
    assert matched(pattern, text) == []


def test_a_pattern_that_re2_cannot_read_is_named_and_nothing_is_logged(capfd):
    with pytest.raises(ModelError, match=r"\(\?<=a\)b"):
        Pattern("(?<=a)b")
    assert capfd.readouterr().err == ""
