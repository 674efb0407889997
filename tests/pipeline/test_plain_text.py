import string

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from tokenizers import Tokenizer

from nlu_server.model.tokenizer import PlainText, TokenReader

PARTS = ["table", "Book", "tabel", "Pleaes", "don't", "[SEP]", "##", "é", "\t", "\0", "\x1f", " ", " ", "x" * 101]


@pytest.fixture(scope="module")
def reader(tiny_encoder):
    return TokenReader.load(tiny_encoder / "tokenizer.json", 10_000, ["table", "please", "crème"])


@given(st.lists(st.lists(st.sampled_from(PARTS) | st.sampled_from(string.printable)).map("".join), max_size=4))
@example(["book a table", "Book a tabel_, a tabel!", "a creme", string.punctuation, ""])
def test_the_short_cut_gives_the_tokenizers_own_ids(reader, texts):
    assert PlainText.suits(reader.tokenizer)
    for mend, read in ((True, reader.speller.mend), (False, str)):
        assert reader.read(texts, mend)[0] == [reader.tokenizer.encode(read(text).strip()).ids for text in texts]


@pytest.mark.parametrize(
    "change", [lambda it: setattr(it.normalizer, "lowercase", False), lambda it: it.add_tokens(["a table"])]
)
def test_a_cased_tokenizer_or_one_with_added_words_reads_all_text_itself(tiny_encoder, change):
    tokenizer = Tokenizer.from_file(str(tiny_encoder / "tokenizer.json"))
    change(tokenizer)
    assert TokenReader(tokenizer, 48).read(["Book a table"])[0] == [tokenizer.encode("Book a table").ids]
