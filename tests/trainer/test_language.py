"""The choice of encoder by the data's language."""

from dataclasses import replace
from random import Random

import pytest

from harness.tiny_models import build_encoder, tiny_recipe
from nlu_data.turns import Example
from nlu_trainer.data.labels import LabelSpace
from nlu_trainer.data.language import foreign_languages
from nlu_trainer.fit import setup
from nlu_trainer.progress import Reporter
from nlu_trainer.recipe import MULTILINGUAL_ENCODER, BertSettings

ENGLISH = ["where is my parcel", "cancel it", "I need a refund", "opening hours", "yes", "talk to somebody"]
SPANISH = ["hola", "quiero cambiar mi clave", "no me llega el pedido", "cuanto cuesta el envio", "muchas gracias"]


@pytest.mark.parametrize(
    ("texts", "language"),
    [
        (SPANISH, "es"),
        (SPANISH + ENGLISH * 3, "es"),
        (["Wann kommt mein Paket", "Ich habe mein Passwort vergessen", "Bitte die Rechnung schicken", "nein"], "de"),
        (["tôi muốn đổi mật khẩu", "đơn hàng của tôi đâu", "cảm ơn bạn"], "vi"),
        (["จองโต๊ะ", "ยกเลิก"], "th"),
    ],
)
def test_another_language_is_found_alone_or_mixed_with_english(texts, language):
    assert foreign_languages(texts)[0] == language


@pytest.mark.parametrize(
    "texts",
    [
        ["balance", "pin", "atm", "iban", "menu", "promo code", "ok", "agent"],
        ["wher is my parcle", "cancle ordr", "pasword resett", "refnd pls", "thx", "helo"],
        ["Giuseppe Esposito", "agnieszka kowalska", "Nguyen Van Thanh", "call Jürgen Müller", "pay josé garcía"],
        ["I want pollo a la plancha", "spaghetti alla carbonara please", "the coq au vin", "tacos al pastor"],
        ["👍", "👎 👎", "12:30", "?", ""],
        [*ENGLISH, "muchas gracias", "merci beaucoup"],
        [],
    ],
    ids=["keywords", "typos", "names", "dishes", "no words", "stray phrases", "nothing"],
)
def test_odd_english_is_still_english(texts):
    assert not foreign_languages(texts)


def test_the_example_and_small_samples_of_it_are_english(example):
    texts, random = [turn.text for turns in example for turn in turns], Random(0)
    assert not any(map(foreign_languages, [texts, *(random.sample(texts, 10) for _ in range(50))]))


def set_up(texts, encoder, **bert):
    recipe = tiny_recipe(encoder)
    labels = LabelSpace.of([[Example("a", "", "one")], [Example("b", "", "two")]], closed_set=False)
    rows = [[Example(text, "", "one")] for text in texts]
    return setup.TrainingSetup(replace(recipe, bert=replace(recipe.bert, **bert)), rows, labels, Reporter())


@pytest.mark.parametrize("texts", [ENGLISH, SPANISH])
def test_training_chooses_the_encoder_and_says_why(tmp_path, capsys, texts):
    english, other = (str(build_encoder(tmp_path / name, ENGLISH + SPANISH)) for name in ("english", "other"))
    chosen = set_up(texts, english, multilingual=other)
    name, reason = (english, "is in English") if texts is ENGLISH else (other, "another language (most likely 'es')")
    assert (chosen.recipe.bert.name, chosen.is_english) == (name, texts is ENGLISH)
    assert f"{reason}, so the encoder is {name}." in capsys.readouterr().err


@pytest.mark.parametrize("is_english_only", [True, False])
def test_a_named_encoder_is_kept_with_a_warning_if_it_is_for_english(tmp_path, monkeypatch, capsys, is_english_only):
    # A folder of the default's name stands in for it, so that nothing is downloaded.
    monkeypatch.chdir(tmp_path)
    name = BertSettings.name if is_english_only else "mine"
    build_encoder(tmp_path / name, SPANISH)
    assert set_up(SPANISH, name).recipe.bert.name == name
    assert (f"--encoder {MULTILINGUAL_ENCODER}" in capsys.readouterr().err) == is_english_only
