from random import Random

import pytest

from nlu_data.turns import Turn
from nlu_server.model.spelling import SpellingCorrector
from nlu_server.model.tokenizer import TextTokenizer
from nlu_server.pipeline import Pipeline
from nlu_trainer.data.augment import as_speech, with_typo
from nlu_trainer.data.normalization import with_folding
from nlu_trainer.data.vocabulary import make_lexicon, make_word_vocabulary
from nlu_trainer.fit.pretrained import load_tokenizer
from nlu_trainer.recipe import RmcnnSettings
from tests.answers import assert_same_answers

WORDS = ["don't", "done", "card", "cart", "refund", "typical", "my", "could", "note", "not", "parts"]
CORRECTOR = SpellingCorrector(WORDS, {"care", "form", "Paris"}.__contains__)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("my refnd", "my refund"),
        ("efund, refun!", "refund, refund!"),
        ("Rfeund my carrd", "Refund my card"),
        ("'refumd'", "'refund'"),
        ("carx", "card"),
        ("I dont", "I don't"),
        ("REFND MY CARRD", "REFUND MY CARD"),
        ("a refnd. Carrd 7", "a refund. Card 7"),
    ],
)
def test_one_slip_is_mended_to_the_likeliest_word(typed, meant):
    assert CORRECTOR.correct(typed) == meant


@pytest.mark.parametrize(
    "text", ["care", "cart", "rfnd", "mu", "atypical", "carx7", "my_carx", "can't", "退款卡片", "a" * 9_000]
)
def test_whole_words_codes_and_words_further_off_are_left_alone(text):
    assert CORRECTOR.correct(text) == text
    assert CORRECTOR.correct(f"{text} refnd") == f"{text} refund"


@pytest.mark.parametrize(
    "text",
    [
        "carl@refnd.io",
        "https://host/carx?x=refnd",
        "www.cardz.com",
        "carx-123",
        "my CARX",
        "couldn\N{RIGHT SINGLE QUOTATION MARK}t",
        "couldn t",
        "couldn ' t",
        "carr\N{COMBINING ACUTE ACCENT}",
        "nott",
        "Paris",
    ],
)
def test_addresses_acronyms_negations_and_known_names_are_left_alone(text):
    assert CORRECTOR.correct(f"refnd {text} refnd") == f"refund {text} refund"


TRAINING = ["thanks", "thank", "a human please", "the menu", "I left", "cancel my booking for the table", "I don't"] * 2


@pytest.fixture(scope="module")
def corrector(tiny_encoder):
    backend = with_folding(load_tokenizer(tiny_encoder, 48).backend, TRAINING)
    return TextTokenizer(backend, 48, make_lexicon(TRAINING, backend)).corrector


@pytest.mark.parametrize(
    "text",
    [
        "Thanas",
        "huma",
        "Lyft",
        "tom hanks",
        "huma please",
        "Canuel Okafor booked it",
        "I will take a Lyft there",
        "Dr. Canuel booked it",
        "my name is thanas",
        "it\N{RIGHT SINGLE QUOTATION MARK}s under canuel",
        "me llamo huma",
        "hi, renu here",
        "a table for renu please",
        "Huma will be late",
        "can manu and thanh come too",
    ],
)
def test_a_name_is_not_taken_for_a_typo(corrector, text):
    assert corrector.correct(text) == text
    assert SpellingCorrector(" ".join(TRAINING).lower().split(), lambda _: False).correct(text) != text


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("Cancl my booking", "Cancel my booking"),
        ("Fine. Cancl it for Huma", "Fine. Cancel it for Huma"),
        ("the mneu", "the menu"),
        ("bookng", "booking"),
        ("humn please now", "human please now"),
        ("arent", "aren't"),
    ],
)
def test_a_typo_that_does_not_stand_like_a_name_is_still_mended(corrector, typed, meant):
    assert corrector.correct(typed) == meant


def test_a_model_trained_without_folding_corrects_as_it_did(tiny_encoder):
    tokenizer = TextTokenizer.load(tiny_encoder / "tokenizer.json", 48, ["thank", "human"])
    assert tokenizer.corrector.correct("Thanh, my name is Huma") == "Thank, my name is Human"


def test_a_negation_without_its_apostrophe_stays_one(tiny_encoder):
    lexicon = make_lexicon(["I want mint"] * 2, load_tokenizer(tiny_encoder, 48).backend)
    assert SpellingCorrector(lexicon, lambda _: False).correct("cant wont aint") == "can't won't ain't"


def test_the_lexicon_leaves_out_a_word_of_one_text_and_scripts_without_case(tiny_encoder):
    lexicon = make_lexicon(
        ["Zbigniew wants a table", "我要退款 foobar", "我要退款 Foobar"], load_tokenizer(tiny_encoder, 48).backend
    )
    assert {"table", "foobar"} <= set(lexicon) and not {"zbigniew", "我要退款"} & set(lexicon)


def test_a_saved_model_answers_a_typo_as_it_does_the_word(tiny_model):
    pipeline = Pipeline.load(tiny_model)
    assert_same_answers(*(pipeline.label([[Turn(text=f"book a {word} please")]]) for word in ("tabel", "table")))


def test_training_text_is_roughened_by_one_edit_or_by_losing_its_marks():
    random = Random(0)
    typos = {with_typo("my refund", random) for _ in range(200)}
    assert len(typos) > 30 and {CORRECTOR.correct(text) for text in typos if text.endswith("nd") and " r" in text} == {
        "my refund"
    }
    assert {as_speech("Can't I go, Bob?", random) for _ in range(50)} == {
        f"can{mark}t i go bob" for mark in ("'", "", " ")
    }
    assert (as_speech("?", random), with_typo("7", random)) == ("?", "7")


def test_a_word_that_a_tokenizer_of_whole_words_lacks_is_mended_and_is_not_in_the_lexicon():
    texts = ["a refund", "my refund", "a refnud"]
    tokenizer = make_word_vocabulary(texts, RmcnnSettings(tokens="words"))[0]
    reader = TextTokenizer(tokenizer, 16, make_lexicon(texts, tokenizer))
    assert reader.ids(["a refnud"]) == reader.ids(["a refund"])
