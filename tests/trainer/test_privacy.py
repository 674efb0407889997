"""What a model folder gives away of its training data."""

from collections import Counter
from itertools import pairwise

import pytest

from nlu_server.model.spelling import SpellingCorrector
from nlu_trainer.data.vocabulary import make_lexicon, make_word_vocabulary
from nlu_trainer.fit.pretrained import load_tokenizer
from nlu_trainer.recipe import RmcnnSettings


@pytest.fixture(scope="module")
def tokenizer(tiny_encoder):
    return load_tokenizer(tiny_encoder, 48).backend


def test_no_file_holds_a_training_sentence(tiny_model, example):
    content = b"\n".join(path.read_bytes() for path in tiny_model.iterdir()).lower()
    sentences = {turn.text.lower() for turns in example for turn in turns if " " in turn.text}
    assert len(sentences) > 500 and not [text for text in sentences if text.encode() in content]


def test_the_lists_of_words_do_not_spell_out_a_sentence(tokenizer):
    words = ["please", "cancel", "our", "table", "since", "grandmother", "fell", "ill", "last", "night"]
    texts = [" ".join(words)] * 2
    vocabulary = make_word_vocabulary(texts, RmcnnSettings(tokens="words"))[0].get_vocab()
    for listed in (make_lexicon(texts, tokenizer), sorted(vocabulary, key=vocabulary.get)):
        steps = Counter(listed.index(b) - listed.index(a) for a, b in pairwise(words))
        assert steps[1] < 4


def test_rare_names_and_addresses_stay_out_of_the_lexicon(tokenizer):
    texts = ["It is for Zbigniew.", "Zbigniew is my name", "Oluwaseun Adeyemi", "Thanks, Oluwaseun Adeyemi!"]
    texts += ["write to henrietta@example.com", "henrietta@example.com please", "Rebook it", "Rebook that"]
    texts += [f"play {number} songs on Tunebox" for number in range(5)]
    lexicon = set(make_lexicon(texts, tokenizer))
    assert {"rebook", "tunebox"} <= lexicon and not {"zbigniew", "oluwaseun", "adeyemi", "henrietta"} & lexicon


def test_a_name_in_two_examples_is_still_never_taken_for_a_typo(tokenizer):
    lexicon = make_lexicon(["call a Lyft", "my Lyft left", "it left", "ask Lyfta", "not Lyfta"], tokenizer)
    assert SpellingCorrector(lexicon, lambda _: False).correct("a Lyft for Lyfta") == "a Lyft for Lyfta"
