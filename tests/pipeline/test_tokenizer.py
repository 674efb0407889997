import string

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from tokenizers import Tokenizer

from nlu_server.model.tokenizer import AsciiFastPath, TextTokenizer, is_one_token
from tests.pipeline.tokenizer_files import TEXTS, write_tokenizers

LEXICON = ["table", "please", "crème"]
PARTS = ["table", "Book", "tabel", "Pleaes", "don't", "[SEP]", "##", "é", "\t", "\0", "\x1f", " ", " ", "x" * 101]
ANY_TEXT = st.lists(st.sampled_from(PARTS) | st.sampled_from(string.printable)).map("".join)


@pytest.fixture(scope="module")
def tokenizer(tiny_encoder):
    return TextTokenizer.load(tiny_encoder / "tokenizer.json", 10_000, LEXICON)


@pytest.fixture(scope="module")
def short(tiny_encoder):
    return TextTokenizer.load(tiny_encoder / "tokenizer.json", 8, LEXICON)


def pieces(tokenizer, text):
    """What each token stands for in the text as it was sent."""
    ids, offsets = tokenizer.whole(text)
    assert len(offsets) == len(ids)
    return [text[start:end] for start, end in offsets]


@given(st.lists(ANY_TEXT, max_size=4))
@example(["book a table", "Book a tabel_, a tabel!", "a creme", string.punctuation, ""])
def test_the_fast_path_gives_the_tokenizers_own_ids(tokenizer, texts):
    assert AsciiFastPath.suits(tokenizer.backend)
    for correct, read in ((True, tokenizer.corrector.correct), (False, str)):
        wanted = [tokenizer.backend.encode(read(text).strip()).ids for text in texts]
        assert tokenizer.ids(texts, correct=correct) == wanted


@pytest.mark.parametrize("word", ["table", "Table", "tabel", "táble", "don't", "unk"])
def test_the_fast_path_knows_the_same_words_whole(tokenizer, word):
    assert AsciiFastPath(tokenizer.backend).is_one_token(word) == is_one_token(tokenizer.backend, word)


@pytest.mark.parametrize(
    "change", [lambda it: setattr(it.normalizer, "lowercase", False), lambda it: it.add_tokens(["a table"])]
)
def test_a_cased_tokenizer_or_one_with_added_words_reads_all_text_itself(tiny_encoder, change):
    backend = Tokenizer.from_file(str(tiny_encoder / "tokenizer.json"))
    change(backend)
    assert TextTokenizer(backend, 48).ids(["Book a table"]) == [backend.encode("Book a table").ids]


@pytest.mark.parametrize("text", ["book a table, for two " * 400, "caf\xe9  at\neight " * 400, " " * 900 + "yes"])
def test_skipping_the_middle_of_a_long_text_changes_none_of_its_tokens(short, text):
    whole = short.backend.encode(text).ids
    is_long = len(whole) > 8
    [tokens] = short.tokenize([text])
    assert (tokens.ids, tokens.truncated) == (whole[:4] + whole[-4:] if is_long else whole, is_long)


def test_offsets_point_into_the_text_as_it_was_sent(tokenizer):
    text = " \t👍🏽 Book  a tble, pleaase a\N{COMBINING GRAVE ACCENT}t six "
    wanted = ["", "👍🏽", "Book", "a", "tble", ",", "pleaase", "a\N{COMBINING GRAVE ACCENT}t", "six", ""]
    assert pieces(tokenizer, text) == wanted


def test_a_long_text_has_offsets_for_its_middle_too(short):
    text = "  Book a   tble " + "for \n two " * 500 + " at\n\nsix  pleaase "
    assert pieces(short, text) == ["", *text.split(), ""]


@given(ANY_TEXT | st.text())
def test_offsets_are_in_order_and_the_same_without_the_fast_path(tokenizer, text):
    ids, offsets = tokenizer.whole(text)
    assert [ids] == tokenizer.ids([text]) and (ids, offsets) == tokenizer.whole(text + "\n")
    spans = offsets[1:-1]
    assert spans == sorted(spans) and all(0 <= start <= end <= len(text) for start, end in spans)


def test_every_family_of_tokenizer_gives_offsets(tmp_path):
    for file in write_tokenizers(tmp_path):
        tokenizer = TextTokenizer.load(file, 10_000, LEXICON)
        assert [tokenizer.whole(text)[0] for text in TEXTS] == tokenizer.ids(TEXTS)
        assert "".join(pieces(tokenizer, "  a tble, pleaase ")).replace(" ", "") == "atble,pleaase"
