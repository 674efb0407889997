"""Equivalent spellings give the same tokens, and different texts do not, with each family of tokenizer."""

import string
import unicodedata
from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, pre_tokenizers
from tokenizers.processors import TemplateProcessing
from torch.nn.functional import cosine_similarity

from nlu_server.model.tokenizer import AsciiFastPath, TextTokenizer
from nlu_server.pipeline import Pipeline
from nlu_trainer.data.normalization import with_folding
from nlu_trainer.fit.added_tokens import add_tokens, embed_added_tokens
from nlu_trainer.fit.pretrained import load_tokenizer, load_transformer

decomposed = partial(unicodedata.normalize, "NFD")


def wide(text):
    return "".join(letter if letter == " " else chr(ord(letter) + 0xFEE0) for letter in text)


SAME = [
    ("yes please", wide("Yes PLEASE")),
    ("table", "\ufeffta\N{SOFT HYPHEN}b\N{ZERO WIDTH SPACE}le\N{RIGHT-TO-LEFT MARK}"),
    ("don't", "don\N{RIGHT SINGLE QUOTATION MARK}t"),
    ("don't", "don\N{ACUTE ACCENT}t"),
    ("đặt bàn", decomposed("ĐẶT BÀN")),
    ("예약 취소", decomposed("예약 취소")),
    ("شكرا", "شُكْـــرًا"),
    ("שלום", "שָׁלוֹם"),
    ("λογαριασμός", "ΛΟΓΑΡΙΑΣΜΟΣ"),
    ("iptal", "İptal"),
    ("ガス", "ｶﾞｽ"),
    ("👍 ❤", "👍🏾 ❤\N{VARIATION SELECTOR-16}"),
    ("book a table now", f"book a {wide('tabel')} now"),
    ("book a table now", "book a tb\N{ZERO WIDTH JOINER}le now"),
]
DIFFERENT = [("bán", "bàn"), ("ไม่", "ไม้"), ("कुल", "कल"), ("かき", "かぎ"), ("πότε", "ποτέ"), ("мой", "мои")]
TEXTS = [text for pair in DIFFERENT for text in pair] + [text for text, _ in SAME]


def cased_unigram():
    """Like the multilingual encoder's."""
    tokens = ["<s>", "</s>", "<unk>", "▁", "▁Paris", "▁Table", "▁table", *string.ascii_letters, "'"]
    tokenizer = Tokenizer(models.Unigram([(token, -1.0) for token in tokens], 2))
    tokenizer.add_special_tokens(tokens[:3])
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()])
    tokenizer.post_processor = TemplateProcessing("<s> $A </s>", None, [("<s>", 0), ("</s>", 1)])
    return tokenizer


def as_saved(backend):
    backend = with_folding(backend, TEXTS)
    add_tokens(backend, TEXTS)
    return TextTokenizer(Tokenizer.from_str(backend.to_str()), 1_000, ["table", "please"])


@pytest.fixture(scope="module")
def english(tiny_encoder):
    return as_saved(load_tokenizer(tiny_encoder, 48).backend)


@pytest.fixture(scope="module")
def multilingual():
    return as_saved(cased_unigram())


@pytest.fixture(scope="module", params=["english", "multilingual"])
def tokenizer(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("texts", SAME)
def test_equivalent_spellings_give_the_same_tokens(tokenizer, texts):
    plain, other = tokenizer.ids(texts)
    assert plain == other and not any("unk" in tokenizer.backend.id_to_token(token).lower() for token in plain)


@pytest.mark.parametrize("texts", DIFFERENT)
def test_marks_that_carry_meaning_stay(multilingual, texts):
    first, second = multilingual.ids(texts)
    assert first != second


def test_a_word_known_only_with_its_capital_keeps_its_embedding(multilingual):
    assert multilingual.ids(["paris TABLE"])[0][1:-1] == list(map(cased_unigram().token_to_id, ["▁Paris", "▁table"]))


def test_emoji_differ_and_leave_the_words_that_they_touch_whole(tokenizer):
    emoji = ["👍", "👎", "🍌", "🫨", "🇩🇪", "🇩🇰", "👩\N{ZERO WIDTH JOINER}🍳", "👩", "★"]
    assert len(set(map(tuple, tokenizer.ids(emoji)))) == len(emoji)
    assert tokenizer.ids(["table🍌table"]) == tokenizer.ids(["table 🍌 table"])


@given(st.text(string.printable))
def test_the_fast_path_stays_in_use_and_exact(english, text):
    assert AsciiFastPath.suits(english.backend)
    assert english.ids([text], correct=False) == [english.backend.encode(text.strip()).ids]


def test_offsets_take_in_all_that_was_folded(tokenizer):
    words = [wide("a"), f"t\N{SOFT HYPHEN}{wide('ble')}", "👍🏾", decomposed("약"), "table\N{ARABIC FATHA}"]
    text = "\N{ZERO WIDTH SPACE} " + " ".join(words)
    _, offsets = tokenizer.whole(text)
    assert list(dict.fromkeys(text[start:end] for start, end in offsets[1:-1])) == words


@given(st.lists(st.sampled_from([text for _, text in SAME] + ["tabel", "№", "ﬁ", " ", "\0"]) | st.text(max_size=2)))
def test_offsets_are_in_order_and_change_no_id(tokenizer, parts):
    text = "".join(parts)
    ids, offsets = tokenizer.whole(text)
    starts = [start for start, _ in offsets[1:-1]]
    assert [ids] == tokenizer.ids([text]) and starts == sorted(starts)
    assert all(0 <= start <= end <= len(text) for start, end in offsets)


def test_an_emojis_embedding_is_near_its_meanings_and_no_other_row_changes(tiny_encoder):
    backend, transformer = with_folding(load_tokenizer(tiny_encoder, 48).backend, []), load_transformer(tiny_encoder)
    before = transformer.get_input_embeddings().weight.clone()
    embed_added_tokens(transformer, backend, add_tokens(backend, []))
    table = transformer.get_input_embeddings().weight
    assert torch.equal(table[: len(before)], before) and len(table.unique(dim=0)) == backend.get_vocab_size()
    for emoji, word in [("👍", "yes"), ("✅", "yes"), ("👎", "no"), ("❌", "no"), ("🍕", "pizza")]:
        assert (
            0.85 < cosine_similarity(table[backend.token_to_id(emoji)], table[backend.token_to_id(word)], dim=0) < 0.99
        )


def test_a_saved_model_reads_untaught_emoji_as_yes_and_no(tiny_model):
    vectors = torch.tensor(Pipeline.load(tiny_model).vectors(["👍🏻", "👎", wide("yes"), "no"]))
    assert (vectors[:2] @ vectors[2:].T).argmax(1).tolist() == [0, 1]
