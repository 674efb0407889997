import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nlu_data.entities import Entity, Span
from nlu_data.errors import DataError
from nlu_data.markup import parse_markup, with_markup


def parsed(marked):
    text, items = parse_markup(marked)
    return text, [Span(e["entity"], e["start"], e["end"], e.get("role", ""), e.get("value")) for e in items]


@pytest.mark.parametrize(
    ("marked", "text", "spans"),
    [
        ("😀 [six](party_size) [sic]", "😀 six [sic]", [Span("party_size", 2, 5)]),
        (
            "[NYC](city:New York)[7](time:7:00)",
            "NYC7",
            [Span("city", 0, 3, "", "New York"), Span("time", 3, 4, "", "7:00")],
        ),
        ('to [Oslo]{"entity": "city", "role": "to"}!', "to Oslo!", [Span("city", 3, 7, "to")]),
        ('[May][{"entity": "date"}, {"entity": "name"}]', "May", [Span("date", 0, 3), Span("name", 0, 3)]),
        ('[$5]{"value": {"amount": 5}, "entity": "sum"}', "$5", [Span("sum", 0, 2, "", {"amount": 5})]),
        ("[see [Rome](fromloc.city_name)]", "[see Rome]", [Span("fromloc.city_name", 5, 9)]),
        ("ปลุก[พรุ่งนี้](วันที่)", "ปลุกพรุ่งนี้", [Span("วันที่", 4, 12)]),
        (r"\[a\](b) [c](d)", "[a](b) c", [Span("d", 7, 8)]),
    ],
)
def test_each_form_gives_its_words_and_their_offsets(marked, text, spans):
    assert parsed(marked) == (text, spans)


@pytest.mark.parametrize(
    "text",
    [
        *(f"see [this]({to})" for to in ("https://a.io/b", "www.a.no", "a.com", "README.md", "/a", "#a", "a/b", "a b")),
        *("[me](mailto:a@b.io)", "[us](tel:+4712)", "f[1](2)", "[0-9]{5}", "[a][b]", "a](b)", r"\[x\] in C:\a"),
    ],
)
def test_links_and_other_brackets_stay_text(text):
    assert parsed(text) == (text, [])


@pytest.mark.parametrize(
    "markup", ["{'entity': 'city'}", "{“entity”: “city”}", '{"entity": "city"', '[{"entity": "a"}, 1]']
)
def test_broken_json_is_an_error_and_not_text(markup):
    with pytest.raises(DataError, match=r"not valid JSON.*--no-markup"):
        parse_markup(f"to [Oslo]{markup}")


@pytest.mark.parametrize("piece", ["[", "\\", "[a](b:", "[a](", "[a]{ ", "[a](mailto:", "[a][ "])
def test_a_megabyte_of_unfinished_markup_is_read(piece):
    """Quadratic time would take hours."""
    text = "[a](b) " + piece * (1_000_000 // len(piece))
    assert len(parse_markup(text)[1]) == 1


def test_a_prediction_is_written_in_the_shortest_form_and_without_its_value():
    found = [Entity("city", "to", 12, 16, "Oslo", "OSL"), Entity("seats", "", 0, 3, "two", 2)]
    assert with_markup("two [sic] → Oslo", found) == '[two](seats) [sic] → [Oslo]{"entity": "city", "role": "to"}'


PIECES = st.sampled_from([*"[]\\(){}: a😀", "(a)", "[a](b)", '{"entity": "a"}', '[{"entity"'])
TEXTS = st.lists(PIECES, max_size=5).map("".join)
NAMES = st.sampled_from(["a", "a b", "a:b", "www.a", "a)", "]"])


@settings(max_examples=500, deadline=None)
@given(
    st.lists(st.tuples(TEXTS, TEXTS.filter(bool), NAMES, TEXTS, st.none() | st.integers() | TEXTS), max_size=3), TEXTS
)
def test_any_text_and_spans_survive_being_written_and_read(parts, ending):
    text, spans = "", []
    for before, words, name, role, value in parts:
        spans.append(Span(name, len(text + before), len(text + before + words), role, value))
        text += before + words
    assert parsed(with_markup(text + ending, spans)) == (text + ending, spans)
